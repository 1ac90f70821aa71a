#include "call_key.h"

#include <array>
#include <cstring>
#include <type_traits>

#include "frit/plan.h"

namespace frit::python {
namespace {

// Enough for a dozen operands of rank 4. A call with a longer key is not a small call.
constexpr size_t kMaxKeyBytes = 2048;

class KeyWriter {
 public:
  std::optional<std::string> finish() const {
    if (!is_usable_) return std::nullopt;
    return std::string(bytes_.data(), length_);
  }
  void give_up() { is_usable_ = false; }

  template <typename T>
    requires std::is_scalar_v<T>
  void write(T scalar) {
    write_bytes(&scalar, sizeof scalar);
  }
  void write(const std::string& text) {
    write(text.size());
    write_bytes(text.data(), text.size());
  }
  template <typename T>
  void write(const std::vector<T>& elements) {
    write(static_cast<uint32_t>(elements.size()));
    for (const T& element : elements) write(element);
  }
  /// Writes the tensor's dtype, shape and strides, and its elements too.
  void write(const Tensor& tensor) {
    write_type(tensor);
    if (tensor.dtype() == DType::kString || !tensor.is_contiguous() || !tensor.device().is_host())
      return give_up();
    if (tensor.size() > 0) write_bytes(tensor.data(), tensor.size() * dtype_size(tensor.dtype()));
  }
  void write(std::monostate /*nothing*/) {}
  void write(const Value& /*value*/) { give_up(); }
  template <typename... T>
  void write(const std::variant<T...>& variant) {
    write(static_cast<uint8_t>(variant.index()));
    std::visit([&](const auto& content) { write(content); }, variant);
  }

  void write_view(const Tensor& tensor) {
    const auto address = reinterpret_cast<uintptr_t>(tensor.data());
    const Device device = tensor.device();
    const uintptr_t size = dtype_size(tensor.dtype());
    const uintptr_t alignment = size == 1 && !device.is_host() ? kGpuWordBytes : size;
    if ((address & (alignment - 1)) != 0 || device_.value_or(device) != device) give_up();
    device_ = device;
    write(device.is_host() ? -1 : device.index());
    write_type(tensor);
  }

 private:
  void write_type(const Tensor& tensor) {
    write(tensor.dtype());
    write(tensor.shape());
    write(tensor.strides());
  }

  void write_bytes(const void* data, size_t count) {
    if (count > kMaxKeyBytes - length_) return give_up();
    std::memcpy(bytes_.data() + length_, data, count);
    length_ += count;
  }

  std::array<char, kMaxKeyBytes> bytes_;
  size_t length_ = 0;
  bool is_usable_ = true;
  /// The one device of all the tensors that the plan takes.
  std::optional<Device> device_;
};

// The byte range from the first byte of a tensor's elements to just past the last.
struct ByteRange {
  uintptr_t begin;
  uintptr_t end;
};

ByteRange byte_range_of(const Tensor& tensor) {
  const auto address = reinterpret_cast<uintptr_t>(tensor.data());
  const auto size = static_cast<uintptr_t>(dtype_size(tensor.dtype()));
  ByteRange extent{address, address + size};
  for (size_t axis = 0; axis < tensor.shape().size(); ++axis) {
    if (tensor.shape()[axis] == 0) return {0, 0};
    const int64_t stride = tensor.strides()[axis];
    (stride < 0 ? extent.begin : extent.end) += size * stride * (tensor.shape()[axis] - 1);
  }
  return extent;
}

bool overlap(const ByteRange& a, const ByteRange& b) { return a.begin < b.end && b.begin < a.end; }

bool is_same_view(const Tensor& a, const Tensor& b) {
  return a.data() == b.data() && a.dtype() == b.dtype() && a.shape() == b.shape() &&
         a.strides() == b.strides();
}

void write_results(KeyWriter& key, const std::vector<Operand>& operands,
                   const std::vector<Tensor>& results) {
  for (const Tensor& result : results) {
    key.write_view(result);
    const ByteRange extent = byte_range_of(result);
    for (const Operand& operand : operands) {
      const auto* tensor = std::get_if<Tensor>(&operand.content());
      const bool overlaps = tensor != nullptr && overlap(extent, byte_range_of(*tensor));
      if (overlaps && !is_same_view(result, *tensor)) key.give_up();
      key.write(overlaps);
    }
    for (const Tensor& other : results) {
      if (&other != &result && overlap(extent, byte_range_of(other))) key.give_up();
    }
  }
}

}  // namespace

std::optional<std::string> key_of(const Parameters& parameters, const Arguments& arguments,
                                  const std::vector<Tensor>& results) {
  KeyWriter key;
  key.write(parameters.op());
  key.write(arguments.options.threads);
  key.write(arguments.options.results.value_or(-1));
  key.write(static_cast<uint32_t>(arguments.attributes.size()));
  for (const auto& [name, value] : arguments.attributes) {
    key.write(name);
    key.write(value);
  }
  key.write(static_cast<uint32_t>(arguments.operands.size()));
  for (size_t i = 0; i < arguments.operands.size(); ++i) {
    const Operand::Content& content = arguments.operands[i].content();
    const auto* tensor = std::get_if<Tensor>(&content);
    if (tensor != nullptr && !parameters.input_at(i).gives_sizes) {
      key.write(static_cast<uint8_t>(content.index()));
      key.write_view(*tensor);
    } else {
      key.write(content);
    }
  }
  write_results(key, arguments.operands, results);
  return key.finish();
}

}  // namespace frit::python
