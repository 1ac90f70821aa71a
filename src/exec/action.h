// What a step of a plan does when it is not a launch of a generated kernel. Such a step is a
// *host step*. Nothing fuses with one, and it alone may decide the shapes of its results.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "tensor/result_buffer.h"

namespace frit {
class RandomKeys;
class Cancellation;
}  // namespace frit

namespace frit::exec {

struct NativeCall {
  std::span<const View> inputs;
  /// One whose type is known beforehand has it already.
  std::span<ResultBuffer* const> results;
  /// The kernel's own. It has its size already if the definition states one.
  ResultBuffer& scratch;
  /// A kernel that may take long looks at it.
  Cancellation& cancellation;
  /// Of the call that is running, for a random operator.
  RandomKeys* random_keys = nullptr;
};

/// A kernel written in C++, for work that no loop nest suits.
using NativeKernel = std::function<void(const NativeCall&)>;

struct Native {
  NativeKernel kernel;
  /// Whether the host step's last result is only the kernel's scratch, which so lies in the arena.
  bool has_planned_scratch = false;
};

/// Runs the body whose position the one operand holds.
struct Branch {};

/// Runs the one body: the rest of the graph, after a cut. It has no operands but the captures.
struct Continue {};

/// Runs body 0 again and again. Body 1, if there is one, is asked before each iteration whether to
/// go on, given the carried values.
///
///   operands        limit, condition, carried..., sequences..., an empty result for each stack
///   body's inputs   counter?, carried..., an entry of each sequence
///   body's results  condition?, carried..., an entry for each stack
///   results         carried..., stacks...
struct Repeat {
  /// A sequence is read along its first axis, and a stack is built along `axis`.
  struct Order {
    int64_t axis = 0;
    bool is_reversed = false;
  };

  /// The rank in which the body takes the iteration's number, if it does.
  std::optional<int> counter_rank;
  bool yields_condition = false;
  int carried = 0;
  std::vector<Order> sequences;
  std::vector<Order> stacks;
};

using Action = std::variant<Native, Branch, Continue, Repeat>;

}  // namespace frit::exec
