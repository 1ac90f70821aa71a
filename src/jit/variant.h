// One compiled form of a function: guards, and the program for the calls that pass them.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "jit/pipeline.h"
#include "runtime/program.h"

namespace frit::jit {

/// What checking a call works out. The state is kept from call to call only to save allocating.
struct GuardState {
  sym::Bindings sizes;
  std::vector<Scalar> scratch;
};

struct Variant {
  /// The variant's number among all the variants that its function has had, and why the earlier
  /// variants did not do.
  struct History {
    int number = 0;
    std::string cause;
  };

  /// The dtype and rank that an input must have before any guard can look at the input.
  struct InputType {
    DType dtype;
    size_t rank;

    friend bool operator==(const InputType&, const InputType&) = default;
  };

  Variant(VariantRequest made_for, History place, CompiledGraph graph,
          runtime::LoadedKernels kernels, std::vector<runtime::CalleePtr> callees,
          runtime::Resources& resources);

  /// The position of the first input whose rank or dtype is not the variant's, if any.
  std::optional<int> first_misfit(std::span<const View> inputs) const;
  /// Those of `read_inputs` that lack their elements, and are small enough for a guard to read.
  std::vector<int> unread_inputs(std::span<const View> inputs) const;
  /// The first check that fails, or null. The inputs have no misfit.
  const sym::Check* check(const runtime::CallArguments& arguments, GuardState& guards) const;

  VariantRequest request;
  History history;
  CompiledGraph compiled;
  std::vector<InputType> input_types;
  /// The positions of the inputs whose elements the guards read.
  std::vector<int> read_inputs;
  /// The guards treat subnormal numbers as the kernels do.
  Subnormals subnormals;
  runtime::Program program;
  /// The lock of the variant's function guards `last_use`.
  mutable int64_t last_use = 0;
  mutable std::atomic<int64_t> hits = 0;
};

using VariantPtr = std::shared_ptr<const Variant>;

/// Whether a variant made from `compiled` would take the call. The small inputs are on the host.
bool passes_guards(const CompiledGraph& compiled, const runtime::CallArguments& arguments,
                   const Options& options);

}  // namespace frit::jit
