// Counts the kernels that targets compile, for `frit::progress`.
#pragma once

#include <atomic>
#include <cstdint>

namespace frit::target {

/// Shows tasks in `progress()`. Tasks that a stopped compile leaves undone are taken back.
class ProgressCount {
 public:
  explicit ProgressCount(int64_t tasks);
  ProgressCount(const ProgressCount&) = delete;
  ProgressCount& operator=(const ProgressCount&) = delete;
  ~ProgressCount();

  /// Any thread may count a task as done.
  void advance();

 private:
  std::atomic<int64_t> left_;
};

}  // namespace frit::target
