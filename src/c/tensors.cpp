// Dtypes, tensors and their descriptions.
#include <cstdint>
#include <utility>

#include "c/handles.h"

namespace frit::c {
namespace {

// A `frit_dtype` is the number of its DType plus 1, since 0 is FRIT_NO_DTYPE.
static_assert(FRIT_BOOL == static_cast<int>(DType::kBool) + 1);
static_assert(FRIT_UINT8 == static_cast<int>(DType::kUInt8) + 1);
static_assert(FRIT_FLOAT64 == static_cast<int>(DType::kFloat64) + 1);
static_assert(FRIT_INT4 == static_cast<int>(DType::kInt4) + 1);
static_assert(FRIT_STRING == static_cast<int>(DType::kString) + 1);

std::vector<int64_t> to_vector(frit_integers integers, std::string_view what) {
  const std::span<const int64_t> all = list(integers.data, integers.count, what);
  return {all.begin(), all.end()};
}

void require_data(const void* data, const std::vector<int64_t>& shape) {
  if (std::ranges::count(shape, 0) == 0) require(data, "the tensor's data");
}

void* advance(void* data, int64_t offset, DType dtype) {
  int64_t bytes = 0;
  uintptr_t address = 0;
  if (__builtin_mul_overflow(offset, dtype_size(dtype), &bytes) ||
      __builtin_add_overflow(reinterpret_cast<uintptr_t>(data), bytes, &address)) {
    refuse("a tensor cannot have the offset {}", offset);
  }
  return reinterpret_cast<void*>(address);
}

// The dtype of elements that the caller writes.
DType plain_dtype(frit_dtype dtype) {
  if (dtype == FRIT_STRING) refuse("only frit_tensor_from_strings creates a tensor of strings");
  return from_c(dtype);
}

const Tensor* tensor_in(const frit_tensor* handle) {
  return handle == nullptr ? nullptr : std::get_if<Tensor>(&handle->operand.content());
}

}  // namespace

DType from_c(frit_dtype dtype) {
  const int number = static_cast<int>(dtype);
  if (number < FRIT_BOOL || number > FRIT_STRING) refuse("{} is no dtype", number);
  return static_cast<DType>(number - 1);
}

frit_dtype to_c(DType dtype) { return static_cast<frit_dtype>(static_cast<int>(dtype) + 1); }

const Tensor& tensor_of(const frit_tensor& handle, std::string_view what) {
  if (const Tensor* tensor = tensor_in(&handle)) return *tensor;
  refuse("{} must be a tensor, not {}", what,
         handle.graph == nullptr ? "a bare number" : "a graph's value");
}

const Value& value_of(const frit_value& handle, std::string_view what) {
  if (const Value* value = std::get_if<Value>(&handle.operand.content())) return *value;
  refuse("{} must be a graph's value, not a tensor", what);
}

Description::Description(std::string name, std::optional<DType> dtype,
                         const std::optional<std::vector<Dimension>>& shape)
    : name_(std::move(name)), sizes_(shape.value_or(std::vector<Dimension>{})) {
  for (const Dimension& size : sizes_) {
    if (const std::string* text = std::get_if<std::string>(&size)) {
      shape_.push_back({.size = -1, .name = text->empty() ? nullptr : text->c_str()});
    } else {
      shape_.push_back({.size = std::get<int64_t>(size), .name = nullptr});
    }
  }
  info_ = {.name = name_.c_str(),
           .dtype = dtype ? to_c(*dtype) : FRIT_NO_DTYPE,
           .rank = shape ? std::ssize(shape_) : -1,
           .shape = shape_.data()};
}

}  // namespace frit::c

using namespace frit;
using namespace frit::c;

frit_status frit_tensor_create(frit_dtype dtype, frit_integers shape, frit_tensor** tensor) {
  return frit_tensor_create_on("cpu", dtype, shape, tensor);
}

frit_status frit_tensor_create_on(const char* device, frit_dtype dtype, frit_integers shape,
                                  frit_tensor** tensor) {
  return giving(tensor, [&] {
    require(device, "the device");
    const std::vector<int64_t> sizes = to_vector(shape, "the shape");
    return new frit_tensor{Tensor::empty(plain_dtype(dtype), sizes, device)};
  });
}

frit_status frit_tensor_view(frit_dtype dtype, frit_integers shape, void* data,
                             frit_tensor** tensor) {
  return giving(tensor, [&] {
    const std::vector<int64_t> sizes = to_vector(shape, "the shape");
    require_data(data, sizes);
    return new frit_tensor{Tensor(plain_dtype(dtype), sizes, data)};
  });
}

