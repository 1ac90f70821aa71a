#include "onnx/proto_writer.h"

#include "base/fail.h"
#include "base/ranges.h"
#include "onnx/fields.h"
#include "onnx/remarks.h"
#include "onnx/tensor_proto.h"
#include "onnx/wire.h"
#include "tensor/tensor.h"

namespace frit::onnx {
namespace {

namespace attribute = fields::attribute;
namespace value_info = fields::value_info;

// The shape's message is built apart, since a nested writer drops an empty message, and a scalar's
// shape is an empty message.
std::string shape_message(const std::vector<Dimension>& shape) {
  std::string message;
  Writer writer(message);
  for (const Dimension& dimension : shape) {
    std::string entry;
    if (const auto* size = std::get_if<int64_t>(&dimension)) {
      Writer(entry).add_int64(value_info::kDimensionValue, *size);
    } else if (const auto& name = std::get<std::string>(dimension); !name.empty()) {
      Writer(entry).add_string(value_info::kDimensionName, name);
    }
    writer.add_message(value_info::kDimension, entry);
  }
  return message;
}

// Whether a file's TypeProto leaves nothing for inference to add.
bool is_complete(std::string_view type) {
  for (const uint32_t container :
       {value_info::kSequenceType, value_info::kOptionalType, value_info::kMapType}) {
    if (find_field(type, container)) return true;
  }
  const std::string_view tensor = find_text(type, value_info::kTensorType);
  return find_integer(tensor, value_info::kElementType) != 0 &&
         find_field(tensor, value_info::kShape);
}

void write_type(Writer& value, const graph::Draft::Port& port) {
  if (is_complete(port.type_message))
    return value.add_message(value_info::kType, port.type_message);
  if (!port.has_dtype) return;
  Writer type(value, value_info::kType);
  const std::string denotation(find_text(port.type_message, value_info::kDenotation));
  if (!denotation.empty()) type.add_string(value_info::kDenotation, denotation);
  Writer tensor(type, value_info::kTensorType);
  tensor.add_int64(value_info::kElementType, dtype_code(port.declared.dtype));
  if (port.declared.shape) {
    tensor.add_message(value_info::kShape, shape_message(*port.declared.shape));
  }
}

struct ValueWriter {
  Writer& writer;

  attribute::Type operator()(int64_t number) const {
    writer.add_int64(attribute::kInt, number);
    return attribute::kIsInt;
  }
  attribute::Type operator()(double number) const {
    writer.add_float(attribute::kFloat, static_cast<float>(number));
    return attribute::kIsFloat;
  }
  attribute::Type operator()(const std::string& text) const {
    writer.add_string(attribute::kString, text);
    return attribute::kIsString;
  }
  attribute::Type operator()(DType dtype) const { return (*this)(dtype_code(dtype)); }
  attribute::Type operator()(const graph::Integers& numbers) const {
    for (const int64_t number : numbers) writer.add_int64(attribute::kInts, number);
    return attribute::kIsInts;
  }
  attribute::Type operator()(const graph::Shape& /*sizes*/) const {
    bug("a public operator has symbolic sizes for an attribute");
  }
  attribute::Type operator()(const graph::Reals& numbers) const {
    for (const double number : numbers)
      writer.add_float(attribute::kFloats, static_cast<float>(number));
    return attribute::kIsFloats;
  }
  attribute::Type operator()(const graph::Texts& texts) const {
    for (const std::string& text : texts) writer.add_string(attribute::kStrings, text);
    return attribute::kIsStrings;
  }
  attribute::Type operator()(const ConstantPtr& tensor) const {
    write_tensor(writer, attribute::kTensor, "", *tensor);
    return attribute::kIsTensor;
  }
};

}  // namespace

void write_tensor(Writer& parent, uint32_t field, const std::string& name, const Constant& tensor,
                  const graph::RemarksPtr& remarks) {
  Writer writer(parent, field);
  for (const int64_t size : tensor.shape()) writer.add_int64(fields::tensor::kDims, size);
  writer.add_int64(fields::tensor::kDataType, dtype_code(tensor.dtype()));
  if (!name.empty()) writer.add_string(fields::tensor::kName, name);
  write_remarks(writer, kTensorRemarks, remarks);
  if (tensor.dtype() == DType::kString) {
    const Tensor strings = tensor.to_tensor();
    for (const std::string_view text : strings.strings()) {
      writer.add_bytes(fields::tensor::kStringData, text.data(), text.size());
    }
    return;
  }
  const Memory data = tensor.data();
  if (dtype_bits(tensor.dtype()) < 8) {
    return writer.add_bytes(fields::tensor::kRawData,
                            pack_bits(tensor.dtype(), data.get(), tensor.size()));
  }
  writer.add_bytes(fields::tensor::kRawData, reinterpret_cast<const char*>(data.get()),
                   byte_count(tensor.dtype(), tensor.shape()));
}

void write_value_info(Writer& parent, uint32_t field, const std::string& name,
                      const graph::Draft::Port& port) {
  Writer writer(parent, field);
  writer.add_string(value_info::kName, name);
  write_type(writer, port);
  write_remarks(writer, kValueRemarks, port.remarks);
}

void write_attribute(Writer& node, const std::string& name, const graph::Attribute& value) {
  Writer writer(node, fields::node::kAttribute);
  writer.add_string(attribute::kName, name);
  const attribute::Type type = std::visit(ValueWriter{writer}, value);
  writer.add_enum(attribute::kType, type);
}

void write_element_type(Writer& node, const containers::ElementType& type) {
  const auto wrapped = [](uint32_t field, const std::string& inner) {
    std::string message;
    Writer(message).add_message(field, inner);
    return message;
  };
  std::string message;
  Writer(message).add_int64(value_info::kElementType, dtype_code(type.dtype));
  message = wrapped(value_info::kTensorType, message);
  if (type.is_sequence) {
    message = wrapped(value_info::kSequenceType, wrapped(value_info::kElementType, message));
  }
  Writer writer(node, fields::node::kAttribute);
  writer.add_string(attribute::kName, "type");
  writer.add_message(attribute::kTypeProto, message);
  writer.add_enum(attribute::kType, attribute::kIsTypeProto);
}

}  // namespace frit::onnx
