// How a program calls a function, without knowing how that finds or compiles its variants.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <span>
#include <vector>

#include "base/allowance.h"
#include "base/draws.h"
#include "base/slot.h"
#include "base/watch.h"
#include "runtime/constant_store.h"

namespace frit::runtime {

class Profiler;

/// What all the programs of one model share.
struct Resources {
  int threads = 1;
  /// The most bytes of tensors that one call may hold.
  int64_t memory_limit = INT64_MAX;
  std::shared_ptr<ConstantStore> constants = std::make_shared<ConstantStore>();
  BlockPool arenas;
  BlockPool results;
};

/// What all the functions that run in one call of a model share.
struct Run {
  Resources& resources;
  Watch& watch;
  Draws draws;
  Profiler* profiler = nullptr;
  Allowance allowance{resources.memory_limit};
  int64_t launches = 0;
  /// How many loops are running. Outside any, a step runs only once, and need keep nothing.
  int loop_depth = 0;

  Supply arenas() { return {&resources.arenas, &allowance}; }
  Supply results() { return {&resources.results, &allowance}; }
};

struct Arguments {
  std::span<const View> inputs;
  /// For the graph's parameters.
  std::span<const int64_t> sizes;
  std::span<Slot* const> results;
};

/// A function as one place in one run calls it. It keeps its variant and its memory for the next
/// time, so calling it again at the same sizes checks no guard on them and allocates nothing.
class Activation {
 public:
  virtual ~Activation() = default;
  virtual void call(const Arguments& arguments) = 0;
};

class Callee {
 public:
  virtual ~Callee() = default;
  virtual std::unique_ptr<Activation> activate(Run& run) = 0;
};

using CalleePtr = std::shared_ptr<Callee>;

struct Outcome {
  std::vector<Tensor> outputs;
  int64_t launches = 0;
};

/// One whole run, from outside any function. `places` is empty, or has what is offered to each
/// output's slot.
Outcome run_to_end(Callee& function, std::vector<Tensor> inputs, int output_count,
                   std::span<const View> places, Run run);

}  // namespace frit::runtime
