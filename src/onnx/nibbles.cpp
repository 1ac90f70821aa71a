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
// An int4 with this bit flipped is the number plus 8, as a uint4.
constexpr uint8_t kSignBit = 8;

bool is_signed_nibbles(const NamedMessage& initializer) {
  return lacking_dtype(element_code(initializer.message, false)) == "int4";
}

uint8_t nibble_at(const Tensor& pairs, int64_t position) {
  return (static_cast<const uint8_t*>(pairs.data())[position / 2] >> (position % 2 * 4)) & 15;
}

int64_t integer_attribute(const graph::Node& node, const std::string& name, int64_t otherwise) {
  const auto found = node.attributes.find(name);
  if (found == node.attributes.end()) return otherwise;
  const auto* number = std::get_if<int64_t>(&found->second);
  if (number == nullptr) fail<ModelError>("node {} needs an integer for its {}", node.origin, name);
  return *number;
}

// The axis moves last, and each two neighbours along it share a byte. One more axis of size 1
// follows.
Tensor repack(const PackedTensor& source, int64_t axis, uint8_t flip) {
  const Integers& shape = source.shape;
  const int64_t length = shape[axis];
  const int64_t inner = element_count(std::span(shape).subspan(axis + 1));
  const int64_t bytes = (length + 1) / 2;
  Integers packed_shape = shape;
  packed_shape.erase(packed_shape.begin() + axis);
  packed_shape.insert(packed_shape.end(), {bytes, 1});
  Tensor packed = Tensor::empty(DType::kUInt8, packed_shape);
  auto* next = static_cast<uint8_t*>(packed.data());
  for (int64_t line = 0; line * bytes < packed.size(); ++line) {
    const int64_t first = (line / inner * length * inner) + (line % inner);
    const auto at = [&](int64_t i) { return nibble_at(source.bytes, first + (i * inner)) ^ flip; };
    for (int64_t i = 0; i < length; i += 2) {
      *next++ = static_cast<uint8_t>(at(i) | (i + 1 < length ? at(i + 1) << 4 : 0));
    }
  }
  return packed;
}

}  // namespace

bool holds_nibbles(const NamedMessage& initializer) {
  return !initializer.is_sparse &&
         lacking_dtype(element_code(initializer.message, false)).ends_with("int4");
}

bool takes_nibbles(const NodeProto& node, int position) {
  const std::string op = node.qualified_op();
  if (op == kGatherQuantized) return position == 0 || position == 3;
  const bool dequantizes = op == "DequantizeLinear" || op == "com.microsoft.DequantizeLinear";
  return dequantizes && (position == 0 || position == 2);
}

ValueId Nibbles::as_input(const graph::Node& node, int position, const graph::DraftWriter& writer) {
  const bool gathers = node.op->name() == kGatherQuantized;
  const bool has_blocks = gathers || integer_attribute(node, "block_size", 0) > 0;
  const int64_t axis = integer_attribute(node, gathers ? "quantize_axis" : "axis", 1);
  const Integers shape = tensor_shape(initializer_.message);
  const int64_t rank = count_of(shape);
  // The operator itself refuses a bad axis.
  if (position > 0 || !has_blocks || contains(shape, 0) || axis < -rank || axis >= rank)
    return widened(writer.draft());
  return paired_along(axis < 0 ? axis + rank : axis, writer);
}

ValueId Nibbles::widened(graph::Draft& draft) {
  if (widened_) return *widened_;
  const PackedTensor source = read_nibbles(initializer_.message, *folder_);
  const int flip = is_signed_nibbles(initializer_) ? kSignBit : 0;
  Tensor wide = Tensor::empty(flip == 0 ? DType::kUInt8 : DType::kInt8, source.shape);
  for (int64_t i = 0, count = wide.size(); i < count; ++i) {
    static_cast<uint8_t*>(wide.data())[i] =
        static_cast<uint8_t>((nibble_at(source.bytes, i) ^ flip) - flip);
  }
  widened_ =
      draft.add_constant(std::make_shared<const Constant>(wide), std::string(initializer_.name));
  return *widened_;
}

ValueId Nibbles::paired_along(int64_t axis, const graph::DraftWriter& writer) {
  const bool has_sign = is_signed_nibbles(initializer_);
  if (!paired_.contains(axis)) {
    const Tensor packed =
        repack(read_nibbles(initializer_.message, *folder_), axis, has_sign ? kSignBit : 0);
    paired_[axis] = writer.draft().add_constant(std::make_shared<const Constant>(packed),
                                                std::string(initializer_.name));
  }
  const ValueId shifts = writer.add("Cast", {writer.integers({0, 4})}, {{"to", DType::kUInt8}});
  const ValueId shifted = writer.add("BitShift", {paired_[axis], shifts}, {{"direction", "RIGHT"}});
  ValueId values = writer.add("BitwiseAnd", {shifted, writer.scalar(DType::kUInt8, 15)});
  if (has_sign) {
    values = writer.add("Cast", {values}, {{"to", DType::kInt8}});
    values = writer.add("Sub", {values, writer.scalar(DType::kInt8, kSignBit)});
  }

  Integers shape = tensor_shape(initializer_.message);
  const int64_t length = shape[axis];
  std::rotate(shape.begin() + axis, shape.begin() + axis + 1, shape.end());
  shape.back() += length % 2;
  values = writer.add("Reshape", {values, writer.integers(shape)});
  if (length % 2 != 0) {
    values = writer.add(
        "Slice", {values, writer.integers({0}), writer.integers({length}), writer.integers({-1})});
  }
  Integers order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + axis, order.end() - 1, order.end());
  return writer.add("Transpose", {values}, {{"perm", order}});
}

void rewrite_gather_of_nibbles(graph::Node& node, const graph::DraftWriter& writer) {
  if (node.op->name() != kGatherQuantized) return;
  if (node.inputs.size() < 3 || node.inputs.size() > 4 || integer_attribute(node, "bits", 4) != 4) {
    fail<ModelError>("node {} needs 3 or 4 inputs, and 4 bits for data of 4 bits", node.origin);
  }
  const int64_t block_size = integer_attribute(node, "block_size", 128);
  if (block_size <= 0)
    fail<ModelError>("node {} has {} for its block_size", node.origin, block_size);
  const ValueId indices = node.inputs[1];
  node.inputs.erase(node.inputs.begin() + 1);
  const ValueId table = writer.add(
      "DequantizeLinear", node.inputs,
      {{"axis", integer_attribute(node, "quantize_axis", 1)}, {"block_size", block_size}});
  node.op = writer.registry().find("Gather");
  node.inputs = {table, indices};
  node.attributes = {{"axis", integer_attribute(node, "gather_axis", 0)}};
}

}  // namespace frit::onnx
