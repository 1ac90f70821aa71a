// What the compiler hands to the runtime: steps in order, and the arrays between them. A plan is
// plain data. One target has scheduled the plan's kernels and chosen its packings, and the plan's
// sizes are in the symbols of one variant.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "exec/action.h"
#include "exec/attributes.h"
#include "exec/sweep.h"
#include "loop/ir.h"
#include "tensor/constant.h"

namespace frit::exec {

struct Array {
  enum class Home : uint8_t {
    kInput,
    kOutput,
    kConstant,
    kArena,
    kOwnBuffer,  // a ResultBuffer, which can be resized, donated and freed apart from the arena
  };

  Home home = Home::kArena;
  int position = 0;  // among the inputs, the outputs or the own buffers
  DType dtype = DType::kFloat32;
  std::vector<Expr> shape;
  ConstantPtr constant;
  std::optional<Packing> packing;  // of a constant that is not row-major
  /// Whether the array's type is decided by the host step that computes the array.
  bool is_dynamically_typed = false;
};

struct Cost {
  /// Roughly the launch's instruction count, as if each instruction took one element. The count
  /// decides whether waking threads pays.
  Expr work;
  /// These three have the same meanings as in `ProfiledStep`.
  Expr flops;
  Expr bytes;
  Expr byte_flops;
};

struct Launch {
  /// The kernel's symbols are its own, numbered from 0, so that equal kernels are equal data.
  loop::Kernel kernel;
  std::vector<int> arrays;  // the kernel's buffer arguments
  std::vector<Expr> sizes;  // the kernel's size arguments
  /// The message for each of the kernel's faults.
  std::vector<std::string> faults;
  Cost cost;
  /// The nodes of the model that the launch computes.
  std::vector<std::string> sources;
  /// What a user would call the launch, such as "Conv 3x3 depthwise + Relu".
  std::string title;

  /// The arrays that the launch writes.
  std::vector<int> results() const {
    std::vector<int> written;
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (kernel.buffers[i].role == loop::Buffer::Role::kOutput) written.push_back(arrays[i]);
    }
    return written;
  }
};

struct HostStep {
  /// A function that the host step runs.
  struct Body {
    int function = 0;  // among the callees of the plan's program
    /// The arrays and sizes that follow the inputs that the action itself passes.
    std::vector<int> captures;
    std::vector<Expr> sizes;
  };

  Action action;
  std::vector<int> operands;  // arrays
  std::vector<int> results;
  std::vector<Body> bodies;
  /// The node of the model that the host step computes.
  std::string source;
  /// Has the same meaning as in `Launch`.
  std::string title;
};

struct Step {
  enum class Kind : uint8_t { kLaunch, kHost };

  Kind kind = Kind::kLaunch;
  int position = 0;  // among the launches or the host steps
};

struct ExecutionPlan {
  std::vector<Array> arrays;
  std::vector<Launch> launches;
  std::vector<HostStep> host_steps;
  std::vector<Step> steps;
  /// In the order of their steps.
  std::vector<Sweep> sweeps;
  /// The array of each input and of each output. No two inputs or outputs share an array.
  std::vector<int> inputs;
  std::vector<int> outputs;
  int own_buffer_count = 0;

  /// All the arrays that the step reads or writes.
  std::vector<int> arrays_of(const Step& step) const;
  std::vector<int> results_of(const Step& step) const;
  /// For each array, the position of the first step that writes it, or kNone.
  std::vector<int> first_writes() const;
  /// For each array, the position of the last step that reads or writes it, or kNone.
  std::vector<int> last_uses() const;
  /// The kernel of each launch.
  std::vector<const loop::Kernel*> kernels() const;
  /// Whether the last step calls a continuation.
  bool ends_in_cut() const;
};

}  // namespace frit::exec
