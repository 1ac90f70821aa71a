// The emitter's memory accesses. Several elements move together as words of 32 bits.
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include "codegen/llvm/emitter_state.h"
#include "cuda/llvm/emitter.h"

namespace frit::cuda {
namespace {

constexpr unsigned kSharedSpace = 3;
constexpr int kWordBytes = 4;
constexpr int kVectorWords = kVectorBytes / kWordBytes;

int size_of(DType dtype) { return static_cast<int>(dtype_size(dtype)); }

DType unsigned_like(DType dtype) {
  switch (dtype_size(dtype)) {
    case 1: return DType::kUInt8;
    case 2: return DType::kUInt16;
    case kWordBytes: return DType::kUInt32;
    default: return DType::kUInt64;
  }
}

}  // namespace

Pointer Emitter::shared_memory() {
  constexpr const char* kName = "frit_shared";
  llvm::GlobalVariable* memory = state_->module.getGlobalVariable(kName);
  if (memory == nullptr) {
    memory =
        new llvm::GlobalVariable(state_->module, llvm::ArrayType::get(state_->ir.getInt8Ty(), 0),
                                 false, llvm::GlobalValue::ExternalLinkage, nullptr, kName, nullptr,
                                 llvm::GlobalValue::NotThreadLocal, kSharedSpace);
    memory->setAlignment(llvm::Align(kVectorBytes));
  }
  return {{this, memory, DType::kUInt64}};
}

Pointer Emitter::generic(Pointer pointer) {
  pointer.address = state_->pure({pointer.address}, DType::kUInt64, 1, [&] {
    return state_->ir.CreateAddrSpaceCast(pointer.address.raw, state_->ir.getPtrTy());
  });
  return pointer;
}

Value Emitter::is_aligned(Pointer pointer, int bytes) {
  const Value bits = state_->pure({pointer.address}, DType::kInt32, 1, [&] {
    return state_->ir.CreatePtrToInt(pointer.address.raw, state_->ir.getInt32Ty());
  });
  return equal(bits & number(bytes - 1), number(0));
}

Value Emitter::load(Pointer pointer) {
  llvm::Value* loaded = state_->ir.CreateAlignedLoad(
      state_->type(pointer.element, 1), pointer.address.raw, llvm::Align(size_of(pointer.element)));
  return state_->here(loaded, pointer.element, 1);
}

void Emitter::store(Pointer pointer, Value value) {
  state_->ir.CreateAlignedStore(value.raw, pointer.address.raw, llvm::Align(size_of(value.dtype)));
}

Values Emitter::to_words(const Values& elements) {
  const int size = size_of(elements[0].dtype);
  Values words;
  for (int i = 0; i < count_of(elements); ++i) {
    const Value bits = bitcast(elements[i], unsigned_like(elements[i].dtype));
    const Value low = convert(bits, DType::kUInt32);
    if (const int shift = i * size % kWordBytes * 8; shift != 0) {
      words.back() = words.back() | (low << shift);
    } else {
      words.push_back(low);
    }
    if (size > kWordBytes) words.push_back(convert(bits >> 32, DType::kUInt32));
  }
  return words;
}

Values Emitter::from_words(const Values& words, DType element) {
  const int size = size_of(element);
  Values elements;
  for (int byte = 0; byte < count_of(words) * kWordBytes; byte += size) {
    const auto word = [&](int further) { return words[(byte / kWordBytes) + further]; };
    Value bits = convert(word(0) >> (byte % kWordBytes * 8), unsigned_like(element));
    if (size > kWordBytes) bits = bits | (convert(word(1), DType::kUInt64) << 32);
    elements.push_back(bitcast(bits, element));
  }
  return elements;
}

Values Emitter::load_words(Pointer pointer, int count) {
  const int lanes = std::min(count, kVectorWords);
  Values words;
  for (int first = 0; first < count; first += lanes) {
    const Pointer part = offset({pointer.address, DType::kUInt32}, number(first));
    llvm::Value* loaded =
        state_->ir.CreateAlignedLoad(state_->type(DType::kUInt32, lanes), part.address.raw,
                                     llvm::Align(uint64_t{kWordBytes} * lanes));
    for (int lane = 0; lane < lanes; ++lane) {
      words.push_back(slice(state_->here(loaded, DType::kUInt32, lanes), lane, 1));
    }
  }
  return words;
}

Values Emitter::load_aligned(Pointer pointer, int count) {
  const int bytes = count * size_of(pointer.element);
  if (count > 1 && bytes >= kWordBytes) {
    return from_words(load_words(pointer, bytes / kWordBytes), pointer.element);
  }
  return load_run(pointer, count);
}

void Emitter::store_aligned(Pointer pointer, const Values& values) {
  if (values.size() == 1 || count_of(values) * size_of(pointer.element) < kWordBytes) {
    store_run(pointer, values);
    return;
  }
  const Values words = to_words(values);
  const int lanes = std::min(count_of(words), kVectorWords);
  for (int first = 0; first < count_of(words); first += lanes) {
    const Pointer part = offset({pointer.address, DType::kUInt32}, number(first));
    state_->ir.CreateAlignedStore(gather_scalars(std::span(words).subspan(first, lanes)).raw,
                                  part.address.raw, llvm::Align(uint64_t{kWordBytes} * lanes));
  }
}

// The words are taken apart after the branches, so that no branch has to wait for its load.
Values Emitter::load_run(Pointer pointer, int count, const Mask& mask) {
  const int bytes = count * size_of(pointer.element);
  const bool has_words = count > 1 && bytes >= kWordBytes;
  const auto one_by_one = [&] {
    Values elements(count);
    for (int i = 0; i < count; ++i) elements[i] = load(offset(pointer, number(i)));
    return has_words ? to_words(elements) : elements;
  };
  if (!has_words && !mask) return one_by_one();

  const Value zero =
      constant(Scalar::from_integer(has_words ? DType::kUInt32 : pointer.element, 0));
  std::vector<Variable> parts(has_words ? bytes / kWordBytes : count);
  for (Variable& part : parts) part = variable(zero);
  const auto keep = [&](const Values& loaded) {
    for (int i = 0; i < count_of(parts); ++i) set(parts[i], loaded[i]);
  };
  const Value yes = constant(Scalar::highest(DType::kBool));
  branch(mask.value_or(yes), [&] {
    branch(
        has_words ? is_aligned(pointer, std::min(bytes, kVectorBytes)) : !yes,
        [&] { keep(load_words(pointer, count_of(parts))); }, [&] { keep(one_by_one()); });
  });
  const Values loaded = map_to_vector(parts, [&](const Variable& part) { return get(part); });
  return has_words ? from_words(loaded, pointer.element) : loaded;
}

void Emitter::store_run(Pointer pointer, const Values& values) {
  const int bytes = count_of(values) * size_of(pointer.element);
  const auto one_by_one = [&] {
    for (int i = 0; i < count_of(values); ++i) store(offset(pointer, number(i)), values[i]);
  };
  if (values.size() == 1 || bytes < kWordBytes) {
    one_by_one();
    return;
  }
  branch(
      is_aligned(pointer, std::min(bytes, kVectorBytes)), [&] { store_aligned(pointer, values); },
      one_by_one);
}

Value Emitter::load_volatile(Pointer pointer) {
  const Value loaded = load(pointer);
  llvm::cast<llvm::LoadInst>(loaded.raw)->setVolatile(true);
  return loaded;
}

void Emitter::store_volatile(Pointer pointer, Value value) {
  state_->ir.CreateAlignedStore(value.raw, pointer.address.raw, llvm::Align(size_of(value.dtype)),
                                true);
}

void Emitter::add_atomically(Pointer pointer, Value integer) {
  state_->ir.CreateAtomicRMW(llvm::AtomicRMWInst::Add, pointer.address.raw, integer.raw,
                             llvm::Align(size_of(integer.dtype)), llvm::AtomicOrdering::Monotonic);
}

// LLVM 19's intrinsic wants two addresses of one width, and a shared address has only 32 bits.
void Emitter::copy_async(Pointer to, Pointer from, Value is_inside) {
  llvm::IRBuilder<>& ir = state_->ir;
  const std::array operands{to.address.raw, from.address.raw,
                            select(is_inside, number(kVectorBytes), number(0)).raw};
  const auto types = map_to_vector(operands, std::mem_fn(&llvm::Value::getType));
  ir.CreateCall(llvm::InlineAsm::get(llvm::FunctionType::get(ir.getVoidTy(), types, false),
                                     "cp.async.cg.shared.global [$0], [$1], 16, $2;",
                                     "r,l,r,~{memory}", true),
                operands);
}

void Emitter::commit_copies() {
  state_->ir.CreateIntrinsic(llvm::Intrinsic::nvvm_cp_async_commit_group, {}, {});
}

void Emitter::wait_for_copies(int pending) {
  state_->ir.CreateIntrinsic(llvm::Intrinsic::nvvm_cp_async_wait_group, {}, {number(pending).raw});
}

}  // namespace frit::cuda
