// Calls that ask for some of a model's outputs. Each set of outputs has functions of its own, whose
// graphs have no other output, so every pass sees exactly what the call needs.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "driver/overrides.h"
#include "driver/prune.h"

namespace frit::driver {

/// All that is compiled for one set of outputs: a function for the calls that replace no default,
/// and the functions for the calls that do.
class Demand {
 public:
  /// The draft and the module outlive this object. For all the outputs, the function is the
  /// module's own.
  Demand(const graph::Draft& draft, jit::Module& module, OutputSet outputs);

  const OutputSet& outputs() const { return outputs_; }
  /// The outputs of each of the functions.
  const std::vector<TensorInfo>& declared() const { return declared_; }
  /// Where these outputs of the model are among `declared()`, which has them all.
  std::vector<int> positions(std::span<const int> chosen) const;
  bool is_whole() const { return !pruned_; }

  jit::Function& function() { return pruned_ ? *pruned_ : module_.main(); }
  Overrides& overrides() { return overrides_; }
  /// Whether any of the functions has a variant.
  bool has_compiled();

  /// What a compiled folder keeps of the functions.
  jit::StoredDemand record();

 private:
  jit::Module& module_;
  OutputSet outputs_;
  std::unique_ptr<jit::Function> pruned_;
  std::vector<TensorInfo> declared_;
  Overrides overrides_;
};

using DemandPtr = std::shared_ptr<Demand>;

/// Keeps the demand for all the outputs, and for the first `max_variants` other sets that compile.
/// Their functions share the module's kernels, packed weights and memory. Any number of threads may
/// use this object at once.
class Demands {
 public:
  /// The arguments outlive this object.
  Demands(const graph::Draft& draft, jit::Module& module);

  const DemandPtr& whole() const { return whole_; }
  /// The demand that serves a call for these positions among the model's outputs. Once all places
  /// are taken, the demand may have further outputs.
  DemandPtr select(std::span<const int> chosen);
  /// The whole demand, and then the other demands that have a variant, oldest first.
  std::vector<DemandPtr> list() const;

  /// Makes the demands again, before any call is made. The module has restored its own function.
  /// `own` has the same meaning as for `jit::recall_variants`.
  void restore(const jit::StoredModel& stored, std::span<const ConstantPtr> own);

 private:
  DemandPtr find(const OutputSet& outputs);
  DemandPtr add(const OutputSet& outputs);

  const graph::Draft& draft_;
  jit::Module& module_;
  DemandPtr whole_;

  mutable Mutex mutex_;
  std::vector<DemandPtr> partial_;
};

}  // namespace frit::driver
