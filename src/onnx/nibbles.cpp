#include "onnx/nibbles.h"

#include <algorithm>
#include <numeric>

#include "base/fail.h"
#include "base/ranges.h"
#include "tensor/tensor.h"

namespace frit::onnx {
namespace {

using graph::Integers;
using graph::ValueId;

constexpr std::string_view kGatherQuantized = "com.microsoft.GatherBlockQuantized";

int64_t integer_attribute(const graph::Node& node, const std::string& name, int64_t otherwise) {
  const auto found = node.attributes.find(name);
  if (found == node.attributes.end()) return otherwise;
  const auto* number = std::get_if<int64_t>(&found->second);
  if (number == nullptr) fail<ModelError>("node {} needs an integer for its {}", node.origin, name);
  return *number;
}

// The axis moves last, and neighbours along it share a byte. One more axis of size 1 follows.
Tensor repack(const PackedTensor& source, int64_t axis, uint8_t flip) {
  const Integers& shape = source.shape;
  const int bits = dtype_bits(source.dtype);
  const int64_t length = shape[axis];
  const int64_t inner = element_count(std::span(shape).subspan(axis + 1));
  const int64_t bytes = packed_bytes(source.dtype, length);
  Integers packed_shape = shape;
  packed_shape.erase(packed_shape.begin() + axis);
  packed_shape.insert(packed_shape.end(), {bytes, 1});
  Tensor packed = Tensor::empty(DType::kUInt8, packed_shape);
  auto* next = static_cast<uint8_t*>(packed.data());
  for (int64_t line = 0, lines = packed.size() / bytes; line < lines; ++line) {
    const int64_t first = (line / inner * length * inner) + (line % inner);
    for (int64_t i = 0; i < length; ++next) {
      *next = 0;
      for (int shift = 0; shift < 8 && i < length; shift += bits, ++i) {
        *next |= (source.code_at(first + (i * inner)) ^ flip) << shift;
      }
    }
  }
  return packed;
}

}  // namespace

bool holds_nibbles(const NamedMessage& initializer) {
  const std::optional<DType> dtype =
      find_dtype(element_code(initializer.message, initializer.is_sparse));
  return !initializer.is_sparse && dtype && dtype_bits(*dtype) <= 4;
}

bool dequantizes(const NodeProto& node) {
  const std::string op = node.qualified_op();
  return op == "DequantizeLinear" || op == "com.microsoft.DequantizeLinear";
}

bool gathers_blocks(const NodeProto& node) { return node.qualified_op() == kGatherQuantized; }

Nibbles::Nibbles(const NamedMessage& initializer, const DataFolder& folder)
    : initializer_(initializer),
      folder_(&folder),
      dtype_(*find_dtype(element_code(initializer.message, false))) {}

ValueId Nibbles::as_tensor(graph::Draft& draft) {
  if (!tensor_) tensor_ = add_constant(draft, read_tensor(initializer_.message, *folder_).tensor);
  return *tensor_;
}

ValueId Nibbles::in_bytes(graph::Draft& draft) {
  if (!kNarrowIntegerTypes.contains(dtype_)) return as_tensor(draft);
  if (bytes_) return *bytes_;
  const PackedTensor source = read_packed(initializer_.message, *folder_);
  const Tensor wide = Tensor::empty(arithmetic_type(dtype_), source.shape);
  const uint8_t flip = sign_bit();
  for (int64_t i = 0, count = wide.size(); i < count; ++i) {
    static_cast<uint8_t*>(wide.data())[i] = static_cast<uint8_t>((source.code_at(i) ^ flip) - flip);
  }
  bytes_ = add_constant(draft, wide);
  return *bytes_;
}

ValueId Nibbles::as_data(const graph::Node& node, const graph::DraftWriter& writer) {
  const bool gathers = node.op->name() == kGatherQuantized;
  const bool has_blocks = gathers || integer_attribute(node, "block_size", 0) > 0;
  const int64_t axis = integer_attribute(node, gathers ? "quantize_axis" : "axis", 1);
  const Integers shape = tensor_shape(initializer_.message);
  const int64_t rank = count_of(shape);
  // The operator itself refuses a bad axis.
  if (!has_blocks || contains(shape, 0) || axis < -rank || axis >= rank)
    return gathers ? as_tensor(writer.draft()) : in_bytes(writer.draft());
  const ValueId elements = packed_along(axis < 0 ? axis + rank : axis, writer);
  // GatherBlockQuantized would take bytes for packed fields.
  return gathers ? writer.add("Cast", {elements}, {{"to", dtype_}}) : elements;
}

ValueId Nibbles::add_constant(graph::Draft& draft, const Tensor& tensor) const {
  const ValueId id =
      draft.add_constant(std::make_shared<const Constant>(tensor), std::string(initializer_.name));
  draft.values[id].tensor_remarks = initializer_.remarks;
  return id;
}

uint8_t Nibbles::sign_bit() const {
  return arithmetic_type(dtype_) == DType::kInt8 ? 1 << (dtype_bits(dtype_) - 1) : 0;
}

ValueId Nibbles::decoded(ValueId fields, const graph::DraftWriter& writer) const {
  const auto cast = [&](DType dtype) { return writer.add("Cast", {fields}, {{"to", dtype}}); };
  if (dtype_ == DType::kFloat4E2M1)
    return writer.add("BitCast", {cast(DType::kUInt4)}, {{"to", dtype_}});
  if (sign_bit() == 0) return fields;
  return writer.add("Sub", {cast(DType::kInt8), writer.scalar(DType::kInt8, sign_bit())});
}

ValueId Nibbles::packed_along(int64_t axis, const graph::DraftWriter& writer) {
  if (!packed_.contains(axis)) {
    packed_[axis] = add_constant(
        writer.draft(), repack(read_packed(initializer_.message, *folder_), axis, sign_bit()));
  }
  const int bits = dtype_bits(dtype_);
  const Integers places = bits == 4 ? Integers{0, 4} : Integers{0, 2, 4, 6};
  const ValueId shifts = writer.add("Cast", {writer.integers(places)}, {{"to", DType::kUInt8}});
  const ValueId shifted = writer.add("BitShift", {packed_[axis], shifts}, {{"direction", "RIGHT"}});
  const ValueId mask = writer.scalar(DType::kUInt8, (1 << bits) - 1);
  ValueId values = writer.add("BitwiseAnd", {shifted, mask});

  Integers shape = tensor_shape(initializer_.message);
  const int64_t length = shape[axis];
  std::rotate(shape.begin() + axis, shape.begin() + axis + 1, shape.end());
  shape.back() = packed_bytes(dtype_, length) * count_of(places);
  values = writer.add("Reshape", {values, writer.integers(shape)});
  if (shape.back() != length) {
    values = writer.add(
        "Slice", {values, writer.integers({0}), writer.integers({length}), writer.integers({-1})});
  }
  Integers order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + axis, order.end() - 1, order.end());
  return writer.add("Transpose", {decoded(values, writer)}, {{"perm", order}});
}

}  // namespace frit::onnx
