#include "npy.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <ostream>

#include "frit/error.h"

namespace frit::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kLengthOffset = kMagic.size() + 2;  // After the major and minor version.
constexpr size_t kDataAlignment = 64;

struct TypeCode {
  DType dtype;
  std::string_view code;
};

constexpr std::array<TypeCode, 13> kTypeCodes = {{
    {DType::kBool, "b1"},
    {DType::kInt8, "i1"},
    {DType::kInt16, "i2"},
    {DType::kInt32, "i4"},
    {DType::kInt64, "i8"},
    {DType::kUInt8, "u1"},
    {DType::kUInt16, "u2"},
    {DType::kUInt32, "u4"},
    {DType::kUInt64, "u8"},
    {DType::kFloat16, "f2"},
    {DType::kBFloat16, "V2"},
    {DType::kFloat32, "f4"},
    {DType::kFloat64, "f8"},
}};

struct Header {
  DType dtype = DType::kFloat32;
  bool big_endian = false;
  bool fortran_order = false;
  std::vector<int64_t> shape;
};

// Reads a Python literal such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    std::optional<std::string_view> type;
    std::optional<bool> fortran_order;
    std::optional<std::vector<int64_t>> shape;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr") {
        if (accept("[")) throw InputError("it has a structured dtype, which no tensor can have");
        type = quoted();
      } else if (key == "fortran_order") {
        fortran_order = boolean();
      } else if (key == "shape") {
        shape = sizes();
      } else {
        malformed();
      }
      accept(",");
    }
    if (!type || !fortran_order || !shape) malformed();
    return {dtype_of(*type), type->starts_with('>'), *fortran_order, std::move(*shape)};
  }

 private:
  [[noreturn]] static void malformed() { throw InputError("its .npy header is malformed"); }

  static DType dtype_of(std::string_view type) {
    const std::string_view code = type.substr(type.find_first_of("<>|=") == 0 ? 1 : 0);
    const auto* found = std::ranges::find(kTypeCodes, code, &TypeCode::code);
    if (found == kTypeCodes.end()) {
      throw InputError(fmt::format("it has dtype '{}', which no tensor can have", type));
    }
    return found->dtype;
  }

  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) malformed();
  }

  bool boolean() {
    if (accept("True")) return true;
    expect("False");
    return false;
  }

  std::string_view quoted() {
    if (!accept("'")) expect("\"");
    const size_t length = rest_.find_first_of("'\"");
    if (length == std::string_view::npos) malformed();
    const std::string_view text = rest_.substr(0, length);
    rest_.remove_prefix(length + 1);
    return text;
  }

  std::vector<int64_t> sizes() {
    std::vector<int64_t> values;
    expect("(");
    while (!accept(")")) {
      int64_t size = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc() || size < 0) malformed();
      values.push_back(size);
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2 wrote this suffix on long integers.
      accept(",");
    }
    return values;
  }

  std::string_view rest_;
};

// The header's text. The data starts where the header ends.
std::string_view header_text(std::string_view file) {
  if (!file.starts_with(kMagic) || file.size() < kLengthOffset + sizeof(uint32_t)) {
    throw InputError("it is not a .npy file (the name of an ONNX tensor must end in .pb)");
  }
  const int major = static_cast<unsigned char>(file[kMagic.size()]);
  if (major < 1 || major > 3) {
    throw InputError(fmt::format("it has the unknown .npy version {}", major));
  }
  const size_t width = major == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
  uint32_t length = 0;
  std::memcpy(&length, file.data() + kLengthOffset, width);
  const std::string_view text = file.substr(kLengthOffset + width, length);
  if (text.size() < length) throw InputError("it ends within its header");
  return text;
}

// Sizes of 0 count as 1, so that no stride of an empty array overflows either.
void check_addressable(const Header& header) {
  int64_t bytes = dtype_size(header.dtype);
  for (const int64_t size : header.shape) {
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes)) {
      throw InputError("its shape is too large");
    }
  }
}

std::vector<int64_t> column_major_strides(const std::vector<int64_t>& shape) {
  std::vector<int64_t> strides;
  int64_t stride = 1;
  for (const int64_t size : shape) {
    strides.push_back(stride);
    stride *= size;
  }
  return strides;
}

}  // namespace

Tensor parse_npy(std::string contents) {
  const auto file = std::make_shared<std::string>(std::move(contents));
  const std::string_view text = header_text(*file);
  const Header header = HeaderParser(text).parse();
  check_addressable(header);

  const int64_t offset = text.data() + text.size() - file->data();
  char* data = file->data() + offset;
  std::vector<int64_t> strides;
  if (header.fortran_order) strides = column_major_strides(header.shape);
  Tensor tensor(header.dtype, header.shape, data, std::move(strides), file);

  const int64_t width = dtype_size(header.dtype);
  const int64_t needed = tensor.size() * width;
  const int64_t present = std::ssize(*file) - offset;
  if (present < needed) {
    throw InputError(
        fmt::format("it has {} bytes of data, but its shape needs {}", present, needed));
  }
  if (header.big_endian) {
    for (int64_t at = 0; at < needed; at += width) std::reverse(data + at, data + at + width);
  }
  return tensor;
}

void write_npy(std::ostream& stream, const Tensor& tensor) {
  const int64_t width = dtype_size(tensor.dtype());
  std::string sizes;
  for (const int64_t size : tensor.shape()) sizes += fmt::format("{},", size);
  std::string text = fmt::format(
      "{{'descr': '{}{}', 'fortran_order': False, 'shape': ({})}}", width == 1 ? '|' : '<',
      std::ranges::find(kTypeCodes, tensor.dtype(), &TypeCode::dtype)->code, sizes);
  while ((kLengthOffset + sizeof(uint16_t) + text.size() + 1) % kDataAlignment != 0) text += ' ';
  text += '\n';
  if (text.size() > UINT16_MAX) throw ResourceError("an output has too many axes for a .npy file");

  const auto length = std::bit_cast<std::array<char, 2>>(static_cast<uint16_t>(text.size()));
  stream << kMagic << '\1' << '\0' << length[0] << length[1] << text;
  stream.write(static_cast<const char*>(tensor.data()), tensor.size() * width);
}

}  // namespace frit::cli
