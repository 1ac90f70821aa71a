// Copies that are host steps, for the sake of ordering or of memory.
#include <numeric>

#include "ops/common.h"

namespace frit::ops {
namespace {

void copy_operand(const exec::NativeCall& call) { call.results[0]->assign(call.inputs[0]); }

void forward_operand(const exec::NativeCall& call) {
  call.results[0]->assign(call.inputs[0], call.donors[0]);
}

graph::NativeUse use_after(Expansion& x) {
  std::vector<int> all(x.operand_count());
  std::iota(all.begin(), all.end(), 0);
  return {.operands = x.inputs(), .results = {Type{x.dtype(0), x.shape(0)}}, .moved = {all, {0}}};
}

graph::NativeUse use_forward(Expansion& x) {
  return {.operands = x.inputs(),
          .results = {Type{x.dtype(0), x.shape(0)}},
          .takes_buffers = true,
          .moved = {{0}, {0}}};
}

}  // namespace

void add_copies(Registry& registry) {
  // The whole purpose of frit.After is to be a host step: nothing fuses through a host step, or
  // moves past it.
  registry.add(OpDef("frit.After", "A copy of the value, made once the others are there.")
                   .input("value")
                   .variadic_input("others", Arity::kAnyNumber, kAnyType)
                   .output("copy")
                   .dtypes(kAnyType)
                   .native(use_after, copy_operand));
  registry.add(OpDef("frit.Forward", "The value again, in its own buffer if that is donated.")
                   .input("value")
                   .output("same")
                   .dtypes(kAnyType)
                   .native(use_forward, forward_operand));
}

}  // namespace frit::ops
