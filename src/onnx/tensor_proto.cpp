#include "onnx/tensor_proto.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <locale>
#include <map>
#include <utility>

#include "base/checked.h"
#include "base/fail.h"
#include "base/ranges.h"
#include "base/text.h"
#include "graph/graph.h"
#include "onnx/fields.h"
#include "onnx/skeleton.h"
#include "onnx/wire.h"
#include "tensor/subnormals.h"
#include "tensor/tensor.h"

namespace frit::onnx {
namespace {

using Encoding = Field::Encoding;

struct ElementType {
  std::string_view enumerator;  // or the name for messages, if Frit has no such dtype
  std::optional<DType> dtype;
};

// In the order of TensorProto.DataType, from 1.
constexpr auto kElementTypes = std::to_array<ElementType>({
    {"FLOAT", DType::kFloat32},
    {"UINT8", DType::kUInt8},
    {"INT8", DType::kInt8},
    {"UINT16", DType::kUInt16},
    {"INT16", DType::kInt16},
    {"INT32", DType::kInt32},
    {"INT64", DType::kInt64},
    {"STRING", DType::kString},
    {"BOOL", DType::kBool},
    {"FLOAT16", DType::kFloat16},
    {"DOUBLE", DType::kFloat64},
    {"UINT32", DType::kUInt32},
    {"UINT64", DType::kUInt64},
    {"complex64", std::nullopt},
    {"complex128", std::nullopt},
    {"BFLOAT16", DType::kBFloat16},
    {"FLOAT8E4M3FN", DType::kFloat8E4M3FN},
    {"FLOAT8E4M3FNUZ", DType::kFloat8E4M3FNUZ},
    {"FLOAT8E5M2", DType::kFloat8E5M2},
    {"FLOAT8E5M2FNUZ", DType::kFloat8E5M2FNUZ},
    {"UINT4", DType::kUInt4},
    {"INT4", DType::kInt4},
    {"FLOAT4E2M1", DType::kFloat4E2M1},
    {"FLOAT8E8M0", DType::kFloat8E8M0},
    {"UINT2", DType::kUInt2},
    {"INT2", DType::kInt2},
    {"FLOAT6E2M3", DType::kFloat6E2M3},
    {"FLOAT6E3M2", DType::kFloat6E3M2},
});

struct TensorProto {
  std::string name;
  int64_t type_code = 0;
  std::vector<int64_t> shape;
  std::optional<std::string_view> raw;
  std::optional<InputFile::Range> raw_in_file;  // in a skeleton, in the place of `raw`
  std::vector<int64_t> listed;  // the bits of each element, from whichever typed field is used
  std::vector<std::string_view> strings;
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
      case fields::tensor::kStringData: proto.strings.push_back(field.bytes()); break;
      case fields::tensor::kName: proto.name = field.bytes(); break;
      case fields::tensor::kRawData:
        proto.raw = field.bytes();
        proto.raw_in_file.reset();
        break;
      case kRawOffsetField: proto.raw_in_file = {.offset = field.integer()}; break;
      case kRawBytesField:
        if (proto.raw_in_file) proto.raw_in_file->bytes = field.integer();
        break;
      case fields::tensor::kExternalData: read_entry(field.bytes(), proto); break;
      case fields::tensor::kDataLocation: proto.is_external = field.integer() != 0; break;
      default: break;
    }
  });
  return proto;
}

// The data's length is checked before anything is allocated, so that a small file cannot claim a
// huge tensor.
void expect_bytes(const TensorProto& proto, DType dtype, size_t found) {
  if (std::cmp_equal(declared_bytes(proto.name, dtype, proto.shape), found)) return;
  fail<ModelError>("tensor '{}' has {} bytes of data, which does not fit {}{}", proto.name, found,
                   dtype_name(dtype), list_text(proto.shape));
}

// Where in a file a tensor's elements lie. The file is open, or else the caller holds its contents.
struct FileRange {
  ModelFiles::FilePtr file;
  std::span<const std::byte> contents;
  InputFile::Range range;

  std::span<const std::byte> held() const { return contents.subspan(range.offset, range.bytes); }
  void read(std::byte* into) const {
    if (file) return file->read(range, into);
    std::ranges::copy(held(), into);
  }
};

