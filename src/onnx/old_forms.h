// The old versions of operators that no table of upgrade.cpp can state, most of them from before
// opset 7. Each such node is rewritten in today's standard operators, or refused.
#pragma once

#include <cstdint>

#include "graph/draft_writer.h"

namespace frit::onnx {

/// Rewrites a statement that is not in the draft yet, before `upgrade`. The writer adds the
/// statements that must come first. Returns whether `upgrade` is still due, which is false if the
/// statement's operator, operands and attributes have been replaced.
bool rewrite_old_form(graph::Draft::Statement& statement, int64_t opset,
                      const graph::DraftWriter& writer);

}  // namespace frit::onnx
