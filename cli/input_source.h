// The inputs of a command's calls: the user's files, and seeded data for the other inputs.
#pragma once

#include <random>
#include <vector>

#include "arguments.h"
#include "dimensions.h"

namespace frit::cli {

class InputSource {
 public:
  /// Reads the files, and says on standard error which inputs will be made up.
  InputSource(const Model& model, const Arguments& arguments);

  /// Whether a dimension was given a range.
  bool varies() const;

  /// One call's inputs, at sizes drawn evenly from their ranges.
  Inputs next();

 private:
  Inputs given_;
  std::vector<TensorInfo> seeded_;
  Dimensions dimensions_;
  std::mt19937_64 random_;
};

/// The inputs for a command that makes just one call, and so has no use for a range.
Inputs single_call_inputs(const Model& model, const Arguments& arguments);

}  // namespace frit::cli
