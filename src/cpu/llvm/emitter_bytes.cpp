// The emitter's instructions for bytes, which LLVM would not choose by itself.
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsX86.h>

#include "codegen/llvm/emitter_state.h"
#include "cpu/llvm/emitter.h"

namespace frit::cpu {
namespace {

namespace intrinsic = llvm::Intrinsic;

// Dot products on one register of words.
class DotWriter {
 public:
  DotWriter(llvm::IRBuilder<>& ir, int lanes) : ir_(ir), lanes_(lanes) {}

  llvm::Value* with_vnni(Value a, Value b, Value sum) const {
    if (is_signed(a.dtype)) std::swap(a, b);
    return ir_.CreateIntrinsic(
        lanes_ == 16 ? intrinsic::x86_avx512_vpdpbusd_512 : intrinsic::x86_avx512_vpdpbusd_256, {},
        {sum.raw, a.raw, b.raw});
  }

  // An unsigned byte is a signed byte plus 128.
  llvm::Value* with_sdot(Value a, Value b, Value sum) const {
    const auto sdot = [&](llvm::Value* total, llvm::Value* left, llvm::Value* right) {
      return ir_.CreateIntrinsic(intrinsic::aarch64_neon_sdot, {total->getType(), vector_of(8)},
                                 {total, as(8, left), as(8, right)});
    };
    if (is_signed(a.dtype) && is_signed(b.dtype)) return sdot(sum.raw, a.raw, b.raw);
    if (is_signed(b.dtype)) std::swap(a, b);
    llvm::Value* top_bits = llvm::ConstantInt::get(b.raw->getType(), 0x80808080);
    llvm::Value* zero = llvm::Constant::getNullValue(sum.raw->getType());
    return ir_.CreateSub(sdot(sum.raw, a.raw, ir_.CreateXor(b.raw, top_bits)),
                         sdot(zero, a.raw, top_bits));
  }

  llvm::Value* with_pmaddwd(Value a, Value b, Value sum) const {
    if (dtype_size(b.dtype) == 2) {
      llvm::Type* bytes = llvm::FixedVectorType::get(ir_.getInt8Ty(), 2 * lanes_);
      return add_products(sum.raw, as(16, a.raw),
                          ir_.CreateSExt(ir_.CreateBitCast(b.raw, bytes), vector_of(16)));
    }
    llvm::Value* of_low_bytes = add_products(sum.raw, low_bytes(a), low_bytes(b));
    return add_products(of_low_bytes, high_bytes(a.raw, a.dtype), high_bytes(b.raw, b.dtype));
  }

  llvm::Value* pmaddwd(llvm::Value* a, llvm::Value* b) const {
    return ir_.CreateIntrinsic(
        lanes_ == 16 ? intrinsic::x86_avx512_pmaddw_d_512 : intrinsic::x86_avx2_pmadd_wd, {},
        {a, b});
  }

  llvm::Value* pmaddubsw(Value bytes, Value nibbles) const {
    return ir_.CreateIntrinsic(
        lanes_ == 16 ? intrinsic::x86_avx512_pmaddubs_w_512 : intrinsic::x86_avx2_pmadd_ub_sw, {},
        {as(8, nibbles.raw), as(8, bytes.raw)});
  }

 private:
  llvm::Type* vector_of(int bits) const {
    return llvm::FixedVectorType::get(ir_.getIntNTy(bits), lanes_ * 32 / bits);
  }
  llvm::Value* as(int bits, llvm::Value* words) const {
    return ir_.CreateBitCast(words, vector_of(bits));
  }

  llvm::Value* high_bytes(llvm::Value* words, DType dtype) const {
    return is_signed(dtype) ? ir_.CreateAShr(as(16, words), 8) : ir_.CreateLShr(as(16, words), 8);
  }
  llvm::Value* low_bytes(Value words) const {
    return high_bytes(ir_.CreateShl(as(16, words.raw), 8), words.dtype);
  }

  // Left to itself, LLVM adds all the products of a pass first, and runs out of registers.
  llvm::Value* add_products(llvm::Value* sum, llvm::Value* a, llvm::Value* b) const {
    return ir_.CreateFreeze(ir_.CreateAdd(sum, pmaddwd(a, b)));
  }

