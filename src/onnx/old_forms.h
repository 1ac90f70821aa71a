// The old forms of operators that no table of upgrade.cpp can state, most of them from before opset
// 7. Each is rewritten in today's standard operators, or refused.
#pragma once

#include <cstdint>

#include "onnx/step_writer.h"

namespace frit::onnx {

/// For a step that is not in the draft yet, before `upgrade`. The writer adds what must precede it.
/// Returns whether `upgrade` is still due: it is not once the step has become another one.
bool rewrite_old_form(graph::Draft::Step& step, int64_t opset, const StepWriter& writer);

}  // namespace frit::onnx
