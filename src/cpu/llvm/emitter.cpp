// The emitter's function, its memory accesses and its control flow.
#include "cpu/llvm/emitter.h"

#include <llvm/IR/MDBuilder.h>

#include <utility>

#include "codegen/llvm/emitter_state.h"
#include "cpu/llvm/linker.h"

namespace frit::cpu {
namespace {

enum Parameter : uint8_t { kBuffers, kSizes, kScratch, kBegin, kEnd, kCancellation };

llvm::Align alignment(DType element) { return llvm::Align(dtype_size(element)); }

// When LLVM 19 splits a masked load for x86, and one half's mask folds to all false, LLVM can make
// a plain load of that half. So each mask takes in a false that is not known until run time.
llvm::Value* unfoldable(Emitter& e, Value mask, int lanes) {
  return e.broadcast(mask | (e.end_argument() < e.integer(0)), lanes).raw;
}

}  // namespace

Emitter::Emitter(const std::string& name, const Machine& machine)
    : codegen::Emitter(name, machine.triple), machine_(machine) {
  llvm::IRBuilder<>& ir = state_->ir;
  auto* signature = llvm::FunctionType::get(ir.getInt32Ty(),
                                            {ir.getPtrTy(), ir.getPtrTy(), ir.getPtrTy(),
                                             ir.getInt64Ty(), ir.getInt64Ty(), ir.getPtrTy()},
                                            false);
  state_->function =
      llvm::Function::Create(signature, llvm::Function::ExternalLinkage, name, state_->module);
  state_->function->setDoesNotThrow();
  // Left alone, LLVM splits 512-bit vectors in two on most CPUs that have them.
  state_->function->addFnAttr("prefer-vector-width",
                              std::to_string(machine.blocking.lanes * 32 > 256 ? 512 : 256));
  ir.SetInsertPoint(state_->new_block());
}

Pointer Emitter::buffer_argument(int position, DType element) {
  llvm::IRBuilder<>& ir = state_->ir;
  llvm::Value* slot =
      ir.CreateConstGEP1_64(ir.getPtrTy(), state_->function->getArg(kBuffers), position);
  return {state_->here(ir.CreateLoad(ir.getPtrTy(), slot), DType::kUInt64, 1), element};
}

Value Emitter::size_argument(int position) {
  const Pointer sizes{{this, state_->function->getArg(kSizes)}, DType::kInt64};
  return load(offset(sizes, integer(position)), 1);
}

Pointer Emitter::scratch_argument() { return {{this, state_->function->getArg(kScratch)}}; }

Value Emitter::begin_argument() { return {this, state_->function->getArg(kBegin)}; }

Value Emitter::end_argument() { return {this, state_->function->getArg(kEnd)}; }

Pointer Emitter::only_if(Value condition, Pointer pointer) {
  // The widest load is of four vectors of 16 elements of 8 bytes.
  llvm::Type* type = llvm::ArrayType::get(state_->ir.getInt8Ty(), 512);
  if (zeros_ == nullptr) {
    auto* zeros =
        new llvm::GlobalVariable(state_->module, type, true, llvm::GlobalValue::PrivateLinkage,
                                 llvm::Constant::getNullValue(type));
    zeros->setAlignment(llvm::Align(64));
    zeros_ = zeros;
  }
  pointer.address = select(condition, pointer.address, {this, zeros_, DType::kUInt64});
  return pointer;
}

Pointer Emitter::stack_array(DType element, int64_t count) {
  llvm::AllocaInst* array = state_->on_stack(llvm::ArrayType::get(state_->type(element, 1), count));
  array->setAlignment(llvm::Align(64));
  return {{this, array}, element};
}

Value Emitter::load(Pointer pointer, int lanes, const Mask& mask) {
  llvm::IRBuilder<>& ir = state_->ir;
  llvm::Type* type = state_->type(pointer.element, lanes);
  llvm::Value* address = pointer.address.raw;
  llvm::Constant* zero = llvm::Constant::getNullValue(type);
  const llvm::Align align = alignment(pointer.element);
  llvm::Value* loaded = nullptr;
  if (pointer.address.lanes > 1) {
    loaded = ir.CreateMaskedGather(type, address, align,
                                   mask ? broadcast(*mask, lanes).raw : nullptr, zero);
  } else if (mask && mask->lanes > 1) {
    loaded = ir.CreateMaskedLoad(type, address, align, unfoldable(*this, *mask, lanes), zero);
  } else {
    loaded =
        ir.CreateAlignedLoad(type, mask ? only_if(*mask, pointer).address.raw : address, align);
  }
  return state_->here(loaded, pointer.element, lanes);
}

void Emitter::store(Pointer pointer, Value value, const Mask& mask) {
  llvm::IRBuilder<>& ir = state_->ir;
  const llvm::Align align = alignment(pointer.element);
  if (pointer.address.lanes > 1) {
    ir.CreateMaskedScatter(value.raw, pointer.address.raw, align, mask ? mask->raw : nullptr);
  } else if (mask) {
    ir.CreateMaskedStore(value.raw, pointer.address.raw, align,
                         unfoldable(*this, *mask, value.lanes));
  } else {
    ir.CreateAlignedStore(value.raw, pointer.address.raw, align);
  }
}

void Emitter::prefetch(Pointer pointer) {
  llvm::IRBuilder<>& ir = state_->ir;
  // For reading, into the second-level cache, as data.
  ir.CreateIntrinsic(llvm::Intrinsic::prefetch, {ir.getPtrTy()},
                     {pointer.address.raw, ir.getInt32(0), ir.getInt32(2), ir.getInt32(1)});
}

void Emitter::return_if(Value condition, int status) {
  llvm::IRBuilder<>& ir = state_->ir;
  llvm::BasicBlock* leave = state_->new_block();
  llvm::BasicBlock* stay = state_->new_block();
  ir.CreateCondBr(condition.raw, leave, stay,
                  llvm::MDBuilder(state_->context).createUnlikelyBranchWeights());
  ir.SetInsertPoint(leave);
  ir.CreateRet(ir.getInt32(status));
  ir.SetInsertPoint(stay);
}

void Emitter::return_if_stopped(Value is_due, int status) {
  llvm::IRBuilder<>& ir = state_->ir;
  llvm::BasicBlock* poll = state_->new_block();
  llvm::BasicBlock* after = state_->new_block();
  ir.CreateCondBr(is_due.raw, poll, after,
                  llvm::MDBuilder(state_->context).createUnlikelyBranchWeights());
  ir.SetInsertPoint(poll);
  llvm::Value* answer = ir.CreateCall(
      state_->module.getOrInsertFunction(kIsStoppedSymbol, ir.getInt32Ty(), ir.getPtrTy()),
      {state_->function->getArg(kCancellation)});
  return_if(state_->here(ir.CreateIsNotNull(answer), DType::kBool, 1), status);
  ir.CreateBr(after);
  ir.SetInsertPoint(after);
}

void Emitter::call_kernel(const std::string& name, std::span<const Pointer> buffers,
                          std::span<const Value> sizes, Pointer scratch) {
  llvm::IRBuilder<>& ir = state_->ir;
  const auto in_memory = [&](std::span<const Value> values) {
    int64_t count = 0;
    for (const Value& value : values) count += value.lanes;
    const Pointer array = stack_array(DType::kInt64, count);
    count = 0;
    for (const Value& value : values)
      store(offset(array, integer(std::exchange(count, count + value.lanes))), value);
    return array.address.raw;
  };
  llvm::Value* addresses = in_memory(map_to_vector(buffers, std::mem_fn(&Pointer::address)));
  ir.CreateCall(state_->module.getOrInsertFunction(name, state_->function->getFunctionType()),
                {addresses, in_memory(sizes), scratch.address.raw, ir.getInt64(0), ir.getInt64(0),
                 llvm::ConstantPointerNull::get(ir.getPtrTy())});
}

llvm::Module& Emitter::finish(int status) {
  state_->ir.CreateRet(state_->ir.getInt32(status));
  return state_->module;
}

}  // namespace frit::cpu
