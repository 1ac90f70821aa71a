// Places the arrays that live between kernels in one block, from the arrays' lifetimes and one
// call's sizes.
#pragma once

#include <cstdint>
#include <vector>

namespace frit::runtime {

class ArenaLayout {
 public:
  struct Extent {
    int64_t begin = 0;
    int64_t end = 0;
  };

  /// Takes the lowest gap that fits. The result is aligned, and never empty.
  Extent place(int64_t bytes);
  void release(Extent freed);
  /// Starts again, without allocating.
  void clear();

  /// The size that the block needs.
  int64_t peak() const { return peak_; }

 private:
  std::vector<Extent> gaps_;  // in order; no gap touches another gap or the top
  int64_t top_ = 0;           // all memory is free from here on
  int64_t peak_ = 0;
};

}  // namespace frit::runtime
