#include "fusion/candidate.h"

#include <algorithm>

#include "base/ranges.h"
#include "loop/contraction.h"
#include "loop/unrolling.h"

namespace frit::fusion {
namespace {

// Bounds the time to compile one kernel, and its scratch. Attention has five stages.
constexpr int kMaxStages = 16;
constexpr int kMaxInstructions = 4 * kMaxStageInstructions;

// A contraction in a group takes all its columns in each tile, and so reads its whole right operand
// for every few rows. That stays in cache only if one side is short, as a head's size is.
constexpr int64_t kMaxShortSide = 256;

bool is_unrolled(const Stage& stage, Symbol index) {
  return std::ranges::count(unrolled_axes(stage), index, &loop::Axis::index) > 0;
}

// An access by a member, and one to the same value by the newcomer.
struct Link {
  int member;  // its place in the group
  const Instruction* theirs;
  const Instruction* ours;
};

class Candidate {
 public:
  Candidate(const StageGraph& stage_graph, const graph::TargetInfo& target, Group& group,
            int position)
      : stage_graph_(stage_graph),
        target_(target),
        group_(group),
        newcomer_(stage_graph.definitions[position]),
        shared_before_(count_of(group.shared)),
        links_(find_dependences()),
        is_sibling_(links_.empty()) {
    if (is_sibling_) links_ = find_common_reads();
    narrow_shared_axes();
    group_.members.push_back(position);
  }

  std::string_view why_illegal() const {
    for (const Link& link : links_) {
      if (stage_graph_.is_word(*link.ours))
        return "an operand that is read as words comes from memory";
      if (newcomer_.stage.is_contraction() && is_on_the_right(link.ours->ref)) {
        return "a contraction needs its whole right operand before it starts";
      }
    }
    for (int i = 0; i < count_of(group_.members); ++i) {
      if (member(i).stage.is_contraction() &&
          group_.shared.size() + 1 != member(i).stage.axes.size()) {
        return "the two do not share all of a contraction's batch and row axes";
      }
    }
    return {};
  }

  std::string_view why_unprofitable() const {
    if (links_.empty()) return "the two read no large value in common";
    if (is_too_large()) return "the kernel is as large as it may be";
    for (int i = 0; i < count_of(group_.members); ++i) {
      if (!member(i).stage.is_contraction()) continue;
      const Stage& stage = member(i).stage;
      if (stage_graph_.has_weights(stage)) {
        return "a contraction with weights keeps its columns to split among threads";
      }
      if (is_sibling_) return "a contraction gains nothing from sharing a read";
      if (!is_short(stage.axes.back().extent) && !is_short(sym::product(extents(stage.reduced)))) {
        return "the contraction's right operand may not fit in cache";
      }
    }
    if (is_broadcast())
      return "it is broadcast to a larger shape, which has more to run in parallel";
    if (group_.shared.empty() && !is_small_enough_for_one_thread()) {
      return "no parallel axis would be left";
    }
    return {};
  }

 private:
  const Definition& member(int place) const {
    return stage_graph_.definitions[group_.members[place]];
  }

  bool is_too_large() const {
    int size = 0;
    for (int i = 0; i < count_of(group_.members); ++i) size += member(i).size();
    return count_of(group_.members) > kMaxStages || size > kMaxInstructions;
  }

  bool is_on_the_right(ValueId value) const {
    return std::ranges::any_of(right_loads(newcomer_.stage),
                               [&](int id) { return newcomer_.stage.inner[id].ref == value; });
  }

  bool is_short(const Expr& extent) const {
    return stage_graph_.facts.proves(sym::at_most(extent, kMaxShortSide));
  }

  std::vector<Link> find_dependences() const {
    std::vector<Link> links;
    for (int i = 0; i < count_of(group_.members); ++i) {
      for (const Instruction* load : newcomer_.loads()) {
        if (load->ref == member(i).result()) links.push_back({i, &member(i).stage.store(), load});
      }
    }
    return links;
  }

