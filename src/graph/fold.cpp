#include "graph/fold.h"

#include <algorithm>
#include <variant>

#include "base/checked.h"
#include "base/ranges.h"
#include "graph/lowering.h"
#include "loop/arithmetic.h"

namespace frit::graph {
namespace {

using loop::Instruction;
using loop::Op;

// Enough for the pads of a tensor of any rank that is met in practice.
constexpr int64_t kMaxFoldedElements = 64;

constexpr std::string_view kFits = "arithmetic on sizes to fit in 64 bits";

// A number, or an integer that depends on sizes. A bool is 0 or 1.
using Known = std::variant<Scalar, Expr>;

std::optional<Expr> as_expr(const Known& known) {
  if (const auto* expr = std::get_if<Expr>(&known)) return *expr;
  const Scalar scalar = std::get<Scalar>(known);
  const bool is_huge = scalar.dtype() == DType::kUInt64 && scalar.integer() < 0;
  if (is_float(scalar.dtype()) || is_huge) return std::nullopt;
  return scalar.integer();
}

// Runs a stage one point at a time. Gives up, by returning nothing, on whatever needs data.
class Folder {
 public:
  Folder(const Graph& graph, sym::ShapeEnv& env) : graph_(graph), env_(env) {}

  /// Element `flat` of the stage's row-major result.
  std::optional<Known> element(const loop::Stage& stage, int64_t flat) {
    move_to(stage.axes, flat);
    totals_.clear();
    for (const auto& [combine, term] : stage.accumulators) {
      const Instruction step{.op = combine, .dtype = stage.inner[term].type()};
      std::optional<Known> total = loop::identity(combine, step.dtype);
      for (int64_t i = 0; i < sym::product(extents(stage.reduced)).offset(); ++i) {
        move_to(stage.reduced, i);
        if (!run(stage.inner)) return std::nullopt;
        total = arithmetic(step, {values_[term], *total});
        if (!total) return std::nullopt;
      }
      totals_.push_back(std::move(*total));
    }
    return run(stage.body) ? std::optional(values_.back()) : std::nullopt;
  }

 private:
  void move_to(const std::vector<loop::Axis>& axes, int64_t flat) {
    for (int i = count_of(axes) - 1; i >= 0; --i) {
      symbols_[axes[i].index] = flat % axes[i].extent.offset();
      flat /= axes[i].extent.offset();
    }
  }

  bool run(const loop::Body& body) {
    values_.clear();
    for (const Instruction& instruction : body) {
      std::optional<Known> result = execute(instruction);
      if (!result) return false;
      values_.push_back(std::move(*result));
    }
    return true;
  }

  std::optional<Known> execute(const Instruction& instruction) {
    std::vector<Known> operands;
    for (const int id : instruction.operands) {
      if (id != loop::kNone) operands.push_back(values_[id]);
    }
    switch (instruction.op) {
      case Op::kLiteral: return instruction.literal;
      case Op::kIndex: return typed(sym::substitute(instruction.index[0], symbols_), DType::kInt64);
      case Op::kAccumulator: return totals_[instruction.slot];
      case Op::kLoad: return load(instruction, operands);
      case Op::kStore: return operands[0];
      case Op::kBind:
        symbols_[*instruction.index[0].symbol()] = *as_expr(operands[0]);
        return operands[0];
      case Op::kCheck:
        env_.require(sym::not_equal(*as_expr(operands[0]), 0),
                     "indices in range and no divisor of zero");
        return operands[0];
      default: return arithmetic(instruction, operands);
    }
  }

  std::optional<Known> load(const Instruction& instruction, const std::vector<Known>& mask) const {
    if (!mask.empty() && as_expr(mask[0]) == 0) return Scalar::from_integer(instruction.type(), 0);
    if (!mask.empty() && as_expr(mask[0]) != 1) return std::nullopt;
    const Value& source = graph_[instruction.slot];
    const std::optional<int64_t> offset =
        sym::substitute(element_offset(source, instruction.index), symbols_).constant();
    if (!offset) return std::nullopt;
    return source.constant->element(*offset).cast(instruction.type());
  }

  std::optional<Known> arithmetic(const Instruction& instruction,
                                  const std::vector<Known>& operands) {
    std::array<Scalar, 3> numbers;
    std::array<Expr, 3> exprs;
    bool all_numbers = true;
    bool all_exprs = !is_float(instruction.dtype);
    for (int i = 0; i < count_of(operands); ++i) {
      const auto* number = std::get_if<Scalar>(&operands[i]);
      const std::optional<Expr> expr = as_expr(operands[i]);
      all_numbers = all_numbers && number != nullptr;
      all_exprs = all_exprs && expr;
      if (number != nullptr) numbers[i] = *number;
      if (expr) exprs[i] = *expr;
    }
    if (all_numbers) return loop::compute(instruction, numbers);
    if (!all_exprs) return std::nullopt;
    const std::optional<Expr> result = symbolic(instruction, exprs[0], exprs[1], exprs[2]);
    return result ? typed(*result, instruction.dtype) : std::nullopt;
  }

