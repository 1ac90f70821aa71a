// The way from a source graph to the execution plan of one variant.
#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "frit/model.h"
#include "fusion/fuse.h"
#include "jit/evaluate.h"
#include "os/cancellation.h"
#include "passes/passes.h"
#include "specialize/specialize.h"
#include "sym/contract.h"
#include "target/target.h"

namespace frit::jit {

/// What a caller wants to see of the compiler's work. Either member may be null.
struct Observer {
  /// Sees the graph as text after each stage, by the stage's name.
  std::function<void(std::string_view stage, std::string text)> on_stage;
  /// Gets each evaluation of constants, in order.
  std::vector<Folding>* foldings = nullptr;
};

/// What a variant is made for.
struct VariantRequest {
  /// Null for the variant that is compiled while loading.
  std::shared_ptr<const specialize::ExampleInputs> call;
  /// Whether the graph is a body or a continuation, and not a whole model.
  bool is_inner = false;
  bool is_general = false;
};

/// All that the compiler makes for one variant, apart from machine code. The result is plain data.
struct CompiledGraph {
  sym::Contract contract;
  std::vector<loop::Formula> formulas;
  exec::ExecutionPlan plan;
  /// `refusals` and `subgraphs` have the same meanings as in `fusion::Result`.
  std::vector<fusion::Refusal> refusals;
  std::vector<fusion::Subgraph> subgraphs;
  std::vector<passes::Refusal> rule_refusals;
  fusion::Skipped skipped;
};

/// `options.threads` is at least 1. `cancellation` can stop the compiling of kernels that fold
/// constants.
CompiledGraph compile_graph(const graph::Graph& source, const VariantRequest& request,
                            const Options& options, target::Target& target,
                            Cancellation& cancellation, const Observer& observer = {});

/// Text that is equal for two graphs and options if they give the same plans on the same hardware.
/// The key covers each weight's bytes, wherever the bytes were stored. A plan serves any number of
/// threads, any seed and any memory limit, so the key leaves those options out.
std::string planning_key(const graph::Graph& source, const Options& options);

/// The one pass that edits a model's draft, before any variant is compiled.
inline constexpr std::string_view kFlushWeights = "flush-weights";

/// The stages that an observer sees, in order, and the parts of the compiler that are optional.
std::vector<std::string_view> stage_names();
std::vector<std::string_view> optional_pass_names();

}  // namespace frit::jit
