// The emitter's arithmetic on floats that depends on the CPU or on its C library.
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>

#include "codegen/llvm/emitter_state.h"
#include "cpu/llvm/emitter.h"
#include "frit/error.h"

namespace frit::cpu {

Value Emitter::convert(Value value, DType dtype) {
  if ((dtype == DType::kFloat16) != (value.dtype == DType::kFloat16) &&
      !machine_.converts_float16) {
    throw UnsupportedError("float16 needs a CPU with F16C instructions");
  }
  return codegen::Emitter::convert(value, dtype);
}

std::optional<Value> Emitter::scale(Value value, Value exponent) {
  constexpr int kLanes = 16;
  constexpr int kCurrentRounding = 4;
  // One variant must give the same bits in every lane of every loop, so narrow vectors use this
  // instruction too.
  if (!machine_.has("avx512f") || machine_.blocking.lanes != kLanes) return std::nullopt;
  llvm::IRBuilder<>& ir = state_->ir;
  const int lanes = std::max({value.lanes, exponent.lanes, kLanes});
  const Value a = broadcast(value, lanes);
  const Value b = broadcast(exponent, lanes);
  const Value scaled = state_->pure({a, b}, a.dtype, lanes, [&] {
    std::vector<llvm::Value*> parts;
    for (int first = 0; first < lanes; first += kLanes) {
      const auto picks = llvm::createSequentialMask(first, kLanes, 0);
      llvm::Value* part = ir.CreateShuffleVector(a.raw, picks);
      parts.push_back(ir.CreateIntrinsic(llvm::Intrinsic::x86_avx512_mask_scalef_ps_512, {},
                                         {part, ir.CreateShuffleVector(b.raw, picks), part,
                                          ir.getInt16(-1), ir.getInt32(kCurrentRounding)}));
    }
    return parts.size() == 1 ? parts[0] : llvm::concatenateVectors(ir, parts);
  });
  return slice(scaled, 0, std::max(value.lanes, exponent.lanes));
}

Value Emitter::call(std::string_view function, std::span<const Value> arguments) {
  const DType dtype = arguments[0].dtype;
  llvm::Type* scalar = state_->type(dtype, 1);
  const std::vector<llvm::Type*> parameters(arguments.size(), scalar);
  const llvm::FunctionCallee callee = state_->module.getOrInsertFunction(
      function, llvm::FunctionType::get(scalar, parameters, false));
  std::vector<Value> results(std::ranges::max(arguments, {}, &Value::lanes).lanes);
  for (int lane = 0; lane < count_of(results); ++lane) {
    const auto in_lane = [&](const Value& argument) { return slice(argument, lane, 1).raw; };
    results[lane] =
        state_->here(state_->ir.CreateCall(callee, map_to_vector(arguments, in_lane)), dtype, 1);
  }
  return gather_scalars(results);
}

}  // namespace frit::cpu
