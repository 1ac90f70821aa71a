// The digest of bytes that come in pieces. The result equals `digest` of all the bytes at once.
#pragma once

#include <cstddef>
#include <memory>

#include "base/hash.h"

namespace frit {

class RunningDigest {
 public:
  RunningDigest();
  ~RunningDigest();

  void add(const void* data, size_t bytes);
  Digest digest() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace frit
