// How much rounding alone may change a model's outputs.
#pragma once

#include "arguments.h"
#include "comparison.h"

namespace frit::cli {

class Tolerances {
 public:
  /// Looks through the model for its coarsest rounding, since a float32 output may well come from
  /// float16 or quantised values.
  explicit Tolerances(const Arguments& arguments);

  /// The tolerance for one output. --rtol and --atol replace the defaults where they are given.
  Tolerance for_output(const Tensor& expected) const;

 private:
  std::optional<double> relative_;
  std::optional<double> absolute_;
  double coarsest_ = 0;
  bool quantizes_ = false;
};

}  // namespace frit::cli
