#include "codegen/indices.h"

#include <algorithm>
#include <bit>

#include "base/ranges.h"
#include "codegen/arithmetic.h"

namespace frit::codegen {
namespace {

// Puts outer loops' values first, so that their partial sums and products can be hoisted.
void sort_by_depth(std::vector<Value>& values) {
  std::ranges::stable_sort(values, {}, &Value::depth);
}

// Adding this constant to an integer below 2^51 in magnitude gives a float64 that holds the integer
// in its low bits.
constexpr double kIntegerCarrier = 0x1.8p52;

// Whether the range is so small that the sum of two numbers from such ranges fits the carrier.
bool is_moderate(sym::Range range) { return range.low >= 0 && range.high < int64_t{1} << 50; }

// A quotient that is not whole lies at least 1 / b from an integer, which no rounding can bridge
// for operands that fit the carrier.
Value divide_as_floats(Value a, Value b) {
  Emitter& e = *a.emitter;
  const Value carrier = e.constant(Scalar::from_real(DType::kFloat64, kIntegerCarrier));
  const Value carrier_bits = e.bitcast(carrier, DType::kInt64);
  const auto real = [&](Value x) { return e.bitcast(x + carrier_bits, DType::kFloat64) - carrier; };
  const Value dividend = real(a);
  const Value quotient = e.unary(Unary::kFloor, dividend / real(b));
  return e.bitcast(quotient + carrier, DType::kInt64) - carrier_bits;
}

}  // namespace

void Indices::declare(const loop::Kernel& kernel) {
  const auto declare_axes = [&](const std::vector<loop::Axis>& axes) {
    for (const auto& [index, extent] : axes) facts_.declare_index(index, extent);
  };
  declare_axes(kernel.outer);
  for (const loop::Stage& stage : kernel.stages) {
    declare_axes(stage.axes);
    declare_axes(stage.reduced);
    for_each_instruction(stage, [&](const loop::Instruction& instruction) {
      if (instruction.op != loop::Op::kBind) return;
      facts_.declare_index(*instruction.index[0].symbol(), sym::kMaxSize);
    });
  }
}

Value Indices::evaluate(const Expr& expr) {
  const std::vector<Value> terms = evaluate_terms(expr);
  if (terms.empty()) return emitter_->integer(expr.offset());
  Value sum = expr.offset() == 0 ? terms[0] : emitter_->integer(expr.offset()) + terms[0];
  for (const Value& term : std::span(terms).subspan(1)) sum = sum + term;
  return sum;
}

bool Indices::is_vector(const Expr& expr) const {
  return std::ranges::any_of(expr.symbols(),
                             [&](Symbol symbol) { return symbols_.at(symbol).lanes > 1; });
}

// The constant comes last, where it becomes part of the instruction.
Pointer Indices::advance(Pointer pointer, const Expr& offset) {
  for (const Value& term : evaluate_terms(offset)) pointer = emitter_->offset(pointer, term);
  return emitter_->offset(pointer, emitter_->integer(offset.offset()));
}

loop::Axis Indices::new_axis(const Expr& extent) {
  const Expr simple = facts_.simplify(extent);
  return {facts_.new_index(simple), simple};
}

void Indices::for_each(std::span<const loop::Axis> axes, const std::function<void()>& body) {
  if (axes.empty()) {
    body();
    return;
  }
  const auto iteration = [&](Value index) {
    bind(axes.front().index, index);
    for_each(axes.subspan(1), body);
  };
  if (axes.front().extent == 1) {
    iteration(emitter_->integer(0));
  } else {
    emitter_->loop(emitter_->integer(0), evaluate(axes.front().extent), iteration);
  }
}

void Indices::write_out(std::span<const loop::Axis> axes, const std::function<void()>& body) {
  if (axes.empty()) {
    body();
    return;
  }
  for (int64_t i = 0; i < axes.front().extent.offset(); ++i) {
    bind(axes.front().index, emitter_->integer(i));
    write_out(axes.subspan(1), body);
  }
}

std::vector<Value> Indices::evaluate_terms(const Expr& expr) {
  std::vector<Value> terms = map_to_vector(expr.terms(), [&](const sym::Term& term) {
    auto factors =
        map_to_vector(term.factors, [&](const sym::Atom& atom) { return evaluate_atom(*atom); });
    sort_by_depth(factors);
    Value product =
        term.coefficient == 1 ? factors[0] : factors[0] * emitter_->integer(term.coefficient);
    for (const Value& factor : std::span(factors).subspan(1)) product = product * factor;
    return product;
  });
  sort_by_depth(terms);
  return terms;
}

Value Indices::evaluate_atom(const sym::AtomNode& atom) {
  if (atom.kind == sym::AtomKind::kSymbol) return symbols_.at(atom.symbol);
  const Value a = evaluate(atom.left);
  const Value b = evaluate(atom.right);
  // Strength reduction would move a minimum that it recognises back into the innermost loop.
  if (atom.kind == sym::AtomKind::kMin) return emitter_->opaque(lesser(a, b));
  if (atom.kind == sym::AtomKind::kMax) return emitter_->opaque(greater(a, b));
  const Value quotient = floor_divide(atom, a, b);
  return atom.kind == sym::AtomKind::kFloorDiv ? quotient : a - (quotient * b);
}

// Hoisted arithmetic may run where an extent is zero, so no divisor may trap.
Value Indices::floor_divide(const sym::AtomNode& atom, Value a, Value b) {
  Emitter& e = *emitter_;
  if (const auto known =
          static_cast<uint64_t>(std::max<int64_t>(atom.right.constant().value_or(0), 0));
      std::has_single_bit(known)) {
    return a >> std::countr_zero(known);
  }
  if (const std::optional<Value> quotient = divide_lanes(atom, b)) return *quotient;
  if (facts_.range(atom.left).low >= 0 && facts_.range(atom.right).low >= 0) {
    // A GPU has no instruction that divides, and takes several times as long over 64 bits.
    const bool is_short = std::max(a.lanes, b.lanes) == 1 &&
                          facts_.range(atom.left).high <= UINT32_MAX &&
                          facts_.range(atom.right).high <= UINT32_MAX;
    const DType type = is_short ? DType::kUInt32 : DType::kUInt64;
    const Value divisor = e.convert(b, type);
    return e.convert(e.convert(a, type) / greater(divisor, divisor.like(1)), DType::kInt64);
  }
  const Value truncated = emit_binary(loop::Op::kDiv, a, b);
  const Value remainder = a - (truncated * b);
  const Value went_up = (!equal(remainder, e.integer(0))) & ((remainder ^ b) < e.integer(0));
  return truncated - e.convert(went_up, DType::kInt64);
}

// A vector of integers divides lane by lane. But lanes mostly differ by little, so one division
// does for the part that the lanes share, and what is left is small enough to divide as a vector of
// floats.
std::optional<Value> Indices::divide_lanes(const sym::AtomNode& atom, Value b) {
  std::vector<sym::Term> terms(atom.left.terms().begin(), atom.left.terms().end());
  std::erase_if(terms, [&](const sym::Term& term) { return !is_vector(Expr({term}, 0)); });
  if (terms.empty() || b.lanes > 1) return std::nullopt;
  const Expr varying(std::move(terms), 0);
  if (!is_moderate(facts_.range(varying)) || !is_moderate(facts_.range(atom.right))) {
    return std::nullopt;
  }
  const Expr shared = atom.left - varying;
  const Value quotient = evaluate(sym::floor_div(shared, atom.right));
  const Value rest = evaluate(shared) - (quotient * b);
  return quotient + divide_as_floats(rest + evaluate(varying), greater(b, emitter_->integer(1)));
}

}  // namespace frit::codegen