  std::vector<Link> find_common_reads() const {
    std::vector<Link> links;
    for (const Instruction* ours : newcomer_.loads()) {
      if (stage_graph_.element_count(ours->ref) != newcomer_.iterations()) continue;
      for (int i = 0; i < count_of(group_.members); ++i) {
        for (const Instruction* theirs : member(i).loads()) {
          if (theirs->ref == ours->ref) links.push_back({i, theirs, ours});
        }
      }
    }
    return links;
  }

  // The newcomer's axis that, in every link, indexes the value just where the shared axis does.
  std::optional<Symbol> matching_axis(const SharedAxis& shared) const {
    std::optional<Symbol> match;
    for (const auto& [place, theirs, ours] : links_) {
      const auto where = std::ranges::find(theirs->index, Expr(shared.indices[place]));
      if (where == theirs->index.end()) return std::nullopt;
      const std::optional<Symbol> symbol = ours->index[where - theirs->index.begin()].symbol();
      if (!symbol || match.value_or(*symbol) != *symbol) return std::nullopt;
      match = symbol;
    }
    const auto axis = std::ranges::find(newcomer_.stage.axes, match, &loop::Axis::index);
    if (axis == newcomer_.stage.axes.end() || axis->extent != shared.extent) return std::nullopt;
    return match;
  }

  void narrow_shared_axes() {
    const auto is_column = [](const Definition& definition, Symbol index) {
      return definition.stage.is_contraction() && definition.stage.axes.back().index == index;
    };
    std::vector<SharedAxis> kept;
    std::vector<Symbol> taken;
    for (SharedAxis shared : group_.shared) {
      const std::optional<Symbol> match = matching_axis(shared);
      if (!match || contains(taken, *match) || is_unrolled(newcomer_.stage, *match)) continue;
      if (is_column(member(0), shared.indices[0]) || is_column(newcomer_, *match)) continue;
      taken.push_back(*match);
      shared.indices.push_back(*match);
      kept.push_back(std::move(shared));
    }
    group_.shared = std::move(kept);
  }

  // Whether the newcomer has axes of its own over a space that no member covers.
  bool is_broadcast() const {
    if (newcomer_.stage.is_contraction() || newcomer_.stage.axes.size() == group_.shared.size())
      return false;
    for (int i = 0; i + 1 < count_of(group_.members); ++i) {
      if (member(i).iterations() == newcomer_.iterations()) return false;
      if (stage_graph_.element_count(member(i).result()) == newcomer_.iterations()) return false;
    }
    return true;
  }

  // Where the size is unknown, a group that was serial anyway, such as the softmax of one vector,
  // may grow.
  bool is_small_enough_for_one_thread() const {
    Expr most = 0;
    for (int i = 0; i < count_of(group_.members); ++i)
      most = sym::max(most, member(i).iterations());
    if (!most.constant()) return shared_before_ == 0;
    return most.offset() <= target_.cache_bytes / dtype_size(DType::kFloat32);
  }

  const StageGraph& stage_graph_;
  const graph::TargetInfo& target_;
  Group& group_;
  const Definition& newcomer_;
  int shared_before_;
  std::vector<Link> links_;
  bool is_sibling_;
};

}  // namespace

Group group_of_one(const StageGraph& stage_graph, int position) {
  const Stage& stage = stage_graph.definitions[position].stage;
  Group group{.members = {position}};
  for (const auto& [index, extent] : stage.axes) {
    if (!is_unrolled(stage, index)) group.shared.push_back({extent, {index}});
  }
  return group;
}

std::string_view join(const StageGraph& stage_graph, const graph::TargetInfo& target, Group& group,
                      int position) {
  if (stage_graph.definitions[position].stage.is_update() ||
      stage_graph.definitions[group.members[0]].stage.is_update()) {
    return "a scan or a scatter changes its result in memory, in a kernel of its own";
  }
  const Candidate candidate(stage_graph, target, group, position);
  const std::string_view illegal = candidate.why_illegal();
  return illegal.empty() ? candidate.why_unprofitable() : illegal;
}

}  // namespace frit::fusion
