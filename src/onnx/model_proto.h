// The parts of an ONNX file that matter here, found but not yet interpreted. Everything points into
// the file's bytes.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"
#include "onnx/notes.h"
#include "onnx/tensor_proto.h"

namespace frit::onnx {

struct GraphProto;

struct NodeProto {
  std::string_view name;
  std::string_view op_type;
  std::string_view domain;               // empty for ONNX's own
  std::vector<std::string_view> inputs;  // an empty name is one that is left out
  std::vector<std::string_view> outputs;
  std::vector<std::string_view> attributes;  // AttributeProto messages, other than graphs
  std::vector<GraphProto> bodies;
  Notes notes;

  /// As `graph::Node::origin`. A node with no name goes by its first output's.
  std::string origin() const;
};

struct GraphProto {
  std::string_view attribute;  // the name of the one that holds it, if it is a body
  std::vector<NodeProto> nodes;
  std::vector<std::string_view> initializers;  // TensorProto messages
  std::vector<std::string_view> inputs;        // ValueInfoProto messages
  std::vector<std::string_view> outputs;
};

struct ModelProto {
  std::optional<int64_t> opset;  // of ONNX's own domain
  GraphProto graph;
};

/// Refuses a version of the domain "frit" that is newer than this release.
ModelProto parse_model(std::string_view bytes);

/// `role` is "input" or "output". An output may leave its type out, and then has none here.
struct ValueInfo {
  TensorInfo declared;
  bool has_type = false;
};
ValueInfo read_value_info(std::string_view message, std::string_view role);

std::string_view value_info_name(std::string_view message);
std::string_view tensor_name(std::string_view message);

/// A real is exact if the notes have it so.
graph::Attributes read_attributes(const NodeProto& node, const DataFolder& folder);

}  // namespace frit::onnx
