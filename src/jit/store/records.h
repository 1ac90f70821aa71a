// What a cache holds of a compiled model, beside its kernels and weights.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hardware/hardware.h"
#include "jit/pipeline.h"
#include "jit/store/constants.h"

namespace frit::jit {

struct StoredVariant {
  /// The `Function::identity` of the variant's function.
  Digest function;
  VariantRequest request;
  std::string cause;
  /// The archive of the variant's `CompiledGraph`. A variant with a user's operator has no archive,
  /// since the next process may define that operator otherwise.
  std::optional<std::string> compiled;
};

/// The variants of a function and of all the functions that it calls.
struct StoredFunctions {
  std::vector<StoredVariant> variants;
  /// The constants that the variants' archives refer to.
  std::vector<StoredConstant> constants;
};

/// The variants for calls that replace some of the model's defaults.
struct StoredOverride {
  std::vector<std::string> replaced;
  /// The digest of the graph in which the replaced defaults are inputs. The model's key does not
  /// cover the declarations of those inputs.
  Digest source;
  StoredFunctions functions;
};

/// The variants for calls that ask for one set of the model's outputs.
struct StoredDemand {
  /// The outputs' positions.
  std::vector<int> outputs;
  StoredFunctions functions;
  std::vector<StoredOverride> overrides;
};

struct StoredModel {
  hardware::Hardware hardware;
  /// For calls that ask for all the outputs.
  StoredDemand whole;
  std::vector<StoredDemand> partial;
};

}  // namespace frit::jit
