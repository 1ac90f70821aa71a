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
/// The shapes of some inputs, by the inputs' names.
using Shapes = std::map<std::string, std::vector<int64_t>>;

/// Reads the values of `--shape`, each of which has to fit the declaration of one of `inputs`.
Shapes parse_shapes(std::span<const TensorInfo> inputs, std::span<const std::string> requests);

/// What `--dim` calls an unknown size: the size's name in the file, or INPUT:AXIS for an unnamed
/// size.
std::string dimension_name(const TensorInfo& input, size_t axis);

/// Sizes every unknown dimension of `inputs`: from the `given` shapes, else from `requests` (the
/// values of `--dim`), else by a guess at what such a model accepts.
Dimensions choose_dimensions(std::span<const TensorInfo> inputs, const Shapes& given,
                             std::span<const std::string> requests);

}  // namespace frit::cli
