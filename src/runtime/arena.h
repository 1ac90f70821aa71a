// Places the arrays that live between kernels in one block, from their lifetimes and one call's
// sizes.
#pragma once

#include <cstdint>
#include <vector>

namespace frit::runtime {

class ArenaLayout {
 public:
  /// The offset of the lowest gap that fits. It is aligned.
  int64_t place(int64_t bytes);
  void release(int64_t offset);
  /// Starts again, without allocating.
  void clear();

  /// The size that the block needs.
  int64_t peak() const { return peak_; }

 private:
  struct Extent {
    int64_t begin;
    int64_t end;
  };

  std::vector<Extent> taken_;  // in order
  int64_t peak_ = 0;
};

}  // namespace frit::runtime
