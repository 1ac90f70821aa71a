// Calls that replace the defaults of a model's inputs. A default is a constant like any other, so
// each set of replaced defaults has a function of its own, in which only that set of defaults are
// inputs.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "containers/tensor_graph.h"
#include "driver/prune.h"
#include "graph/draft.h"
#include "jit/module.h"
#include "jit/store/records.h"
#include "os/locks.h"

namespace frit::driver {

/// Positions among a draft's inputs.
using InputSet = std::set<int>;

/// The graph to compile. Each input that has a default and is not `replaced` is a constant in the
/// graph.
containers::TensorGraph source_with_defaults(const graph::Draft& draft,
                                             const InputSet& replaced = {});

/// Keeps the functions of the `max_variants` most recently used sets that compiled. The functions
/// share the module's kernels, packed weights and memory. Any number of threads may use this object
/// at once.
class Overrides {
 public:
  struct Entry {
    InputSet replaced;
    /// All the inputs of `function`.
    std::vector<TensorInfo> inputs;
    std::shared_ptr<jit::Function> function;
  };
  using EntryPtr = std::shared_ptr<const Entry>;

  /// The draft and the module outlive this object. The functions have only these `outputs`.
  Overrides(const graph::Draft& draft, jit::Module& module, OutputSet outputs);

  /// The inputs that have a default.
  const std::vector<TensorInfo>& declared() const { return declared_; }
  /// The entry for a call, or null if the call replaces no default.
  EntryPtr select(const Inputs& given);
  /// The inputs of the entry's function, checked. An input that the call leaves out takes its
  /// default.
  std::vector<Tensor> arguments(const Entry& entry, Inputs given) const;

  /// The entries that have a variant, most recently used first.
  std::vector<EntryPtr> compiled_entries() const;
  /// The replaced inputs' names, for people.
  std::string describe(const Entry& entry) const;

  /// What a compiled folder keeps of the entries.
  std::vector<jit::StoredOverride> record() const;
  /// Makes the entries again, before any call is made. `own` has the same meaning as for
  /// `jit::recall_variants`.
  void restore(std::span<const jit::StoredOverride> records, std::span<const ConstantPtr> own);

 private:
  const graph::Draft::Port& port(int position) const;
  const Constant& default_of(int position) const;
  bool is_small(int position) const;
  void expect_known(const Inputs& given) const;
  std::list<EntryPtr> take_surplus();
  InputSet widened(InputSet replaced);
  EntryPtr find(const InputSet& replaced);
  EntryPtr add(InputSet replaced);

  const graph::Draft& draft_;
  jit::Module& module_;
  OutputSet outputs_;
  std::vector<TensorInfo> declared_;
  std::map<std::string, int, std::less<>> positions_;

  mutable Mutex mutex_;
  std::list<EntryPtr> entries_;
  /// The small defaults that calls have replaced so far.
  InputSet small_replaced_;
};

}  // namespace frit::driver
