#include "graph/fold.h"

#include <algorithm>
#include <variant>

#include "base/checked.h"
#include "base/ranges.h"
#include "graph/unroll.h"
#include "loop/arithmetic.h"

namespace frit::graph {
namespace {

using loop::Instruction;
using loop::Op;

constexpr std::string_view kFits = "arithmetic on sizes to fit in 64 bits";

// A number, or an integer that depends on sizes. A bool is 0 or 1.
using Known = std::variant<Scalar, Expr>;

// Each step of a model's arithmetic on sizes may double a formula, and simplifying takes time with
// the cube of the formula's weight. A formula that is heavier than this is left to be computed step
// by step.
constexpr int64_t kMaxFoldedWeight = 256;

std::optional<Expr> to_expr(const Known& known) {
  if (const auto* expr = std::get_if<Expr>(&known)) return *expr;
  const Scalar scalar = std::get<Scalar>(known);
  const bool is_huge = scalar.dtype() == DType::kUInt64 && scalar.integer() < 0;
  if (is_float(scalar.dtype()) || is_huge) return std::nullopt;
  return scalar.integer();
}

// The domain of numbers and sizes. This domain gives up on whatever needs data.
class Folder {
 public:
  using Item = Known;

  Folder(const Graph& graph, sym::ShapeEnv& env) : graph_(graph), env_(env) {}

  static Known literal(Scalar value) { return value; }
  static std::optional<Expr> as_expr(const Known& known) { return to_expr(known); }
  std::optional<Known> index(const Expr& expr) { return typed(expr, DType::kInt64); }

  std::optional<Known> load(ValueId id, int64_t offset) const {
    const Constant& source = *graph_[id].constant;
    return source.element(offset).cast(compute_type(source.dtype()));
  }

  bool check(const Known& condition) {
    env_.require(sym::not_equal(*as_expr(condition), 0), "indices in range and no divisor of zero");
    return true;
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

 private:
  std::optional<Expr> symbolic(const Instruction& instruction, const Expr& a, const Expr& b,
                               const Expr& c) {
    const bool is_bitwise =
        instruction.op == Op::kNot || instruction.op == Op::kAnd || instruction.op == Op::kOr;
    if (is_bitwise && instruction.dtype != DType::kBool) return std::nullopt;
    switch (instruction.op) {
      case Op::kCast: return instruction.dtype == DType::kBool ? 1 - is_zero(a) : a;
      case Op::kSelect: return choose(a, b, c);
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
      case Op::kLess: return sym::indicator(sym::less(a, b));
      case Op::kLessEqual: return sym::indicator(sym::at_most(a, b));
      default: return std::nullopt;
    }
  }

  // A number far past every size, such as a slice's "to the end", would overflow as a factor.
  static std::optional<Expr> choose(const Expr& condition, const Expr& then,
                                    const Expr& otherwise) {
    if (condition.constant()) return condition == 0 ? otherwise : then;
    const auto is_huge = [](const Expr& e) {
      return e.offset() > sym::kMaxSize || e.offset() < -sym::kMaxSize;
    };
    if (is_huge(then) || is_huge(otherwise)) return std::nullopt;
    return (condition * then) + ((1 - condition) * otherwise);
  }

  Expr is_zero(const Expr& expr) const {
    const sym::Truth truth = env_.prove(sym::equal(expr, 0));
    if (truth != sym::Truth::kUnknown) return truth == sym::Truth::kYes ? 1 : 0;
    return sym::indicator(sym::equal(expr, 0));
  }

  // Integer division truncates, which is rounding the magnitude down.
  std::optional<Expr> divide(const Expr& a, const Expr& b) {
    const std::optional<bool> is_positive = env_.guard(sym::at_least(b, 0));
    if (!is_positive) return std::nullopt;
    const int64_t b_sign = *is_positive ? 1 : -1;
    return (sym::floor_div(sym::max(a, 0), b * b_sign) -
            sym::floor_div(sym::max(-a, 0), b * b_sign)) *
           b_sign;
  }

  // An expression does not wrap, so the expression stands for a narrow integer only while the value
  // fits the dtype.
  std::optional<Known> typed(const Expr& expr, DType dtype) {
    Expr simple = env_.facts().simplify(expr);
    if (simple.constant()) return Scalar::from_integer(dtype, simple.offset());
    if (simple.weight() > kMaxFoldedWeight) return std::nullopt;
    if (dtype == DType::kBool) return simple;
    if (dtype == DType::kInt64) {
      // Checking the requirement evaluates the formula, which refuses a call that would overflow.
      const sym::Range range = env_.facts().range(simple);
      if (range.high == INT64_MAX) env_.require(sym::at_most(simple, INT64_MAX - 1), kFits);
      if (range.low == INT64_MIN) env_.require(sym::at_least(simple, INT64_MIN + 2), kFits);
      return simple;
    }
    const int64_t highest = dtype == DType::kUInt64 ? INT64_MAX : Scalar::highest(dtype).integer();
    const bool fits = env_.guard(sym::at_least(simple, Scalar::lowest(dtype).integer())) == true &&
                      env_.guard(sym::at_most(simple, highest)) == true;
    return fits ? std::optional<Known>(simple) : std::nullopt;
  }

  const Graph& graph_;
  sym::ShapeEnv& env_;
};

std::optional<Value> to_value(const Type& type, const std::vector<Known>& elements) {
  const DType dtype = type.dtype;
  const Integers shape = *static_sizes(type.shape);
  if (std::ranges::all_of(elements, [](const Known& known) { return known.index() == 0; })) {
    const auto scalars =
        map_to_vector(elements, [](const Known& e) { return std::get<Scalar>(e); });
    return constant_value(Constant::of(dtype, shape, scalars));
  }
  if (!std::ranges::all_of(elements, [](const Known& e) { return to_expr(e).has_value(); })) {
    return std::nullopt;
  }
  return known_value(dtype, shape,
                     map_to_vector(elements, [](const Known& e) { return *to_expr(e); }));
}

}  // namespace

std::optional<Value> fold(const Graph& graph, const Node& node, sym::ShapeEnv& env) {
  const auto is_known = [&](ValueId id) { return graph[id].is_known(); };
  if (!std::ranges::all_of(node.inputs, is_known)) return std::nullopt;
  try {
    Folder folder(graph, env);
    const auto elements = Unroller(graph, folder).run(node, env.facts());
    return elements ? to_value(graph[node.outputs[0]].type, *elements) : std::nullopt;
  } catch (const SizeOverflow&) {
    return std::nullopt;  // the kernel will compute the result, and wrap on overflow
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
    const std::optional<Expr> element = to_expr(constant.element(i));
    if (!element) return std::nullopt;
    contents.push_back(*element);
  }
  return contents;
}

}  // namespace frit::graph
