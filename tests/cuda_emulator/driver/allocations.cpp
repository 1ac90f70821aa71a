// Device memory, pinned memory, and queries about pointers.
#include "driver/driver.h"
#include "driver/streams.h"

namespace emulator {
namespace {

Allocation& allocate_on_device(Allocation::Kind kind, uint64_t bytes) {
  const int ordinal = current_device();
  uint64_t& live_bytes = driver().devices[ordinal].live_bytes;
  const uint64_t total = device_memory_bytes();
  require(bytes <= total && live_bytes <= total - bytes, CUDA_ERROR_OUT_OF_MEMORY);
  Allocation& allocation = driver().machine.memory.allocate(kind, ordinal, bytes);
  live_bytes += bytes;
  ++driver().counters.allocations;
  return allocation;
}

// With unified addressing, all pinned memory is mapped and portable, whatever its flags.
void* allocate_pinned(uint64_t bytes) {
  const int device = current_device();
  check_no_strict_capture();
  require(bytes < kSharedWindow, CUDA_ERROR_OUT_OF_MEMORY);
  if (bytes == 0) return nullptr;
  return driver().machine.memory.allocate(Allocation::Kind::kPinned, device, bytes).data;
}

// Marks the allocation that starts at the address as being freed. Its bytes count as free at once,
// since a pool can give them to later work in the same stream.
Allocation& begin_free(uint64_t address, bool pinned) {
  Allocation* allocation = driver().machine.memory.find(address);
  require(allocation && allocation->address == address && !allocation->being_freed &&
              allocation->is_pinned() == pinned &&
              allocation->kind != Allocation::Kind::kModuleVariable,
          CUDA_ERROR_INVALID_VALUE, "no allocation of this kind starts at " + hexadecimal(address));
  allocation->being_freed = true;
  if (!pinned) driver().devices[allocation->device].live_bytes -= allocation->size;
  return *allocation;
}

// Memory from cuMemAllocAsync is freed without a wait, as the documents say.
void free_after_waiting(uint64_t address, bool pinned) {
  current_device();
  check_no_strict_capture();
  if (address == 0) return;
  const Allocation& allocation = begin_free(address, pinned);
  const int device = allocation.device;
  const uint64_t generation = driver().devices[device].generation;
  if (allocation.kind != Allocation::Kind::kStreamOrdered) {
    ++driver().counters.synchronizations;
    wait_for(all_work(device));
  }
  if (driver().devices[device].generation == generation) driver().machine.memory.free(address);
  check_healthy(device);
}

std::shared_ptr<Stream> uncaptured_stream(CUstream handle) {
  auto stream = stream_for_work(handle);
  if (stream->capture) {
    fail_capture(*stream->capture, CUDA_ERROR_NOT_SUPPORTED,
                 "the emulator's graphs cannot allocate or free");
  }
  return stream;
}

// A pointer that is in no allocation has the attributes of `Allocation()`, which are all zeros.
void write_pointer_attribute(const Allocation* found, uint64_t address,
                             CUpointer_attribute attribute, void* data) {
  const auto write = [&]<class T>(T value) { output(static_cast<T*>(data)) = found ? value : T(); };
  const Allocation none;
  const Allocation& allocation = found ? *found : none;
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: return write(context_of(allocation.device));
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return write(unsigned{allocation.is_pinned() ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE});
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return write(address);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER: return write(allocation.is_pinned() ? address : 0);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return write(0U);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return write(allocation.device);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return write(allocation.address);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return write(allocation.size);
    default: throw Error{CUDA_ERROR_INVALID_VALUE, "the emulator lacks this attribute"};
  }
}

}  // namespace
}  // namespace emulator

using namespace emulator;

CUresult cuMemAlloc(CUdeviceptr* pointer, size_t bytes) {
  return call([&] {
    check_no_strict_capture();
    require(pointer && bytes != 0, CUDA_ERROR_INVALID_VALUE, "the size is 0, or the pointer null");
    *pointer = allocate_on_device(Allocation::Kind::kDevice, bytes).address;
  });
}

CUresult cuMemFree(CUdeviceptr pointer) {
  return call([&] { free_after_waiting(pointer, false); });
}

CUresult cuMemAllocAsync(CUdeviceptr* pointer, size_t bytes, CUstream handle) {
  return call([&] {
    const auto stream = uncaptured_stream(handle);
    output(pointer) = 0;
    if (bytes == 0) return;
    Allocation& allocation = allocate_on_device(Allocation::Kind::kStreamOrdered, bytes);
    allocation.ready = false;
    submit(*stream, AllocationWork{allocation.address});
    *pointer = allocation.address;
  });
}

CUresult cuMemFreeAsync(CUdeviceptr pointer, CUstream handle) {
  return call([&] {
    const auto stream = uncaptured_stream(handle);
    if (pointer != 0) submit(*stream, FreeWork{begin_free(pointer, false).address});
  });
}

CUresult cuMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
  return call([&] {
    const uint64_t total = output(total_bytes) = device_memory_bytes();
    output(free_bytes) = total - std::min(total, driver().devices[current_device()].live_bytes);
  });
}

CUresult cuMemHostAlloc(void** pointer, size_t bytes, unsigned /*flags*/) {
  return call([&] { output(pointer) = allocate_pinned(bytes); });
}

CUresult cuMemAllocHost(void** pointer, size_t bytes) {
  return call([&] { output(pointer) = allocate_pinned(bytes); });
}

CUresult cuMemFreeHost(void* pointer) {
  return call([&] { free_after_waiting(reinterpret_cast<uint64_t>(pointer), true); });
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* pointer, void* host, unsigned flags) {
  return call([&] {
    current_device();
    const auto address = reinterpret_cast<uint64_t>(host);
    const Allocation* allocation = driver().machine.memory.find(address);
    require(flags == 0 && allocation && allocation->is_pinned(), CUDA_ERROR_INVALID_VALUE);
    output(pointer) = address;
  });
}

CUresult cuMemGetAddressRange(CUdeviceptr* start, size_t* bytes, CUdeviceptr pointer) {
  return call([&] {
    current_device();
    const Allocation* allocation = driver().machine.memory.find(pointer);
    require(allocation != nullptr, CUDA_ERROR_NOT_FOUND);
    if (start) *start = allocation->address;
    if (bytes) *bytes = allocation->size;
  });
}

CUresult cuPointerGetAttribute(void* data, CUpointer_attribute attribute, CUdeviceptr pointer) {
  return call([&] {
    const Allocation* allocation = driver().machine.memory.find(pointer);
    require(allocation != nullptr, CUDA_ERROR_INVALID_VALUE);
    // The devices have no peer access, so kernels cannot reach another device's memory.
    require(attribute != CU_POINTER_ATTRIBUTE_DEVICE_POINTER || allocation->is_pinned() ||
                allocation->device == current_device(),
            CUDA_ERROR_INVALID_VALUE);
    write_pointer_attribute(allocation, pointer, attribute, data);
  });
}

// Unlike the call for one attribute, this one succeeds for a pointer that CUDA does not know.
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** data,
                                CUdeviceptr pointer) {
  return call([&] {
    require(attributes && data, CUDA_ERROR_INVALID_VALUE);
    for (unsigned index = 0; index < count; ++index) {
      write_pointer_attribute(driver().machine.memory.find(pointer), pointer, attributes[index],
                              data[index]);
    }
  });
}
