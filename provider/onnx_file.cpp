#include "onnx_file.h"

#include <protozero/pbf_writer.hpp>

#include "onnx/fields.h"
#include "values.h"

namespace frit::provider {
namespace {

namespace fields = onnx::fields;
using Writer = protozero::pbf_writer;

// protozero leaves out a nested message that is empty, as the size of an unknown axis is.
template <typename Fill>
void add_message(Writer& parent, uint32_t field, const Fill& fill) {
  std::string bytes;
  Writer message(bytes);
  fill(message);
  parent.add_message(field, bytes);
}

// ONNX Runtime numbers its later element types otherwise than ONNX does.
int32_t onnx_code(ONNXTensorElementDataType type) {
  constexpr int32_t kUInt2 = 25;
  constexpr int32_t kInt2 = 26;
  if (type <= ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT4E2M1) return type;
  if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT2) return kUInt2;
  if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT2) return kInt2;
  throw Ort::Exception("an element type is newer than the provider", ORT_NOT_IMPLEMENTED);
}

void write_shape(Writer& shape, const Ort::ConstTensorTypeAndShapeInfo& tensor) {
  const std::vector<int64_t> sizes = tensor.GetShape();
  const std::vector<const char*> names = tensor.GetSymbolicDimensions();
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    add_message(shape, fields::value_info::kDimension, [&](Writer& dimension) {
      if (sizes[axis] >= 0)
        return dimension.add_int64(fields::value_info::kDimensionValue, sizes[axis]);
      if (*names[axis] != '\0')
        dimension.add_string(fields::value_info::kDimensionName, names[axis]);
    });
  }
}

// ONNX Runtime takes a tensor of any shape for an input that is declared a scalar, so a scalar's
// shape is left open.
void write_type(Writer& parent, uint32_t field, Ort::ConstTypeInfo type, bool with_shape) {
  namespace info = fields::value_info;
  Writer message(parent, field);
  const ONNXType kind = type.GetONNXType();
  if (kind == ONNX_TYPE_TENSOR) {
    const Ort::ConstTensorTypeAndShapeInfo tensor = type.GetTensorTypeAndShapeInfo();
    Writer inner(message, info::kTensorType);
    inner.add_int32(info::kElementType, onnx_code(tensor.GetElementType()));
    if (!with_shape) return;
    Writer shape(inner, info::kShape);
    write_shape(shape, tensor);
  } else if (kind == ONNX_TYPE_SEQUENCE) {
    Writer inner(message, info::kSequenceType);
    write_type(inner, info::kElementType,
               type.GetSequenceTypeInfo().GetSequenceElementType().GetConst(), with_shape);
  } else if (kind == ONNX_TYPE_OPTIONAL) {
    Writer inner(message, info::kOptionalType);
    write_type(inner, info::kElementType,
               type.GetOptionalTypeInfo().GetOptionalElementType().GetConst(), with_shape);
  } else if (kind == ONNX_TYPE_MAP) {
    Writer inner(message, info::kMapType);
    inner.add_int32(info::kMapKeyType, onnx_code(type.GetMapTypeInfo().GetMapKeyType()));
    write_type(inner, info::kMapValueType, type.GetMapTypeInfo().GetMapValueType().GetConst(),
               with_shape);
  } else {
    throw Ort::Exception("a value is sparse, opaque or of an unknown type", ORT_NOT_IMPLEMENTED);
  }
}

void write_port(Writer& graph, uint32_t field, const Ort::ConstValueInfo& value, bool with_shape) {
  Writer port(graph, field);
  port.add_string(fields::value_info::kName, value.GetName());
  if (const Ort::ConstTypeInfo type = value.TypeInfo(); type != nullptr) {
    write_type(port, fields::value_info::kType, type, with_shape);
  }
}

// Gives the elements, unless they are strings, which the message itself has to hold.
std::optional<std::span<const std::byte>> begin_tensor(Writer& tensor, Ort::ConstValue value) {
  const Ort::TensorTypeAndShapeInfo type = value.GetTensorTypeAndShapeInfo();
  for (const int64_t size : type.GetShape()) tensor.add_int64(fields::tensor::kDims, size);
  tensor.add_int32(fields::tensor::kDataType, onnx_code(type.GetElementType()));
  if (type.GetElementType() != ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) {
    return std::span(static_cast<const std::byte*>(value.GetTensorRawData()),
                     value.GetTensorSizeInBytes());
  }
  for (const std::string& text : strings_of(value)) {
    tensor.add_bytes(fields::tensor::kStringData, text);
  }
  return std::nullopt;
}

template <typename Value>
Value value_of(const Ort::ConstOpAttr& attribute) {
  Value value{};
  Ort::ThrowOnError(attribute.GetValue(value));
  return value;
}

template <typename Value>
std::vector<Value> values_of(const Ort::ConstOpAttr& attribute) {
  std::vector<Value> values;
  Ort::ThrowOnError(attribute.GetValueArray(values));
  return values;
}

void write_tensor_attribute(Writer& message, const Ort::ConstOpAttr& attribute) {
  Ort::Value value(nullptr);
  Ort::ThrowOnError(attribute.GetTensorAttributeAsOrtValue(value));
  Writer tensor(message, fields::attribute::kTensor);
  if (const auto elements = begin_tensor(tensor, value.GetConst())) {
    tensor.add_bytes(fields::tensor::kRawData, reinterpret_cast<const char*>(elements->data()),
                     elements->size());
  }
}

