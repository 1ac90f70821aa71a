// The old forms of operators that no table of upgrade.cpp can state, most of them from before opset
// 7. Each is rewritten in today's standard operators, or refused.
#pragma once

#include <cstdint>

#include "graph/draft_writer.h"

namespace frit::onnx {

/// For a statement that is not in the draft yet, before `upgrade`. The writer adds what must
/// precede it. Returns whether `upgrade` is still due: it is not once the statement has become
/// another one.
bool rewrite_old_form(graph::Draft::Statement& statement, int64_t opset,
                      const graph::DraftWriter& writer);

}  // namespace frit::onnx
