// What the code at one point of a kernel can use: the kernel's buffers, and the value of each
// symbol.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "codegen/arithmetic.h"
#include "codegen/indices.h"
#include "cpu/llvm/emitter.h"
#include "loop/ir.h"
#include "sym/substitute.h"

namespace frit::cpu {

using codegen::memory_type;
using sym::Expr;
using sym::Symbol;

/// How many elements past an access of a vector loop to fetch into the cache, if any.
using FetchDistance = std::function<std::optional<Expr>(const loop::Instruction&)>;

/// The fetch distance for a map over a block of a few rows: the same columns, `count` rows further
/// on.
FetchDistance rows_ahead(Symbol row, int64_t count);

/// The indices of the point that has this position in row-major order. The extents must be numbers.
sym::Substitution point_at(std::span<const loop::Axis> axes, int64_t position);

class Scope : public codegen::Indices {
 public:
  /// Reads a function's size arguments and its buffers.
  Scope(Emitter& emitter, int size_count, std::vector<loop::Buffer> buffers,
        const RegisterBlocking& blocking);
  /// Reads the kernel's size arguments and buffers, and declares the indices of all its loops.
  Scope(Emitter& emitter, const loop::Kernel& kernel, const RegisterBlocking& blocking);

  Emitter& emitter() const { return *emitter_; }
  /// The buffers that the function declares, without the buffers that `add_buffer` adds later.
  const std::vector<loop::Buffer>& declared_buffers() const { return declared_buffers_; }
  const RegisterBlocking& blocking() const { return blocking_; }

  /// The fetch distance for the stage that is being emitted.
  FetchDistance fetch_distance;

  /// Gives the new buffer's reference, which `address` takes.
  int add_buffer(Pointer start);

  /// An array on the stack that lasts until `end_stage`. Later stages use it again, so a kernel of
  /// several contractions takes little more of the stack than one contraction does.
  Pointer stage_array(DType element, int64_t count);
  void end_stage();

  Pointer address(int buffer, const Expr& offset) { return advance(buffers_[buffer], offset); }

 private:
  struct StageArray {
    Pointer start;
    int64_t count = 0;
    bool is_taken = false;
  };

  Emitter* emitter_;
  std::vector<loop::Buffer> declared_buffers_;
  RegisterBlocking blocking_;
  std::vector<Pointer> buffers_;
  std::vector<StageArray> stage_arrays_;
};

}  // namespace frit::cpu
