#include "onnx/model_proto.h"

#include <array>
#include <bit>
#include <utility>

#include "base/fail.h"
#include "base/ranges.h"
#include "containers/container_ops.h"
#include "onnx/fields.h"
#include "onnx/remarks.h"
#include "onnx/upgrade.h"
#include "onnx/wire.h"

namespace frit::onnx {
namespace {

namespace attribute = fields::attribute;
namespace model = fields::model;
namespace node = fields::node;
namespace opset = fields::opset;
namespace value_info = fields::value_info;
using graph::kMaxNesting;

bool is_onnx_domain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

// From version 3 of the IR on, a model says which opsets it uses.
constexpr int64_t kFirstIrWithOpsets = 3;

struct Container {
  uint32_t field;
  std::string_view kind;
  uint32_t inner_type;  // the field of the type that the container holds, or 0
};

constexpr auto kContainers = std::to_array<Container>({
    {value_info::kSequenceType, kSequenceKind, value_info::kElementType},
    {value_info::kOptionalType, kOptionalKind, value_info::kElementType},
    {value_info::kMapType, kMapKind, value_info::kMapValueType},
    {value_info::kSparseType, "sparse tensor", 0},
    {value_info::kOpaqueType, "opaque", 0},
});

// Each field that may hold an attribute's value, and the type that the attribute then has.
constexpr auto kValueFields = std::to_array<std::pair<uint32_t, attribute::Type>>({
    {attribute::kFloat, attribute::kIsFloat},
    {attribute::kInt, attribute::kIsInt},
    {attribute::kString, attribute::kIsString},
    {attribute::kTensor, attribute::kIsTensor},
    {attribute::kGraph, attribute::kIsGraph},
    {attribute::kFloats, attribute::kIsFloats},
    {attribute::kInts, attribute::kIsInts},
    {attribute::kStrings, attribute::kIsStrings},
    {attribute::kSparseTensor, attribute::kIsSparseTensor},
    {attribute::kTypeProto, attribute::kIsTypeProto},
});

// Where a domain is imported twice, the higher version counts.
void parse_opset_import(std::string_view message, std::optional<int64_t>& default_opset) {
  const std::string_view domain = find_text(message, opset::kDomain);
  const int64_t version = find_integer(message, opset::kVersion);
  if (is_onnx_domain(domain)) default_opset = std::max(default_opset.value_or(version), version);
  if (domain == "frit" && version > kFritVersion) {
    fail<UnsupportedError>(
        "the model uses version {} of the domain 'frit', but this release reads up to version {}: "
        "it needs a newer Frit",
        version, kFritVersion);
  }
}

// How many nodes the parser has read and how deep it is, for checking the limits.
struct Progress {
  int64_t& nodes;
  int depth = 0;
};

void parse_graph(std::string_view message, GraphProto& proto, Progress progress);

void parse_attribute(std::string_view message, NodeProto& node, Progress progress) {
  const std::string_view name = find_text(message, attribute::kName);
  // ONNX's checker leaves such names to the tool that wrote them.
  if (name.starts_with("__")) return;
  const std::string_view reference = find_text(message, attribute::kReference);
  if (!reference.empty() || attribute_type(message) != attribute::kIsGraph) {
    node.attributes.push_back({name, message, reference});
    return;
  }
  if (progress.depth == kMaxNesting) {
    fail<ResourceError>("the model nests branches and loops more than {} deep", kMaxNesting);
  }
  node.bodies.push_back({.attribute = name});
  parse_graph(find_text(message, attribute::kGraph), node.bodies.back(),
              {progress.nodes, progress.depth + 1});
}

NodeProto parse_node(std::string_view message, Progress progress) {
  if (++progress.nodes > kMaxNodes)
    fail<ResourceError>("the model has more than {} nodes", kMaxNodes);
  NodeProto proto;
  std::vector<std::pair<std::string_view, std::string_view>> metadata;
  for_each_field(message, [&](const Field& field) {
    switch (field.number()) {
      case node::kInput: proto.inputs.push_back(field.bytes()); break;
      case node::kOutput: proto.outputs.push_back(field.bytes()); break;
      case node::kName: proto.name = field.bytes(); break;
      case node::kOpType: proto.op_type = field.bytes(); break;
      case node::kAttribute: parse_attribute(field.bytes(), proto, progress); break;
      case node::kDomain: proto.domain = is_onnx_domain(field.bytes()) ? "" : field.bytes(); break;
      case node::kOverload: proto.overload = field.bytes(); break;
      case node::kMetadata:
        metadata.emplace_back(find_text(field.bytes(), fields::entry::kKey),
                              find_text(field.bytes(), fields::entry::kValue));
        break;
      default: break;
    }
  });
  if (!metadata.empty()) proto.notes = decode_notes(metadata, proto.origin());
  proto.remarks = read_node_remarks(message);
  return proto;
}

void parse_graph(std::string_view message, GraphProto& proto, Progress progress) {
  const auto port = [](const Field& field) {
    return NamedMessage{find_text(field.bytes(), value_info::kName), field.bytes(), false,
                        read_remarks(field.bytes(), kValueRemarks)};
  };
  if (auto remarks = read_remarks(message, kGraphRemarks)) proto.remarks = std::move(remarks);
  for_each_field(message, [&](const Field& field) {
    switch (field.number()) {
      case fields::graph::kNode: proto.nodes.push_back(parse_node(field.bytes(), progress)); break;
      case fields::graph::kInput: proto.inputs.push_back(port(field)); break;
      case fields::graph::kOutput: proto.outputs.push_back(port(field)); break;
      case fields::graph::kName: proto.name = field.bytes(); break;
      case fields::graph::kAnnotation: proto.annotations.push_back(field.bytes()); break;
      case fields::graph::kValueInfo:
        if (NamedMessage value = port(field); value.remarks) {
          proto.remarked_values.push_back(std::move(value));
        }
        break;
      case fields::graph::kInitializer:
      case fields::graph::kSparseInitializer: {
        const bool is_sparse = field.number() == fields::graph::kSparseInitializer;
        const std::string_view values =
            is_sparse ? find_text(field.bytes(), fields::sparse::kValues) : field.bytes();
        proto.initializers.push_back({tensor_name(field.bytes(), is_sparse), field.bytes(),
                                      is_sparse, read_remarks(values, kTensorRemarks)});
        break;
      }
      default: break;
    }
  });
}

FunctionProto parse_function(std::string_view message, Progress progress) {
  namespace function = fields::function;
  FunctionProto proto;
  NodeProto& head = proto.head;
  for_each_field(message, [&](const Field& field) {
    switch (field.number()) {
      case function::kName: head.op_type = field.bytes(); break;
      case function::kDomain:
        head.domain = is_onnx_domain(field.bytes()) ? "" : field.bytes();
        break;
      case function::kOverload: head.overload = field.bytes(); break;
      case function::kOpsetImport: parse_opset_import(field.bytes(), head.opset); break;
      case function::kInput: head.inputs.push_back(field.bytes()); break;
      case function::kOutput: head.outputs.push_back(field.bytes()); break;
      case function::kDefault: parse_attribute(field.bytes(), head, progress); break;
      case function::kNode: proto.nodes.push_back(parse_node(field.bytes(), progress)); break;
      default: break;
    }
  });
  return proto;
}

std::vector<Dimension> read_shape(std::string_view message) {
  std::vector<Dimension> shape;
  for_each_field(message, [&](const Field& field) {
    if (field.number() != value_info::kDimension) return;
    const std::optional<Field> size = find_field(field.bytes(), value_info::kDimensionValue);
    if (size && size->integer() >= 0) {
      shape.emplace_back(size->integer());
    } else {
      shape.emplace_back(std::string(find_text(field.bytes(), value_info::kDimensionName)));
    }
  });
  return shape;
}

graph::Reals find_reals(std::string_view message, uint32_t number) {
  return map_to_vector(find_list(message, number, Field::Encoding::kFixed32), [](int64_t bits) {
    return double{std::bit_cast<float>(static_cast<uint32_t>(bits))};
  });
}

graph::Texts find_texts(std::string_view message, uint32_t number) {
  graph::Texts texts;
  for_each_field(message, [&](const Field& field) {
    if (field.number() == number) texts.emplace_back(field.bytes());
  });
  return texts;
}

std::optional<graph::Attribute> read_element_type(std::string_view message) {
  const TypeOutline type = outline_type(message);
  const bool is_sequence = type.containers == std::vector{kSequenceKind};
  if (!type.containers.empty() && !is_sequence) return std::nullopt;
  return containers::ElementType{dtype_from_code(type.code, "an optional"), is_sequence}.text();
}

std::optional<graph::Attribute> read_attribute(std::string_view message, const DataFolder& folder) {
  switch (attribute_type(message)) {
    case attribute::kIsFloat: {
      const std::optional<Field> field = find_field(message, attribute::kFloat);
      return field ? double{field->real()} : 0.0;
    }
    case attribute::kIsInt: return find_integer(message, attribute::kInt);
    case attribute::kIsString: return std::string(find_text(message, attribute::kString));
    case attribute::kIsTensor:
      return std::make_shared<const Constant>(
          read_tensor(find_text(message, attribute::kTensor), folder).tensor);
    case attribute::kIsSparseTensor:
      return std::make_shared<const Constant>(
          read_sparse_tensor(find_text(message, attribute::kSparseTensor), folder).tensor);
    case attribute::kIsTypeProto:
      return read_element_type(find_text(message, attribute::kTypeProto));
    case attribute::kIsFloats: return find_reals(message, attribute::kFloats);
    case attribute::kIsStrings: return find_texts(message, attribute::kStrings);
    case attribute::kIsInts: return find_list(message, attribute::kInts, Field::Encoding::kVarint);
    default: return std::nullopt;
  }
}

}  // namespace

std::string_view NodeProto::shown_name() const {
  return name.empty() && !outputs.empty() ? outputs[0] : name;
}

std::string NodeProto::origin() const {
  return printable(fmt::format("'{}' ({})", shown_name(), op_type));
}

std::string NodeProto::qualified_op() const {
  return fmt::format("{}{}{}", domain, domain.empty() ? "" : ".", op_type);
}

ModelProto parse_model(std::string_view bytes) {
  ModelProto proto;
  std::vector<std::string_view> graphs;
  int64_t nodes = 0;
  for_each_field(bytes, [&](const Field& field) {
    switch (field.number()) {
      case model::kGraph: graphs.push_back(field.bytes()); break;
      case model::kOpsetImport:
        parse_opset_import(field.bytes(), proto.opset);
        if (find_text(field.bytes(), opset::kDomain) != kMlDomain) break;
        proto.ml_opset = std::max(proto.ml_opset, find_integer(field.bytes(), opset::kVersion));
        break;
      case model::kFunction:
        proto.functions.push_back(parse_function(field.bytes(), {nodes}));
        break;
      default: break;
    }
  });
  proto.ir_version = find_integer(bytes, model::kIrVersion);
  if (!proto.opset && proto.ir_version > 0 && proto.ir_version < kFirstIrWithOpsets) {
    proto.opset = 1;
  }
  if (graphs.empty()) throw ModelError("not an ONNX model: it holds no graph");
  for (const std::string_view message : graphs) parse_graph(message, proto.graph, {nodes});
  return proto;
}

Metadata read_metadata(std::string_view bytes) {
  const std::string_view whole = find_text(bytes, model::kGraph);
  Metadata metadata{
      .producer = std::string(find_text(bytes, model::kProducerName)),
      .domain = std::string(find_text(bytes, model::kDomain)),
      .version = find_integer(bytes, model::kVersion),
      .description = std::string(find_text(bytes, model::kDescription)),
      .graph_name = std::string(find_text(whole, fields::graph::kName)),
      .graph_description = std::string(find_text(whole, fields::graph::kDescription))};
  for_each_field(bytes, [&](const Field& field) {
    if (field.number() != model::kMetadata) return;
    metadata.properties[std::string(find_text(field.bytes(), fields::entry::kKey))] =
        find_text(field.bytes(), fields::entry::kValue);
  });
  return metadata;
}

ValueInfo read_value_info(const NamedMessage& port, std::string_view role) {
  const std::string user = fmt::format("{} '{}'", role, port.name);
  const TypeOutline type = outline_type(find_text(port.message, value_info::kType));
  TensorInfo element{.name = std::string(port.name)};
  if (type.code != 0) element.dtype = dtype_from_code(type.code, user);
  if (const std::optional<Field> shape = find_field(type.tensor, value_info::kShape)) {
    element.shape = read_shape(shape->bytes());
  }
  if (type.containers.empty()) return {std::move(element), type.code != 0};
  ValueInfo info{.declared = {.name = element.name}};
  if (const std::optional<ContainerInfo::Kind> kind = type.kind()) {
    info.container = {std::move(element), *kind, type.is_optional()};
    if (type.key_code != 0) info.container->key_dtype = dtype_from_code(type.key_code, user);
  }
  return info;
}

std::optional<ContainerInfo::Kind> TypeOutline::kind() const {
  using Kinds = std::vector<std::string_view>;
  const Kinds inside(containers.begin() + (is_optional() ? 1 : 0), containers.end());
  if (inside.empty()) return ContainerInfo::Kind::kTensor;
  if (inside == Kinds{kSequenceKind}) return ContainerInfo::Kind::kSequence;
  if (inside == Kinds{kMapKind}) return ContainerInfo::Kind::kMap;
  if (inside == Kinds{kSequenceKind, kMapKind}) return ContainerInfo::Kind::kSequenceOfMaps;
  return std::nullopt;
}

TypeOutline outline_type(std::string_view message) {
  TypeOutline outline;
  while (true) {
    const auto* container = std::ranges::find_if(kContainers, [&](const Container& each) {
      return find_field(message, each.field).has_value();
    });
    if (container == kContainers.end()) break;
    outline.containers.push_back(container->kind);
    message = find_text(message, container->field);
    if (container->kind == kMapKind)
      outline.key_code = find_integer(message, value_info::kMapKeyType);
    message = find_text(message, container->inner_type);
  }
  outline.tensor = find_text(message, value_info::kTensorType);
  outline.code = find_integer(outline.tensor, value_info::kElementType);
  return outline;
}

int64_t attribute_type(std::string_view message) {
  if (const int64_t type = find_integer(message, attribute::kType); type != 0) return type;
  for (const auto& [number, type] : kValueFields) {
    if (find_field(message, number)) return type;
  }
  // Only an empty list leaves no trace.
  return attribute::kIsInts;
}

graph::Attributes read_attributes(const NodeProto& node, const DataFolder& folder) {
  graph::Attributes attributes;
  for (const auto& [name, message, reference] : node.attributes) {
    if (!reference.empty()) {
      fail<ModelError>("node {} takes '{}' from a function, but is not in one", node.origin(),
                       name);
    }
    std::optional<graph::Attribute> value = read_attribute(message, folder);
    if (!value) {
      fail<UnsupportedError>("node {} has an attribute '{}' of a kind that Frit does not support",
                             node.origin(), name);
    }
    attributes[std::string(name)] = std::move(*value);
  }
  restore_reals(node.notes, attributes);
  return attributes;
}

}  // namespace frit::onnx
