// How a program calls a function, without knowing how the function finds or compiles its variants.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "os/cancellation.h"
#include "os/float_mode.h"
#include "os/thread_pool.h"
#include "runtime/constant_store.h"
#include "runtime/device.h"
#include "sym/substitute.h"
#include "tensor/memory_budget.h"
#include "tensor/random_keys.h"
#include "tensor/result_buffer.h"
#include "tensor/strings.h"

namespace frit::runtime {

class Frame;
class Profiler;

/// What all the programs of one model share.
struct Resources {
  std::shared_ptr<Device> device;
  int threads = 1;
  /// The most bytes of tensors that one call may hold on the device.
  int64_t memory_limit = INT64_MAX;
  /// The same for the host, where the device is another.
  int64_t host_memory_limit = INT64_MAX;
  std::shared_ptr<ConstantStore> constants = std::make_shared<ConstantStore>();
  /// Whether a program puts its constants on the device only when it first runs.
  bool defers_constants = false;
  /// What kernels do with subnormal numbers. Guards and folding do the same.
  Subnormals subnormals = Subnormals::kKept;
  /// The host's memory. Any other device has a pool of its own.
  BlockPool arenas{};
  BlockPool results{};
};

/// What all the functions that run in one call of a model share.
struct Run {
  Resources& resources;
  Queue& queue;
  Cancellation& cancellation;
  RandomKeys random_keys;
  Profiler* profiler = nullptr;
  /// The strings of the constants of the function that the run starts with.
  const StringTable* constant_strings = nullptr;
  MemoryBudget budget{resources.memory_limit};
  MemoryBudget host_budget{resources.host_memory_limit};
  bool is_on_host = resources.device->place().is_host();
  StringTable strings{constant_strings, is_on_host ? &budget : &host_budget};
  int threads = available_threads(resources.threads);
  int64_t launches = 0;
  /// How many loops are running. Outside any loop, a step runs only once, and need keep nothing.
  int loop_depth = 0;

  /// The mode for the scope in which a kernel runs, if that differs from the mode of the run.
  std::optional<FloatMode> kernel_mode() const {
    if (resources.subnormals == Subnormals::kKept) return std::nullopt;
    return std::optional<FloatMode>(std::in_place, resources.subnormals);
  }

  /// The memory that kernels use.
  Allocator arenas() { return is_on_host ? host_memory() : Allocator{&queue, &budget}; }
  Allocator results() { return is_on_host ? host_results() : Allocator{&queue, &budget}; }
  /// The memory that the host uses.
  Allocator host_memory() { return {&resources.arenas, is_on_host ? &budget : &host_budget}; }
  Allocator host_results() { return {&resources.results, is_on_host ? &budget : &host_budget}; }
};

/// The inputs and the results are in the memory that kernels use.
struct CallArguments {
  std::span<const View> inputs;
  /// The values of the graph's size parameters.
  std::span<const int64_t> sizes;
  std::span<ResultBuffer* const> results;
  /// For each input, its buffer if the caller has no further use for the input, and otherwise null.
  /// The span may be empty.
  std::span<ResultBuffer* const> donors;
};

/// A function as one call site in one run calls it. An invocation keeps its variant and its memory
/// for the next call, so a call at the same sizes checks no guard on those sizes and allocates
/// nothing.
class Invocation {
 public:
  /// A variant's frame, and the sizes that a call gives the variant. Both belong to the invocation.
  struct Selection {
    Frame& frame;
    sym::Bindings& sizes;
  };

  virtual ~Invocation() = default;
  virtual void call(const CallArguments& arguments) = 0;
  /// The first half of `call`, for a caller that has to see the plan first and so always runs the
  /// frame itself. Reads the elements of no input that has over `loop::kMaxReadElements`.
  virtual Selection select(const CallArguments& arguments) = 0;
};

class Callee {
 public:
  virtual ~Callee() = default;
  virtual std::unique_ptr<Invocation> invoke(Run& run) = 0;
};

using CalleePtr = std::shared_ptr<Callee>;

struct Outcome {
  std::vector<Tensor> outputs;
  int64_t launches = 0;
};

/// The caller's memory for an output, which shares memory with one input and with nothing else.
struct SharedPlace {
  int output = 0;
  int input = 0;
  const Tensor* tensor = nullptr;
};

/// Where a run's outputs go.
struct Destinations {
  /// Empty, or the place that is offered to each output's buffer.
  std::span<const View> places;
  /// The outputs to copy from a device to the host. Their places are the host's.
  std::span<const int> downloaded;
  /// The places that only a cache can take, which is then updated in place.
  std::span<const SharedPlace> shared;
  /// Has the same meaning as `RunOptions::grow_caches`.
  bool grows_caches = false;

  bool has_place(int output) const { return !places.empty() && places[output].data != nullptr; }
};

/// Makes one whole run, from outside any function, and waits for it. An input is on the host, or
/// else is dense and on the run's device.
Outcome run_to_end(Callee& function, std::vector<Tensor> inputs, int output_count,
                   const Destinations& destinations, Run& run);

}  // namespace frit::runtime
