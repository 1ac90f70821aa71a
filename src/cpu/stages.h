// The loops of each kind of stage.
#pragma once

#include "cpu/lanes.h"

namespace frit::cpu {

/// Emits a map, a reduction or an update.
void emit_loops(Scope& scope, const loop::Stage& stage);

/// Binds the lookup's symbols for all the code that follows.
void emit_lookup(Scope& scope, const loop::Stage& stage);

/// Emits a map that loads along one axis and stores along another. Returns false for any other
/// stage.
bool emit_transposing(Scope& scope, const loop::Stage& stage);

/// Emits a map whose innermost axis is too short for a vector. Returns false for any other stage.
bool emit_interleaving(Scope& scope, const loop::Stage& stage);

/// Emits a sliding window whose vectors run along a parallel axis.
void emit_windows(Scope& scope, const loop::Stage& stage, const VectorChoice& choice);

void emit_contraction(Scope& scope, const loop::Stage& stage);

}  // namespace frit::cpu
