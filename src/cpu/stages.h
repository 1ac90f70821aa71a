// The loops of each kind of stage.
#pragma once

#include "cpu/scope.h"

namespace frit::cpu {

/// A map, a reduction or an update.
void emit_loops(Scope& scope, const loop::Stage& stage);

void emit_contraction(Scope& scope, const loop::Stage& stage);

}  // namespace frit::cpu
