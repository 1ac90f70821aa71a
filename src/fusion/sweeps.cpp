#include "fusion/sweeps.h"

#include <algorithm>

#include "base/ranges.h"
#include "fusion/access_cost.h"
#include "fusion/axes.h"
#include "fusion/row_reach.h"
#include "loop/contraction.h"
#include "loop/unrolling.h"

namespace frit::fusion {
namespace {

using exec::Sweep;

// Winograd's method takes seven launches, and a layer may come before and after it.
constexpr int kMaxMembers = 10;

bool can_be_swept(const StageGraph& stage_graph, const Group* group) {
  return group != nullptr && std::ranges::all_of(group->members, [&](int member) {
           const Definition& definition = stage_graph.definitions[member];
           const Stage& stage = definition.stage;
           return definition.limits.empty() && !stage.is_update() &&
                  stage_graph.graph[definition.result()].rank() >= 3 &&
                  (!stage.is_contraction() || stage_graph.has_weights(stage));
         });
}

double likely_bytes(const graph::Value& value) {
  auto bytes = static_cast<double>(dtype_size(value.type.dtype));
  for (const Expr& size : value.type.shape) bytes *= likely(size);
  return bytes;
}

// A run of groups that grows at its end.
class Chain {
 public:
  Chain(const StageGraph& stage_graph, const std::vector<int>& load_counts)
      : stage_graph_(stage_graph), graph_(stage_graph.graph), load_counts_(load_counts) {}

  /// Makes the group the chain's last member, if the group reads the chain's values row by row.
  /// `follows` says whether other members are to follow, which will read the group's results.
  bool add(const Group& group, bool follows) {
    const std::vector<Stage> stages = stages_on_shared_axes(stage_graph_, group);
    const Instruction* guide = follows ? &stages[0].store() : first_passing_load(stages);
    const std::optional<RowAxes> axes =
        guide != nullptr ? find_row_axes(stage_graph_, group, *guide) : std::nullopt;
    if (!axes || !suits_tiles(*axes, group, stages)) return false;
    if (sweep_.members.empty()) sweep_.images = axes->images;
    if (axes->images != sweep_.images) return false;

    Sweep::Member member{.rows = axes->rows};
    for (const Stage& stage : stages) {
      bool are_rows = true;
      for_each_instruction(stage, [&](const Instruction& load) {
        if (load.op == Op::kLoad) are_rows = are_rows && add_read(load, stage, *axes, member);
      });
      if (!are_rows) return false;
      has_arithmetic_ |= stage.is_contraction() || stage.is_window;
      has_tiles_ |= !unrolled_axes(stage).empty();
    }
    for (const Stage& stage : stages) {
      if (contains(group.internal, stage.store().ref)) continue;
      result_bytes_ += follows ? 0 : likely_bytes(graph_[stage.store().ref]);
      if (follows && !add_write(stages, stage, *axes, member)) return false;
    }
    sweep_.members.push_back(std::move(member));
    axes_.push_back(*axes);
    return true;
  }

  /// Whether nothing outside the chain reads the chain's values, except the last member's.
  bool is_closed() const { return std::ranges::count(loads_left_, 0) == count_of(loads_left_); }
  /// Whether the last member's results are much smaller than the largest value before them.
  bool ends_narrow() const { return 2 * result_bytes_ <= largest_bytes_; }
  /// A band has to be large beside its weights, which every band reads again. Only Winograd's
  /// tiles take so much memory that such bands pay.
  bool pays(const MemoryModel& memory) const {
    return has_arithmetic_ && (has_tiles_ || sweep_.weight_bytes <= memory.cache_bytes / 2);
  }

  Sweep finish(int first_step, std::span<Group* const> groups, const MemoryModel& memory) {
    for (int i = 0; i < count_of(axes_); ++i) put_rows_first(*groups[first_step + i], axes_[i]);
    sweep_.first_step = first_step;
    sweep_.band_bytes = std::max(memory.cache_bytes / 2, 2 * sweep_.weight_bytes);
    return std::move(sweep_);
  }
  int size() const { return count_of(axes_); }

 private:
  std::optional<int> passing_of(ValueId value) const {
    const auto found = std::ranges::find(sweep_.passing, value, &Sweep::Passing::array);
    return found == sweep_.passing.end() ? std::nullopt
                                         : std::optional<int>(found - sweep_.passing.begin());
  }

  const Instruction* first_passing_load(const std::vector<Stage>& stages) const {
    const Instruction* found = nullptr;
    for (const Stage& stage : stages) {
      for_each_instruction(stage, [&](const Instruction& load) {
        if (found == nullptr && load.op == Op::kLoad && passing_of(load.ref)) found = &load;
      });
    }
    return found;
  }

  // A contraction's strips have to run along the rows, and a window needs an axis to slide along
  // that the rows leave whole. No stage's vectors may run along the rows.
  bool suits_tiles(const RowAxes& axes, const Group& group,
                   const std::vector<Stage>& stages) const {
    return std::ranges::all_of(stages, [&](const Stage& stage) {
      bool has_vectors_along_rows = false;
      for_each_instruction(stage, [&](const Instruction& access) {
        has_vectors_along_rows |=
            access.is_access() && stage_graph_.is_contiguous(access, axes.row);
      });
      if (has_vectors_along_rows) return false;
      if (stage.is_window) return count_of(group.shared) >= (axes.image ? 4 : 3);
      const auto is_row = [&](Symbol index) {
        return index != stage.axes.back().index && !right_depends_on(stage, index);
      };
      return !stage.is_contraction() || (is_row(axes.row) && is_row(axes.image.value_or(axes.row)));
    });
  }

