#include "loop/contraction.h"

#include <algorithm>

#include "base/ranges.h"

namespace frit::loop {
namespace {

std::vector<int> scaling_instructions(const Stage& contraction) {
  if (contraction.block_sum() == kNone) return {};
  return computation_of(contraction.inner, contraction.accumulators[0].term);
}

}  // namespace

std::vector<int> computation_of(const Body& body, int result) {
  std::vector<int> found{result};
  for (int i = 0; i < count_of(found); ++i) {
    if (body[found[i]].op == Op::kBlockSum) continue;
    for (const int operand : body[found[i]].operands) {
      if (operand != kNone) append_unique(found, operand);
    }
  }
  std::erase_if(found, [&](int id) { return body[id].op == Op::kBlockSum; });
  std::ranges::sort(found);
  return found;
}

int axes_outside_blocks(const Stage& stage) {
  if (stage.block_sum() == kNone) return count_of(stage.reduced);
  return stage.inner[stage.block_sum()].index[0] == 0 ? 0 : 1;
}

std::vector<int> right_instructions(const Stage& contraction) {
  return computation_of(contraction.inner, contraction.inner[contraction.product()].operands[1]);
}

void separate_operands(Stage& contraction) {
  const Body& inner = contraction.inner;
  Body body{contraction.left()};
  std::vector<int> moved(inner.size());
  const auto append = [&](const std::vector<int>& ids) {
    for (const int id : ids) {
      moved[id] = count_of(body);
      for (int& operand : body.emplace_back(inner[id]).operands) {
        if (operand != kNone) operand = moved[operand];
      }
    }
  };
  append(right_instructions(contraction));
  append({contraction.product()});
  body.back().operands[0] = 0;
  if (contraction.block_sum() != kNone) append({contraction.block_sum()});
  append(scaling_instructions(contraction));
  contraction.accumulators[0].term = count_of(body) - 1;
  contraction.inner = std::move(body);
}

Body right_operand(const Stage& contraction) {
  Body right(contraction.inner.begin() + 1, contraction.inner.begin() + contraction.product());
  for (Instruction& instruction : right) {
    for (int& operand : instruction.operands) operand -= operand == kNone ? 0 : 1;
  }
  return right;
}

void replace_right_operand(Stage& contraction, Instruction load) {
  contraction.inner[contraction.product() - 1] = std::move(load);
  separate_operands(contraction);
}

std::vector<int> right_loads(const Stage& contraction) {
  std::vector<int> loads = right_instructions(contraction);
  for (const int id : scaling_instructions(contraction)) {
    if (contraction.inner[id].depends_on(contraction.axes.back().index)) loads.push_back(id);
  }
  std::erase_if(loads, [&](int id) { return contraction.inner[id].op != Op::kLoad; });
  return loads;
}

bool right_depends_on(const Stage& contraction, Symbol symbol) {
  return std::ranges::any_of(right_instructions(contraction),
                             [&](int id) { return contraction.inner[id].depends_on(symbol); });
}

}  // namespace frit::loop
