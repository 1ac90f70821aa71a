#include "npy.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <locale>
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
  int64_t width = 0;  // of an element in the file
  bool is_utf32 = false;
  bool big_endian = false;
  bool fortran_order = false;
  std::vector<int64_t> shape;
};

// Reads a Python literal such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class HeaderParser {
 public:
  HeaderParser(std::string_view text, std::optional<DType> expected)
      : rest_(text), expected_(expected) {}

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
    Header header = element_of(type->substr(type->find_first_of("<>|=") == 0 ? 1 : 0), *type);
    header.big_endian = type->starts_with('>');
    header.fortran_order = *fortran_order;
    header.shape = std::move(*shape);
    return header;
  }

 private:
  [[noreturn]] static void malformed() { throw InputError("its .npy header is malformed"); }

  Header element_of(std::string_view code, std::string_view type) const {
    if (const auto* found = std::ranges::find(kTypeCodes, code, &TypeCode::code);
        found != kTypeCodes.end()) {
      return {found->dtype, dtype_size(found->dtype)};
    }
    if ((code == "V1" || code == "f1") && expected_ && is_narrow(*expected_))
      return {*expected_, 1};
    if (code == "O") throw InputError("it holds pickled objects: save strings with astype(str)");
    int32_t length = 0;
    if ((code.starts_with('U') || code.starts_with('S')) &&
        std::from_chars(code.data() + 1, code.end(), length).ptr == code.end() && length > 0) {
      return {DType::kString, int64_t{length} * (code[0] == 'U' ? 4 : 1), code[0] == 'U'};
    }
    throw InputError(fmt::format("it has dtype '{}', which no tensor can have", type));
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
  std::optional<DType> expected_;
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
  int64_t bytes = header.width;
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

// The standard library converts between UTF-8 and NumPy's UTF-32.
using Utf32Converter = std::codecvt<char32_t, char8_t, std::mbstate_t>;

const Utf32Converter& utf32_converter() {
  return std::use_facet<Utf32Converter>(std::locale::classic());
}

// Zeros fill each string's place.
std::string string_at(std::string_view place, bool is_utf32) {
  if (!is_utf32) return std::string(place.substr(0, place.find_last_not_of('\0') + 1));
  std::u32string codes(place.size() / sizeof(char32_t), 0);
  std::memcpy(codes.data(), place.data(), place.size());
  codes.resize(codes.find_last_not_of(U'\0') + 1);
  std::u8string text(place.size(), 0);
  std::mbstate_t state{};
  const char32_t* read = nullptr;
  char8_t* written = nullptr;
  if (utf32_converter().out(state, codes.data(), codes.data() + codes.size(), read, text.data(),
                            text.data() + text.size(), written) != Utf32Converter::ok) {
    throw InputError("it has a string that is not valid Unicode");
  }
  return {text.data(), written};
}

// `places` has the address and the strides of the file's elements.
Tensor read_strings(const Header& header, const Tensor& places) {
  std::vector<std::string> texts;
  for (int64_t i = 0; i < places.size(); ++i) {
    int64_t offset = 0;
    int64_t rest = i;
    for (auto axis = std::ssize(header.shape) - 1; axis >= 0; rest /= header.shape[axis--]) {
      offset += rest % header.shape[axis] * places.strides()[axis];
    }
    const char* place = static_cast<const char*>(places.data()) + (offset * header.width);
    texts.push_back(string_at({place, place + header.width}, header.is_utf32));
  }
  return Tensor::of_strings(header.shape,
                            std::vector<std::string_view>(texts.begin(), texts.end()));
}

std::u32string to_utf32(std::string_view text) {
  if (text.ends_with('\0'))
    throw UnsupportedError("a .npy file cannot hold a string that ends in a zero byte");
  const std::u8string bytes(text.begin(), text.end());
  std::u32string codes(bytes.size(), 0);
  std::mbstate_t state{};
  const char8_t* read = nullptr;
  char32_t* written = nullptr;
  utf32_converter().in(state, bytes.data(), bytes.data() + bytes.size(), read, codes.data(),
                       codes.data() + codes.size(), written);
  return {codes.data(), written};
}

void write_header(std::ostream& stream, std::string_view type, const std::vector<int64_t>& shape) {
  std::string sizes;
  for (const int64_t size : shape) sizes += fmt::format("{},", size);
  std::string text =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({})}}", type, sizes);
  while ((kLengthOffset + sizeof(uint16_t) + text.size() + 1) % kDataAlignment != 0) text += ' ';
  text += '\n';
  if (text.size() > UINT16_MAX) throw ResourceError("an output has too many axes for a .npy file");

  const auto length = std::bit_cast<std::array<char, 2>>(static_cast<uint16_t>(text.size()));
  stream << kMagic << '\1' << '\0' << length[0] << length[1] << text;
}

void write_strings(std::ostream& stream, const Tensor& tensor) {
  size_t longest = 1;
  for (const std::string_view text : tensor.strings())
    longest = std::max(longest, to_utf32(text).size());
  write_header(stream, fmt::format("<U{}", longest), tensor.shape());
  for (const std::string_view text : tensor.strings()) {
    std::u32string codes = to_utf32(text);
    codes.resize(longest);
    stream.write(reinterpret_cast<const char*>(codes.data()),
                 std::ssize(std::as_bytes(std::span(codes))));
  }
}

}  // namespace

Tensor parse_npy(std::string contents, std::optional<DType> expected) {
  const auto file = std::make_shared<std::string>(std::move(contents));
  const std::string_view text = header_text(*file);
  const Header header = HeaderParser(text, expected).parse();
  check_addressable(header);

  const int64_t offset = text.data() + text.size() - file->data();
  char* data = file->data() + offset;
  std::vector<int64_t> strides;
  if (header.fortran_order) strides = column_major_strides(header.shape);
  Tensor tensor(header.dtype, header.shape, data, std::move(strides), file);

  const int64_t needed = tensor.size() * header.width;
  const int64_t present = std::ssize(*file) - offset;
  if (present < needed) {
    throw InputError(
        fmt::format("it has {} bytes of data, but its shape needs {}", present, needed));
  }
  int64_t swapped = header.width;
  if (header.dtype == DType::kString) swapped = header.is_utf32 ? sizeof(char32_t) : 1;
  for (int64_t at = 0; header.big_endian && at < needed; at += swapped)
    std::reverse(data + at, data + at + swapped);
  return header.dtype == DType::kString ? read_strings(header, tensor) : tensor;
}

void write_npy(std::ostream& stream, const Tensor& tensor) {
  if (tensor.dtype() == DType::kString) return write_strings(stream, tensor);
  const int64_t width = dtype_size(tensor.dtype());
  const std::string_view code =
      is_narrow(tensor.dtype())
          ? "V1"
          : std::ranges::find(kTypeCodes, tensor.dtype(), &TypeCode::dtype)->code;
  write_header(stream, fmt::format("{}{}", width == 1 ? '|' : '<', code), tensor.shape());
  stream.write(static_cast<const char*>(tensor.data()), tensor.size() * width);
}

}  // namespace frit::cli
