#include "exec/action.h"

#include "base/ranges.h"

namespace frit::exec {
namespace {

std::vector<int> positions_without(int count, const std::vector<int>& left_out) {
  std::vector<int> positions;
  for (int i = 0; i < count; ++i) {
    if (!contains(left_out, i)) positions.push_back(i);
  }
  return positions;
}

}  // namespace

std::vector<int> Moved::other_operands(int count) const {
  return positions_without(count, operands);
}

std::vector<int> Moved::other_results(int count) const { return positions_without(count, results); }

}  // namespace frit::exec
