#include "onnx/tensor_proto.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <locale>
#include <map>

#include "base/checked.h"
#include "base/errors.h"
#include "base/ranges.h"
#include "base/tensor.h"
#include "base/text.h"
#include "graph/graph.h"
#include "onnx/fields.h"
#include "onnx/other_formats.h"
#include "onnx/wire.h"

namespace frit::onnx {
namespace {

using Encoding = Field::Encoding;

// In the order of TensorProto.DataType, from 1.
constexpr auto kTypeNames = std::to_array<std::string_view>({
    "float32",    "uint8",          "int8",       "uint16",   "int16",        "int32",
    "int64",      "string",         "bool",       "float16",  "float64",      "uint32",
    "uint64",     "complex64",      "complex128", "bfloat16", "float8e4m3fn", "float8e4m3fnuz",
    "float8e5m2", "float8e5m2fnuz", "uint4",      "int4",     "float4e2m1",   "float8e8m0",
    "uint2",      "int2",
});

struct TensorProto {
  std::string name;
  int64_t type_code = 0;
  std::vector<int64_t> shape;
  std::optional<std::string_view> raw;
  std::vector<int64_t> listed;  // the bits of each element, from whichever typed field has them
  bool is_external = false;
  std::map<std::string_view, std::string_view> external;
};

void read_entry(std::string_view message, TensorProto& proto) {
  std::string_view key;
  std::string_view value;
  for_each_field(message, [&](const Field& field) {
    if (field.number() == fields::entry::kKey) key = field.bytes();
    if (field.number() == fields::entry::kValue) value = field.bytes();
  });
  proto.external[key] = value;
}

TensorProto parse(std::string_view message) {
  TensorProto proto;
  for_each_field(message, [&](const Field& field) {
    switch (field.number()) {
      case fields::tensor::kDims: field.append_to(proto.shape, Encoding::kVarint); break;
      case fields::tensor::kDataType: proto.type_code = field.integer(); break;
      case fields::tensor::kFloatData: field.append_to(proto.listed, Encoding::kFixed32); break;
      case fields::tensor::kDoubleData: field.append_to(proto.listed, Encoding::kFixed64); break;
      case fields::tensor::kInt32Data:
      case fields::tensor::kInt64Data:
      case fields::tensor::kUInt64Data: field.append_to(proto.listed, Encoding::kVarint); break;
      case fields::tensor::kName: proto.name = field.bytes(); break;
      case fields::tensor::kRawData: proto.raw = field.bytes(); break;
      case fields::tensor::kExternalData: read_entry(field.bytes(), proto); break;
      case fields::tensor::kDataLocation: proto.is_external = field.integer() != 0; break;
      default: break;
    }
  });
  return proto;
}

// Checked before anything is allocated, so that a small file cannot claim a huge tensor.
void expect_bytes(const TensorProto& proto, DType dtype, size_t found) {
  if (std::cmp_equal(declared_bytes(proto.name, dtype, proto.shape), found)) return;
  fail<ModelError>("tensor '{}' has {} bytes of data, which does not fit {}{}", proto.name, found,
                   dtype_name(dtype), list_text(proto.shape));
}

// A tensor's elements, and the file that they lie in, if any.
struct Raw {
  std::string_view bytes;
  Home::FilePtr file;

  // Or a large model would be in memory twice by the time that it is loaded.
  void release() const {
    if (file) file->release(bytes);
  }
};

Tensor from_raw(const TensorProto& proto, DType dtype, const Raw& raw) {
  Tensor tensor = Tensor::empty(dtype, proto.shape);
  if (!raw.bytes.empty()) std::memcpy(tensor.data(), raw.bytes.data(), raw.bytes.size());
  raw.release();
  return tensor;
}

ConstantPtr borrow(const TensorProto& proto, DType dtype, const Raw& raw) {
  const Digest content = digest(raw.bytes);
  raw.release();
  const Memory memory(reinterpret_cast<std::byte*>(const_cast<char*>(raw.bytes.data())),
                      [raw](std::byte*) { raw.release(); });
  return std::make_shared<const Constant>(dtype, proto.shape, content,
                                          Constant::Form{.memory = memory, .is_borrowed = true});
}

Tensor from_list(const TensorProto& proto, DType dtype) {
  const int64_t size = dtype_size(dtype);
  expect_bytes(proto, dtype, proto.listed.size() * size);
  Tensor tensor = Tensor::empty(dtype, proto.shape);
  auto* next = static_cast<std::byte*>(tensor.data());
  for (const int64_t bits : proto.listed) {
    std::memcpy(next, &bits, size);
    next += size;
  }
  return tensor;
}

std::optional<size_t> external_number(const TensorProto& proto, std::string_view key) {
  const auto found = proto.external.find(key);
  if (found == proto.external.end()) return std::nullopt;
  const std::string_view text = found->second;
  size_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) {
    fail<ModelError>("tensor '{}' has the external {} '{}'", proto.name, key, text);
  }
  return number;
}

// The location is checked as text and never resolved: the Hugging Face cache links a model's files
// to a folder outside the model's own.
std::filesystem::path external_path(const TensorProto& proto, const DataFolder& folder) {
  if (!folder) {
    fail<ModelError>("tensor '{}' has external data, which needs a model loaded by path",
                     proto.name);
  }
  const auto found = proto.external.find("location");
  const std::string_view text = found == proto.external.end() ? "" : found->second;
  const std::filesystem::path location(text);
  if (text.empty() || contains(text, '\0') || location.is_absolute() || contains(location, "..")) {
    fail<ModelError>("tensor '{}' has its data at '{}', which is not inside the model's folder",
                     proto.name, text);
  }
  return folder->path / location;
}

Raw find_external(const TensorProto& proto, DType dtype, const DataFolder& folder) {
  const std::filesystem::path path = external_path(proto, folder);
  try {
    Home::FilePtr& file = folder->data[path];
    if (!file) file = std::make_shared<const MappedFile>(path);
    if (const auto download = describe_failed_download(file->bytes())) {
      fail<ModelError>("tensor '{}' has its data in '{}', which is {}", proto.name, path.string(),
                       *download);
    }
    const size_t offset =
        std::min(external_number(proto, "offset").value_or(0), file->bytes().size());
    const size_t length =
        external_number(proto, "length").value_or(declared_bytes(proto.name, dtype, proto.shape));
    return {file->bytes().substr(offset, length), file};
  } catch (const FileNotFoundError&) {
    fail<ModelError>("tensor '{}' has its data in '{}', which is missing", proto.name,
                     path.string());
  }
}

// Nothing if the message lists its elements as numbers.
std::optional<Raw> find_raw(const TensorProto& proto, DType dtype, const DataFolder& folder) {
  if (!proto.is_external && !proto.raw) return std::nullopt;
  Raw raw = proto.is_external ? find_external(proto, dtype, folder)
                              : Raw{*proto.raw, folder ? folder->model : nullptr};
  expect_bytes(proto, dtype, raw.bytes.size());
  return raw;
}

DType dtype_of(const TensorProto& proto) {
  return dtype_from_code(proto.type_code, "tensor " + in_quotes(proto.name));
}

std::string_view values_of(std::string_view message, bool is_sparse) {
  return is_sparse ? find_text(message, fields::sparse::kValues) : message;
}

}  // namespace

