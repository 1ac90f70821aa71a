#include "eager/promotion.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/ranges.h"
#include "reflection/reflection.h"
#include "tensor/scalar.h"

namespace frit::eager {
namespace {

int kind_of(DType dtype) {
  if (dtype == DType::kBool) return 0;
  return is_float(dtype) ? 2 : 1;
}

DType promote(const graph::OpDef& op, DType a, DType b) {
  if (kind_of(a) != kind_of(b)) return kind_of(a) > kind_of(b) ? a : b;
  if (dtype_size(a) < dtype_size(b)) std::swap(a, b);
  if (a == b || (dtype_size(a) > dtype_size(b) && (is_signed(a) || !is_signed(b)))) return a;
  if (is_float(a)) return DType::kFloat32;  // float16 and bfloat16
  // One dtype is unsigned, and the other is signed and no wider.
  for (const DType wider : {DType::kInt16, DType::kInt32, DType::kInt64}) {
    if (dtype_size(wider) > dtype_size(a)) return wider;
  }
  fail<UnsupportedError>("{}: no dtype holds both {} and {}", op.name(), dtype_name(a),
                         dtype_name(b));
}

std::optional<Scalar> as_number(const Operand& operand) {
  const Operand::Content& content = operand.content();
  if (const auto* truth = std::get_if<bool>(&content)) {
    return Scalar::from_integer(DType::kBool, *truth ? 1 : 0);
  }
  if (const auto* whole = std::get_if<int64_t>(&content)) {
    return Scalar::from_integer(DType::kInt64, *whole);
  }
  if (const auto* real = std::get_if<double>(&content))
    return Scalar::from_real(DType::kFloat64, *real);
  return std::nullopt;
}

bool takes_integers(const graph::OpDef& op) {
  return std::ranges::any_of(kDTypes, [&](DType dtype) {
    return kIntegerTypes.contains(dtype) && op.allowed_dtypes().contains(dtype);
  });
}

DTypeSet allowed_at(const graph::OpDef& op, std::span<const Operand> operands, int position) {
  if (op.listed_rows().empty()) return op.input_at(position).dtypes.value_or(op.allowed_dtypes());
  DTypeSet allowed;
  for (const Row& row : op.listed_rows()) {
    const auto dtypes_at = [&](int i) {
      return row.inputs[std::min(i, count_of(row.inputs) - 1)].dtypes;
    };
    bool suits = true;
    for (int i = 0; i < count_of(operands); ++i) {
      const auto* tensor = std::get_if<Tensor>(&operands[i].content());
      suits = suits && (tensor == nullptr || contains(dtypes_at(i), tensor->dtype()));
    }
    for (const DType dtype : dtypes_at(position))
      allowed = suits ? allowed | DTypeSet{dtype} : allowed;
  }
  return allowed;
}

DType dtype_for(Scalar number, DTypeSet allowed, std::optional<DType> promoted) {
  const auto suits = [&](DType dtype) {
    return allowed.contains(dtype) && !is_coded(dtype) && kind_of(dtype) >= kind_of(number.dtype());
  };
  if (promoted && is_float(*promoted) && suits(*promoted)) return *promoted;
  if (suits(number.dtype())) return number.dtype();
  if (is_float(number.dtype()) && suits(DType::kFloat32)) return DType::kFloat32;
  const auto* const found = std::ranges::find_if(kDTypes, suits);
  return found == kDTypes.end() ? number.dtype() : *found;
}

}  // namespace

bool shares_dtype(const graph::OpDef& op, int position) {
  return !op.input_at(position).dtypes || op.input_at(position).is_like_first;
}

// Tensors with axes decide. A scalar tensor, and then a number, counts only if it is of a higher
// kind than the operands that take precedence over it.
std::optional<DType> promoted_dtype(const graph::OpDef& op, std::span<const Operand> operands) {
  if (!op.listed_rows().empty()) return std::nullopt;
  std::array<std::optional<DType>, 3> by_standing;
  const auto meet = [&](int standing, DType dtype) {
    by_standing.at(standing) = promote(op, by_standing.at(standing).value_or(dtype), dtype);
  };
  for (int i = 0; i < count_of(operands); ++i) {
    // Every operand of elementwise work has a say, as Pow's exponent has.
    if (!shares_dtype(op, i) && !op.has(graph::Trait::kKeepsAxes)) continue;
    if (const auto* tensor = std::get_if<Tensor>(&operands[i].content())) {
      if (is_coded(tensor->dtype())) return std::nullopt;
      // No dtype holds uint64 and a signed integer, but an input with its own dtypes needs no
      // common dtype.
      if (op.input_at(i).dtypes && tensor->dtype() == DType::kUInt64) continue;
      meet(tensor->shape().empty() ? 1 : 0, tensor->dtype());
    } else if (const std::optional<Scalar> number = as_number(operands[i])) {
      meet(2, is_float(number->dtype()) ? DType::kFloat32 : number->dtype());
    }
  }
  std::optional<DType> result;
  for (const std::optional<DType>& dtype : by_standing) {
    if (dtype && (!result || kind_of(*dtype) > kind_of(*result))) result = dtype;
  }
  const bool needs_floats = !takes_integers(op) && op.allowed_dtypes().contains(DType::kFloat32);
  return result && needs_floats && !is_float(*result) ? DType::kFloat32 : result;
}

Tensor number_operand(const graph::OpDef& op, std::span<const Operand> operands, int position,
                      std::optional<DType> promoted) {
  const Scalar number = *as_number(operands[position]);
  const DType dtype = promoted && shares_dtype(op, position)
                          ? *promoted
                          : dtype_for(number, allowed_at(op, operands, position), promoted);
  const Scalar held = number.cast(dtype);
  if (!is_float(dtype) && held.real() != number.real()) {
    fail<InputError>("{}: its input {} is {}, which {} cannot hold", op.name(),
                     op.input_at(position).name, number.to_string(), dtype_name(dtype));
  }
  const bool is_vector = reflection::wants_vector(op.input_at(position));
  Tensor tensor = Tensor::empty(dtype, std::vector<int64_t>(is_vector ? 1 : 0, 1));
  held.store(tensor.data(), 0);
  return tensor;
}

bool can_cast_result(DType from, DType to) {
  return is_coded(from) || is_coded(to) ? from == to : kind_of(from) <= kind_of(to);
}

}  // namespace frit::eager
