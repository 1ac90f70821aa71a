// The kernel IR's arithmetic and dtypes as machine operations. loop/arithmetic.h is the definition.
#pragma once

#include <array>

#include "codegen/llvm/emitter.h"
#include "loop/ir.h"

namespace frit::codegen {

Value emit_binary(loop::Op op, Value a, Value b);

/// Emits any instruction that computes a value from its operands alone.
Value emit_arithmetic(const loop::Instruction& instruction, const std::array<Value, 3>& operands);

/// What an element of `dtype` is loaded and stored as.
DType memory_type(DType dtype);
/// Convert an element from its `memory_type` to the type that it computes in, and back.
Value from_memory(Value stored, DType dtype);
Value to_memory(Value value, DType dtype);

/// `sum` plus the dot product of `fields` and `bytes`. `op` is a kDot or a kNibbleDot.
Value emit_dot(loop::Op op, Value fields, Value bytes, Value sum);

}  // namespace frit::codegen
