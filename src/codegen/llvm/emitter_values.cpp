// The emitter's constants, vectors, arithmetic and conversions.
#include "base/fail.h"
#include "codegen/llvm/emitter_state.h"

namespace frit::codegen {
namespace {

llvm::Value* float_binary(llvm::IRBuilder<>& ir, Binary op, llvm::Value* a, llvm::Value* b) {
  switch (op) {
    case Binary::kAdd: return ir.CreateFAdd(a, b);
    case Binary::kSub: return ir.CreateFSub(a, b);
    case Binary::kMul: return ir.CreateFMul(a, b);
    case Binary::kDiv: return ir.CreateFDiv(a, b);
    case Binary::kEqual: return ir.CreateFCmpOEQ(a, b);
    case Binary::kLess: return ir.CreateFCmpOLT(a, b);
    case Binary::kLessEqual: return ir.CreateFCmpOLE(a, b);
    default: bug("floats have no bit operations");
  }
}

llvm::Value* integer_binary(llvm::IRBuilder<>& ir, Binary op, llvm::Value* a, llvm::Value* b,
                            bool has_sign) {
  switch (op) {
    case Binary::kAdd: return ir.CreateAdd(a, b);
    case Binary::kSub: return ir.CreateSub(a, b);
    case Binary::kMul: return ir.CreateMul(a, b);
    case Binary::kDiv: return has_sign ? ir.CreateSDiv(a, b) : ir.CreateUDiv(a, b);
    case Binary::kAnd: return ir.CreateAnd(a, b);
    case Binary::kOr: return ir.CreateOr(a, b);
    case Binary::kXor: return ir.CreateXor(a, b);
    case Binary::kShiftLeft: return ir.CreateShl(a, b);
    case Binary::kShiftRight: return has_sign ? ir.CreateAShr(a, b) : ir.CreateLShr(a, b);
    case Binary::kEqual: return ir.CreateICmpEQ(a, b);
    case Binary::kLess: return has_sign ? ir.CreateICmpSLT(a, b) : ir.CreateICmpULT(a, b);
    case Binary::kLessEqual: return has_sign ? ir.CreateICmpSLE(a, b) : ir.CreateICmpULE(a, b);
  }
  bug("unknown operation");
}

// LLVM does a saturating conversion lane by lane on x86. A float holds the limits of a narrow
// integer exactly, so clamping first does the same in vectors.
llvm::Value* to_narrow_integer(llvm::IRBuilder<>& ir, llvm::Value* real, DType dtype,
                               llvm::Type* type) {
  const auto number = [&](double value) { return llvm::ConstantFP::get(real->getType(), value); };
  llvm::Value* low = number(Scalar::lowest(dtype).real());
  llvm::Value* high = number(Scalar::highest(dtype).real());
  // A NaN gives 0, which for an unsigned type the first clamp does by itself.
  if (is_signed(dtype)) real = ir.CreateSelect(ir.CreateFCmpORD(real, real), real, number(0));
  real = ir.CreateSelect(ir.CreateFCmpOGT(real, low), real, low);
  real = ir.CreateSelect(ir.CreateFCmpOLT(real, high), real, high);
  return ir.CreateTrunc(ir.CreateFPToSI(real, type->getWithNewBitWidth(32)), type);
}

llvm::Value* conversion(llvm::IRBuilder<>& ir, Value value, DType dtype, llvm::Type* type) {
  const bool has_sign = is_signed(value.dtype);
  if (!is_float(value.dtype)) {
    if (!is_float(dtype)) return ir.CreateIntCast(value.raw, type, has_sign);
    return has_sign ? ir.CreateSIToFP(value.raw, type) : ir.CreateUIToFP(value.raw, type);
  }
  if (is_float(dtype)) return ir.CreateFPCast(value.raw, type);
  if (dtype_size(dtype) <= 2) return to_narrow_integer(ir, value.raw, dtype, type);
  return ir.CreateIntrinsic(
      is_signed(dtype) ? llvm::Intrinsic::fptosi_sat : llvm::Intrinsic::fptoui_sat,
      {type, value.raw->getType()}, {value.raw});
}

}  // namespace

Value Emitter::constant(Scalar value) {
  llvm::Type* type = state_->type(value.dtype(), 1);
  llvm::Constant* raw = is_float(value.dtype()) ? llvm::ConstantFP::get(type, value.real())
                                                : llvm::ConstantInt::get(type, value.integer(),
                                                                         is_signed(value.dtype()));
  return {this, raw, value.dtype()};
}

Value Emitter::iota(DType dtype, int lanes) {
  std::vector<Value> numbers;
  numbers.reserve(lanes);
  for (int lane = 0; lane < lanes; ++lane)
    numbers.push_back(constant(Scalar::from_integer(dtype, lane)));
  return gather_scalars(numbers);
}

Value Emitter::broadcast(Value value, int lanes) {
  if (value.lanes == lanes) return value;
  expect(value.lanes == 1, "vectors that meet have the same width");
  return state_->pure({value}, value.dtype, lanes,
                      [&] { return state_->ir.CreateVectorSplat(lanes, value.raw); });
}

Value Emitter::slice(Value vector, int first, int lanes) {
  if (vector.lanes == lanes || vector.lanes == 1) return broadcast(vector, lanes);
  return state_->pure({vector}, vector.dtype, lanes, [&] {
    if (lanes == 1) return state_->ir.CreateExtractElement(vector.raw, first);
    std::vector<int> picks(lanes);
    for (int lane = 0; lane < lanes; ++lane) picks[lane] = first + lane;
    return state_->ir.CreateShuffleVector(vector.raw, picks);
  });
}

Value Emitter::shuffle(Value a, Value b, std::span<const int> picks) {
  return state_->pure({a, b}, a.dtype, count_of(picks), [&] {
    return state_->ir.CreateShuffleVector(a.raw, b.raw, llvm::ArrayRef(picks.data(), picks.size()));
  });
}

Value Emitter::gather_scalars(std::span<const Value> scalars) {
  const int lanes = count_of(scalars);
  Value vector = broadcast(scalars[0], lanes);
  for (int lane = 1; lane < lanes; ++lane) {
    vector = state_->pure({vector, scalars[lane]}, vector.dtype, lanes, [&] {
      return state_->ir.CreateInsertElement(vector.raw, scalars[lane].raw, lane);
    });
  }
  return vector;
}

Value Emitter::any(Value mask) {
  if (mask.lanes == 1) return mask;
  return state_->pure({mask}, DType::kBool, 1, [&] { return state_->ir.CreateOrReduce(mask.raw); });
}

Value Emitter::binary(Binary op, Value a, Value b) {
  expect(a.dtype == b.dtype, "an operation's operands have one type");
  const int lanes = std::max(a.lanes, b.lanes);
  a = broadcast(a, lanes);
  b = broadcast(b, lanes);
  return state_->pure({a, b}, op >= Binary::kEqual ? DType::kBool : a.dtype, lanes, [&] {
    return is_float(a.dtype) ? float_binary(state_->ir, op, a.raw, b.raw)
                             : integer_binary(state_->ir, op, a.raw, b.raw, is_signed(a.dtype));
  });
}

Value Emitter::unary(Unary op, Value a) {
  llvm::IRBuilder<>& ir = state_->ir;
  return state_->pure({a}, a.dtype, a.lanes, [&]() -> llvm::Value* {
    switch (op) {
      case Unary::kNeg: return ir.CreateFNeg(a.raw);
      case Unary::kAbs: return ir.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, a.raw);
      case Unary::kSqrt: return ir.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, a.raw);
      case Unary::kRound: return ir.CreateUnaryIntrinsic(llvm::Intrinsic::rint, a.raw);
      case Unary::kFloor: return ir.CreateUnaryIntrinsic(llvm::Intrinsic::floor, a.raw);
      case Unary::kCeil: return ir.CreateUnaryIntrinsic(llvm::Intrinsic::ceil, a.raw);
    }
    bug("unknown operation");
  });
}

