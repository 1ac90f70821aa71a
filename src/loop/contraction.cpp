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