ConstantPtr borrow(const TensorProto& proto, DType dtype, const FileRange& place) {
  bool is_subnormal = false;
  const auto inspect = [&](std::span<const std::byte> piece) {
    is_subnormal = is_subnormal || has_subnormals(dtype, piece);
  };
  if (!place.file) inspect(place.held());
  const Digest content =
      place.file ? place.file->digest(place.range, inspect) : digest(as_text(place.held()));
  const auto read = [place, content](std::byte* into) {
    place.file ? place.file->read_again(place.range, content, into) : place.read(into);
  };
  return std::make_shared<const Constant>(
      dtype, proto.shape, Constant::Survey{content, is_subnormal}, Constant::Storage{.read = read});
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

// As much of the range as the file has.
FileRange within(FileRange whole, size_t offset, size_t bytes) {
  const size_t size = whole.file ? whole.file->size() : whole.contents.size();
  offset = std::min(offset, size);
  whole.range = {static_cast<int64_t>(offset),
                 static_cast<int64_t>(std::min(bytes, size - offset))};
  return whole;
}

FileRange find_external(const TensorProto& proto, DType dtype, const DataFolder& folder) {
  if (!folder) {
    fail<ModelError>("tensor '{}' has external data, which needs a model loaded by path",
                     proto.name);
  }
  const auto entry = proto.external.find("location");
  const std::string_view location = entry == proto.external.end() ? "" : entry->second;
  const auto contents = folder->files.contents(location);
  const FileRange file = contents ? FileRange{.contents = *contents}
                                  : FileRange{.file = folder->files.data(location, proto.name)};
  // A length of 0 counts as none, as in ONNX Runtime.
  const int64_t length = external_number(proto, "length").value_or(0);
  return within(file, external_number(proto, "offset").value_or(0),
                length != 0 ? length : declared_bytes(proto.name, dtype, proto.shape));
}

// Where in a file the tensor's elements lie, or nothing if the message itself has the elements.
std::optional<FileRange> find_place(const TensorProto& proto, DType dtype,
                                    const DataFolder& folder) {
  if (!proto.is_external && !(proto.raw_in_file && folder && folder->files.model()))
    return std::nullopt;
  FileRange place = proto.is_external ? find_external(proto, dtype, folder)
                                      : within({folder->files.model()}, proto.raw_in_file->offset,
                                               proto.raw_in_file->bytes);
  expect_bytes(proto, dtype, place.range.bytes);
  return place;
}

Tensor read_elements(const TensorProto& proto, DType dtype, const std::optional<FileRange>& place) {
  if (!place && !proto.raw) return from_list(proto, dtype);
  if (!place) expect_bytes(proto, dtype, proto.raw->size());
  Tensor tensor = Tensor::empty(dtype, proto.shape);
  if (place) {
    place->read(static_cast<std::byte*>(tensor.data()));
  } else {
    std::ranges::copy(*proto.raw, static_cast<char*>(tensor.data()));
  }
  return tensor;
}

DType dtype_of(const TensorProto& proto) {
  return dtype_from_code(proto.type_code, "tensor " + in_quotes(proto.name));
}

// Whether the elements lie in the file as they do in memory.
bool is_plain(DType dtype) { return dtype != DType::kString && dtype_bits(dtype) >= 8; }

// The same data as a vector of bytes.
TensorProto as_bytes(TensorProto proto, DType dtype) {
  proto.shape = {packed_bytes(dtype, declared_bytes(proto.name, dtype, proto.shape))};
  return proto;
}

PackedTensor read_packed(const TensorProto& proto, const DataFolder& folder) {
  const DType dtype = dtype_of(proto);
  const TensorProto bytes = as_bytes(proto, dtype);
  return {dtype, proto.shape,
          read_elements(bytes, DType::kUInt8, find_place(bytes, DType::kUInt8, folder))};
}

Tensor read_strings(const TensorProto& proto) {
  declared_bytes(proto.name, DType::kString, proto.shape);
  try {
    return Tensor::of_strings(proto.shape, proto.strings);
  } catch (const InputError& error) {
    fail<ModelError>("in tensor '{}', {}", proto.name, error.what());
  }
}

Tensor read_any(const TensorProto& proto, const DataFolder& folder) {
  const DType dtype = dtype_of(proto);
  if (is_plain(dtype)) return read_elements(proto, dtype, find_place(proto, dtype, folder));
  if (dtype == DType::kString) return read_strings(proto);
  // A list packs the other narrow dtypes into bytes, but gives each 6-bit float an entry.
  if (dtype_bits(dtype) == 6 && !proto.listed.empty()) return from_list(proto, dtype);
  return read_packed(proto, folder).unpacked();
}

std::string_view values_of(std::string_view message, bool is_sparse) {
  return is_sparse ? find_text(message, fields::sparse::kValues) : message;
}

}  // namespace

