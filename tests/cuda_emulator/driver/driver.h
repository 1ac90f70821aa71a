// The state of the emulated driver, and what its calls have in common. One lock guards it all.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <source_location>
#include <string>
#include <thread>
#include <unordered_map>

#include "driver/api.h"
#include "driver/work.h"

namespace emulator {

// Ends a call. A message, which says how the caller broke a rule, is printed.
struct Error {
  CUresult code;
  std::string message;
};

inline void require(bool condition, CUresult code, std::string_view message = {}) {
  if (!condition) throw Error{code, std::string(message)};
}

// What an out-parameter points to.
template <class T>
T& output(T* pointer) {
  require(pointer != nullptr, CUDA_ERROR_INVALID_VALUE, "a pointer is null");
  return *pointer;
}

// Prints a line to stderr.
void report(const std::string& message);
// The number in an environment variable.
uint64_t setting(const char* name, uint64_t fallback);

struct GraphNode {
  Work work;
  // The indices of earlier nodes.
  std::vector<size_t> dependencies;
};

struct Graph {
  std::vector<GraphNode> nodes;
};

struct ExecutableGraph {
  CUgraph source;
  std::vector<GraphNode> nodes;
  OperationPointer last_launch;
};

struct Stream;

struct Capture {
  Graph graph;
  // The stream that began the capture comes first.
  std::vector<std::shared_ptr<Stream>> streams;
  CUstreamCaptureMode mode;
  std::thread::id thread;
  bool invalidated = false;
  bool ended = false;
};

// The place that a stream has reached, which an event can keep.
struct StreamPosition {
  OperationPointer last;
  // In a capture, the nodes that the next node will depend on.
  std::shared_ptr<Capture> capture;
  std::vector<size_t> nodes;
};

struct Stream : StreamPosition {
  int device = 0;
  // Whether the stream and the legacy stream wait for each other.
  bool blocking = true;
  bool destroyed = false;
};

struct Event : StreamPosition {
  int device = 0;
  bool timed = true;
};

struct KernelFunction {
  std::shared_ptr<LoadedModule> module;
  const Kernel* kernel;
  uint64_t most_dynamic_shared_bytes;
};

// A device and its primary context, which is the only kind of context here.
struct Device {
  int references = 0;
  uint64_t generation = 0;
  // The first fault. Every later call in the context returns it.
  CUresult error = CUDA_SUCCESS;
  uint64_t live_bytes = 0;
  // Starts with the legacy stream. A destroyed stream stays until its work is done.
  std::vector<std::shared_ptr<Stream>> streams;
  std::map<std::thread::id, std::shared_ptr<Stream>> per_thread_streams;
};

// Handles are numbers that are never used twice, so a stale one is always noticed.
uintptr_t new_handle_number();

template <class Handle, class Object>
struct Handles {
  Handle add(std::shared_ptr<Object> object) {
    const auto handle = reinterpret_cast<Handle>(new_handle_number());
    objects[handle] = std::move(object);
    return handle;
  }
  std::shared_ptr<Object> at(Handle handle) const {
    const auto found = objects.find(handle);
    require(found != objects.end(), CUDA_ERROR_INVALID_HANDLE, "a handle is invalid or destroyed");
    return found->second;
  }
  std::shared_ptr<Object> remove(Handle handle) {
    auto object = at(handle);
    objects.erase(handle);
    return object;
  }

  std::unordered_map<Handle, std::shared_ptr<Object>> objects;
};

// Threads get the lock in the order in which they asked, so one that runs a long kernel can let the
// others in between its slices.
class FairLock {
 public:
  void lock() {
    const uint32_t ticket = next_ticket_++;
    for (uint32_t now = serving_; now != ticket; now = serving_) serving_.wait(now);
  }
  void unlock() {
    if (++serving_ != next_ticket_) serving_.notify_all();
  }

 private:
  std::atomic<uint32_t> next_ticket_ = 0;
  std::atomic<uint32_t> serving_ = 0;
};

// Work is counted when it is submitted. Copies in a graph count at each launch of the graph.
struct Counters {
  // Not those in graphs.
  uint64_t launches = 0;
  uint64_t graph_launches = 0;
  uint64_t copies_to_device = 0;
  uint64_t bytes_to_device = 0;
  uint64_t copies_to_host = 0;
  uint64_t bytes_to_host = 0;
  uint64_t copies_on_device = 0;
  // Of device memory.
  uint64_t allocations = 0;
  uint64_t modules = 0;
  // The calls that made the host wait, including frees and synchronous copies.
  uint64_t synchronizations = 0;
  uint64_t faults = 0;
  // By the signature of the call.
  std::unordered_map<const char*, uint64_t> calls;
};

struct Driver {
  FairLock lock;
  Machine machine;
  // Empty until cuInit has succeeded.
  std::vector<Device> devices;
  Handles<CUstream, Stream> streams;
  Handles<CUevent, Event> events;
  Handles<CUmodule, LoadedModule> modules;
  Handles<CUfunction, KernelFunction> functions;
  Handles<CUgraph, Graph> graphs;
  Handles<CUgraphExec, ExecutableGraph> executable_graphs;
  std::vector<std::shared_ptr<Capture>> captures;
  Counters counters;
};

Driver& driver();

// The ordinal of the device whose context is current in this thread. Throws if there is none, or if
// the context has had a fault.
int current_device();
// Throws the device's sticky error, if it has one.
void check_healthy(int device);
CUcontext context_of(int device);
// The size of each device's memory.
uint64_t device_memory_bytes();
// 80 for sm_80. Another value changes what the devices claim and accept, but not their limits.
int compute_capability();

// Returns the code of the exception that is being handled, and prints its message.
CUresult handle_exception(const char* signature);

// Runs the body of a driver call under the lock, and turns its exceptions into a result.
template <class Body>
CUresult call(Body body, const std::source_location& caller = std::source_location::current()) {
  const std::scoped_lock held(driver().lock);
  try {
    ++driver().counters.calls[caller.function_name()];
    require(!driver().devices.empty(), CUDA_ERROR_NOT_INITIALIZED);
    body();
    return CUDA_SUCCESS;
  } catch (...) {
    return handle_exception(caller.function_name());
  }
}

}  // namespace emulator
