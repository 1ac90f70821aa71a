// The parts of an ONNX file that matter here, found but not yet interpreted. Everything points into
// the file's bytes.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/draft.h"
#include "onnx/notes.h"
#include "onnx/tensor_proto.h"

namespace frit::onnx {

struct GraphProto;

struct AttributeProto {
  std::string_view name;
  std::string_view message;
  /// In a function: the name of the function's attribute that gives the value.
  std::string_view reference;
};

struct NodeProto {
  std::string_view name;
  std::string_view op_type;
  std::string_view domain;  // empty for ONNX's own
  std::string_view overload;
  std::optional<int64_t> opset;          // of ONNX's own domain, if not the model's opset
  std::vector<std::string_view> inputs;  // an empty name means that the input is left out
  std::vector<std::string_view> outputs;
  std::vector<AttributeProto> attributes;  // other than graphs
  std::vector<GraphProto> bodies;
  Notes notes;
  graph::RemarksPtr remarks;

  /// A node with no name goes by its first output's name.
  std::string_view shown_name() const;
  /// Names the node in messages, as `graph::Node::origin` does.
  std::string origin() const;
  /// The operator's name as the registry spells it: any domain and a dot, and then `op_type`.
  std::string qualified_op() const;
  bool is_constant() const { return domain.empty() && op_type == "Constant"; }
};

/// A message with its name. Use `name`: the name inside the message is from before functions were
/// inlined.
struct NamedMessage {
  std::string_view name;
  std::string_view message;
  bool is_sparse = false;
  graph::RemarksPtr remarks;
};

struct GraphProto {
  std::string_view attribute;  // for a body, the name of the attribute that holds the body
  std::vector<NodeProto> nodes;
  std::vector<NamedMessage> initializers;  // TensorProto or SparseTensorProto
  std::vector<NamedMessage> inputs;        // ValueInfoProto
  std::vector<NamedMessage> outputs;
  std::vector<NamedMessage> remarked_values;  // the entries of value_info that have remarks
  std::vector<std::string_view> annotations;  // TensorAnnotation
  std::string_view name;
  graph::RemarksPtr remarks;
};

struct FunctionProto {
  /// A call that has the function's own names, and the defaults of its attributes.
  NodeProto head;
  std::vector<NodeProto> nodes;
};

struct ModelProto {
  int64_t ir_version = 0;
  std::optional<int64_t> opset;  // of ONNX's own domain
  int64_t ml_opset = 1;          // of ai.onnx.ml
  GraphProto graph;
  std::vector<FunctionProto> functions;
  /// Holds the names that are not in the file.
  std::deque<std::string> new_names;

  std::optional<int64_t> opset_of(const NodeProto& node) const {
    return node.opset ? node.opset : opset;
  }
};

/// The limit on a model's nodes, both in the file and once the functions are inlined. The largest
/// exports have some tens of thousands of nodes.
inline constexpr int64_t kMaxNodes = 500'000;

/// Refuses a version of the domain "frit" that is newer than this release.
ModelProto parse_model(std::string_view bytes);

Metadata read_metadata(std::string_view bytes);

/// What `read_value_info` finds for a port, whose `role` is "input" or "output". `has_type` is
/// false if the port leaves its type out, or is not a tensor.
struct ValueInfo {
  TensorInfo declared;
  bool has_type = false;
  std::optional<ContainerInfo> container;
};
ValueInfo read_value_info(const NamedMessage& port, std::string_view role);

inline constexpr std::string_view kSequenceKind = "sequence";
inline constexpr std::string_view kOptionalKind = "optional";
inline constexpr std::string_view kMapKind = "map";

/// What a TypeProto says.
struct TypeOutline {
  /// What lies around the elements, other than a tensor, from the outside in.
  std::vector<std::string_view> containers;
  int64_t code = 0;
  int64_t key_code = 0;  // of a map
  /// The message of the innermost tensor's type.
  std::string_view tensor;

  /// Empty if Frit has no value of this type.
  std::optional<ContainerInfo::Kind> kind() const;
  bool is_optional() const { return !containers.empty() && containers[0] == kOptionalKind; }
};
TypeOutline outline_type(std::string_view message);

/// Gives a `fields::attribute::Type`. Old files leave the type out, and the type then follows from
/// the field that holds the value.
int64_t attribute_type(std::string_view message);

/// Reads the node's attributes. A real gets its exact value if the node's notes record that value.
graph::Attributes read_attributes(const NodeProto& node, const DataFolder& folder);

}  // namespace frit::onnx
