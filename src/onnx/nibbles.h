// Initializers of the dtypes int4 and uint4. Frit has no such tensors, so the importer accepts them
// only where they are dequantised, and restates them in bytes with standard operators.
#pragma once

#include <map>

#include "graph/draft_writer.h"
#include "onnx/model_proto.h"

namespace frit::onnx {

bool holds_nibbles(const NamedMessage& initializer);
/// Whether the node may take an initializer of 4 bits as this input.
bool takes_nibbles(const NodeProto& node, int position);

/// One initializer of 4 bits.
class Nibbles {
 public:
  Nibbles(const NamedMessage& initializer, const DataFolder& folder)
      : initializer_(initializer), folder_(&folder) {}

  /// The elements as int8 or uint8, for this input of the node. Weights that are quantised in
  /// blocks stay two to a byte, and are unpacked where they are read.
  graph::ValueId as_input(const graph::Node& node, int position, const graph::DraftWriter& writer);

 private:
  graph::ValueId widened(graph::Draft& draft);
  graph::ValueId paired_along(int64_t axis, const graph::DraftWriter& writer);

  NamedMessage initializer_;
  const DataFolder* folder_;
  std::optional<graph::ValueId> widened_;
  std::map<int64_t, graph::ValueId> paired_;
};

/// Makes a GatherBlockQuantized of such elements into a DequantizeLinear and a Gather.
void rewrite_gather_of_nibbles(graph::Node& node, const graph::DraftWriter& writer);

}  // namespace frit::onnx
