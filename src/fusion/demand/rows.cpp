// Demand goes from the outputs backwards, so that a value's readers are narrow before the value is
// judged.
#include <algorithm>

#include "base/ranges.h"
#include "fusion/axes.h"
#include "fusion/demand/demand.h"
#include "loop/contraction.h"
#include "sym/substitute.h"

namespace frit::fusion {
namespace {

// A Gather wraps a negative index in a select, a sum and a cast.
constexpr int kMaxFormulaDepth = 4;

// An instruction's value as a formula of sizes, as that of a Gather's constant index is.
std::optional<Expr> as_formula(const loop::Body& body, int id, const sym::Facts& facts,
                               int depth = 0) {
  if (depth > kMaxFormulaDepth) return std::nullopt;
  const Instruction& instruction = body[id];
  const auto operand = [&](int i) {
    return as_formula(body, instruction.operands[i], facts, depth + 1);
  };
  switch (instruction.op) {
    case Op::kLiteral: {
      const int64_t number = instruction.literal.integer();
      const bool is_size = number > -sym::kMaxSize && number < sym::kMaxSize;
      return is_size && !is_float(instruction.dtype) ? std::optional<Expr>(number) : std::nullopt;
    }
    case Op::kIndex:
      return is_of_sizes(instruction.index[0]) ? std::optional(instruction.index[0]) : std::nullopt;
    case Op::kCast: return instruction.dtype == DType::kInt64 ? operand(0) : std::nullopt;
    case Op::kAdd:
    case Op::kLess: {
      const std::optional<Expr> a = operand(0);
      const std::optional<Expr> b = a ? operand(1) : std::nullopt;
      if (!b || body[instruction.operands[0]].dtype != DType::kInt64) return std::nullopt;
      return instruction.op == Op::kAdd ? *a + *b
                                        : facts.simplify(sym::indicator(sym::less(*a, *b)));
    }
    case Op::kSelect: {
      const std::optional<Expr> condition = operand(0);
      if (!condition || !condition->constant()) return std::nullopt;
      return operand(*condition == 0 ? 2 : 1);
    }
    default: return std::nullopt;
  }
}

struct Part {
  Expr first;
  Expr count;

  friend bool operator==(const Part&, const Part&) = default;
};

struct Reading {
  const Stage* stage;
  const loop::Body* body;
  Instruction* load;
};

class Narrower {
 public:
  Narrower(StageGraph& stage_graph, graph::Graph& graph)
      : stage_graph_(stage_graph),
        graph_(graph),
        facts_(stage_graph.facts),
        is_whole_(graph.values.size()),
        readings_(graph.values.size()) {
    for (const ValueId id : stage_graph.stored_values()) is_whole_[id] = true;
  }

  std::vector<int> run() {
    std::vector<int> narrowed;
    for (int i = count_of(stage_graph_.definitions) - 1; i >= 0; --i) {
      Definition& definition = stage_graph_.definitions[i];
      const ValueId result = definition.result();
      if (!is_whole_[result] && definition.limits.empty()) {
        bool is_narrowed = false;
        for (int axis = 0; axis < graph_[result].rank(); ++axis) {
          is_narrowed |= narrow(definition.stage, axis);
        }
        if (is_narrowed) narrowed.insert(narrowed.begin(), i);
      }
      note_readings(definition);
    }
    return narrowed;
  }

 private:
  void note_readings(Definition& reader) {
    for (const Lookup& lookup : reader.limits.lookups) is_whole_[lookup.load.ref] = true;
    for (loop::Body* body : {&reader.stage.inner, &reader.stage.body}) {
      for (Instruction& load : *body) {
        if (load.op != Op::kLoad) continue;
        // The index of a masked load may lie outside its value.
        if (load.operands[0] != loop::kNone || stage_graph_.is_word(load)) {
          is_whole_[load.ref] = true;
        }
        readings_[load.ref].push_back({&reader.stage, body, &load});
      }
    }
  }

  // The index with a formula in the place of a symbol that only a formula binds.
  Expr plain_index(const Reading& reading, int axis) const {
    const Expr& index = reading.load->index[axis];
    for (const Instruction& bind : *reading.body) {
      if (bind.op != Op::kBind || bind.index[0] != index) continue;
      return as_formula(*reading.body, bind.operands[0], facts_).value_or(index);
    }
    return index;
  }

  std::optional<Part> part_read(const Reading& reading, int axis, const Expr& size) const {
    const Expr index = plain_index(reading, axis);
    if (is_of_sizes(index)) {
      // The reader's own check fails if the one element does not exist.
      const Expr first = facts_.simplify(sym::max(index, 0));
      return Part{first, facts_.simplify(sym::clamp(size - first, 0, 1))};
    }
    for (const std::vector<loop::Axis>* loops : {&reading.stage->axes, &reading.stage->reduced}) {
      for (const auto& [symbol, extent] : *loops) {
        if (index.depends_on(symbol) && is_of_sizes(index - symbol)) {
          return Part{index - symbol, extent};
        }
      }
    }
    return std::nullopt;
  }

  // A contraction keeps its columns, and a weight has to lie at a fixed place to be packed.
  bool may_narrow(const Stage& stage, Symbol symbol) const {
    const auto moves = [&](const Expr& index) { return index.depends_on(symbol); };
    if (std::ranges::count_if(stage.store().index, moves) != 1) return false;
    return !stage.is_contraction() ||
           (symbol != stage.axes.back().index &&
            !(stage_graph_.has_weights(stage) && right_depends_on(stage, symbol)));
  }

  bool narrow(Stage& stage, int axis) {
    const std::vector<Reading>& readings = readings_[stage.store().ref];
    Expr& size = graph_[stage.store().ref].type.shape[axis];
    const auto loop =
        std::ranges::find(stage.axes, stage.store().index[axis].symbol(), &loop::Axis::index);
    if (readings.empty() || loop == stage.axes.end() || !may_narrow(stage, loop->index)) {
      return false;
    }
    const std::optional<Part> part = part_read(readings[0], axis, size);
    if (!part || part->count == loop->extent || part->count == 0) return false;
    const auto agrees = [&](const Reading& each) { return part_read(each, axis, size) == part; };
    if (!std::ranges::all_of(readings, agrees)) return false;

    for (const Reading& reading : readings) {
      const Expr index = plain_index(reading, axis);
      reading.load->index[axis] = is_of_sizes(index) ? Expr(0) : index - part->first;
    }
    const Symbol old = loop->index;
    Expr inside;
    if (part->count == 1) {
      stage.axes.erase(loop);
    } else {
      *loop = {facts_.new_index(part->count), part->count};
      inside = loop->index;
    }
    for_each_expr(stage, [&](Expr& expr) {
      expr = facts_.simplify(sym::substitute(expr, {{old, part->first + inside}}));
    });
    stage.body.back().index[axis] = inside;
    size = part->count;
    return true;
  }

  StageGraph& stage_graph_;
  graph::Graph& graph_;
  sym::Facts& facts_;
  std::vector<bool> is_whole_;
  std::vector<std::vector<Reading>> readings_;
};

}  // namespace

std::vector<int> narrow_to_demand(StageGraph& stage_graph, graph::Graph& graph) {
  return Narrower(stage_graph, graph).run();
}

}  // namespace frit::fusion
