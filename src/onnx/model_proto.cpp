#include "onnx/model_proto.h"

#include <bit>

#include "base/errors.h"
#include "base/ranges.h"
#include "graph/draft.h"
#include "onnx/fields.h"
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

// The last field with this number, as protocol buffers have it for one that is not repeated.
std::optional<Field> find_field(std::string_view message, uint32_t number) {
  std::optional<Field> found;
  for_each_field(message, [&](const Field& field) {
    if (field.number() == number) found = field;
  });
  return found;
}

std::string_view find_text(std::string_view message, uint32_t number) {
  const std::optional<Field> field = find_field(message, number);
  return field ? field->bytes() : "";
}

int64_t find_integer(std::string_view message, uint32_t number) {
  const std::optional<Field> field = find_field(message, number);
  return field ? field->integer() : 0;
}

std::vector<int64_t> find_list(std::string_view message, uint32_t number, Field::Encoding element) {
  std::vector<int64_t> list;
  for_each_field(message, [&](const Field& field) {
    if (field.number() == number) field.append_to(list, element);
  });
  return list;
}

void parse_graph(std::string_view message, GraphProto& proto, int depth);

void parse_attribute(std::string_view message, NodeProto& node, int depth) {
  if (find_integer(message, attribute::kType) != attribute::kIsGraph) {
    node.attributes.push_back(message);
    return;
  }
  if (depth == kMaxNesting) {
    fail<ResourceError>("the model nests branches and loops more than {} deep", kMaxNesting);
  }
  node.bodies.push_back({.attribute = find_text(message, attribute::kName)});
  parse_graph(find_text(message, attribute::kGraph), node.bodies.back(), depth + 1);
}

NodeProto parse_node(std::string_view message, int depth) {
  NodeProto proto;
  std::vector<std::pair<std::string_view, std::string_view>> metadata;
  for_each_field(message, [&](const Field& field) {
    switch (field.number()) {
      case node::kInput: proto.inputs.push_back(field.bytes()); break;
      case node::kOutput: proto.outputs.push_back(field.bytes()); break;
      case node::kName: proto.name = field.bytes(); break;
      case node::kOpType: proto.op_type = field.bytes(); break;
      case node::kAttribute: parse_attribute(field.bytes(), proto, depth); break;
      case node::kDomain: proto.domain = is_onnx_domain(field.bytes()) ? "" : field.bytes(); break;
      case node::kMetadata:
        metadata.emplace_back(find_text(field.bytes(), fields::entry::kKey),
                              find_text(field.bytes(), fields::entry::kValue));
        break;
      default: break;
    }
  });
  if (!metadata.empty()) proto.notes = decode_notes(metadata, proto.origin());
  return proto;
}

void parse_graph(std::string_view message, GraphProto& proto, int depth) {
  for_each_field(message, [&](const Field& field) {
    switch (field.number()) {
      case fields::graph::kNode: proto.nodes.push_back(parse_node(field.bytes(), depth)); break;
      case fields::graph::kInitializer: proto.initializers.push_back(field.bytes()); break;
      case fields::graph::kInput: proto.inputs.push_back(field.bytes()); break;
      case fields::graph::kOutput: proto.outputs.push_back(field.bytes()); break;
      case fields::graph::kSparseInitializer:
        throw UnsupportedError("the model has sparse initializers, which Frit does not support");
      default: break;
    }
  });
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

std::optional<graph::Attribute> read_attribute(std::string_view message, const DataFolder& folder) {
  switch (find_integer(message, attribute::kType)) {
    case attribute::kIsFloat: {
      const std::optional<Field> field = find_field(message, attribute::kFloat);
      return field ? double{field->real()} : 0.0;
    }
    case attribute::kIsInt: return find_integer(message, attribute::kInt);
    case attribute::kIsString: return std::string(find_text(message, attribute::kString));
    case attribute::kIsTensor:
      return std::make_shared<const Constant>(
          read_tensor(find_text(message, attribute::kTensor), folder).tensor);
    case attribute::kIsFloats: return find_reals(message, attribute::kFloats);
    case attribute::kIsStrings: return find_texts(message, attribute::kStrings);
    case attribute::kIsInts: return find_list(message, attribute::kInts, Field::Encoding::kVarint);
    default: return std::nullopt;
  }
}

}  // namespace

std::string NodeProto::origin() const {
  return fmt::format("'{}' ({})", name.empty() && !outputs.empty() ? outputs[0] : name, op_type);
}

ModelProto parse_model(std::string_view bytes) {
  ModelProto proto;
  std::vector<std::string_view> graphs;
  for_each_field(bytes, [&](const Field& field) {
    if (field.number() == model::kGraph) graphs.push_back(field.bytes());
    if (field.number() != model::kOpsetImport) return;
    const std::string_view domain = find_text(field.bytes(), opset::kDomain);
    const int64_t version = find_integer(field.bytes(), opset::kVersion);
    if (is_onnx_domain(domain)) proto.opset = version;
    if (domain == "frit" && version > kFritVersion) {
      fail<UnsupportedError>(
          "the model uses version {} of the domain 'frit', but this release reads up to version "
          "{}: "
          "it needs a newer Frit",
          version, kFritVersion);
    }
  });
  if (graphs.empty()) throw ModelError("not an ONNX model: it holds no graph");
  for (const std::string_view message : graphs) parse_graph(message, proto.graph, 0);
  return proto;
}

ValueInfo read_value_info(std::string_view message, std::string_view role) {
  ValueInfo info{.declared = {.name = std::string(find_text(message, value_info::kName))}};
  const std::string user = fmt::format("{} '{}'", role, info.declared.name);
  const std::string_view type = find_text(message, value_info::kType);
  const std::optional<Field> tensor = find_field(type, value_info::kTensorType);
  if (!tensor && !type.empty()) {
    fail<UnsupportedError>("{} is not a tensor, which Frit does not support", user);
  }
  if (!tensor) return info;
  if (const int64_t code = find_integer(tensor->bytes(), value_info::kElementType); code != 0) {
    info.declared.dtype = dtype_from_code(code, user);
    info.has_type = true;
  }
  if (const std::optional<Field> shape = find_field(tensor->bytes(), value_info::kShape)) {
    info.declared.shape = read_shape(shape->bytes());
  }
  return info;
}

std::string_view value_info_name(std::string_view message) {
  return find_text(message, value_info::kName);
}

std::string_view tensor_name(std::string_view message) {
  return find_text(message, fields::tensor::kName);
}

graph::Attributes read_attributes(const NodeProto& node, const DataFolder& folder) {
  graph::Attributes attributes;
  for (const std::string_view message : node.attributes) {
    const std::string name(find_text(message, attribute::kName));
    std::optional<graph::Attribute> value = read_attribute(message, folder);
    if (!value) {
      fail<UnsupportedError>("node {} has an attribute '{}' of a kind that Frit does not support",
                             node.origin(), name);
    }
    attributes[name] = std::move(*value);
  }
  restore_reals(node.notes, attributes);
  return attributes;
}

}  // namespace frit::onnx
