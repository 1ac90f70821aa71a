// Devices and their primary contexts.
#include <cstdio>

#include "driver/driver.h"
#include "driver/streams.h"

namespace emulator {
namespace {

constexpr uintptr_t kFirstContextHandle = 0x1000;
constexpr uint64_t kMostDevices = 16;

// Has no destructor, so it still works in the calls that a thread makes while it exits.
struct ContextStack {
  std::array<CUcontext, 256> contexts;
  size_t size;

  CUcontext top() const { return size == 0 ? nullptr : contexts[size - 1]; }
};
thread_local ContextStack context_stack;

Device& device_numbered(CUdevice ordinal) {
  require(static_cast<size_t>(ordinal) < driver().devices.size(), CUDA_ERROR_INVALID_DEVICE);
  return driver().devices[ordinal];
}

int device_of(CUcontext context) {
  const uintptr_t ordinal = reinterpret_cast<uintptr_t>(context) - kFirstContextHandle;
  require(ordinal < driver().devices.size(), CUDA_ERROR_INVALID_CONTEXT,
          "no context is current, or the context is invalid");
  return static_cast<int>(ordinal);
}

void push_context(CUcontext context) {
  device_of(context);
  require(context_stack.size < context_stack.contexts.size(), CUDA_ERROR_INVALID_VALUE,
          "contexts are pushed and never popped");
  context_stack.contexts[context_stack.size++] = context;
}

// Destroys all that belongs to the device's context, and forgets its fault.
void reset(int ordinal) {
  Driver& state = driver();
  const auto belongs = [&](const auto& entry) { return entry.second->device == ordinal; };
  for (const auto& entry : state.modules.objects) entry.second->unloaded |= belongs(entry);
  std::erase_if(state.streams.objects, belongs);
  std::erase_if(state.events.objects, belongs);
  std::erase_if(state.modules.objects, belongs);
  std::erase_if(state.functions.objects,
                [](const auto& entry) { return entry.second->module->unloaded; });
  std::erase_if(state.captures,
                [&](const auto& capture) { return capture->streams.front()->device == ordinal; });
  state.machine.memory.free_all(ordinal);
  Device& device = state.devices[ordinal];
  ++device.generation;
  // The abandoned operations end at once. Destroying a long chain of them would recurse deeply.
  const OperationPointer abandoned = all_work(ordinal);
  device = {.references = device.references, .generation = device.generation};
  add_stream(ordinal, true);
  wait_for(abandoned);
}

// Those of an A100, which is an sm_80.
int device_attribute(CUdevice_attribute attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return compute_capability() / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return compute_capability() % 10;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
      return static_cast<int>(setting("CUDA_EMULATOR_MULTIPROCESSORS", 108));
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return kWarpSize;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return kMostThreadsPerBlock;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X: return kLargestBlock[0];
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: return kLargestBlock[1];
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return kLargestBlock[2];
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return kLargestGrid[0];
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y: return kLargestGrid[1];
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return kLargestGrid[2];
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return kDefaultSharedBytes;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return kMostSharedBytes;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: return 164 << 10;
    case CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK: return 1 << 10;
    case CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY: return 64 << 10;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR: return 64 << 10;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return 2048;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR: return 32;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return 40 << 20;
    case CU_DEVICE_ATTRIBUTE_MAX_PITCH: return INT32_MAX;
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS:
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: return 1;
    case CU_DEVICE_ATTRIBUTE_INTEGRATED:
    case CU_DEVICE_ATTRIBUTE_COMPUTE_MODE:
    case CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT:
    case CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS: return 0;
    default: throw Error{CUDA_ERROR_INVALID_VALUE, "the emulator lacks this attribute"};
  }
}

}  // namespace

int current_device() {
  const int ordinal = device_of(context_stack.top());
  require(driver().devices[ordinal].references > 0, CUDA_ERROR_CONTEXT_IS_DESTROYED,
          "the current context has been released");
  check_healthy(ordinal);
  return ordinal;
}

void check_healthy(int device) {
  const CUresult error = driver().devices[device].error;
  require(error == CUDA_SUCCESS, error);
}

CUcontext context_of(int device) {
  return reinterpret_cast<CUcontext>(kFirstContextHandle + device);
}

}  // namespace emulator

using namespace emulator;

CUresult cuInit(unsigned flags) {
  const std::scoped_lock held(driver().lock);
  if (flags != 0) return CUDA_ERROR_INVALID_VALUE;
  auto& devices = driver().devices;
  if (devices.empty()) {
    devices.resize(std::min(setting("CUDA_EMULATOR_DEVICES", 2), kMostDevices));
    for (size_t ordinal = 0; ordinal < devices.size(); ++ordinal) add_stream(ordinal, true);
  }
  return devices.empty() ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  if (!version) return CUDA_ERROR_INVALID_VALUE;
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  return call([&] { output(count) = static_cast<int>(driver().devices.size()); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return call([&] {
    device_numbered(ordinal);
    output(device) = ordinal;
  });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return call([&] {
    device_numbered(device);
    require(length > 0, CUDA_ERROR_INVALID_VALUE);
    std::snprintf(&output(name), length, "Emulated sm_80");
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return call([&] {
    device_numbered(device);
    output(value) = device_attribute(attribute);
  });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  return call([&] {
    device_numbered(device);
    output(bytes) = device_memory_bytes();
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return call([&] {
    Device& retained = device_numbered(device);
    output(context) = context_of(device);
    ++retained.references;
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return call([&] {
    int& references = device_numbered(device).references;
    require(references > 0, CUDA_ERROR_INVALID_CONTEXT, "the context is not retained");
    if (--references == 0) reset(device);
  });
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  return call([&] {
    device_numbered(device);
    reset(device);
  });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  return call([&] {
    output(active) = device_numbered(device).references > 0;
    output(flags) = 0;
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return call([&] { push_context(context); });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  return call([&] {
    device_of(context_stack.top());
    if (context) *context = context_stack.top();
    --context_stack.size;
  });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return call([&] { output(context) = context_stack.top(); });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return call([&] {
    if (context) device_of(context);
    if (context_stack.size > 0) --context_stack.size;
    if (context) push_context(context);
  });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return call([&] {
    // Callers use this to find out whether a context is current, so that is no broken rule.
    require(context_stack.top() != nullptr, CUDA_ERROR_INVALID_CONTEXT);
    output(device) = device_of(context_stack.top());
  });
}

CUresult cuCtxSynchronize() {
  return call([] { synchronize_device(current_device()); });
}

CUresult cuCtxSynchronize_v2(CUcontext context) {
  return call([&] { synchronize_device(context ? device_of(context) : current_device()); });
}
