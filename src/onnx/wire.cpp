#include "onnx/wire.h"

#include <bit>
#include <cstring>
#include <protozero/pbf_reader.hpp>

#include "base/fail.h"

namespace frit::onnx {
namespace {

using Encoding = Field::Encoding;

Field read_field(protozero::pbf_reader& reader) {
  const uint32_t number = reader.tag();
  switch (reader.wire_type()) {
    case protozero::pbf_wire_type::varint:
      return {number, Encoding::kVarint, reader.get_uint64(), {}};
    case protozero::pbf_wire_type::fixed32:
      return {number, Encoding::kFixed32, reader.get_fixed32(), {}};
    case protozero::pbf_wire_type::fixed64:
      return {number, Encoding::kFixed64, reader.get_fixed64(), {}};
    case protozero::pbf_wire_type::length_delimited: {
      const protozero::data_view view = reader.get_view();
      return {number, Encoding::kBytes, 0, {view.data(), view.size()}};
    }
    default: malformed();
  }
}

}  // namespace

void malformed() {
  throw ModelError("not an ONNX file, or a damaged one: its protocol buffer is malformed");
}

int64_t Field::integer() const {
  expect_encoding(Encoding::kVarint);
  return static_cast<int64_t>(bits_);
}

float Field::real() const {
  expect_encoding(Encoding::kFixed32);
  return std::bit_cast<float>(static_cast<uint32_t>(bits_));
}

std::string_view Field::bytes() const {
  expect_encoding(Encoding::kBytes);
  return bytes_;
}

void Field::append_to(std::vector<int64_t>& elements, Encoding element) const {
  if (encoding_ == element) {
    elements.push_back(static_cast<int64_t>(bits_));
    return;
  }
  const char* next = bytes().data();
  const char* const end = next + bytes_.size();
  const int width = element == Encoding::kFixed32 ? 4 : 8;
  while (next != end) {
    uint64_t bits = 0;
    if (element == Encoding::kVarint) {
      bits = protozero::decode_varint(&next, end);
    } else {
      if (end - next < width) malformed();
      std::memcpy(&bits, next, width);
      next += width;
    }
    elements.push_back(static_cast<int64_t>(bits));
  }
}

void Field::expect_encoding(Encoding wanted) const {
  if (encoding_ != wanted) malformed();
}

void for_each_field(std::string_view message, const std::function<void(const Field&)>& visit) {
  try {
    protozero::pbf_reader reader(message.data(), message.size());
    while (reader.next()) visit(read_field(reader));
  } catch (const protozero::exception&) {
    malformed();
  }
}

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

}  // namespace frit::onnx
