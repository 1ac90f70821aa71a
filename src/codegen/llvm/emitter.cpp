// The emitter's types, variables and control flow.
#include "codegen/llvm/emitter_state.h"

namespace frit::codegen {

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

Emitter::Emitter(const std::string& name, const std::string& triple)
    : state_(std::make_unique<State>(*this, name)) {
  state_->module.setTargetTriple(triple);
}

Emitter::~Emitter() = default;

Pointer Emitter::offset(Pointer pointer, Value elements) {
  const int lanes = std::max(pointer.address.lanes, elements.lanes);
  pointer.address = state_->pure({pointer.address, elements}, DType::kUInt64, lanes, [&] {
    return state_->ir.CreateGEP(state_->type(pointer.element, 1), pointer.address.raw,
                                elements.raw);
  });
  return pointer;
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
    llvm::BasicBlock* head = state_->new_block();
    ir.CreateBr(head);
    ir.SetInsertPoint(head);
    llvm::PHINode* index = ir.CreatePHI(ir.getInt64Ty(), 2);
    index->addIncoming(begin.raw, preheader);

    state_->preheaders.push_back(preheader);
    body(state_->here(index, DType::kInt64, 1));
    state_->preheaders.pop_back();

    llvm::Value* next = ir.CreateNSWAdd(index, ir.getInt64(1));
    index->addIncoming(next, ir.GetInsertBlock());
    llvm::BasicBlock* exit = state_->new_block();
    ir.CreateCondBr(ir.CreateICmpNE(next, end.raw), head, exit);
    ir.SetInsertPoint(exit);
  });
}

void Emitter::repeat(const std::function<Value()>& body) {
  llvm::IRBuilder<>& ir = state_->ir;
  llvm::BasicBlock* head = state_->new_block();
  state_->preheaders.push_back(ir.CreateBr(head)->getParent());
  ir.SetInsertPoint(head);
  const Value goes_on = body();
  state_->preheaders.pop_back();
  llvm::BasicBlock* exit = state_->new_block();
  ir.CreateCondBr(goes_on.raw, head, exit);
  ir.SetInsertPoint(exit);
}

void Emitter::branch(Value condition, const std::function<void()>& then,
                     const std::function<void()>& otherwise) {
  if (const auto* known = llvm::dyn_cast<llvm::ConstantInt>(condition.raw)) {
    const std::function<void()>& taken = known->isOne() ? then : otherwise;
    if (taken) taken();
    return;
  }
  llvm::IRBuilder<>& ir = state_->ir;
  llvm::BasicBlock* first = state_->new_block();
  llvm::BasicBlock* second = state_->new_block();
  llvm::BasicBlock* after = state_->new_block();
  ir.CreateCondBr(condition.raw, first, second);
  for (const auto& [block, emit] : {std::pair(first, &then), std::pair(second, &otherwise)}) {
    ir.SetInsertPoint(block);
    if (*emit) (*emit)();
    ir.CreateBr(after);
  }
  ir.SetInsertPoint(after);
}

}  // namespace frit::codegen
