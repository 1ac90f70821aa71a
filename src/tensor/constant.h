// An immutable array that belongs to a model: a weight, or the result of folding.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/hash.h"
#include "frit/tensor.h"
#include "os/locks.h"
#include "os/memory.h"
#include "tensor/packing.h"
#include "tensor/scalar.h"

namespace frit {

class Constant;
using ConstantPtr = std::shared_ptr<const Constant>;

class Constant {
 public:
  /// How the constant's elements lie in memory.
  struct Storage {
    Memory memory;
    /// The packing is reversible. Without a packing, the elements are row-major.
    std::optional<Packing> packing;
    /// Set in the place of `memory` while the elements are *borrowed*: they still lie in a model's
    /// file. The function copies the elements to the given address, and throws if the file no
    /// longer has them.
    std::function<void(std::byte*)> read;
  };

  /// `tensor` is dense, owns its memory and is never written to again.
  explicit Constant(const Tensor& tensor);
  /// What one pass over a constant's elements finds.
  struct Survey {
    Digest digest;
    /// False if the elements are known to hold no subnormal float32.
    bool may_have_subnormals = true;
  };
  Constant(DType dtype, std::vector<int64_t> shape, Survey survey, Storage storage)
      : dtype_(dtype), shape_(std::move(shape)), survey_(survey), storage_(std::move(storage)) {}
  static ConstantPtr of(DType dtype, std::vector<int64_t> shape, std::span<const Scalar> elements);
  /// A vector with a copy of elements that have the dtype's own form in memory.
  template <typename Element>
  static ConstantPtr of(DType dtype, const std::vector<Element>& elements) {
    return of_bytes(dtype, std::as_bytes(std::span(elements)));
  }

  DType dtype() const { return dtype_; }
  const std::vector<int64_t>& shape() const { return shape_; }
  int64_t size() const;
  /// The digest covers the row-major bytes alone, and not the dtype or the shape.
  Digest digest() const { return survey_.digest; }
  bool may_have_subnormals() const { return survey_.may_have_subnormals; }

  /// The elements in row-major order, and not borrowed. The elements are unpacked afresh if only a
  /// packed copy is kept.
  Memory data() const;
  Scalar element(int64_t index) const;
  /// A copy of the elements, which shares nothing but the table of any strings.
  Tensor to_tensor() const;
  /// The texts of a constant of strings. Null if the constant has only ids, as a folded one does.
  const StringTable* strings() const { return strings_.get(); }
  /// Borrowed elements are read into `scratch` if they fit, which saves faulting in new pages.
  void pack(const Packing& packing, std::byte* packed, const ParallelFor& parallel_for,
            std::span<std::byte> scratch = {}) const;

  Storage storage() const;
  /// Replaces the storage by another that holds the same value, so that a weight is in memory once.
  void keep_only(Storage storage) const;

 private:
  static ConstantPtr of_bytes(DType dtype, std::span<const std::byte> bytes);

  DType dtype_;
  std::vector<int64_t> shape_;
  Survey survey_;
  std::shared_ptr<const StringTable> strings_;

  mutable Mutex mutex_;
  mutable Storage storage_;
};

/// From this size on, a constant is a *weight*. A weight is worth leaving in a model's file until
/// it is needed, and worth a file of its own in a cache.
inline constexpr int64_t kWeightBytes = int64_t{16} << 10;

}  // namespace frit
