#include "onnx/model_proto.h"

#include <bit>

#include "base/errors.h"
#include "base/ranges.h"
#include "onnx/wire.h"

namespace frit::onnx {
namespace {

// Field numbers, from onnx.proto.
namespace model {
constexpr uint32_t kGraph = 7, kOpsetImport = 8;
}
namespace opset {
constexpr uint32_t kDomain = 1, kVersion = 2;
}
namespace graph_field {
constexpr uint32_t kNode = 1, kInitializer = 5, kInput = 11, kOutput = 12, kSparseInitializer = 15;
}
namespace node {
constexpr uint32_t kInput = 1, kOutput = 2, kName = 3, kOpType = 4, kAttribute = 5, kDomain = 7;
}
namespace attribute {
constexpr uint32_t kName = 1, kFloat = 2, kInt = 3, kString = 4, kTensor = 5, kFloats = 7;
constexpr uint32_t kGraph = 6, kInts = 8, kType = 20;
enum Type : uint8_t { kIsFloat = 1, kIsInt, kIsString, kIsTensor, kIsGraph, kIsFloats, kIsInts };
}  // namespace attribute
namespace tensor_field {
constexpr uint32_t kName = 8;
}
namespace value_info {
constexpr uint32_t kName = 1, kType = 2, kTensorType = 1, kElementType = 1, kShape = 2;
constexpr uint32_t kDimension = 1, kDimensionValue = 1, kDimensionName = 2;
}  // namespace value_info

// Reading, compiling and running all recurse into bodies. Exporters nest fewer than ten deep.
constexpr int kMaxNesting = 64;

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
  for_each_field(message, [&](const Field& field) {
    switch (field.number()) {
      case node::kInput: proto.inputs.push_back(field.bytes()); break;
      case node::kOutput: proto.outputs.push_back(field.bytes()); break;
      case node::kName: proto.name = field.bytes(); break;
      case node::kOpType: proto.op_type = field.bytes(); break;
      case node::kAttribute: parse_attribute(field.bytes(), proto, depth); break;
      case node::kDomain: proto.domain = is_onnx_domain(field.bytes()) ? "" : field.bytes(); break;
      default: break;
    }
  });
  return proto;
}

void parse_graph(std::string_view message, GraphProto& proto, int depth) {
  for_each_field(message, [&](const Field& field) {
    switch (field.number()) {
      case graph_field::kNode: proto.nodes.push_back(parse_node(field.bytes(), depth)); break;
      case graph_field::kInitializer: proto.initializers.push_back(field.bytes()); break;
      case graph_field::kInput: proto.inputs.push_back(field.bytes()); break;
      case graph_field::kOutput: proto.outputs.push_back(field.bytes()); break;
      case graph_field::kSparseInitializer:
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

ConstantPtr float_vector(const std::vector<int64_t>& bits) {
  const auto to_scalar = [](int64_t element) {
    return Scalar::from_real(DType::kFloat32, std::bit_cast<float>(static_cast<uint32_t>(element)));
  };
  return Constant::of(DType::kFloat32, {count_of(bits)}, map_to_vector(bits, to_scalar));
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
    case attribute::kIsFloats:
      return float_vector(find_list(message, attribute::kFloats, Field::Encoding::kFixed32));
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
  bool has_graph = false;
  for_each_field(bytes, [&](const Field& field) {
    if (field.number() == model::kGraph) {
      has_graph = true;
      parse_graph(field.bytes(), proto.graph, 0);
    } else if (field.number() == model::kOpsetImport &&
               is_onnx_domain(find_text(field.bytes(), opset::kDomain))) {
      proto.opset = find_integer(field.bytes(), opset::kVersion);
    }
  });
  if (!has_graph) throw ModelError("not an ONNX model: it holds no graph");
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
  return find_text(message, tensor_field::kName);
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
  return attributes;
}

}  // namespace frit::onnx
