// A vector load or store takes one instruction, and a gather or a scatter takes one for each lane.
// A transposing copy turns its squares in registers, at about a quarter of that cost. So a stage
// that cannot turn an access itself gets a copy in the layout that the stage wants.
#include <algorithm>
#include <map>
#include <utility>

#include "base/ranges.h"
#include "fusion/access_cost.h"
#include "fusion/axes.h"
#include "fusion/stage_graph.h"
#include "graph/lowering.h"
#include "loop/unrolling.h"

namespace frit::fusion {
namespace {

// A copy turns the whole value, which does not pay for a reader of under half of the elements.
constexpr double kLeastReads = 0.5;
// A plain map turns a load itself, but does so again for each time that it reads an element.
constexpr double kLeastTurnedReads = 2;
// A copy that is not of 4-byte elements gathers too, and so only saves the repeated gathers.
constexpr double kLeastGatheredReads = 4;
// A contraction whose left operand is strided runs at about half its speed. With this many products
// for each element of that operand, the other half costs more than a copy does.
constexpr double kLeastLeftReads = 16;
// Beside a sum of this many terms, a scatter is lost in the noise.
constexpr double kMaxScatteredDepth = 2048;

bool has_binds(const loop::Body& body) {
  return std::ranges::count(body, Op::kBind, &Instruction::op) > 0;
}

class Transposer {
 public:
  Transposer(StageGraph& stage_graph, graph::Graph& graph, int64_t lanes)
      : stage_graph_(stage_graph), graph_(graph), lanes_(lanes), is_partial_(graph.values.size()) {
    for (const Definition& definition : stage_graph.definitions) {
      is_partial_[definition.result()] = !definition.limits.empty();
    }
  }

  void run() {
    for (Definition& definition : std::exchange(stage_graph_.definitions, {})) {
      if (definition.stage.axes.empty() || definition.stage.is_update() ||
          definition.role == Definition::Role::kConcat) {
        stage_graph_.definitions.push_back(std::move(definition));
        continue;
      }
      const ValueId result = definition.result();
      suit_store(definition);
      suit_loads(definition);
      std::optional<Definition> after;
      if (definition.result() != result)
        after = transposing(definition.result(), result, definition);
      stage_graph_.definitions.push_back(std::move(definition));
      if (after) stage_graph_.definitions.push_back(std::move(*after));
    }
  }

 private:
  Spacing spacing_of(const graph::Value& value, const Instruction& access, Symbol along) const {
    const Expr offset = stage_graph_.facts.simplify(graph::element_offset(value, access.index));
    return spacing(stage_graph_.facts, offset, along, lanes_);
  }

  // The value with the axes that `along` moves innermost, if that ends a gather or a scatter.
  std::optional<graph::Value> turned(const Instruction& access, Symbol along) const {
    const graph::Value& value = graph_[access.ref];
    if (stage_graph_.is_word(access) || value.given_strides) return std::nullopt;
    const Spacing least_bad = access.op == Op::kStore ? Spacing::kClose : Spacing::kScattered;
    if (spacing_of(value, access, along) < least_bad) return std::nullopt;
    graph::Value copy{.type = value.type, .layout = value.axis_order()};
    std::ranges::stable_partition(copy.layout,
                                  [&](int axis) { return !access.index[axis].depends_on(along); });
    return spacing_of(copy, access, along) < least_bad ? std::optional(copy) : std::nullopt;
  }

  Definition transposing(ValueId from, ValueId to, const Definition& cause) const {
    Definition copy = copy_between(stage_graph_, from, to, cause);
    copy.role = Definition::Role::kTransposing;
    return copy;
  }

  // Whether the stage's vectors have to run along its last axis.
  bool has_fixed_vectors(const Stage& stage) const {
    return stage.is_window || !unrolled_axes(stage).empty() ||
           (stage.is_contraction() && stage_graph_.has_weights(stage));
  }

  void suit_store(Definition& definition) {
    Stage& stage = definition.stage;
    Instruction& store = stage.body.back();
    if (!has_fixed_vectors(stage) || !definition.limits.empty() || dtype_size(store.dtype) != 4 ||
        (stage.is_contraction() && store.operands[1] != loop::kNone) ||
        likely(sym::product(extents(stage.reduced))) > kMaxScatteredDepth) {
      return;
    }
    if (const auto copy = turned(store, stage.axes.back().index)) store.ref = graph_.add(*copy);
  }

  void suit_loads(Definition& reader) {
    Stage& stage = reader.stage;
    if (stage.is_contraction() && stage_graph_.has_weights(stage)) {
      Instruction& left = stage.inner[stage.inner[stage.product()].operands[0]];
      suit_load(left, stage.reduced.back().index, reader, kLeastLeftReads);
    }
    if (stage.kind == Stage::Kind::kReduce && !stage.is_window) return;
    const Symbol along = vector_axis(stage);
    for (Instruction& load : stage.inner) {
      if (stage.is_window && load.op == Op::kLoad && !graph_[load.ref].constant) {
        suit_load(load, along, reader, kLeastReads);
      }
    }
    const bool turns_loads = stage.kind == Stage::Kind::kMap && !has_binds(stage.body) &&
                             !has_fixed_vectors(stage) && along == stage.axes.back().index;
    for (Instruction& load : stage.body) {
      if (load.op == Op::kLoad)
        suit_load(load, along, reader, turns_loads ? kLeastTurnedReads : kLeastReads);
    }
  }

  static Symbol vector_axis(const Stage& stage) {
    const bool interleaves =
        stage.kind == Stage::Kind::kMap && stage.axes.size() > 1 &&
        stage.axes.back().extent.constant().value_or(INT64_MAX) <= kMaxInterleaved;
    return stage.axes[stage.axes.size() - (interleaves ? 2 : 1)].index;
  }

  void suit_load(Instruction& load, Symbol along, const Definition& reader, double least_reads) {
    if (load.ref < count_of(is_partial_) && is_partial_[load.ref]) return;
    if (dtype_size(load.dtype) != 4) least_reads = std::max(least_reads, kLeastGatheredReads);
    if (!load.depends_on(along) || likely_reads(stage_graph_, reader, load) < least_reads) return;
    const std::optional<graph::Value> copy = turned(load, along);
    if (!copy) return;
    const auto [known, is_new] = copies_.try_emplace({load.ref, copy->layout});
    if (is_new) {
      known->second = graph_.add(*copy);
      stage_graph_.definitions.push_back(transposing(load.ref, known->second, reader));
    }
    load.ref = known->second;
  }

  StageGraph& stage_graph_;
  graph::Graph& graph_;
  int64_t lanes_;
  std::vector<bool> is_partial_;
  std::map<std::pair<ValueId, std::vector<int>>, ValueId> copies_;
};

}  // namespace

void add_transposes(StageGraph& stage_graph, graph::Graph& graph, const MemoryModel& memory) {
  Transposer(stage_graph, graph, memory.lanes).run();
}

}  // namespace frit::fusion
