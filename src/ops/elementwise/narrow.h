// Converts between numbers and the codes of the narrow dtypes. The conversions are ordinary
// instructions, so every target, the interpreter and guards agree on them.
#pragma once

#include "ops/common.h"

namespace frit::ops {

/// An operand's element as a number. A narrow element is decoded. A 16-bit float is rounded, since
/// it stays wide until it is stored, and a value has to equal its stored copy.
loop::Value exact_input(Element& e, int operand);

}  // namespace frit::ops
