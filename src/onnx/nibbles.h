// Initializers of 2 and 4 bits. A tensor has a byte for each element, but a weight that is
// quantised in blocks stays packed: the importer restates it in bytes, with standard operators that
// unpack it where it is read. Other integers that are dequantised become int8 or uint8, which the
// integer products take.
#pragma once

#include <map>

#include "graph/draft_writer.h"
#include "onnx/model_proto.h"

namespace frit::onnx {

bool holds_nibbles(const NamedMessage& initializer);
bool dequantizes(const NodeProto& node);
bool gathers_blocks(const NodeProto& node);

/// One initializer of 2 or 4 bits. Each of its forms is read when it is first wanted.
class Nibbles {
 public:
  Nibbles(const NamedMessage& initializer, const DataFolder& folder);

  DType dtype() const { return dtype_; }
  graph::ValueId as_tensor(graph::Draft& draft);
  /// Integers as int8 or uint8, and floats as they are.
  graph::ValueId in_bytes(graph::Draft& draft);
  /// The elements as the data of a node that dequantises, in bytes, or that gathers blocks.
  graph::ValueId as_data(const graph::Node& node, const graph::DraftWriter& writer);

 private:
  graph::ValueId add_constant(graph::Draft& draft, const Tensor& tensor) const;
  graph::ValueId packed_along(int64_t axis, const graph::DraftWriter& writer);
  graph::ValueId decoded(graph::ValueId fields, const graph::DraftWriter& writer) const;
  /// Flipping this bit of a signed integer's code adds as much to the number, and leaves no sign.
  uint8_t sign_bit() const;

  NamedMessage initializer_;
  const DataFolder* folder_;
  DType dtype_;
  std::optional<graph::ValueId> tensor_;
  std::optional<graph::ValueId> bytes_;
  std::map<int64_t, graph::ValueId> packed_;
};

}  // namespace frit::onnx
