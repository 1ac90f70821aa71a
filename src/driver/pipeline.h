// The way from a source graph to the plan of one variant.
#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "base/watch.h"
#include "frit/model.h"
#include "fusion/fuse.h"
#include "passes/specialize.h"
#include "runtime/target.h"
#include "sym/contract.h"

namespace frit::driver {

/// Sees the graph after each pass, by the pass's name.
using Observer = std::function<void(std::string_view, const graph::Graph&, const sym::Contract&)>;

/// What a variant is made for.
struct Occasion {
  /// Null for the variant that is compiled while loading.
  std::shared_ptr<const passes::Example> call;
  /// Whether the graph is a part of a model.
  bool is_inner = false;
  bool is_general = false;
};

struct Planned {
  sym::Contract contract;
  std::vector<loop::Formula> formulas;
  fusion::Result fused;
};

/// `options.threads` is at least 1. `watch` can stop the compiling of kernels that fold constants.
Planned plan_variant(const graph::Graph& source, const Occasion& occasion, const Options& options,
                     runtime::Target& target, Watch& watch, const Observer& observer = {});

/// The step that every variant starts with, and the passes that may be left out, in order.
inline constexpr std::string_view kSpecializePass = "specialize";
std::vector<std::string_view> optional_pass_names();

}  // namespace frit::driver
