// The few functions of NVIDIA's driver that Frit calls, declared here so that Frit builds with no
// CUDA header. The driver is opened when a GPU is first wanted.
#pragma once

#include <cstddef>
#include <string_view>

namespace frit::cuda::api {

using Result = int;
using Address = unsigned long long;
using Context = struct OpaqueContext*;
using Module = struct OpaqueModule*;
using Function = struct OpaqueFunction*;
using Stream = struct OpaqueStream*;
using Event = struct OpaqueEvent*;
using Graph = struct OpaqueGraph*;
using GraphNode = struct OpaqueGraphNode*;
using GraphExec = struct OpaqueGraphExec*;

/// Each constant, and its name in cuda.h.
#define FRIT_CUDA_CONSTANTS(F)                                             \
  F(kSuccess, 0, CUDA_SUCCESS)                                             \
  F(kInvalidValue, 1, CUDA_ERROR_INVALID_VALUE)                            \
  F(kOutOfMemory, 2, CUDA_ERROR_OUT_OF_MEMORY)                             \
  F(kNotInitialized, 3, CUDA_ERROR_NOT_INITIALIZED)                        \
  F(kDeviceUnavailable, 46, CUDA_ERROR_DEVICE_UNAVAILABLE)                 \
  F(kInvalidHandle, 400, CUDA_ERROR_INVALID_HANDLE)                        \
  F(kUnsupportedPtxVersion, 222, CUDA_ERROR_UNSUPPORTED_PTX_VERSION)       \
  F(kNotReady, 600, CUDA_ERROR_NOT_READY)                                  \
  F(kMajorCapability, 75, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)    \
  F(kMinorCapability, 76, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)    \
  F(kJitErrorLog, 5, CU_JIT_ERROR_LOG_BUFFER)                              \
  F(kJitErrorLogBytes, 6, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)              \
  F(kMaxDynamicShared, 8, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) \
  F(kHostMemoryMapped, 2, CU_MEMHOSTALLOC_DEVICEMAP)                       \
  F(kDevicePointer, 3, CU_POINTER_ATTRIBUTE_DEVICE_POINTER)                \
  F(kRelaxedCapture, 2, CU_STREAM_CAPTURE_MODE_RELAXED)                    \
  F(kDeviceMemory, 2, CU_MEMORYTYPE_DEVICE)                                \
  F(kStreamNonBlocking, 1, CU_STREAM_NON_BLOCKING)                         \
  F(kEventDefault, 0, CU_EVENT_DEFAULT)                                    \
  F(kEventWithoutTiming, 2, CU_EVENT_DISABLE_TIMING)

#define FRIT_DEFINE(name, value, original) inline constexpr int name = value;
FRIT_CUDA_CONSTANTS(FRIT_DEFINE)
#undef FRIT_DEFINE

/// CU_STREAM_LEGACY, which a null stream means too.
inline Stream legacy_stream() { return reinterpret_cast<Stream>(1); }

/// CUDA_KERNEL_NODE_PARAMS.
struct KernelNode {
  Function function = nullptr;
  unsigned blocks_x = 1;
  unsigned blocks_y = 1;
  unsigned blocks_z = 1;
  unsigned threads_x = 1;
  unsigned threads_y = 1;
  unsigned threads_z = 1;
  unsigned shared_bytes = 0;
  void** arguments = nullptr;
  void** extra = nullptr;
  void* kernel = nullptr;
  Context context = nullptr;
};

/// CUDA_MEMCPY2D.
struct Copy2D {
  struct Side {
    size_t x = 0;
    size_t y = 0;
    int memory_type = kDeviceMemory;
    void* host = nullptr;
    Address device = 0;
    void* array = nullptr;
    size_t pitch = 0;
  };