  bool add_read(const Instruction& load, const Stage& stage, const RowAxes& axes,
                Sweep::Member& member) {
    const graph::Value& value = graph_[load.ref];
    // A contraction with a mask, such as Winograd's direct sum, seldom reads its weights.
    const bool runs = !stage.is_contraction() || stage.store().operands[1] == loop::kNone;
    if (value.constant && runs && !contains(weights_, load.ref)) {
      weights_.push_back(load.ref);
      sweep_.weight_bytes += value.constant->size() * dtype_size(value.type.dtype);
    }
    const std::optional<int> passing = passing_of(load.ref);
    if (!passing) return true;
    const std::optional<RowReach> reach = find_row_reach(stage_graph_, stage, load, axes);
    if (!reach) return false;
    --loads_left_[*passing];
    const auto is_same = [&](const Sweep::Read& read) {
      return read.passing == *passing && read.first == reach->first && read.last == reach->last;
    };
    if (std::ranges::none_of(member.reads, is_same)) {
      member.reads.push_back({*passing, reach->first, reach->last});
    }
    return true;
  }

  bool add_write(const std::vector<Stage>& stages, const Stage& stage, const RowAxes& axes,
                 Sweep::Member& member) {
    const Instruction& store = stage.store();
    const graph::Value& value = graph_[store.ref];
    const std::optional<RowReach> reach = find_row_reach(stage_graph_, stage, store, axes);
    const int64_t rows = reach ? (reach->last - reach->first + 1).constant().value_or(0) : 0;
    if (rows < 1 || reach->first != Expr(Sweep::kRow) * rows) return false;
    int loads = load_counts_[store.ref];
    for (const Stage& other : stages) {
      for_each_instruction(other, [&](const Instruction& load) {
        loads -= load.op == Op::kLoad && load.ref == store.ref ? 1 : 0;
      });
    }
    if (loads <= 0) return false;
    member.writes.push_back({count_of(sweep_.passing), rows});
    sweep_.passing.push_back({store.ref, reach->height});
    loads_left_.push_back(loads);
    largest_bytes_ = std::max(largest_bytes_, likely_bytes(value));
    return true;
  }

  static void put_rows_first(Group& group, const RowAxes& axes) {
    std::ranges::stable_sort(group.shared, {}, [&](const SharedAxis& axis) {
      return std::pair(axis.indices[0] != axes.image, axis.indices[0] != axes.row);
    });
    group.swept = axes.image ? 2 : 1;
  }

  const StageGraph& stage_graph_;
  const graph::Graph& graph_;
  const std::vector<int>& load_counts_;
  Sweep sweep_;
  std::vector<RowAxes> axes_;    // for each member
  std::vector<int> loads_left_;  // for each passing value
  std::vector<ValueId> weights_;
  double largest_bytes_ = 0;
  double result_bytes_ = 0;
  bool has_arithmetic_ = false;
  bool has_tiles_ = false;
};

// The longest chain from the first group on, unless a shorter one ends at a narrow value.
std::optional<Chain> choose_chain(Chain open, const StageGraph& stage_graph,
                                  std::span<Group* const> groups, const MemoryModel& memory) {
  std::optional<Chain> best;
  for (const Group* group : groups.first(std::min<size_t>(groups.size(), kMaxMembers))) {
    if (!can_be_swept(stage_graph, group)) break;
    if (Chain ended = open; ended.add(*group, false) && ended.is_closed()) {
      if (ended.pays(memory)) best.emplace(ended);
      if (best && ended.ends_narrow()) break;
    }
    if (!open.add(*group, true)) break;
  }
  return best;
}

}  // namespace

std::vector<Sweep> find_sweeps(const StageGraph& stage_graph, std::span<Group* const> groups,
                               const MemoryModel& memory) {
  const std::vector<int> load_counts = stage_graph.load_counts();
  std::vector<Sweep> sweeps;
  for (int first = 0; first < count_of(groups); ++first) {
    std::optional<Chain> chain =
        choose_chain({stage_graph, load_counts}, stage_graph, groups.subspan(first), memory);
    if (!chain) continue;
    sweeps.push_back(chain->finish(first, groups, memory));
    first += chain->size() - 1;
  }
  return sweeps;
}

void take_sizes(const Sweep& sweep, Sweep::Member& member, exec::Launch& launch,
                const Expr& threads) {
  sym::Substitution in_band{{kFirstSweptRow, Sweep::kRow}, {kSweptRows, Sweep::kRowCount}};
  if (threads.symbol()) in_band[*threads.symbol()] = 1;
  const sym::Substitution whole{{kFirstSweptRow, 0}, {kSweptRows, sweep.images * member.rows}};
  for (Expr& size : launch.sizes) {
    member.sizes.push_back(sym::substitute(size, in_band));
    size = sym::substitute(size, whole);
  }
}

}  // namespace frit::fusion
