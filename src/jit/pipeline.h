// The way from a source graph to the plan of one variant.
#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "frit/model.h"
#include "fusion/fuse.h"
#include "os/cancellation.h"
#include "runtime/target.h"
#include "specialize/specialize.h"
#include "sym/contract.h"

namespace frit::jit {

/// Sees the graph after each pass, by the pass's name.
using Observer = std::function<void(std::string_view, const graph::Graph&, const sym::Contract&)>;

/// What a variant is made for.
struct VariantRequest {
  /// Null for the variant that is compiled while loading.
  std::shared_ptr<const specialize::ExampleInputs> call;
  /// Whether the graph is a part of a model.
  bool is_inner = false;
  bool is_general = false;
};

struct CompiledGraph {
  sym::Contract contract;
  std::vector<loop::Formula> formulas;
  fusion::Result fused;
};

/// `options.threads` is at least 1. `cancellation` can stop the compiling of kernels that fold
/// constants.
CompiledGraph plan_variant(const graph::Graph& source, const VariantRequest& request,
                           const Options& options, runtime::Target& target,
                           Cancellation& cancellation, const Observer& observer = {});

/// The step that every variant starts with, and the passes that may be left out, in order.
inline constexpr std::string_view kSpecializePass = "specialize";
std::vector<std::string_view> optional_pass_names();

}  // namespace frit::jit