  std::optional<Expr> symbolic(const Instruction& instruction, const Expr& a, const Expr& b,
                               const Expr& c) {
    switch (instruction.op) {
      case Op::kCast: return instruction.dtype == DType::kBool ? 1 - is_zero(a) : a;
      case Op::kSelect: return (a * b) + ((1 - a) * c);
      case Op::kNeg: return -a;
      case Op::kAbs: return sym::max(a, -a);
      case Op::kNot: return 1 - a;
      case Op::kAdd: return a + b;
      case Op::kSub: return a - b;
      case Op::kMul: return a * b;
      case Op::kDiv: return divide(a, b);
      case Op::kMin:
      case Op::kAnd: return sym::min(a, b);
      case Op::kMax:
      case Op::kOr: return sym::max(a, b);
      case Op::kEqual: return is_zero(a - b);
      case Op::kLess: return sym::clamp(b - a, 0, 1);
      case Op::kLessEqual: return sym::clamp(b - a + 1, 0, 1);
      default: return std::nullopt;
    }
  }

  Expr is_zero(const Expr& expr) const {
    const sym::Truth truth = env_.prove(sym::equal(expr, 0));
    if (truth != sym::Truth::kUnknown) return truth == sym::Truth::kYes ? 1 : 0;
    return 1 - sym::min(sym::max(expr, -expr), 1);
  }

  // Integer division truncates, which is rounding the magnitude down.
  std::optional<Expr> divide(const Expr& a, const Expr& b) {
    const int64_t b_sign = env_.guard(sym::at_least(b, 0)) ? 1 : -1;
    return (sym::floor_div(sym::max(a, 0), b * b_sign) -
            sym::floor_div(sym::max(-a, 0), b * b_sign)) *
           b_sign;
  }

  // An expression does not wrap, so it stands for a narrow integer only while it fits.
  std::optional<Known> typed(const Expr& expr, DType dtype) {
    Expr simple = env_.facts().simplify(expr);
    if (simple.constant()) return Scalar::from_integer(dtype, simple.offset());
    if (dtype == DType::kBool) return simple;
    if (dtype == DType::kInt64) {
      // Checking this evaluates the formula, which refuses a call that would overflow.
      const sym::Range range = env_.facts().range(simple);
      if (range.high == INT64_MAX) env_.require(sym::at_most(simple, INT64_MAX - 1), kFits);
      if (range.low == INT64_MIN) env_.require(sym::at_least(simple, INT64_MIN + 2), kFits);
      return simple;
    }
    const int64_t highest = dtype == DType::kUInt64 ? INT64_MAX : Scalar::highest(dtype).integer();
    const bool fits = env_.guard(sym::at_least(simple, Scalar::lowest(dtype).integer())) &&
                      env_.guard(sym::at_most(simple, highest));
    return fits ? std::optional<Known>(simple) : std::nullopt;
  }

  const Graph& graph_;
  sym::ShapeEnv& env_;
  sym::Substitution symbols_;
  std::vector<Known> values_;
  std::vector<Known> totals_;
};

std::optional<Value> fold_elements(const Graph& graph, const Node& node, const Integers& shape,
                                   int64_t count, sym::ShapeEnv& env) {
  std::vector<std::string> faults;
  const loop::Stage stage = lower(graph, node, env.facts(), faults);
  const std::optional<int64_t> terms = sym::product(extents(stage.reduced)).constant();
  if (!terms || *terms > kMaxFoldedElements / std::max<int64_t>(count, 1)) return std::nullopt;
  Folder folder(graph, env);
  std::vector<Known> elements;
  for (int64_t flat = 0; flat < count; ++flat) {
    std::optional<Known> element = folder.element(stage, flat);
    if (!element) return std::nullopt;
    elements.push_back(std::move(*element));
  }
  const DType dtype = stage.store().dtype;
  if (std::ranges::all_of(elements, [](const Known& known) { return known.index() == 0; })) {
    const auto scalars =
        map_to_vector(elements, [](const Known& e) { return std::get<Scalar>(e); });
    return constant_value(Constant::of(dtype, shape, scalars));
  }
  if (!std::ranges::all_of(elements, [](const Known& e) { return as_expr(e).has_value(); })) {
    return std::nullopt;
  }
  return known_value(dtype, shape,
                     map_to_vector(elements, [](const Known& e) { return *as_expr(e); }));
}

}  // namespace

std::optional<Value> fold(const Graph& graph, const Node& node, sym::ShapeEnv& env) {
  const auto is_known = [&](ValueId id) { return graph[id].constant || graph[id].contents; };
  const Shape& shape = graph[node.outputs[0]].type.shape;
  const std::optional<Integers> sizes = static_sizes(shape);
  if (!sizes || !std::ranges::all_of(node.inputs, is_known)) return std::nullopt;
  const int64_t count = sym::product(shape).offset();
  if (count > kMaxFoldedElements) return std::nullopt;
  try {
    return fold_elements(graph, node, *sizes, count, env);
  } catch (const SizeOverflow&) {
    return std::nullopt;  // the kernel will wrap it
  }
}

Value constant_value(ConstantPtr constant) {
  return {.type = {constant->dtype(), to_shape(constant->shape())},
          .constant = std::move(constant)};
}

Value known_value(DType dtype, const Integers& shape, std::vector<Expr> contents) {
  if (const std::optional<Integers> numbers = static_sizes(contents)) {
    const auto to_scalar = [&](int64_t number) { return Scalar::from_integer(dtype, number); };
    return constant_value(Constant::of(dtype, shape, map_to_vector(*numbers, to_scalar)));
  }
  return {.type = {dtype, to_shape(shape)}, .contents = std::move(contents)};
}

std::optional<std::vector<Expr>> constant_contents(const Constant& constant) {
  std::vector<Expr> contents;
  for (int64_t i = 0; i < constant.size(); ++i) {
    const std::optional<Expr> element = as_expr(constant.element(i));
    if (!element) return std::nullopt;
    contents.push_back(*element);
  }
  return contents;
}

}  // namespace frit::graph
