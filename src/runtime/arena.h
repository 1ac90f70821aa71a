// Places the arrays that live between kernels in one block, from their lifetimes and one call's
// sizes.
#pragma once

#include <cstdint>
#include <map>

namespace frit::runtime {

class ArenaLayout {
 public:
  /// The offset of the lowest gap that fits. It is aligned.
  int64_t place(int64_t bytes);
  void release(int64_t offset) { taken_.erase(offset); }

  /// The size that the block needs.
  int64_t peak() const { return peak_; }

 private:
  std::map<int64_t, int64_t> taken_;  // from begin to end
  int64_t peak_ = 0;
};

}  // namespace frit::runtime
