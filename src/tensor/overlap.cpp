#include "tensor/overlap.h"

#include <algorithm>
#include <cstdlib>
#include <utility>
#include <vector>

#include "base/checked.h"
#include "base/ranges.h"

namespace frit {

ByteRange::ByteRange(const Tensor& tensor) {
  if (tensor.size() == 0) return;
  end = dtype_size(tensor.dtype());
  for (int axis = 0; axis < count_of(tensor.shape()); ++axis) {
    const int64_t span =
        checked_multiply(checked_multiply(tensor.strides()[axis], tensor.shape()[axis] - 1),
                         dtype_size(tensor.dtype()));
    int64_t& side = span < 0 ? begin : end;
    side = checked_add(side, span);
  }
}

bool ByteRange::meets(const void* address, const ByteRange& other,
                      const void* other_address) const {
  const int64_t gap =
      reinterpret_cast<intptr_t>(other_address) - reinterpret_cast<intptr_t>(address);
  return begin < end && other.begin < other.end && begin - gap < other.end &&
         other.begin < end - gap;
}

// Sorts the axes by stride, and tests that each stride steps over the whole span of the axes
// before.
bool has_distinct_elements(const Tensor& tensor) {
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (int axis = 0; axis < count_of(tensor.shape()); ++axis) {
    if (tensor.shape()[axis] > 1)
      axes.emplace_back(std::abs(tensor.strides()[axis]), tensor.shape()[axis]);
  }
  std::ranges::sort(axes);
  int64_t range = 0;
  for (const auto& [stride, size] : axes) {
    if (stride <= range) return tensor.size() == 0;
    range += stride * (size - 1);
  }
  return true;
}

}  // namespace frit
