#include "fusion/splice.h"

namespace frit::fusion {
namespace {

using loop::Instruction;
using loop::Op;
using loop::Value;

Value copy_load(loop::Builder& builder, const Instruction& load, std::optional<Value> mask,
                const Splice& how) {
  if (how.mask) mask = mask ? *how.mask & *mask : *how.mask;
  if (how.replace_load) {
    if (const std::optional<Value> replaced = how.replace_load(load, mask)) return *replaced;
  }
  return builder.load(load.ref, load.dtype, load.index, mask);
}

// Each symbol that the body binds is added to `how.symbols`.
std::vector<Value> copy_body(loop::Builder& builder, const loop::Body& body, Splice& how) {
  std::vector<Value> values;
  for (Instruction instruction : body) {
    for (int& operand : instruction.operands) {
      if (operand != loop::kNone) operand = values[operand].id;
    }
    const Value first{&builder, instruction.operands[0]};
    if (instruction.op == Op::kBind) {
      const sym::Symbol bound = *instruction.index[0].symbol();
      how.symbols[bound] = builder.bind(first, builder.facts().extent(bound));
    }
    for (sym::Expr& index : instruction.index) index = sym::substitute(index, how.symbols);
    if (instruction.op == Op::kCheck) {
      builder.check(how.mask ? first | !*how.mask : first, instruction.ref);
    }

    if (instruction.op == Op::kLoad) {
      const auto mask = first.id == loop::kNone ? std::nullopt : std::optional(first);
      values.push_back(copy_load(builder, instruction, mask, how));
    } else if (instruction.op == Op::kBind || instruction.op == Op::kCheck ||
               instruction.op == Op::kStore) {
      values.push_back(first);
    } else {
      values.push_back(builder.add(std::move(instruction)));
    }
    if (how.revise) values.back() = how.revise(values);
  }
  return values;
}

}  // namespace

std::vector<Value> splice(loop::Builder& builder, const loop::Body& body, Splice how) {
  return copy_body(builder, body, how);
}

loop::Body finish_with(loop::Builder& builder, const loop::Body& body, Splice how) {
  const std::vector<Value> values = copy_body(builder, body, how);
  Instruction store = body.back();
  for (sym::Expr& index : store.index) index = sym::substitute(index, how.symbols);
  const int mask = store.operands[1];
  if (mask != loop::kNone) how.mask = how.mask ? *how.mask & values[mask] : values[mask];
  builder.store(store.ref, store.dtype, std::move(store.index), values.back(), how.mask);
  return builder.body();
}

void rewrite(loop::Stage& stage, sym::Facts& facts,
             const std::function<Splice(loop::Builder&, const loop::Body&)>& how) {
  if (!stage.inner.empty()) {
    loop::Builder inner(facts);
    const std::vector<Value> terms = splice(inner, stage.inner, how(inner, stage.inner));
    for (loop::Accumulator& accumulator : stage.accumulators) {
      accumulator.term = terms[accumulator.term].id;
    }
    stage.inner = inner.body();
  }
  loop::Builder body(facts);
  stage.body = finish_with(body, stage.body, how(body, stage.body));
}

}  // namespace frit::fusion
