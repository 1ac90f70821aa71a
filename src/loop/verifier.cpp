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
    case Op::kMulAdd: return is_float(type) && are({type, type, type});
    case Op::kDot:
      return are({DType::kUInt32, DType::kInt16}) || are({DType::kUInt32, DType::kInt32}) ||
             are({DType::kInt32, DType::kInt32}) || are({DType::kInt32, DType::kUInt32});
    case Op::kNibbleDot: return are({DType::kInt32, DType::kUInt32});
    case Op::kBlockSum:
    case Op::kNarrow: return are({DType::kInt32});
    case Op::kRoundToInt: return are({DType::kFloat32});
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

void verify_blocks(const Stage& stage) {
  expect(stage.is_contraction() && stage.block_sum() == stage.product() + 1,
         "a block's sum follows a contraction's product");
  const Expr& block = stage.inner[stage.block_sum()].index[0];
  expect(block == 0 || block == stage.reduced[0].index, "the first reduced axis counts the blocks");
  for (const Axis& axis : std::span(stage.reduced).subspan(axes_outside_blocks(stage))) {
    expect(axis.extent.constant().has_value(), "a block has a known size");
    for (const Instruction& scaling : std::span(stage.inner).subspan(stage.block_sum())) {
      expect(!scaling.depends_on(axis.index), "a scale holds for a whole block");
    }
  }
}

void verify_contraction(const Stage& stage) {
  expect(stage.axes.size() >= 2, "a contraction has rows and columns");
  const Op product = stage.inner[stage.product()].op;
  expect(stage.accumulators.size() == 1 && (product == Op::kMul || is_dot(product)),
         "a contraction sums one product");
  const auto is_plain_load = [](const Instruction& instruction) {
    return instruction.op == Op::kLoad && instruction.operands[0] == kNone;
  };
  expect(&stage.left() == stage.inner.data() &&
             count_of(right_instructions(stage)) + 1 == stage.product() &&
             &stage.right() == &stage.inner[stage.product() - 1],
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

// Adds the symbols that the lookup binds to `scope`.
void enter_lookup(const Stage& lookup, const Kernel& kernel, Scope& scope) {
  expect(lookup.axes.empty() && lookup.level == count_of(kernel.outer),
         "a lookup runs once for each item");
  for (const Instruction& instruction : lookup.body) {
    if (instruction.op == Op::kBind) scope.push_back(*instruction.index[0].symbol());
  }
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
    verify_expr(stage.condition, outer);
    const Scope parallel = enter_axes(outer, stage.axes);
    const Scope innermost = enter_axes(parallel, stage.reduced);
    verify_body(stage.inner, innermost, kernel);
    verify_body(stage.body, stage.is_update() ? innermost : parallel, kernel);
    if (stage.is_lookup()) {
      enter_lookup(stage, kernel, sizes);
      continue;
    }
    expect(!stage.body.empty() && stage.store().op == Op::kStore, "a stage ends with its store");
    expect((stage.kind == Stage::Kind::kMap || stage.is_update()) == stage.accumulators.empty(),
           "a stage has accumulators unless it is a map or an update");
    if (stage.is_contraction()) verify_contraction(stage);
    if (stage.block_sum() != kNone) verify_blocks(stage);
  }
}

}  // namespace frit::loop
