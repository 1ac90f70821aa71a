#include "builder/literals.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/fail.h"
#include "base/ranges.h"
#include "graph/rows.h"
#include "reflection/reflection.h"

namespace frit::builder {
namespace {

using graph::OpDef;

bool holds(DType dtype, Scalar number) {
  if (is_coded(dtype)) return false;
  const Scalar held = number.cast(dtype);
  if (is_float(dtype)) return std::isfinite(held.real()) || !std::isfinite(number.real());
  if (!is_float(number.dtype())) {
    return held.integer() == number.integer() && held.real() == number.real();
  }
  // The greatest 64-bit integers round up to a power of two, which they cannot hold.
  const double end = dtype == DType::kUInt64 ? 0x1p64 : 0x1p63;
  return held.real() == number.real() && number.real() < end;
}

// The dtypes that the operator allows at this position, beside the tensors that it is given.
std::vector<DType> allowed_dtypes(const OpDef& op, const std::vector<Given>& operands,
                                  int position) {
  const auto form = [](const Row& row, int i) -> const OperandForm& {
    return row.inputs[std::min(i, count_of(row.inputs) - 1)];
  };
  std::vector<DType> allowed;
  for (const Row& row : graph::rows_of(op)) {
    bool fits = true;
    for (int i = 0; i < count_of(operands); ++i) {
      fits = fits && (!operands[i].dtype || contains(form(row, i).dtypes, *operands[i].dtype));
    }
    if (!fits) continue;
    for (const DType dtype : form(row, position).dtypes) append_unique(allowed, dtype);
  }
  return allowed;
}

std::optional<DType> operand_dtype(const OpDef& op, const std::vector<Given>& operands,
                                   int position) {
  const auto is_shared = [&](int i) {
    // In elementwise work, a float operand whose input has dtypes of its own, as Pow's exponent
    // has, also counts, so that a number beside the operand stays real.
    const bool is_real = operands[i].dtype && is_float(*operands[i].dtype);
    return !op.input_at(i).dtypes || op.input_at(i).is_like_first ||
           (is_real && op.has(graph::Trait::kKeepsAxes));
  };
  std::vector<Given> sharing;
  for (int i = 0; i < count_of(operands); ++i) {
    if (is_shared(i)) sharing.push_back(operands[i]);
  }
  const std::optional<DType> shared = shared_dtype(sharing);
  const std::vector<DType> allowed = allowed_dtypes(op, operands, position);
  if (is_shared(position) && std::ranges::any_of(sharing, &Given::is_tensor)) {
    if (!shared || allowed.empty() || contains(allowed, *shared)) return shared;
  }
  // An index is an int64, whatever it indexes.
  const bool is_index = !is_shared(position) && std::ranges::none_of(allowed, is_float);
  std::vector<DType> choices;
  if (shared && !is_index) choices.push_back(*shared);
  const DType plain = *shared_dtype({operands[position]});
  choices.insert(choices.end(), {plain, DType::kInt64, DType::kFloat32});
  choices.insert(choices.end(), allowed.begin(), allowed.end());
  std::erase_if(choices, [&](DType dtype) { return !contains(allowed, dtype); });
  // No row fits the other operands, which is the error to report.
  if (choices.empty()) return plain;
  const auto chosen = std::ranges::find_if(
      choices, [&](DType dtype) { return holds(dtype, *operands[position].number); });
  return chosen == choices.end() ? choices.front() : *chosen;
}

}  // namespace

std::optional<DType> shared_dtype(const std::vector<Given>& operands) {
  std::optional<DType> plain = DType::kBool;
  for (const Given& operand : operands) {
    if (operand.dtype) return operand.dtype;
    if (!operand.number || operand.number->dtype() == DType::kBool) continue;
    const bool is_real = is_float(operand.number->dtype()) || plain == DType::kFloat32;
    plain = is_real ? DType::kFloat32 : DType::kInt64;
  }
  return std::ranges::any_of(operands, &Given::is_tensor) ? std::nullopt : plain;
}

ConstantPtr number_constant(Scalar number, std::optional<DType> dtype, std::string_view user) {
  if (!dtype) {
    fail<InputError>("{}: the number {} stands beside a value of unknown dtype, so cast that first",
                     user, number.to_string());
  }
  if (!holds(*dtype, number)) {
    fail<InputError>("{}: the number {} has to be {}, which cannot hold it", user,
                     number.to_string(), dtype_name(*dtype));
  }
  return Constant::of(*dtype, {}, std::array{number});
}

ConstantPtr operand_constant(const OpDef& op, const std::vector<Given>& operands, int position) {
  ConstantPtr scalar =
      number_constant(*operands[position].number, operand_dtype(op, operands, position), op.name());
  if (!reflection::wants_vector(op.input_at(position))) return scalar;
  return Constant::of(scalar->dtype(), {1}, std::array{scalar->element(0)});
}

}  // namespace frit::builder