NamedTensor read_tensor(std::string_view message, const DataFolder& folder) {
  const TensorProto proto = parse(message);
  return {proto.name, read_any(proto, folder)};
}

PackedTensor read_packed(std::string_view message, const DataFolder& folder) {
  return read_packed(parse(message), folder);
}

std::vector<int64_t> tensor_shape(std::string_view message) { return parse(message).shape; }

ConstantPtr read_constant(std::string_view message, const DataFolder& folder) {
  const TensorProto proto = parse(message);
  const DType dtype = dtype_of(proto);
  if (!is_plain(dtype)) return std::make_shared<const Constant>(read_any(proto, folder));
  const std::optional<FileRange> place = find_place(proto, dtype, folder);
  if (place && folder->lends_weights && place->range.bytes >= kWeightBytes) {
    return borrow(proto, dtype, *place);
  }
  return std::make_shared<const Constant>(read_elements(proto, dtype, place));
}

int64_t stored_bytes(std::string_view message, const DataFolder& folder) {
  const bool is_in_file = find_integer(message, fields::tensor::kDataLocation) != 0 ||
                          find_field(message, kRawOffsetField);
  if (!is_in_file || !lacking_dtype(element_code(message, false)).empty()) {
    return std::ssize(message);
  }
  const TensorProto proto = parse(message);
  const DType dtype = dtype_of(proto);
  const std::optional<FileRange> place =
      dtype_bits(dtype) < 8 ? find_place(as_bytes(proto, dtype), DType::kUInt8, folder)
                            : find_place(proto, dtype, folder);
  return place ? place->range.bytes : std::ssize(message);
}

int64_t declared_bytes(std::string_view name, DType dtype, const std::vector<int64_t>& shape) {
  if (count_of(shape) > graph::kMaxRank) {
    fail<ResourceError>("tensor '{}' has {} axes, and the limit is {}", name, shape.size(),
                        graph::kMaxRank);
  }
  try {
    // Where one size is 0, the other sizes still make strides.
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

std::optional<DType> find_dtype(int64_t code) {
  return code < 1 || code > count_of(kElementTypes) ? std::nullopt : kElementTypes[code - 1].dtype;
}

DType dtype_from_code(int64_t code, std::string_view user) {
  if (const std::optional<DType> dtype = find_dtype(code)) return *dtype;
  if (lacking_dtype(code).empty())
    fail<ModelError>("{} has the unknown element type {}", user, code);
  fail<UnsupportedError>("{} has the dtype {}, which Frit does not support", user,
                         lacking_dtype(code));
}

int64_t dtype_code(DType dtype) {
  return 1 + (std::ranges::find(kElementTypes, dtype, &ElementType::dtype) - kElementTypes.begin());
}

std::string_view lacking_dtype(int64_t code) {
  if (code < 1 || code > count_of(kElementTypes) || find_dtype(code)) return {};
  return kElementTypes[code - 1].enumerator;
}

std::optional<int64_t> code_from_enumerator(std::string_view name) {
  const auto upper = [](char letter) { return std::toupper(letter, std::locale::classic()); };
  const auto* found = std::ranges::find_if(kElementTypes, [&](const ElementType& type) {
    return std::ranges::equal(type.enumerator, name, {}, upper, upper);
  });
  if (found == kElementTypes.end()) return std::nullopt;
  return 1 + (found - kElementTypes.begin());
}

}  // namespace frit::onnx