Value Emitter::multiply_add(Value a, Value b, Value c) {
  if (!is_float(a.dtype)) return (a * b) + c;
  const int lanes = std::max({a.lanes, b.lanes, c.lanes});
  a = broadcast(a, lanes);
  b = broadcast(b, lanes);
  c = broadcast(c, lanes);
  return state_->pure({a, b, c}, a.dtype, lanes, [&] {
    return state_->ir.CreateIntrinsic(llvm::Intrinsic::fmuladd, {a.raw->getType()},
                                      {a.raw, b.raw, c.raw});
  });
}

Value Emitter::select(Value condition, Value then, Value otherwise) {
  const int lanes = std::max({condition.lanes, then.lanes, otherwise.lanes});
  if (const auto* known = llvm::dyn_cast<llvm::ConstantInt>(condition.raw)) {
    return broadcast(known->isOne() ? then : otherwise, lanes);
  }
  condition = broadcast(condition, lanes);
  then = broadcast(then, lanes);
  otherwise = broadcast(otherwise, lanes);
  return state_->pure({condition, then, otherwise}, then.dtype, lanes, [&] {
    return state_->ir.CreateSelect(condition.raw, then.raw, otherwise.raw);
  });
}

Value Emitter::convert(Value value, DType dtype) {
  if (value.dtype == dtype) return value;
  if (dtype == DType::kBool) return !equal(value, value.like(0));
  return state_->pure({value}, dtype, value.lanes, [&] {
    return conversion(state_->ir, value, dtype, state_->type(dtype, value.lanes));
  });
}

Value Emitter::bitcast(Value value, DType dtype) {
  return state_->pure({value}, dtype, value.lanes, [&] {
    return state_->ir.CreateBitCast(value.raw, state_->type(dtype, value.lanes));
  });
}

Value Emitter::opaque(Value value) {
  if (llvm::isa<llvm::Constant>(value.raw)) return value;
  return state_->pure({value}, value.dtype, value.lanes,
                      [&] { return state_->ir.CreateFreeze(value.raw); });
}

Value Emitter::narrow(Value value, DType dtype) {
  const Value low = value.like(Scalar::lowest(dtype).real());
  return convert(lesser(greater(value, low), value.like(Scalar::highest(dtype).real())), dtype);
}

}  // namespace frit::codegen
