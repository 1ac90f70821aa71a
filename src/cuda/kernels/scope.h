// What the code of one entry can use: the kernel's buffers and symbols, and the call's status.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "codegen/indices.h"
#include "cuda/llvm/emitter.h"
#include "loop/ir.h"

namespace frit::cuda {

using loop::Axis;
using sym::Expr;
using sym::Symbol;

/// The parameters of the kernel's entries, in the order that `Parameters` describes.
std::vector<Emitter::Parameter> entry_parameters(const loop::Kernel& kernel);

class Scope : public codegen::Indices {
 public:
  /// Reads the sizes and the buffers, and declares the indices of all the kernel's loops. Scratch
  /// has no place yet.
  Scope(Emitter& emitter, const loop::Kernel& kernel);

  Emitter& emitter() const { return *emitter_; }

  Pointer address(int buffer, const Expr& offset) { return advance(buffers_[buffer], offset); }
  /// Puts the scratch buffers at their offsets from `start`.
  void place_scratch(Pointer start);
  /// Makes a scratch buffer into one variable for each point of a run, whatever index reaches it.
  void keep_in_registers(int buffer, int width);
  /// Empty for a buffer in memory.
  std::span<const Variable> registers(int buffer) const { return registers_[buffer]; }

  /// These two are the members of `Parameters`.
  Pointer global_scratch() const;
  Value team() const;

  /// A new symbol for a value that is below `extent` wherever it matters.
  Symbol name(Value value, const Expr& extent);
  /// Binds the indices of the point that has this position in row-major order.
  void bind_point(std::span<const Axis> axes, Value position);
  /// Emits `body` for begin, begin + step and so on, below `end`.
  void for_steps(Value begin, Value end, Value step, const std::function<void(Value)>& body);

  void record_fault(int fault);
  /// Whether the launch polls, and finds that the call is stopped.
  Value is_stopped();
  /// Ends the block if the call is stopped. All the block's threads have to come here.
  void exit_if_stopped();

 private:
  Pointer status_word(size_t offset) const;
  Value polls() const;

  Emitter* emitter_;
  const loop::Kernel* kernel_;
  /// The position of the first member of `Parameters` among the entry's parameters.
  int first_member_;
  std::vector<Pointer> buffers_;
  std::vector<std::vector<Variable>> registers_;
};

}  // namespace frit::cuda
