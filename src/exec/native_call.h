// One run of a native kernel: a C++ function, for work that no loop nest suits.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "base/parallel_for.h"
#include "exec/attributes.h"
#include "os/cancellation.h"
#include "tensor/result_buffer.h"

namespace frit {
class RandomKeys;
class StringTable;
}  // namespace frit

namespace frit::exec {

struct NativeCall {
  std::span<const View> inputs;
  /// For each input, its buffer if no later step reads the input, and otherwise null.
  std::span<ResultBuffer* const> donors;
  /// A result whose type is known at compile time is allocated before the call, unless the step
  /// `takes_buffers`. The kernel resizes any other result itself.
  std::span<ResultBuffer* const> results;
  const Attributes& attributes;
  /// The node of the model, for messages.
  const std::string& origin;
  /// The scratch is allocated before the call if the step states its size.
  ResultBuffer& scratch;
  Cancellation& cancellation;
  RandomKeys& random_keys;
  /// The strings of the model and of this call. Only the calling thread may add to them.
  StringTable& strings;
  int threads = 1;

  bool has_attribute(std::string_view name) const { return attributes.contains(name); }
  template <typename T>
  const T& attribute(std::string_view name) const {
    return std::get<T>(attributes.find(name)->second);
  }
  int64_t integer(std::string_view name) const { return attribute<int64_t>(name); }
  bool flag(std::string_view name) const { return integer(name) != 0; }

  /// Runs `task` as a `ParallelFor` does, on as many of the call's threads as the work pays for.
  /// `nanoseconds_each` is a rough guess for one item. Worker numbers are below both
  /// `count` and the thread count: see `Expansion::workers`.
  template <typename Task>
  void parallel_for(int64_t count, double nanoseconds_each, const Task& task) const {
    run_items(count, nanoseconds_each, std::cref(task));  // a reference allocates nothing
  }
  void run_items(int64_t count, double nanoseconds_each, const RangeTask& task) const;
};

/// A kernel reads all its parameters from the call, so that a step can be stored.
using NativeKernel = void (*)(const NativeCall&);

struct NativeOperator {
  /// The registry knows a built-in operator by this name.
  std::string name;
  std::function<void(const NativeCall&)> kernel;
};

}  // namespace frit::exec