  llvm::IRBuilder<>& ir_;
  int lanes_;
};

}  // namespace

std::optional<Value> Emitter::dot_add(Value fields, Value bytes, Value sum) {
  const int lanes = std::max({fields.lanes, bytes.lanes, sum.lanes});
  const int width = std::min(lanes, machine_.blocking.lanes);
  const bool has_four = dtype_size(bytes.dtype) == 4 && machine_.has_dot(4, width);
  auto method = has_four ? &DotWriter::with_vnni : &DotWriter::with_pmaddwd;
  if (has_four && machine_.has("dotprod")) {
    method = &DotWriter::with_sdot;
  } else if (!machine_.has_dot(2, width) || (is_signed(fields.dtype) && is_signed(bytes.dtype))) {
    return std::nullopt;
  }
  std::vector<Value> parts;
  for (int first = 0; first < lanes; first += width) {
    const Value a = slice(fields, first, width);
    const Value b = slice(bytes, first, width);
    const Value c = slice(sum, first, width);
    parts.push_back(state_->pure({a, b, c}, DType::kInt32, width,
                                 [&] { return (DotWriter(state_->ir, width).*method)(a, b, c); }));
  }
  if (parts.size() == 1) return parts[0];
  const auto registers = map_to_vector(parts, std::mem_fn(&Value::raw));
  return state_->here(llvm::concatenateVectors(state_->ir, registers), DType::kInt32, lanes);
}

std::optional<Value> Emitter::nibble_products(Value bytes, Value nibbles) {
  const int lanes = bytes.lanes;
  if (machine_.has_dot(4, lanes) || !machine_.has_dot(2, lanes)) return std::nullopt;
  return state_->pure({bytes, nibbles}, DType::kInt16, 2 * lanes,
                      [&] { return DotWriter(state_->ir, lanes).pmaddubsw(bytes, nibbles); });
}

Value Emitter::add_pairs(Value halves) {
  const int lanes = halves.lanes / 2;
  const Value ones = broadcast(halves.like(1), halves.lanes);
  return state_->pure({halves}, DType::kInt32, lanes,
                      [&] { return DotWriter(state_->ir, lanes).pmaddwd(halves.raw, ones.raw); });
}

Value Emitter::round_to_int(Value real) {
  return state_->pure({real}, DType::kInt32, real.lanes, [&] {
    return state_->ir.CreateIntrinsic(
        intrinsic::lrint, {state_->type(DType::kInt32, real.lanes), real.raw->getType()},
        {real.raw});
  });
}

// With AVX-512, LLVM would narrow each of four registers apart, in four times as many steps.
Value Emitter::narrow(Value value, DType dtype) {
  constexpr int kLanes = 16;
  if (value.lanes != 4 * kLanes || !machine_.has("avx512bw")) {
    return codegen::Emitter::narrow(value, dtype);
  }
  llvm::IRBuilder<>& ir = state_->ir;
  return state_->pure({value}, dtype, value.lanes, [&] {
    const auto halves_from = [&](int first) {
      const auto part = [&](int start) {
        return ir.CreateShuffleVector(value.raw, llvm::createSequentialMask(start, kLanes, 0));
      };
      return ir.CreateIntrinsic(intrinsic::x86_avx512_packssdw_512, {},
                                {part(first), part(first + kLanes)});
    };
    llvm::Value* low = halves_from(0);
    llvm::Value* bytes = ir.CreateIntrinsic(
        is_signed(dtype) ? intrinsic::x86_avx512_packsswb_512 : intrinsic::x86_avx512_packuswb_512,
        {}, {low, halves_from(2 * kLanes)});
    // Packing takes the four registers in turn, 128 bits at a time.
    llvm::Value* words = ir.CreateBitCast(bytes, state_->type(DType::kInt32, kLanes));
    return ir.CreateBitCast(ir.CreateShuffleVector(words, llvm::createInterleaveMask(4, 4)),
                            bytes->getType());
  });
}

// AVX-512 picks 16 elements from two registers in one instruction. The table fills four registers.
bool Emitter::can_permute(DType dtype, int64_t size, int lanes) const {
  return machine_.has("avx512f") && dtype == DType::kUInt32 && size == 64 && lanes % 16 == 0;
}

Value Emitter::permute(Pointer table, Value positions) {
  constexpr int kLanes = 16;
  const Value all = load(table, 4 * kLanes);
  const Value narrow = convert(positions, DType::kInt32);
  std::vector<llvm::Value*> parts;
  for (int first = 0; first < positions.lanes; first += kLanes) {
    const Value index = slice(narrow, first, kLanes);
    const auto from_two_registers = [&](int start) {
      const std::array operands{slice(all, start, kLanes).raw, index.raw,
                                slice(all, start + kLanes, kLanes).raw};
      return state_->here(
          state_->ir.CreateIntrinsic(llvm::Intrinsic::x86_avx512_vpermi2var_d_512, {}, operands),
          table.element, kLanes);
    };
    const Value low = from_two_registers(0);
    const Value high = from_two_registers(2 * kLanes);
    parts.push_back(select(index < index.like(2 * kLanes), low, high).raw);
  }
  return state_->here(parts.size() == 1 ? parts[0] : llvm::concatenateVectors(state_->ir, parts),
                      table.element, positions.lanes);
}

}  // namespace frit::cpu