frit_status frit_tensor_strided_view(frit_dtype dtype, frit_integers shape, frit_integers strides,
                                     int64_t offset, void* data, frit_tensor** tensor) {
  return frit_tensor_view_on("cpu", dtype, shape, strides, offset, data, tensor);
}

frit_status frit_tensor_view_on(const char* device, frit_dtype dtype, frit_integers shape,
                                frit_integers strides, int64_t offset, void* data,
                                frit_tensor** tensor) {
  return giving(tensor, [&] {
    require(device, "the device");
    const std::vector<int64_t> sizes = to_vector(shape, "the shape");
    const std::vector<int64_t> steps = to_vector(strides, "the list of strides");
    require_data(data, sizes);
    const DType type = plain_dtype(dtype);
    if (steps.size() != sizes.size()) {
      refuse("a tensor of rank {} cannot have {} strides", sizes.size(), steps.size());
    }
    return new frit_tensor{
        Tensor(type, sizes, advance(data, offset, type), steps, nullptr, device)};
  });
}

frit_status frit_tensor_from_strings(frit_integers shape, const char* const* strings,
                                     const size_t* lengths, frit_tensor** tensor) {
  return giving(tensor, [&] {
    const std::vector<int64_t> sizes = to_vector(shape, "the shape");
    const auto count = static_cast<size_t>(Tensor::empty(DType::kString, sizes).size());
    std::vector<std::string_view> texts;
    for (const char* text : list(strings, count, "the list of strings")) {
      if (lengths == nullptr || lengths[texts.size()] > 0) require(text, "a string");
      texts.push_back(lengths == nullptr ? std::string_view(text)
                                         : std::string_view(text, lengths[texts.size()]));
    }
    return new frit_tensor{Tensor::of_strings(sizes, texts)};
  });
}

frit_status frit_tensor_strings(const frit_tensor* tensor, const char** strings, size_t* lengths,
                                size_t count) {
  return guarded([&] {
    require(tensor, "the tensor");
    const std::span<const char*> places = list(strings, count, "the list of strings");
    const std::vector<std::string_view> texts = tensor_of(*tensor, "the tensor").strings();
    if (texts.size() != count) refuse("the tensor has {} strings, and not {}", texts.size(), count);
    for (size_t i = 0; i < count; ++i) {
      places[i] = texts[i].data();
      if (lengths != nullptr) lengths[i] = texts[i].size();
    }
  });
}

frit_status frit_tensor_from_integer(int64_t number, frit_tensor** tensor) {
  return giving(tensor, [&] { return new frit_tensor{number}; });
}

frit_status frit_tensor_from_real(double number, frit_tensor** tensor) {
  return giving(tensor, [&] { return new frit_tensor{number}; });
}

void frit_tensor_destroy(frit_tensor* tensor) {
  if (tensor != nullptr && tensor->graph == nullptr) delete tensor;
}

frit_dtype frit_tensor_dtype(const frit_tensor* tensor) {
  const Tensor* found = tensor_in(tensor);
  return found == nullptr ? FRIT_NO_DTYPE : to_c(found->dtype());
}

frit_integers frit_tensor_shape(const frit_tensor* tensor) {
  const Tensor* found = tensor_in(tensor);
  if (found == nullptr) return {};
  return {found->shape().data(), found->shape().size()};
}

frit_integers frit_tensor_strides(const frit_tensor* tensor) {
  const Tensor* found = tensor_in(tensor);
  if (found == nullptr) return {};
  return {found->strides().data(), found->strides().size()};
}

void* frit_tensor_data(const frit_tensor* tensor) {
  const Tensor* found = tensor_in(tensor);
  return found == nullptr ? nullptr : found->data();
}

int frit_tensor_cuda_index(const frit_tensor* tensor) {
  const Tensor* found = tensor_in(tensor);
  return found == nullptr || found->device().is_host() ? -1 : found->device().index();
}

frit_status frit_tensor_copy(const frit_tensor* from, frit_tensor* to) {
  return guarded([&] {
    require(from, "the source");
    require(to, "the destination");
    copy_tensor(tensor_of(*from, "the source"), tensor_of(*to, "the destination"));
  });
}

frit_status frit_tensor_record_stream(const frit_tensor* tensor, void* cuda_stream) {
  return guarded([&] {
    require(tensor, "the tensor");
    record_stream(tensor_of(*tensor, "the tensor"), cuda_stream);
  });
}

frit_status frit_release_idle_memory(const char* device) {
  return guarded([&] {
    require(device, "the device");
    release_idle_memory(device);
  });
}
