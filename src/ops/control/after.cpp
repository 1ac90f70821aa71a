// Ordering, for what the flow of data does not say.
#include "ops/common.h"

namespace frit::ops {

void add_after(Registry& registry) {
  // Being native is its whole purpose: nothing fuses through it, or moves past it.
  registry.add(OpDef("frit.After", "A copy of the value, made once the others are there.")
                   .input("value")
                   .variadic_input("others", Arity::kAnyNumber, kAllTypes)
                   .output("copy")
                   .native([](Expansion& x) {
                     return graph::NativeUse{.operands = x.inputs(),
                                             .results = {{x.dtype(0), x.shape(0)}},
                                             .kernel = [](const exec::NativeCall& call) {
                                               call.results[0]->assign(call.inputs[0]);
                                             }};
                   }));
}

}  // namespace frit::ops