// Writes the attribute's value, and gives its type.
fields::attribute::Type write_value(Writer& message, const Ort::ConstOpAttr& attribute) {
  using namespace fields::attribute;
  switch (attribute.GetType()) {
    case ORT_OP_ATTR_INT: message.add_int64(kInt, value_of<int64_t>(attribute)); return kIsInt;
    case ORT_OP_ATTR_FLOAT: message.add_float(kFloat, value_of<float>(attribute)); return kIsFloat;
    case ORT_OP_ATTR_STRING:
      message.add_bytes(kString, value_of<std::string>(attribute));
      return kIsString;
    case ORT_OP_ATTR_INTS: {
      const std::vector values = values_of<int64_t>(attribute);
      message.add_packed_int64(kInts, values.begin(), values.end());
      return kIsInts;
    }
    case ORT_OP_ATTR_FLOATS: {
      const std::vector values = values_of<float>(attribute);
      message.add_packed_float(kFloats, values.begin(), values.end());
      return kIsFloats;
    }
    case ORT_OP_ATTR_STRINGS:
      for (const std::string& text : values_of<std::string>(attribute)) {
        message.add_bytes(kStrings, text);
      }
      return kIsStrings;
    case ORT_OP_ATTR_TENSOR: write_tensor_attribute(message, attribute); return kIsTensor;
    default:
      throw Ort::Exception("a provider cannot read the attribute " + attribute.GetName(),
                           ORT_NOT_IMPLEMENTED);
  }
}

class GraphWriter {
 public:
  GraphWriter(Host& host, ExternalData& weights) : host_(host), weights_(weights) {}

  void write_initializer(Writer& graph, const Ort::ConstValueInfo& constant) {
    if (!host_.is_constant(constant)) {
      throw Ort::Exception("an initializer of a body can be replaced", ORT_NOT_IMPLEMENTED);
    }
    Ort::ConstValue value(nullptr);
    Ort::ThrowOnError(constant.GetInitializer(value));
    Writer tensor(graph, fields::graph::kInitializer);
    tensor.add_string(fields::tensor::kName, constant.GetName());
    const auto elements = begin_tensor(tensor, value);
    if (!elements) return;
    const std::string location = std::to_string(weights_.files.size());
    weights_.files.emplace(location, *elements);
    tensor.add_int32(fields::tensor::kDataLocation, 1);
    Writer entry(tensor, fields::tensor::kExternalData);
    entry.add_string(fields::entry::kKey, "location");
    entry.add_string(fields::entry::kValue, location);
  }

  void write_node(Writer& graph, Ort::ConstNode node) {
    const auto name_of = [](const Ort::ConstValueInfo& value) {
      return value == nullptr ? std::string() : value.GetName();
    };
    Writer message(graph, fields::graph::kNode);
    message.add_string(fields::node::kName, node.GetName());
    message.add_string(fields::node::kOpType, node.GetOperatorType());
    message.add_string(fields::node::kDomain, node.GetDomain());
    for (const auto& input : node.GetInputs())
      message.add_string(fields::node::kInput, name_of(input));
    for (const auto& output : node.GetOutputs())
      message.add_string(fields::node::kOutput, name_of(output));
    for (const Ort::ConstOpAttr& attribute : node.GetAttributes()) {
      if (attribute.GetType() == ORT_OP_ATTR_GRAPH) continue;
      Writer inner(message, fields::node::kAttribute);
      inner.add_string(fields::attribute::kName, attribute.GetName());
      inner.add_int32(fields::attribute::kType, write_value(inner, attribute));
    }
    for (const auto& [name, body] : node.GetSubgraphs()) {
      Writer inner(message, fields::node::kAttribute);
      inner.add_string(fields::attribute::kName, name);
      inner.add_int32(fields::attribute::kType, fields::attribute::kIsGraph);
      write_body(inner, body);
    }
  }

 private:
  void write_body(Writer& attribute, Ort::ConstGraph body) {
    Writer graph(attribute, fields::attribute::kGraph);
    for (const auto& input : body.GetInputs())
      write_port(graph, fields::graph::kInput, input, false);
    for (const auto& constant : body.GetInitializers()) write_initializer(graph, constant);
    for (const Ort::ConstNode& node : body.GetNodes()) write_node(graph, node);
    for (const auto& output : body.GetOutputs())
      write_port(graph, fields::graph::kOutput, output, false);
  }

  Host& host_;
  ExternalData& weights_;
};

}  // namespace

OnnxFile::OnnxFile(Host& host, Ort::ConstGraph graph, const Part& part,
                   const std::function<bool(const std::string& name)>& declares_shape) {
  Writer model(bytes_);
  model.add_int64(fields::model::kIrVersion, graph.GetOnnxIRVersion());
  for (const auto& [domain, version] : graph.GetOperatorSets()) {
    Writer opset(model, fields::model::kOpsetImport);
    opset.add_string(fields::opset::kDomain, domain);
    opset.add_int64(fields::opset::kVersion, version);
  }
  Writer message(model, fields::model::kGraph);
  GraphWriter writer(host, weights_);
  for (const Ort::ConstValueInfo& input : part.inputs) {
    write_port(message, fields::graph::kInput, input, declares_shape(input.GetName()));
  }
  for (const auto& constant : part.constants) writer.write_initializer(message, constant);
  for (const Ort::ConstNode& node : part.nodes) writer.write_node(message, node);
  for (const auto& output : part.outputs)
    write_port(message, fields::graph::kOutput, output, false);
}

}  // namespace frit::provider
