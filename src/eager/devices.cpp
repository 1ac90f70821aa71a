// The public functions that allocate on a device, or copy from one device to another.
#include <array>

#include "base/fail.h"
#include "base/ranges.h"
#include "base/text.h"
#include "frit/plan.h"
#include "hardware/hardware.h"
#include "tensor/overlap.h"
#include "tensor/tensor.h"

namespace frit {
namespace {

// The same memory as unsigned integers, so that a kernel changes no bit. Elements that are not
// aligned become one more axis, of bytes.
Tensor as_integers(const Tensor& tensor, bool is_aligned) {
  const int64_t width = dtype_size(tensor.dtype());
  std::vector<int64_t> shape = tensor.shape();
  std::vector<int64_t> strides = tensor.strides();
  if (!is_aligned) {
    for (int64_t& stride : strides) stride *= width;
    shape.push_back(width);
    strides.push_back(1);
  }
  const std::string dtype = fmt::format("uint{}", is_aligned ? 8 * width : 8);
  return {*dtype_from_name(dtype), shape, tensor.data(), strides, nullptr, tensor.device()};
}

void copy_with_kernel(const Tensor& from, const Tensor& to) {
  const bool are_aligned = is_aligned(from) && is_aligned(to);
  const Plan copying =
      plan("Identity", {as_integers(from, are_aligned)}, {}, {as_integers(to, are_aligned)});
  const auto bytes = static_cast<int64_t>(copying.workspace_bytes());
  copying.run(Tensor::empty(DType::kUInt8, {bytes}, to.device()).data(), bytes);
}

// Both tensors are contiguous, and they are on one GPU or on one GPU and the host.
void copy_bytes(const Tensor& from, const Tensor& to) {
  const Device place = from.device().is_host() ? to.device() : from.device();
  const runtime::QueuePtr queue = hardware::device_at(place).open_queue({});
  const runtime::Transfer transfer{view_of(from).data, view_of(to).data, view_of(to).bytes()};
  queue->follow_caller(transfer.from);
  queue->follow_caller(transfer.to);
  if (from.device().is_host()) {
    queue->upload(transfer);
  } else if (to.device().is_host()) {
    queue->download({&transfer, 1});
  } else {
    queue->copy(transfer.from, transfer.to, transfer.bytes);
  }
  queue->wait();
}

void copy_checked(const Tensor& from, const Tensor& to) {
  const auto copy_through = [&](Device place) {
    const Tensor between = Tensor::empty(from.dtype(), from.shape(), place);
    copy_checked(from, between);
    copy_checked(between, to);
  };
  const bool are_together = from.device() == to.device();
  if (are_together && to.device().is_host()) return copy_elements(from, to);
  if (!are_together && !from.device().is_host() && !to.device().is_host()) return copy_through({});
  if (from.is_contiguous() && to.is_contiguous()) return copy_bytes(from, to);
  if (are_together) return copy_with_kernel(from, to);
  copy_through(from.is_contiguous() ? to.device() : from.device());
}

}  // namespace

Tensor Tensor::empty(DType dtype, std::vector<int64_t> shape, Device device) {
  if (device.is_host()) return empty(dtype, std::move(shape));
  // Closing the queue waits for whoever had the memory before.
  const Memory memory =
      hardware::device_at(device).open_queue({})->allocate(byte_count(dtype, shape));
  return {dtype, std::move(shape), memory.get(), {}, memory, device};
}

Tensor Tensor::copy_to(Device device) const {
  if (dtype_ == DType::kString && device.is_host()) return dense_copy(*this);
  Tensor copy = empty(dtype_, shape_, device);
  copy_tensor(*this, copy);
  return copy;
}

void copy_tensor(const Tensor& from, const Tensor& to) {
  if (from.dtype() != to.dtype() || from.shape() != to.shape()) {
    fail<InputError>("{}{} cannot be copied to {}{}", dtype_name(from.dtype()),
                     list_text(from.shape()), dtype_name(to.dtype()), list_text(to.shape()));
  }
  if (to.dtype() == DType::kString) {
    throw InputError("strings can be neither written into a given tensor nor put on a GPU");
  }
  if (!has_distinct_elements(to)) {
    fail<InputError>("a copy's destination has strides {}, by which its elements may share memory",
                     list_text(to.strides()));
  }
  hardware::check_memory(from, "a copy's source");
  hardware::check_memory(to, "a copy's destination");
  if (to.size() > 0) copy_checked(from, to);
}

void record_stream(const Tensor& tensor, void* cuda_stream) {
  hardware::device_at(tensor.device()).record_stream(tensor.data(), cuda_stream);
}

void release_idle_memory(Device device) { hardware::device_at(device).release_idle_memory(); }

}  // namespace frit
