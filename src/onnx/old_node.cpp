#include "onnx/old_node.h"

namespace frit::onnx {
namespace {

using graph::ValueId;

// Gives the tensor's rank, as a vector of one element.
ValueId rank_of(const graph::DraftWriter& writer, ValueId tensor) {
  return writer.add("Shape", {writer.add("Shape", {tensor})});
}

}  // namespace

ValueId axes_past(const graph::DraftWriter& writer, ValueId whole, ValueId part, int64_t axis) {
  const ValueId end = writer.add("Add", {rank_of(writer, part), writer.integer(axis)});
  return writer.add("Sub", {rank_of(writer, whole), end});
}

ValueId with_trailing_ones(const graph::DraftWriter& writer, ValueId tensor, ValueId count) {
  const ValueId ones = writer.add("Expand", {writer.integer(1), count});
  const ValueId shape = writer.add("Concat", {writer.add("Shape", {tensor}), ones}, {{"axis", 0}});
  return writer.add("Reshape", {tensor, shape}, {{"allowzero", 1}});
}

}  // namespace frit::onnx
