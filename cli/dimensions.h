// Choosing the sizes that a model leaves unknown.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "frit/model.h"

namespace frit::cli {

/// A range of sizes that includes both ends.
struct SizeRange {
  int64_t least = 0;
  int64_t greatest = 0;

  bool varies() const { return least != greatest; }
  /// The range as the user writes it: "128" or "1..512".
  std::string text() const;
};

using Dimensions = std::map<std::string, SizeRange>;

/// What `--dim` calls an unknown size: the size's name in the file, or INPUT:AXIS for an unnamed
/// size.
std::string dimension_name(const TensorInfo& input, size_t axis);

/// Sizes every unknown dimension of `inputs`: from the `given` tensors, else from `requests` (the
/// values of `--dim`), else by a guess at what such a model accepts.
Dimensions choose_dimensions(std::span<const TensorInfo> inputs, const Inputs& given,
                             std::span<const std::string> requests);

}  // namespace frit::cli
