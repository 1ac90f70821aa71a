#include "driver/flush_weights.h"

#include <algorithm>
#include <ranges>

#include "base/ranges.h"
#include "graph/op_def.h"
#include "tensor/subnormals.h"

namespace frit::driver {
namespace {

using graph::Draft;

// What reads a value. Of several readers, the greatest kind counts.
enum class Readers : uint8_t { kNone, kProducts, kOthers };

std::vector<Readers> find_readers(const Draft& draft) {
  std::vector<Readers> readers(draft.values.size());
  const auto add = [&](graph::ValueId value, Readers kind) {
    if (value != graph::kAbsent) readers[value] = std::max(readers[value], kind);
  };
  for (const Draft::Scope& scope : draft.scopes) {
    for (const Draft::Port& output : scope.outputs) add(output.value, Readers::kOthers);
  }
  for (const Draft::Statement& statement : std::views::reverse(draft.statements)) {
    const graph::Node& node = statement.node;
    const auto& operands = node.op->inputs();
    for (int i = 0; i < count_of(node.inputs); ++i) {
      const bool is_factor = i < count_of(operands) && operands[i].is_factor;
      add(node.inputs[i], node.op->has(graph::Trait::kRearranges) ? readers[node.outputs[0]]
                          : is_factor                             ? Readers::kProducts
                                                                  : Readers::kOthers);
    }
  }
  for (const Draft::Port& input : draft.scopes[Draft::kOutermost].inputs) {
    if (input.has_default()) add(input.default_value, readers[input.value]);
  }
  return readers;
}

}  // namespace

void flush_weights(Draft& draft) {
  const std::vector<Readers> readers = find_readers(draft);
  for (int id = 0; id < count_of(draft.values); ++id) {
    if (readers[id] != Readers::kProducts || !draft.values[id].is_constant()) continue;
    ConstantPtr& constant = draft.values[id].type.constant;
    constant = without_subnormals(constant);
  }
}

}  // namespace frit::driver
