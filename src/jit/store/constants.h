// Turns the constants that an archive refers to into records, and records back into constants.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "runtime/constant_store.h"

namespace frit::jit {

struct StoredConstant {
  DType dtype = DType::kFloat32;
  std::vector<int64_t> shape;
  Digest digest;
  /// A weight is a cache entry of its own, with this packing.
  std::optional<Packing> packing;
  /// Absent for a weight, and for a constant that the reader is expected to have.
  std::optional<std::string> elements;
};

/// A record that only tells the constant from others.
StoredConstant name_constant(const Constant& constant);
/// A record that has the constant's elements, unless the constant is a weight.
StoredConstant record_constant(const ConstantPtr& constant);

/// Gives equal constants one object, which is the first that was added.
class KnownConstants {
 public:
  void add(std::span<const ConstantPtr> constants);
  bool has(const Constant& constant) const;

  /// Null if the constant is not known, and its record has no elements.
  ConstantPtr recall(const StoredConstant& stored);
  /// Also looks for a weight in `store`.
  ConstantPtr recall(const StoredConstant& stored, runtime::ConstantStore& store);

 private:
  std::map<std::tuple<Digest, DType, std::vector<int64_t>>, ConstantPtr> known_;
};

}  // namespace frit::jit
