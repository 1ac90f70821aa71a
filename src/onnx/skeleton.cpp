#include "onnx/skeleton.h"

#include <algorithm>
#include <array>
#include <protozero/pbf_writer.hpp>
#include <protozero/varint.hpp>

#include "onnx/fields.h"
#include "onnx/wire.h"
#include "tensor/constant.h"

namespace frit::onnx {
namespace {

using protozero::pbf_wire_type;

enum class Part : uint8_t { kModel, kFunction, kGraph, kNode, kAttribute, kTensor, kRawData };

// The fields through which a model holds weights.
struct Nesting {
  Part outer;
  uint32_t field;
  Part inner;
};
constexpr auto kNestings = std::to_array<Nesting>({
    {Part::kModel, fields::model::kGraph, Part::kGraph},
    {Part::kModel, fields::model::kFunction, Part::kFunction},
    {Part::kFunction, fields::function::kNode, Part::kNode},
    {Part::kGraph, fields::graph::kNode, Part::kNode},
    {Part::kGraph, fields::graph::kInitializer, Part::kTensor},
    {Part::kNode, fields::node::kAttribute, Part::kAttribute},
    {Part::kAttribute, fields::attribute::kGraph, Part::kGraph},
    {Part::kAttribute, fields::attribute::kTensor, Part::kTensor},
    {Part::kTensor, fields::tensor::kRawData, Part::kRawData},
});

// This depth bounds the recursion. The bound reaches ten bodies deep, and a deeper message is read
// whole.
constexpr int kDeepestMessage = 35;

// Small fields are read ahead by this much, so that each field does not cost a system call.
constexpr int64_t kWindowBytes = int64_t{16} << 10;

// A message's length is known only at its end. So the length gets room for any 32-bit number: a
// varint may be longer than its value needs.
constexpr int kLengthBytes = 5;

class SkeletonReader {
 public:
  explicit SkeletonReader(const InputFile& file) : file_(file) {}

  std::string read() {
    copy_message(Part::kModel, file_.size(), 0);
    return std::move(skeleton_);
  }

 private:
  // The bytes from the position on that have been read ahead. There is at least one byte.
  std::string_view ahead() {
    if (position_ >= window_start_ + std::ssize(window_)) {
      window_start_ = position_;
      window_ = file_.read({position_, std::min(kWindowBytes, file_.size() - position_)});
    }
    return std::string_view(window_).substr(position_ - window_start_);
  }

  uint64_t take_varint(int64_t end) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && position_ < end; shift += 7) {
      const auto byte = static_cast<uint8_t>(ahead().front());
      ++position_;
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    malformed();
  }

  void put_varint(uint64_t value) { protozero::add_varint_to_buffer(&skeleton_, value); }

  void copy_bytes(int64_t count, int64_t end) {
    if (count > end - position_) malformed();
    if (count == 0) return;
    const std::string_view known = ahead().substr(0, count);
    skeleton_ += known;
    const int64_t rest = count - std::ssize(known);
    skeleton_.resize(skeleton_.size() + rest);
    if (rest > 0) file_.read({position_ + count - rest, rest}, &*(skeleton_.end() - rest));
    position_ += count;
  }

  void copy_message(Part part, int64_t end, int depth) {
    while (position_ < end) {
      const uint64_t key = take_varint(end);
      if (key >> 3 == 0 || key > UINT32_MAX) malformed();
      const auto type = static_cast<pbf_wire_type>(key & 7);
      if (type == pbf_wire_type::length_delimited) {
        copy_delimited(part, key, end, depth);
        continue;
      }
      put_varint(key);
      switch (type) {
        case pbf_wire_type::varint: put_varint(take_varint(end)); break;
        case pbf_wire_type::fixed32: copy_bytes(4, end); break;
        case pbf_wire_type::fixed64: copy_bytes(8, end); break;
        default: malformed();
      }
    }
  }

  void copy_delimited(Part part, uint64_t key, int64_t end, int depth) {
    const uint64_t length = take_varint(end);
    if (length > UINT32_MAX || std::cmp_greater(length, end - position_)) malformed();
    const auto bytes = static_cast<int64_t>(length);
    const auto* nesting = std::ranges::find_if(kNestings, [&](const Nesting& each) {
      return each.outer == part && each.field == key >> 3;
    });
    if (bytes < kWeightBytes || nesting == kNestings.end() || depth == kDeepestMessage) {
      put_varint(key);
      put_varint(length);
      copy_bytes(bytes, end);
    } else if (nesting->inner == Part::kRawData) {
      protozero::pbf_writer writer(skeleton_);
      writer.add_int64(kRawOffsetField, position_);
      writer.add_int64(kRawBytesField, bytes);
      position_ += bytes;
    } else {
      put_varint(key);
      copy_nested(nesting->inner, position_ + bytes, depth + 1);
    }
  }

  void copy_nested(Part part, int64_t end, int depth) {
    const size_t start = skeleton_.size();
    skeleton_.resize(start + kLengthBytes);
    copy_message(part, end, depth);
    size_t length = skeleton_.size() - start - kLengthBytes;
    for (int i = 0; i < kLengthBytes; ++i, length >>= 7) {
      skeleton_[start + i] = static_cast<char>((length & 0x7f) | (i + 1 < kLengthBytes ? 0x80 : 0));
    }
  }

  const InputFile& file_;
  int64_t position_ = 0;
  std::string window_;
  int64_t window_start_ = 0;
  std::string skeleton_;
};

}  // namespace

std::string read_skeleton(const InputFile& file) { return SkeletonReader(file).read(); }

}  // namespace frit::onnx
