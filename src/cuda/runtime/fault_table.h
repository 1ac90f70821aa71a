// Numbers the faults of many kernels, so that the one word of a `Status` tells which check failed.
#pragma once

#include <algorithm>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace frit::cuda {

class FaultTable {
 public:
  /// The number of the first of these faults, which is at least 1. The same faults get the same
  /// number again, so the arguments of a graph's nodes stay as they are.
  int64_t first_number(std::span<const std::string> faults);
  /// Throws the fault's InputError.
  [[noreturn]] void raise(int64_t number) const;
  /// Starts again if the table has grown large. No launch is unfinished.
  void trim();

 private:
  struct Less {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
    bool operator()(std::span<const std::string> a, std::span<const std::string> b) const {
      return std::ranges::lexicographical_compare(a, b);
    }
  };

  std::map<std::vector<std::string>, int64_t, Less> first_numbers_;
  std::vector<std::string> messages_;
};

}  // namespace frit::cuda
