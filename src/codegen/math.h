// Transcendental functions. For float32 they are inline polynomials, within 4 parts in 10 million
// of the true value; for float64 they call the target's math library.
#pragma once

#include "codegen/llvm/emitter.h"

namespace frit::codegen {

Value emit_exp(Value x);
Value emit_log(Value x);
Value emit_expm1(Value x);
Value emit_log1p(Value x);
Value emit_tanh(Value x);
Value emit_erf(Value x);
Value emit_sin(Value x);
Value emit_cos(Value x);
Value emit_atan(Value x);

// These two functions always call the library.
Value emit_pow(Value base, Value exponent);
Value emit_fmod(Value dividend, Value divisor);

}  // namespace frit::codegen
