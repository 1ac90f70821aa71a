#include "loop/contraction.h"

#include <algorithm>

#include "base/ranges.h"

namespace frit::loop {

std::vector<int> right_instructions(const Stage& contraction) {
  const Body& inner = contraction.inner;
  std::vector<int> found{inner[contraction.accumulators[0].term].operands[1]};
  for (int i = 0; i < count_of(found); ++i) {
    for (const int operand : inner[found[i]].operands) {
      if (operand != kNone) append_unique(found, operand);
    }
  }
  std::ranges::sort(found);
  return found;
}

void separate_operands(Stage& contraction) {
  std::vector<int> right = right_instructions(contraction);
  Body body{contraction.left()};
  for (const int id : right) {
    body.push_back(contraction.inner[id]);
    for (int& operand : body.back().operands) {
      if (operand != kNone) operand = 1 + position_or_append(right, operand);
    }
  }
  int& term = contraction.accumulators[0].term;
  body.push_back(contraction.inner[term]);
  body.back().operands = {0, count_of(right), kNone};
  term = count_of(body) - 1;
  contraction.inner = std::move(body);
}

std::vector<int> right_loads(const Stage& contraction) {
  std::vector<int> loads = right_instructions(contraction);
  std::erase_if(loads, [&](int id) { return contraction.inner[id].op != Op::kLoad; });
  return loads;
}

bool right_depends_on(const Stage& contraction, Symbol symbol) {
  return std::ranges::any_of(right_instructions(contraction),
                             [&](int id) { return contraction.inner[id].depends_on(symbol); });
}

}  // namespace frit::loop
