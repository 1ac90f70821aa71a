// Decides which stages share a kernel. Stages can share a kernel when they have parallel axes in
// common, along which no stage needs another stage's results from a different point. One tile of
// those axes then runs through all the stages, and the values that pass between the stages stay in
// scratch.
#pragma once

#include <vector>

#include "fusion/fuse.h"
#include "fusion/stage_graph.h"

namespace frit::fusion {

struct SharedAxis {
  Expr extent;
  /// The index that the axis has in each member.
  std::vector<Symbol> indices;
};

struct Group {
  /// Positions of definitions, in order.
  std::vector<int> members;
  std::vector<SharedAxis> shared;
  /// The results that only members read.
  std::vector<ValueId> internal;
  /// All the results of a group have one phase: see `StageGraph::phases`.
  int phase = 0;
  /// Where the group stands in the order of the graph.
  int position = 0;
  /// In a sweep, so many of the first shared axes number the rows: a batch, if any, and the rows of
  /// one image. The kernel then computes `kSweptRows` rows, from `kFirstSweptRow` on.
  int swept = 0;
};

/// These sizes keep clear of the ids of a variant's own sizes, and of a kernel's.
inline constexpr Symbol kFirstSweptRow{Symbol::Kind::kSize, 1 << 30};
inline constexpr Symbol kSweptRows{Symbol::Kind::kSize, (1 << 30) + 1};

struct Grouping {
  /// The groups, sorted by phase and in an order in which they can run.
  std::vector<Group> groups;
  std::vector<Refusal> refusals;
};

Grouping form_groups(const StageGraph& stage_graph, const Settings& settings);

/// The members' stages, which all call a shared axis by the index that the first member has for it.
/// A contraction's operands are separate.
std::vector<Stage> stages_on_shared_axes(const StageGraph& stage_graph, const Group& group);
/// The members' limits, in the indices of those stages.
Limits limits_on_shared_axes(const StageGraph& stage_graph, const Group& group);

}  // namespace frit::fusion
