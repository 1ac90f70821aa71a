// An immutable array that belongs to a model: a weight, or the result of folding.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/hash.h"
#include "base/locks.h"
#include "base/memory.h"
#include "base/packing.h"
#include "base/scalar.h"
#include "frit/tensor.h"

namespace frit {

class Constant;
using ConstantPtr = std::shared_ptr<const Constant>;

class Constant {
 public:
  /// `tensor` is dense, owns its memory and is never written to again.
  explicit Constant(const Tensor& tensor);
  static ConstantPtr of(DType dtype, std::vector<int64_t> shape, std::span<const Scalar> elements);

  DType dtype() const { return dtype_; }
  const std::vector<int64_t>& shape() const { return shape_; }
  int64_t size() const;
  /// Stands for the bytes alone.
  Digest digest() const { return digest_; }

  /// The elements in row-major order. They are unpacked afresh if only a packed form is kept.
  Memory data() const;
  Scalar element(int64_t index) const;

  /// Drops the row-major form in favour of `packed`, which a reversible `packing` made from it, so
  /// that a weight is in memory once. The constant's value stays the same.
  void keep_only(Memory packed, const Packing& packing) const;

 private:
  DType dtype_;
  std::vector<int64_t> shape_;
  Digest digest_;

  mutable Mutex mutex_;
  mutable Memory memory_;
  mutable std::optional<Packing> packing_;
};

}  // namespace frit
