// Runs a primitive's own lowering at each point of a small result, on something other than data.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/ranges.h"
#include "graph/lowering.h"

namespace frit::graph {

/// Enough for the pads of a tensor of any rank that is met in practice.
inline constexpr int64_t kMaxUnrolledElements = 64;

/// A domain says what an `Item`, the result of an instruction, is. A domain gives up by returning
/// nothing.
///
///   Item literal(Scalar)
///   std::optional<Item> index(Expr)
///   std::optional<Item> load(ValueId, int64_t offset)
///   std::optional<Item> arithmetic(Instruction, std::vector<Item> operands)
///   bool check(Item condition)
///   std::optional<Expr> as_expr(Item)
template <typename Domain>
class Unroller {
 public:
  using Item = typename Domain::Item;

  Unroller(const Graph& graph, Domain& domain) : graph_(graph), domain_(domain) {}

  /// The elements of the node's result, in row-major order.
  std::optional<std::vector<Item>> run(const Node& node, sym::Facts& facts) {
    const Shape& shape = graph_[node.outputs[0]].type.shape;
    if (!static_sizes(shape)) return std::nullopt;
    const int64_t count = sym::product(shape).offset();
    if (count > kMaxUnrolledElements) return std::nullopt;
    std::vector<std::string> faults;
    const loop::Stage stage = lower(graph_, node, facts, faults);
    result_ = node.outputs[0];
    if (stage.is_update() && !run_stage(lower_start(graph_, node, facts))) return std::nullopt;
    return run_stage(stage) ? std::optional(std::move(elements_)) : std::nullopt;
  }

 private:
  bool run_stage(const loop::Stage& stage) {
    const std::optional<int64_t> points = sym::product(extents(stage.axes)).constant();
    const std::optional<int64_t> steps = sym::product(extents(stage.reduced)).constant();
    if (!points || !steps || *points > kMaxUnrolledElements ||
        *steps > kMaxUnrolledElements / std::max<int64_t>(*points, 1))
      return false;
    for (int64_t point = 0; point < *points; ++point) {
      move_to(stage.axes, point);
      if (!(stage.is_update() ? update(stage, *steps) : compute(stage, *steps))) return false;
    }
    return true;
  }

  bool compute(const loop::Stage& stage, int64_t terms) {
    return accumulate(stage, terms) && run(stage.body) && store(stage);
  }

  bool update(const loop::Stage& stage, int64_t steps) {
    for (int64_t step = 0; step < steps; ++step) {
      move_to(stage.reduced, step);
      if (!run(stage.body) || !store(stage)) return false;
    }
    return true;
  }

  // Points need not come in the order of their elements: a contraction's column moves fastest.
  bool store(const loop::Stage& stage) {
    const std::optional<int64_t> offset = offset_of(stage.store());
    if (!offset) return false;
    while (std::ssize(elements_) <= *offset) elements_.push_back(items_.back());
    elements_[*offset] = items_.back();
    return true;
  }

  std::optional<int64_t> offset_of(const loop::Instruction& access) const {
    return sym::substitute(element_offset(graph_[access.ref], access.index), symbols_).constant();
  }

  void move_to(const std::vector<loop::Axis>& axes, int64_t flat) {
    for (int i = count_of(axes) - 1; i >= 0; --i) {
      symbols_[axes[i].index] = flat % axes[i].extent.offset();
      flat /= axes[i].extent.offset();
    }
  }

  bool accumulate(const loop::Stage& stage, int64_t terms) {
    totals_.clear();
    for (const auto& [combine, term] : stage.accumulators) {
      const loop::Instruction step{.op = combine, .dtype = stage.inner[term].type()};
      std::optional<Item> total = domain_.literal(loop::identity(combine, step.dtype));
      for (int64_t i = 0; i < terms; ++i) {
        move_to(stage.reduced, i);
        if (!run(stage.inner)) return false;
        total = domain_.arithmetic(step, {items_[term], *total});
        if (!total) return false;
      }
      totals_.push_back(std::move(*total));
    }
    return true;
  }

  bool run(const loop::Body& body) {
    items_.clear();
    for (const loop::Instruction& instruction : body) {
      std::optional<Item> result = execute(instruction);
      if (!result) return false;
      items_.push_back(std::move(*result));
    }
    return true;
  }

  std::optional<Item> execute(const loop::Instruction& instruction) {
    using loop::Op;
    std::vector<Item> operands;
    for (const int id : instruction.operands) {
      if (id != loop::kNone) operands.push_back(items_[id]);
    }
    switch (instruction.op) {
      case Op::kLiteral: return domain_.literal(instruction.literal);
      case Op::kIndex: return domain_.index(sym::substitute(instruction.index[0], symbols_));
      case Op::kAccumulator: return totals_[instruction.ref];
      case Op::kLoad: return load(instruction, operands);
      case Op::kStore: return operands.size() == 1 ? std::optional(operands[0]) : std::nullopt;
      case Op::kBind: return bind(instruction, operands[0]);
      case Op::kCheck:
        return domain_.check(operands[0]) ? std::optional(operands[0]) : std::nullopt;
      default: return domain_.arithmetic(instruction, operands);
    }
  }

  std::optional<Item> load(const loop::Instruction& instruction, const std::vector<Item>& mask) {
    if (instruction.dtype != graph_[instruction.ref].type.dtype) return std::nullopt;  // a word
    const std::optional<Expr> happens = mask.empty() ? Expr(1) : domain_.as_expr(mask[0]);
    if (happens == 0) return domain_.literal(Scalar::from_integer(instruction.type(), 0));
    const std::optional<int64_t> offset = offset_of(instruction);
    if (happens != 1 || !offset) return std::nullopt;
    return instruction.ref == result_ ? elements_.at(*offset)
                                      : domain_.load(instruction.ref, *offset);
  }

  std::optional<Item> bind(const loop::Instruction& instruction, const Item& operand) {
    const std::optional<Expr> position = domain_.as_expr(operand);
    if (!position) return std::nullopt;
    symbols_[*instruction.index[0].symbol()] = *position;
    return operand;
  }

  const Graph& graph_;
  Domain& domain_;
  ValueId result_ = kAbsent;
  std::vector<Item> elements_;  // the result's elements
  sym::Substitution symbols_;
  std::vector<Item> items_;
  std::vector<Item> totals_;
};

}  // namespace frit::graph
