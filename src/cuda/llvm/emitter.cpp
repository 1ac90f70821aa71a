// The emitter's functions, and the instructions by which threads work together.
#include "cuda/llvm/emitter.h"

#include <fmt/core.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include <utility>

#include "codegen/llvm/emitter_state.h"
#include "cuda/kernels/entries.h"
#include "cuda/math/library.h"

namespace frit::cuda {
namespace {

namespace intrinsic = llvm::Intrinsic;

constexpr const char* kTriple = "nvptx64-nvidia-cuda";
// The first version of PTX for sm_80, which every driver for such a GPU reads.
constexpr const char* kPtxVersion = "+ptx70";
constexpr unsigned kGlobalSpace = 1;
constexpr int kAllLanes = -1;

void annotate(llvm::Function& function, llvm::StringRef key, int value) {
  llvm::LLVMContext& context = function.getContext();
  llvm::Constant* number = llvm::ConstantInt::get(llvm::Type::getInt32Ty(context), value);
  function.getParent()
      ->getOrInsertNamedMetadata("nvvm.annotations")
      ->addOperand(llvm::MDNode::get(
          context, {llvm::ValueAsMetadata::get(&function), llvm::MDString::get(context, key),
                    llvm::ConstantAsMetadata::get(number)}));
}

intrinsic::ID matrix_product(DType factors) {
  if (factors == DType::kFloat16) return intrinsic::nvvm_mma_m16n8k16_row_col_f32_f32;
  return factors == DType::kBFloat16 ? intrinsic::nvvm_mma_m16n8k16_row_col_bf16
                                     : intrinsic::nvvm_mma_m16n8k32_row_col_s8;
}

}  // namespace

Emitter::Emitter() : codegen::Emitter("frit", kTriple) {}

void Emitter::define_entry(const std::string& name, std::span<const Parameter> parameters,
                           Bounds bounds, const std::function<void()>& body) {
  llvm::IRBuilder<>& ir = state_->ir;
  const auto types = map_to_vector(parameters, [&](Parameter kind) -> llvm::Type* {
    if (kind == Parameter::kAddress) return ir.getPtrTy(kGlobalSpace);
    return ir.getInt64Ty();
  });
  state_->function = llvm::Function::Create(llvm::FunctionType::get(ir.getVoidTy(), types, false),
                                            llvm::Function::ExternalLinkage, name, state_->module);
  state_->function->setDoesNotThrow();
  state_->function->setConvergent();
  annotate(*state_->function, "kernel", 1);
  annotate(*state_->function, "maxntidx", bounds.threads);
  annotate(*state_->function, "minctasm", bounds.resident_blocks);
  ir.SetInsertPoint(state_->new_block());
  body();
  ir.CreateRetVoid();
}

Pointer Emitter::address_parameter(int position, DType element) {
  return {{this, state_->function->getArg(position), DType::kUInt64}, element};
}

Value Emitter::integer_parameter(int position) {
  return {this, state_->function->getArg(position)};
}

std::string Emitter::finish(codegen::Format format) {
  return translate(state_->module,
                   {kTriple, fmt::format("sm_{}", kLeastComputeCapability), kPtxVersion}, format);
}

Value Emitter::thread() {
  return state_->pure({}, DType::kInt32, 1, [&] {
    return state_->ir.CreateIntrinsic(intrinsic::nvvm_read_ptx_sreg_tid_x, {}, {});
  });
}

Value Emitter::block() {
  llvm::Value* raw = state_->ir.CreateIntrinsic(intrinsic::nvvm_read_ptx_sreg_ctaid_x, {}, {});
  return convert(state_->here(raw, DType::kUInt32, 1), DType::kInt64);
}

Value Emitter::block_count() {
  llvm::Value* raw = state_->ir.CreateIntrinsic(intrinsic::nvvm_read_ptx_sreg_nctaid_x, {}, {});
  return convert(state_->here(raw, DType::kUInt32, 1), DType::kInt64);
}

// A GPU has no C library, so the module defines each function that it calls.
Value Emitter::call(std::string_view function, std::span<const Value> arguments) {
  const DType dtype = arguments[0].dtype;
  const std::string name = fmt::format("frit_{}", function);
  llvm::Function* callee = state_->module.getFunction(name);
  if (callee == nullptr) {
    llvm::Type* type = state_->type(dtype, 1);
    callee = llvm::Function::Create(
        llvm::FunctionType::get(type, std::vector(arguments.size(), type), false),
        llvm::Function::InternalLinkage, name, state_->module);
    callee->setDoesNotThrow();
    callee->setDoesNotAccessMemory();
    const llvm::IRBuilderBase::InsertPointGuard guard(state_->ir);
    llvm::Function* caller = std::exchange(state_->function, callee);
    auto callers_loops = std::exchange(state_->preheaders, {});
    state_->ir.SetInsertPoint(state_->new_block());
    Values parameters;
    for (llvm::Argument& parameter : callee->args())
      parameters.push_back({this, &parameter, dtype});
    state_->ir.CreateRet(emit_library_function(function, parameters).raw);
    state_->function = caller;
    state_->preheaders = std::move(callers_loops);
  }
  return state_->here(
      state_->ir.CreateCall(callee, map_to_vector(arguments, std::mem_fn(&Value::raw))), dtype, 1);
}

std::optional<Value> Emitter::dot_add(Value fields, Value bytes, Value sum) {
  if (dtype_size(bytes.dtype) != 4) return std::nullopt;
  const auto kind = [](Value word) { return is_signed(word.dtype) ? "s32" : "u32"; };
  llvm::Type* word = state_->ir.getInt32Ty();
  llvm::InlineAsm* instruction = llvm::InlineAsm::get(
      llvm::FunctionType::get(word, {word, word, word}, false),
      fmt::format("dp4a.{}.{} $0, $1, $2, $3;", kind(fields), kind(bytes)), "=r,r,r,r", false);
  return state_->pure({fields, bytes, sum}, DType::kInt32, 1, [&] {
    return state_->ir.CreateCall(instruction, {fields.raw, bytes.raw, sum.raw});
  });
}

Value Emitter::round_to_int(Value real) {
  return state_->pure({real}, DType::kInt32, 1, [&] {
    return state_->ir.CreateIntrinsic(intrinsic::nvvm_f2i_rn, {}, {real.raw});
  });
}

Value Emitter::approximate_exp2(Value x) {
  return state_->pure({x}, x.dtype, 1, [&] {
    return state_->ir.CreateIntrinsic(intrinsic::nvvm_ex2_approx_f, {}, {x.raw});
  });
}

void Emitter::barrier() { state_->ir.CreateIntrinsic(intrinsic::nvvm_barrier0, {}, {}); }

Value Emitter::barrier_any(Value condition) {
  llvm::Value* found = state_->ir.CreateIntrinsic(intrinsic::nvvm_barrier0_or, {},
                                                  {convert(condition, DType::kInt32).raw});
  return convert(state_->here(found, DType::kInt32, 1), DType::kBool);
}

void Emitter::exit_if(Value condition) {
  llvm::BasicBlock* leave = state_->new_block();
  llvm::BasicBlock* stay = state_->new_block();
  state_->ir.CreateCondBr(condition.raw, leave, stay);
  state_->ir.SetInsertPoint(leave);
  state_->ir.CreateRetVoid();
  state_->ir.SetInsertPoint(stay);
}

void Emitter::warp_barrier() {
  state_->ir.CreateIntrinsic(intrinsic::nvvm_bar_warp_sync, {}, {number(kAllLanes).raw});
}

// A shuffle moves 32 bits.
Value Emitter::shuffle_xor(Value value, int distance) {
  const auto move_word = [&](Value word) {
    llvm::Value* moved = state_->ir.CreateIntrinsic(
        intrinsic::nvvm_shfl_sync_bfly_i32, {},
        {number(kAllLanes).raw, word.raw, number(distance).raw, number(kWarpThreads - 1).raw});
    return state_->here(moved, DType::kUInt32, 1);
  };
  if (dtype_size(value.dtype) < 4) {
    return convert(move_word(convert(value, DType::kUInt32)), value.dtype);
  }
  return from_words(map_to_vector(to_words({value}), move_word), value.dtype)[0];
}

std::array<Value, 4> Emitter::load_matrices(Pointer row, Order order) {
  llvm::Value* loaded = state_->ir.CreateIntrinsic(
      order == Order::kAsStored ? intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x4_b16
                                : intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x4_trans_b16,
      {row.address.raw->getType()}, {row.address.raw});
  std::array<Value, 4> words;
  for (unsigned i = 0; i < words.size(); ++i) {
    words[i] = state_->here(state_->ir.CreateExtractValue(loaded, i), DType::kUInt32, 1);
  }
  return words;
}

std::array<Value, 4> Emitter::multiply_matrices(DType factors, const std::array<Value, 4>& left,
                                                const std::array<Value, 2>& right,
                                                const std::array<Value, 4>& sums) {
  llvm::Function* product = intrinsic::getDeclaration(&state_->module, matrix_product(factors));
  std::vector<llvm::Value*> operands;
  const auto append = [&](Value value) {
    llvm::Type* wanted = product->getArg(operands.size())->getType();
    operands.push_back(state_->ir.CreateBitCast(value.raw, wanted));
  };
  std::ranges::for_each(left, append);
  std::ranges::for_each(right, append);
  std::ranges::for_each(sums, append);
  llvm::Value* result = state_->ir.CreateCall(product, operands);
  std::array<Value, 4> totals;
  for (unsigned i = 0; i < totals.size(); ++i) {
    totals[i] = state_->here(state_->ir.CreateExtractValue(result, i), sums[i].dtype, 1);
  }
  return totals;
}

}  // namespace frit::cuda