NamedTensor read_tensor(std::string_view message, const DataFolder& folder) {
  const TensorProto proto = parse(message);
  const DType dtype = dtype_of(proto);
  const std::optional<Raw> raw = find_raw(proto, dtype, folder);
  return {proto.name, raw ? from_raw(proto, dtype, *raw) : from_list(proto, dtype)};
}

ConstantPtr read_constant(std::string_view message, const DataFolder& folder) {
  const TensorProto proto = parse(message);
  const DType dtype = dtype_of(proto);
  const std::optional<Raw> raw = find_raw(proto, dtype, folder);
  if (raw && folder && folder->lends_weights && std::ssize(raw->bytes) >= kWeightBytes) {
    return borrow(proto, dtype, *raw);
  }
  return std::make_shared<const Constant>(raw ? from_raw(proto, dtype, *raw)
                                              : from_list(proto, dtype));
}

int64_t stored_bytes(std::string_view message, const DataFolder& folder) {
  const int64_t code = element_code(message, false);
  if (find_integer(message, fields::tensor::kDataLocation) == 0 || !lacking_dtype(code).empty()) {
    return std::ssize(message);
  }
  const TensorProto proto = parse(message);
  const DType dtype = dtype_from_code(code, "tensor " + in_quotes(proto.name));
  std::error_code failure;
  const uintmax_t size = std::filesystem::file_size(external_path(proto, folder), failure);
  const int64_t bytes = declared_bytes(proto.name, dtype, proto.shape);
  return failure || std::cmp_greater(bytes, size) ? 0 : bytes;
}

int64_t declared_bytes(std::string_view name, DType dtype, const std::vector<int64_t>& shape) {
  if (count_of(shape) > graph::kMaxRank) {
    fail<ResourceError>("tensor '{}' has {} axes, and the limit is {}", name, shape.size(),
                        graph::kMaxRank);
  }
  try {
    // Where one size is 0, the others still make strides.
    byte_count(dtype, map_to_vector(shape, [](int64_t size) { return size == 0 ? 1 : size; }));
    return byte_count(dtype, shape);
  } catch (const Error&) {
    fail<ModelError>("tensor '{}' cannot have shape {}", name, list_text(shape));
  }
}

std::string_view tensor_name(std::string_view message, bool is_sparse) {
  return find_text(values_of(message, is_sparse), fields::tensor::kName);
}

int64_t element_code(std::string_view message, bool is_sparse) {
  return find_integer(values_of(message, is_sparse), fields::tensor::kDataType);
}

DType dtype_from_code(int64_t code, std::string_view user) {
  if (code < 1 || code > count_of(kTypeNames)) {
    fail<ModelError>("{} has the unknown element type {}", user, code);
  }
  if (const std::optional<DType> dtype = dtype_from_name(kTypeNames[code - 1])) return *dtype;
  fail<UnsupportedError>("{} has the dtype {}, which Frit does not support", user,
                         kTypeNames[code - 1]);
}

int64_t dtype_code(DType dtype) {
  return 1 + (std::ranges::find(kTypeNames, dtype_name(dtype)) - kTypeNames.begin());
}

std::string_view lacking_dtype(int64_t code) {
  if (code < 1 || code > count_of(kTypeNames) || dtype_from_name(kTypeNames[code - 1])) return {};
  return kTypeNames[code - 1];
}

std::optional<int64_t> code_from_enumerator(std::string_view name) {
  if (name == "FLOAT") return dtype_code(DType::kFloat32);
  if (name == "DOUBLE") return dtype_code(DType::kFloat64);
  std::string lower(name);
  for (char& letter : lower) letter = std::tolower(letter, std::locale::classic());
  const auto* found = std::ranges::find(kTypeNames, lower);
  if (found == kTypeNames.end()) return std::nullopt;
  return 1 + (found - kTypeNames.begin());
}

}  // namespace frit::onnx