  Side from;
  Side to;
  size_t row_bytes = 0;
  size_t rows = 0;
};

/// Each function, its symbol and its parameters. A driver for CUDA 12.0 has all the symbols.
#define FRIT_CUDA_FUNCTIONS(F)                                                                    \
  F(init, cuInit, unsigned)                                                                       \
  F(error_name, cuGetErrorName, Result, const char**)                                             \
  F(error_text, cuGetErrorString, Result, const char**)                                           \
  F(device_count, cuDeviceGetCount, int*)                                                         \
  F(device, cuDeviceGet, int*, int)                                                               \
  F(device_name, cuDeviceGetName, char*, int, int)                                                \
  F(device_attribute, cuDeviceGetAttribute, int*, int, int)                                       \
  F(retain_primary_context, cuDevicePrimaryCtxRetain, Context*, int)                              \
  F(push_context, cuCtxPushCurrent_v2, Context)                                                   \
  F(pop_context, cuCtxPopCurrent_v2, Context*)                                                    \
  F(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, int*)                               \
  F(wait_for_context, cuCtxSynchronize, void)                                                     \
  F(load_module, cuModuleLoadDataEx, Module*, const void*, unsigned, int*, void**)                \
  F(unload_module, cuModuleUnload, Module)                                                        \
  F(find_function, cuModuleGetFunction, Function*, Module, const char*)                           \
  F(set_function_attribute, cuFuncSetAttribute, Function, int, int)                               \
  F(allocate, cuMemAlloc_v2, Address*, size_t)                                                    \
  F(free, cuMemFree_v2, Address)                                                                  \
  F(allocate_pinned, cuMemHostAlloc, void**, size_t, unsigned)                                    \
  F(free_pinned, cuMemFreeHost, void*)                                                            \
  F(address_of_pinned, cuMemHostGetDevicePointer_v2, Address*, void*, unsigned)                   \
  F(pointer_attribute, cuPointerGetAttribute, void*, int, Address)                                \
  F(upload, cuMemcpyHtoDAsync_v2, Address, const void*, size_t, Stream)                           \
  F(download, cuMemcpyDtoHAsync_v2, void*, Address, size_t, Stream)                               \
  F(copy, cuMemcpyDtoDAsync_v2, Address, Address, size_t, Stream)                                 \
  F(copy_2d, cuMemcpy2DAsync_v2, const Copy2D*, Stream)                                           \
  F(create_stream, cuStreamCreate, Stream*, unsigned)                                             \
  F(destroy_stream, cuStreamDestroy_v2, Stream)                                                   \
  F(wait_for_stream, cuStreamSynchronize, Stream)                                                 \
  F(query_stream, cuStreamQuery, Stream)                                                          \
  F(order_after_event, cuStreamWaitEvent, Stream, Event, unsigned)                                \
  F(create_event, cuEventCreate, Event*, unsigned)                                                \
  F(destroy_event, cuEventDestroy_v2, Event)                                                      \
  F(record_event, cuEventRecord, Event, Stream)                                                   \
  F(elapsed_milliseconds, cuEventElapsedTime, float*, Event, Event)                               \
  F(launch, cuLaunchKernel, Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, Stream, void**, void**)                                                             \
  F(create_graph, cuGraphCreate, Graph*, unsigned)                                                \
  F(destroy_graph, cuGraphDestroy, Graph)                                                         \
  F(add_kernel_node, cuGraphAddKernelNode_v2, GraphNode*, Graph, const GraphNode*, size_t,        \
    const KernelNode*)                                                                            \
  F(instantiate_graph, cuGraphInstantiateWithFlags, GraphExec*, Graph, unsigned long long)        \
  F(destroy_graph_exec, cuGraphExecDestroy, GraphExec)                                            \
  F(update_kernel_node, cuGraphExecKernelNodeSetParams_v2, GraphExec, GraphNode,                  \
    const KernelNode*)                                                                            \
  F(launch_graph, cuGraphLaunch, GraphExec, Stream)

struct Functions {
#define FRIT_DECLARE(name, symbol, ...) Result (*name)(__VA_ARGS__) = nullptr;
  FRIT_CUDA_FUNCTIONS(FRIT_DECLARE)
#undef FRIT_DECLARE
};

/// The driver, initialised. Throws the reason if this process cannot use the driver.
const Functions& functions();
/// Whether this process is a fork of one that had the driver, and so must not call it.
bool is_forked();

[[noreturn]] void throw_error(Result result, std::string_view doing);
/// `doing` completes "CUDA failed to ...".
inline void check(Result result, std::string_view doing) {
  if (result != kSuccess) throw_error(result, doing);
}

inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }
inline std::byte* pointer_to(Address address) { return reinterpret_cast<std::byte*>(address); }

}  // namespace frit::cuda::api
