// What the emitters' source files share.
#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <initializer_list>
#include <vector>

#include "base/ranges.h"
#include "codegen/llvm/emitter.h"

namespace frit::codegen {

struct Emitter::State {
  State(Emitter& owner, const std::string& name) : emitter(owner), module(name, context) {}

  llvm::Type* type(DType dtype, int lanes);
  int depth() const { return count_of(preheaders); }
  /// A value that must stay where it is.
  Value here(llvm::Value* raw, DType dtype, int lanes) const {
    return {&emitter, raw, dtype, lanes, depth()};
  }
  llvm::BasicBlock* new_block() { return llvm::BasicBlock::Create(context, "", function); }
  llvm::AllocaInst* on_stack(llvm::Type* allocated);

  /// Emits `make()`, which can neither trap nor touch memory, as far out as its operands allow.
  template <typename Make>
  Value pure(std::initializer_list<Value> operands, DType dtype, int lanes, const Make& make) {
    int needed = 0;
    for (const Value& operand : operands) needed = std::max(needed, operand.depth);
    const llvm::IRBuilderBase::InsertPointGuard guard(ir);
    if (needed < depth()) ir.SetInsertPoint(preheaders[needed]->getTerminator());
    return {&emitter, make(), dtype, lanes, needed};
  }

  Emitter& emitter;
  llvm::LLVMContext context;
  llvm::Module module;
  llvm::IRBuilder<> ir{context};
  llvm::Function* function = nullptr;
  /// For each loop that is open, the block that enters the loop.
  std::vector<llvm::BasicBlock*> preheaders;
};

}  // namespace frit::codegen
