// What a *host step* does. A host step is any step that does not launch a generated kernel. Nothing
// fuses with a host step, and only a host step may decide the shapes of its results.
#pragma once

#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "exec/native_call.h"

namespace frit::exec {

/// The positions of the tensors whose elements a native kernel neither reads nor writes itself. The
/// kernel only moves their bytes through its results' buffers, so these tensors stay on a device.
struct Moved {
  std::vector<int> operands;
  std::vector<int> results;

  /// The positions below `count` that the kernel needs on the host.
  std::vector<int> other_operands(int count) const;
  std::vector<int> other_results(int count) const;
};

/// Runs an operator's native kernel.
struct Native {
  std::shared_ptr<const NativeOperator> op;
  Attributes attributes;
  /// The bytes of the arena that the kernel gets as its scratch.
  std::optional<Expr> scratch_bytes;
  /// Whether a result may take over the buffer of an operand.
  bool takes_buffers = false;
  Moved moved;
};

/// Runs the body whose position the one operand holds.
struct Branch {
  /// The positions of the results that are parts of packed sequences.
  std::vector<int> sequences;
};

/// Runs the one body, which is the continuation of a cut. The step has no operands, only captures.
struct Continue {};

/// Runs body 0 again and again. If there is a body 1, it gets the carried values before each
/// iteration, and says whether to go on.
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

  /// The rank of the iteration's number as the body's input, if the body takes that number.
  std::optional<int> counter_rank;
  bool yields_condition = false;
  int carried = 0;
  std::vector<Order> sequences;
  std::vector<Order> stacks;

  /// Where the carried values begin among the body's results.
  int first_carried_result() const { return yields_condition ? 1 : 0; }
};

/// Makes an output, the *present*, of an input, the *past*, and of new entries along one axis. Both
/// lie in buffers that may have room for more entries. Where the two buffers are one, only the new
/// entries are written. Only the host runs this step, and only in a whole model.
///
///   operands   the past's buffer, a start for each item of axis 0 unless the step appends,
///              entries...
///   results    the present's buffer
struct WriteCache {
  enum class Mode : uint8_t {
    kAppend,      // any entries follow the past
    kLinear,      // the entries replace those of the past from the start on
    kCircular,    // as kLinear, but the entries go on from the end to the beginning
    kTruncating,  // as kLinear, but zeros follow the entries
  };
  /// How many entries a cache has, and how many its buffer has room for.
  struct Extent {
    Expr length;
    sym::Symbol capacity;
  };

  Mode mode = Mode::kAppend;
  int axis = 0;
  Extent past;
  Extent present;
  /// The model reads no entry of the present beyond this length, so a buffer that is updated in
  /// place gets no zeros there.
  Expr used_length;
  /// Whether no other step reads the past.
  bool is_only_reader = false;
};

using Action = std::variant<Native, Branch, Continue, Repeat, WriteCache>;

/// Whether the step's results may take over the buffers of the arrays that the step reads, in place
/// of a copy.
inline bool takes_buffers(const Action& action) {
  const auto* native = std::get_if<Native>(&action);
  return native == nullptr || native->takes_buffers;
}

}  // namespace frit::exec
