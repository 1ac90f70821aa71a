#include "cpu/scope.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "base/ranges.h"
#include "cpu/arithmetic.h"

namespace frit::cpu {
namespace {

void declare_indices(const loop::Kernel& kernel, sym::Facts& facts) {
  const auto declare = [&](const std::vector<loop::Axis>& axes) {
    for (const auto& [index, extent] : axes) facts.declare_index(index, extent);
  };
  declare(kernel.outer);
  for (const loop::Stage& stage : kernel.stages) {
    declare(stage.axes);
    declare(stage.reduced);
    for_each_instruction(stage, [&](const loop::Instruction& instruction) {
      if (instruction.op != loop::Op::kBind) return;
      facts.declare_index(*instruction.index[0].symbol(), sym::kMaxSize);
    });
  }
}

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

sym::Substitution point_at(std::span<const loop::Axis> axes, int64_t position) {
  sym::Substitution point;
  for (const auto& [index, extent] : std::views::reverse(axes)) {
    point[index] = position % extent.offset();
    position /= extent.offset();
  }
  return point;
}

FetchDistance rows_ahead(Symbol row, int64_t count) {
  return [row, count](const loop::Instruction& access) -> std::optional<Expr> {
    const std::optional<sym::Linear> linear = sym::linear_in(access.index[0], row);
    if (!linear || linear->stride == 0) return std::nullopt;
    const auto is_size = [](Symbol symbol) { return symbol.kind == Symbol::Kind::kSize; };
    if (!std::ranges::all_of(linear->stride.symbols(), is_size)) return std::nullopt;
    return linear->stride * count;
  };
}

Scope::Scope(Emitter& emitter, const loop::Kernel& kernel, const RegisterBlocking& blocking)
    : Scope(emitter, kernel.size_count, kernel.buffers, blocking) {
  declare_indices(kernel, facts_);
}

Scope::Scope(Emitter& emitter, int size_count, std::vector<loop::Buffer> buffers,
             const RegisterBlocking& blocking)
    : emitter_(&emitter), declared_buffers_(std::move(buffers)), blocking_(blocking) {
  for (int id = 0; id < size_count; ++id) {
    bind({Symbol::Kind::kSize, id}, emitter.size_argument(id));
  }
  for (const loop::Buffer& buffer : declared_buffers_) {
    const DType element = memory_type(buffer.dtype);
    if (buffer.role == loop::Buffer::Role::kScratch) {
      add_buffer(
          {emitter.offset(emitter.scratch_argument(), evaluate(buffer.offset)).address, element});
    } else {
      add_buffer(emitter.buffer_argument(count_of(buffers_), element));
    }
  }
}

Value Scope::evaluate(const Expr& expr) {
  const std::vector<Value> terms = evaluate_terms(expr);
  if (terms.empty()) return emitter_->integer(expr.offset());
  Value sum = expr.offset() == 0 ? terms[0] : emitter_->integer(expr.offset()) + terms[0];
  for (const Value& term : std::span(terms).subspan(1)) sum = sum + term;
  return sum;
}

bool Scope::is_vector(const Expr& expr) const {
  return std::ranges::any_of(expr.symbols(),
                             [&](Symbol symbol) { return symbols_.at(symbol).lanes > 1; });
}

int Scope::add_buffer(Pointer start) {
  buffers_.push_back(start);
  return count_of(buffers_) - 1;
}

// The constant comes last, where it becomes part of the instruction.
Pointer Scope::address(int buffer, const Expr& offset) {
  Pointer pointer = buffers_[buffer];
  for (const Value& term : evaluate_terms(offset)) pointer = emitter_->offset(pointer, term);
  return emitter_->offset(pointer, emitter_->integer(offset.offset()));
}

loop::Axis Scope::new_axis(const Expr& extent) {
  const Expr simple = facts_.simplify(extent);
  return {facts_.new_index(simple), simple};
}

void Scope::for_each(std::span<const loop::Axis> axes, const std::function<void()>& body) {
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

void Scope::write_out(std::span<const loop::Axis> axes, const std::function<void()>& body) {
  if (axes.empty()) {
    body();
    return;
  }
  for (int64_t i = 0; i < axes.front().extent.offset(); ++i) {
    bind(axes.front().index, emitter_->integer(i));
    write_out(axes.subspan(1), body);
  }
}

std::vector<Value> Scope::evaluate_terms(const Expr& expr) {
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

Value Scope::evaluate_atom(const sym::AtomNode& atom) {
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
Value Scope::floor_divide(const sym::AtomNode& atom, Value a, Value b) {
  Emitter& e = *emitter_;
  if (const auto known =
          static_cast<uint64_t>(std::max<int64_t>(atom.right.constant().value_or(0), 0));
      std::has_single_bit(known)) {
    return a >> std::countr_zero(known);
  }
  if (const std::optional<Value> quotient = divide_lanes(atom, b)) return *quotient;
  if (facts_.range(atom.left).low >= 0 && facts_.range(atom.right).low >= 0) {
    const Value divisor = e.bitcast(greater(b, e.integer(1)), DType::kUInt64);
    return e.bitcast(e.bitcast(a, DType::kUInt64) / divisor, DType::kInt64);
  }
  const Value truncated = emit_binary(loop::Op::kDiv, a, b);
  const Value remainder = a - (truncated * b);
  const Value went_up = (!equal(remainder, e.integer(0))) & ((remainder ^ b) < e.integer(0));
  return truncated - e.convert(went_up, DType::kInt64);
}

// A vector of integers divides lane by lane. But lanes mostly differ by little, so one division
// does for the part that the lanes share, and what is left is small enough to divide as a vector of
// floats.
std::optional<Value> Scope::divide_lanes(const sym::AtomNode& atom, Value b) {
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

}  // namespace frit::cpu
