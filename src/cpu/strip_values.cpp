#include "cpu/strip_values.h"

#include <algorithm>

#include "base/ranges.h"
#include "codegen/arithmetic.h"

namespace frit::cpu {
namespace {

// For each instruction, whether it or anything that it is computed from passes the test.
std::vector<bool> spread_forward(const loop::Body& body, const std::function<bool(int)>& test) {
  std::vector<bool> found;
  const auto is_found = [&](int id) { return id != loop::kNone && found[id]; };
  for (int id = 0; id < count_of(body); ++id) {
    found.push_back(test(id) || std::ranges::any_of(body[id].operands, is_found));
  }
  return found;
}

std::vector<bool> dependent_on(const loop::Body& body, Symbol index) {
  return spread_forward(body, [&](int id) { return body[id].depends_on(index); });
}

}  // namespace

StripValues::StripValues(Scope& scope, const Strip& strip)
    : scope_(&scope),
      strip_(&strip),
      has_rows_(spread_forward(strip.body, [&](int id) { return contains(strip.row_loads, id); })),
      has_columns_(dependent_on(strip.body, strip.panels.index)) {}

StripValues StripValues::at(sym::Substitution point) const {
  StripValues values = *this;
  values.point_ = std::move(point);
  return values;
}

void StripValues::emit_invariants(Symbol index) {
  const std::vector<bool> changes = dependent_on(strip_->body, index);
  for (int id = 1; id < strip_->product; ++id) {
    for (int vector = 0; !changes[id] && vector < strip_->panel / scope_->blocking().lanes;
         ++vector) {
      find_or_emit(id, 0, vector);
    }
  }
}

Value StripValues::get(int id, int row, int vector) {
  return scope_->emitter().broadcast(find_or_emit(id, row, vector), scope_->blocking().lanes);
}

StripValues::Key StripValues::key(int id, int row, int vector) const {
  return {id, has_rows_[id] ? row : 0, has_columns_[id] ? vector : 0};
}

Value StripValues::find_or_emit(int id, int row, int vector) {
  if (!known_.contains(key(id, row, vector))) set(id, row, vector, emit(id, row, vector));
  return known_.at(key(id, row, vector));
}

Value StripValues::emit(int id, int row, int vector) {
  Emitter& e = scope_->emitter();
  const loop::Instruction& instruction = strip_->body[id];
  if (instruction.op == loop::Op::kLiteral) return e.constant(instruction.literal);
  if (instruction.index.empty()) {
    std::array<Value, 3> operands;
    for (int i = 0; i < count_of(operands); ++i) {
      const int operand = instruction.operands[i];
      if (operand != loop::kNone) operands[i] = find_or_emit(operand, row, vector);
    }
    return emit_arithmetic(instruction, operands);
  }
  Expr index = sym::substitute(instruction.index[0], point_);
  if (instruction.op == loop::Op::kIndex) return scope_->evaluate(index);
  const int lanes = has_columns_[id] ? scope_->blocking().lanes : 1;
  if (has_columns_[id]) index = index + (int64_t{vector} * lanes);
  if (has_rows_[id]) {
    const auto position = std::ranges::find(strip_->row_loads, id) - strip_->row_loads.begin();
    index = index +
            strip_argument(kStripRowOffsets + (static_cast<int>(position) * strip_->rows) + row);
  }
  return from_memory(e.load(scope_->address(instruction.ref, index), lanes), instruction.dtype);
}

}  // namespace frit::cpu
