#include "loop/verifier.h"

#include <span>

#include "base/fail.h"
#include "base/ranges.h"
#include "loop/contraction.h"

namespace frit::loop {
namespace {

using Scope = std::vector<Symbol>;

void verify_expr(const Expr& expr, const Scope& scope) {
  for (const Symbol symbol : expr.symbols()) {
    expect(contains(scope, symbol), "a kernel uses only symbols that are in scope");
  }
}

Scope enter_axes(Scope scope, std::span<const Axis> axes) {
  const Scope outside = scope;
  for (const Axis& axis : axes) {
    verify_expr(axis.extent, outside);
    expect(!contains(scope, axis.index), "nested loops have distinct indices");
    scope.push_back(axis.index);
  }
  return scope;
}

bool is_well_typed(const Instruction& instruction, std::span<const DType> operands) {
  const Op op = instruction.op;
  const auto are = [&](std::initializer_list<DType> types) {
    return std::ranges::equal(operands, types);
  };
  const DType type = instruction.type();
  if (is_comparison(op)) {
    return type == DType::kBool && operands.size() == 2 && operands[0] == operands[1];
  }
  if (is_binary(op)) return are({type, type});
  if (is_unary(op)) return are({type});
  switch (op) {
    case Op::kStore: return are({type}) || are({type, DType::kBool});
    case Op::kDot:
      return are({DType::kUInt32, DType::kUInt32}) || are({DType::kUInt32, DType::kUInt16});
    case Op::kLoad: return are({}) || are({DType::kBool});
    case Op::kBind: return are({DType::kInt64});
    case Op::kCheck: return are({DType::kBool});
    case Op::kCast:
    case Op::kBitCast: return operands.size() == 1;
    case Op::kSelect: return are({DType::kBool, type, type});
    default: return are({});
  }
}

void verify_access(const Instruction& access, const Kernel& kernel) {
  expect(access.ref >= 0 && access.ref < count_of(kernel.buffers), "an access names a buffer");
  const Buffer& buffer = kernel.buffers[access.ref];
  expect(access.dtype == buffer.dtype, "an access has its buffer's dtype");
  expect(access.index.size() == 1, "an access in a kernel has one index");
  expect(access.op == Op::kLoad || buffer.role != Buffer::Role::kInput, "inputs are only read");
}

void verify_body(const Body& body, Scope scope, const Kernel& kernel) {
  for (int id = 0; id < count_of(body); ++id) {
    const Instruction& instruction = body[id];
    std::vector<DType> types;
    for (const int operand : instruction.operands) {
      expect(operand < id, "a value is defined before it is used");
      if (operand != kNone) types.push_back(body[operand].type());
    }
    expect(is_well_typed(instruction, types), "an instruction's operands have the right types");
    if (instruction.op == Op::kBind) scope.push_back(*instruction.index[0].symbol());
    for (const Expr& index : instruction.index) verify_expr(index, scope);
    if (instruction.is_access()) verify_access(instruction, kernel);
  }
}

void verify_contraction(const Stage& stage) {
  expect(stage.axes.size() >= 2, "a contraction has rows and columns");
  const Op product = stage.inner[stage.accumulators[0].term].op;
  expect(stage.accumulators.size() == 1 && (product == Op::kMul || product == Op::kDot),
         "a contraction sums one product");
  const auto is_plain_load = [](const Instruction& instruction) {
    return instruction.op == Op::kLoad && instruction.operands[0] == kNone;
  };
  expect(&stage.left() == stage.inner.data() &&
             right_instructions(stage).size() + 2 == stage.inner.size() &&
             &stage.right() == &stage.inner.back() - 1,
         "a contraction's operands are separate, and the left one comes first");
  expect(is_plain_load(stage.left()), "the left operand is an unmasked load");
  for (const int id : right_instructions(stage)) {
    const Instruction& part = stage.inner[id];
    expect(
        is_plain_load(part) || (part.op != Op::kLoad && !part.depends_on(stage.axes.back().index)),
        "the right operand reaches its columns by unmasked loads alone");
  }
  expect(!stage.left().depends_on(stage.axes.back().index), "the left operand has no columns");
  expect(!right_depends_on(stage, stage.axes[stage.axes.size() - 2].index),
         "the right operand has no rows");
}

}  // namespace

void verify(const Kernel& kernel) {
  Scope sizes;
  for (int id = 0; id < kernel.size_count; ++id) sizes.push_back({Symbol::Kind::kSize, id});
  verify_expr(kernel.scratch_bytes, sizes);
  for (const Buffer& buffer : kernel.buffers) {
    verify_expr(buffer.size, sizes);
    verify_expr(buffer.offset, sizes);
  }
  for (const Stage& stage : kernel.stages) {
    expect(stage.level <= count_of(kernel.outer), "a stage's level is one of the kernel's");
    const Scope outer = enter_axes(sizes, std::span(kernel.outer).first(stage.level));
    const Scope parallel = enter_axes(outer, stage.axes);
    const Scope innermost = enter_axes(parallel, stage.reduced);
    verify_body(stage.inner, innermost, kernel);
    verify_body(stage.body, stage.is_update() ? innermost : parallel, kernel);
    expect(!stage.body.empty() && stage.store().op == Op::kStore, "a stage ends with its store");
    expect((stage.kind == Stage::Kind::kMap || stage.is_update()) == stage.accumulators.empty(),
           "a stage has accumulators unless it is a map or an update");
    if (stage.is_contraction()) verify_contraction(stage);
  }
}

}  // namespace frit::loop
