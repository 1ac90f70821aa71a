// What the operators that cut strings into pieces share.
#pragma once

#include <string_view>
#include <vector>

#include "ops/common.h"
#include "ops/native.h"
#include "tensor/strings.h"

namespace frit::ops {

/// The pieces of each string of a native kernel's first operand. The kernel's first result has one
/// more axis than that operand, as long as the most pieces that any string has.
class Pieces {
 public:
  static Type result_type(const Expansion& call);

  explicit Pieces(const exec::NativeCall& call) : call_(call), poller_(call.cancellation) {}

  /// Adds a piece to the current string.
  void add(std::string_view piece);
  /// Moves on to the next string, and gives the number of the current string's pieces.
  int64_t end_string();
  /// Writes the result, in which `filler` follows each string's pieces.
  void write(std::string_view filler) const;

 private:
  const exec::NativeCall& call_;
  Poller poller_;
  std::vector<StringId> ids_;
  std::vector<int64_t> starts_{0};
  int64_t most_ = 0;
};

}  // namespace frit::ops
