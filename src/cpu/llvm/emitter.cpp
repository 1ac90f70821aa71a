// The emitter's function, its memory accesses and its control flow.
#include <llvm/IR/MDBuilder.h>

#include <utility>

#include "cpu/llvm/emitter_state.h"
#include "cpu/llvm/linker.h"

namespace frit::cpu {
namespace {

enum Parameter : uint8_t { kBuffers, kSizes, kScratch, kBegin, kEnd, kCancellation };

llvm::Align alignment(DType element) { return llvm::Align(dtype_size(element)); }

// When LLVM 19 splits a masked load for x86, and one half's mask folds to all false, LLVM can make
// a plain load of that half. So each mask takes in a false that is not known until run time.
llvm::Value* unfoldable(Value mask, int lanes) {
  Emitter& e = *mask.emitter;
  return e.broadcast(mask | (e.end_argument() < e.integer(0)), lanes).raw;
}

}  // namespace

llvm::Type* Emitter::State::type(DType dtype, int lanes) {
  llvm::Type* element = ir.getIntNTy(dtype == DType::kBool ? 1 : dtype_size(dtype) * 8);
  if (dtype == DType::kFloat16) element = ir.getHalfTy();
  if (dtype == DType::kFloat32) element = ir.getFloatTy();
  if (dtype == DType::kFloat64) element = ir.getDoubleTy();
  return lanes == 1 ? element : llvm::FixedVectorType::get(element, lanes);
}

llvm::AllocaInst* Emitter::State::on_stack(llvm::Type* allocated) {
  const llvm::IRBuilderBase::InsertPointGuard guard(ir);
  ir.SetInsertPoint(&function->getEntryBlock(), function->getEntryBlock().begin());
  return ir.CreateAlloca(allocated);
}

Emitter::Emitter(const std::string& name, const Machine& machine)
    : state_(std::make_unique<State>(*this, name, machine)) {
  llvm::IRBuilder<>& ir = state_->ir;

  state_->module.setTargetTriple(machine.triple);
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
  ir.SetInsertPoint(llvm::BasicBlock::Create(state_->context, "", state_->function));
}

Emitter::~Emitter() = default;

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

Pointer Emitter::offset(Pointer pointer, Value elements) {
  const int lanes = std::max(pointer.address.lanes, elements.lanes);
  pointer.address = state_->pure({pointer.address, elements}, DType::kUInt64, lanes, [&] {
    return state_->ir.CreateGEP(state_->type(pointer.element, 1), pointer.address.raw,
                                elements.raw);
  });
  return pointer;
}

Pointer Emitter::only_if(Value condition, Pointer pointer) {
  // The widest load is of four vectors of 16 elements of 8 bytes.
  llvm::Type* type = llvm::ArrayType::get(state_->ir.getInt8Ty(), 512);
  if (state_->zeros == nullptr) {
    state_->zeros =
        new llvm::GlobalVariable(state_->module, type, true, llvm::GlobalValue::PrivateLinkage,
                                 llvm::Constant::getNullValue(type));
    state_->zeros->setAlignment(llvm::Align(64));
  }
  pointer.address = select(condition, pointer.address, {this, state_->zeros, DType::kUInt64});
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
    loaded = ir.CreateMaskedLoad(type, address, align, unfoldable(*mask, lanes), zero);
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
    ir.CreateMaskedStore(value.raw, pointer.address.raw, align, unfoldable(*mask, value.lanes));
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

Variable Emitter::variable(Value initial) {
  const Variable created{state_->on_stack(initial.raw->getType()), initial.dtype, initial.lanes};
  set(created, initial);
  return created;
}

Value Emitter::get(const Variable& variable) {
  llvm::Type* type = state_->type(variable.dtype, variable.lanes);
  return state_->here(state_->ir.CreateLoad(type, variable.slot), variable.dtype, variable.lanes);
}

void Emitter::set(const Variable& variable, Value value) {
  state_->ir.CreateStore(broadcast(value, variable.lanes).raw, variable.slot);
}

// The test is at the bottom, behind a guard, so that what is hoisted runs only if the loop runs.
void Emitter::loop(Value begin, Value end, const std::function<void(Value)>& body) {
  branch(begin < end, [&] {
    llvm::IRBuilder<>& ir = state_->ir;
    llvm::BasicBlock* preheader = ir.GetInsertBlock();
    auto* head = llvm::BasicBlock::Create(state_->context, "", state_->function);
    ir.CreateBr(head);
    ir.SetInsertPoint(head);
    llvm::PHINode* index = ir.CreatePHI(ir.getInt64Ty(), 2);
    index->addIncoming(begin.raw, preheader);

    state_->preheaders.push_back(preheader);
    body(state_->here(index, DType::kInt64, 1));
    state_->preheaders.pop_back();

    llvm::Value* next = ir.CreateNSWAdd(index, ir.getInt64(1));
    index->addIncoming(next, ir.GetInsertBlock());
    auto* exit = llvm::BasicBlock::Create(state_->context, "", state_->function);
    ir.CreateCondBr(ir.CreateICmpNE(next, end.raw), head, exit);
    ir.SetInsertPoint(exit);
  });
}

void Emitter::branch(Value condition, const std::function<void()>& then,
                     const std::function<void()>& otherwise) {
  if (const auto* known = llvm::dyn_cast<llvm::ConstantInt>(condition.raw)) {
    const std::function<void()>& taken = known->isOne() ? then : otherwise;
    if (taken) taken();
    return;
  }
  llvm::IRBuilder<>& ir = state_->ir;
  const auto new_block = [&] {
    return llvm::BasicBlock::Create(state_->context, "", state_->function);
  };
  llvm::BasicBlock* first = new_block();
  llvm::BasicBlock* second = new_block();
  llvm::BasicBlock* after = new_block();
  ir.CreateCondBr(condition.raw, first, second);
  for (const auto& [block, emit] : {std::pair(first, &then), std::pair(second, &otherwise)}) {
    ir.SetInsertPoint(block);
    if (*emit) (*emit)();
    ir.CreateBr(after);
  }
  ir.SetInsertPoint(after);
}

void Emitter::return_if(Value condition, int status) {
  llvm::IRBuilder<>& ir = state_->ir;
  auto* leave = llvm::BasicBlock::Create(state_->context, "", state_->function);
  auto* stay = llvm::BasicBlock::Create(state_->context, "", state_->function);
  ir.CreateCondBr(condition.raw, leave, stay,
                  llvm::MDBuilder(state_->context).createUnlikelyBranchWeights());
  ir.SetInsertPoint(leave);
  ir.CreateRet(ir.getInt32(status));
  ir.SetInsertPoint(stay);
}

void Emitter::return_if_stopped(Value is_due, int status) {
  llvm::IRBuilder<>& ir = state_->ir;
  auto* poll = llvm::BasicBlock::Create(state_->context, "", state_->function);
  auto* after = llvm::BasicBlock::Create(state_->context, "", state_->function);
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
