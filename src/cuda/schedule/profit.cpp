// Whether a stage gains by joining a group on a GPU.
#include <algorithm>

#include "base/ranges.h"
#include "cuda/schedule/attention.h"
#include "cuda/schedule/scheduler.h"

namespace frit::cuda {
namespace {

using fusion::Candidate;

// Bounds the time to compile one kernel, and keeps its parameters within a launch's 4 KB.
constexpr int kMaxStages = 16;
constexpr int kMaxInstructions = fusion::kMaxStageInstructions * 3 / 2;
// One block takes this many elements in about the time of one more launch.
constexpr int64_t kMaxPointsForOneBlock = 16384;
// So does one thread with this many terms.
constexpr int64_t kMaxSerialTerms = 64;

bool is_too_large(const Candidate& candidate) {
  const int count = count_of(candidate.group().members);
  int size = 0;
  for (int i = 0; i < count; ++i) size += candidate.member(i).size();
  return count > kMaxStages || size > kMaxInstructions;
}

// A team shares out a stage's own axes if it has any, and each member then reduces by itself.
bool leaves_long_serial_reduction(const Candidate& candidate) {
  for (int i = 0; i < count_of(candidate.group().members); ++i) {
    const loop::Stage& stage = candidate.member(i).stage;
    const sym::Expr terms = sym::product(extents(stage.reduced));
    if (stage.axes.size() > candidate.group().shared.size() &&
        !candidate.stage_graph().facts.proves(sym::at_most(terms, kMaxSerialTerms)))
      return true;
  }
  return false;
}

// A group with no shared axis runs in one block, as a reduction to one number does anyway.
bool suits_one_block(const Candidate& candidate) {
  for (int i = 0; i < count_of(candidate.group().members); ++i) {
    const fusion::Definition& member = candidate.member(i);
    const bool is_small = candidate.stage_graph().facts.proves(
        sym::at_most(member.iterations(), kMaxPointsForOneBlock));
    if (!member.stage.axes.empty() && !is_small) return false;
  }
  return true;
}

}  // namespace

// Bytes are multiplied as signed words by mma.sync, whose narrowest tile has 8 columns.
graph::TargetInfo target_info() {
  return {.lanes = 8, .dot_terms = 4, .dot_bytes = DType::kInt8, .is_accelerator = true};
}

std::string_view CudaScheduler::why_unprofitable(const Candidate& candidate) const {
  if (is_too_large(candidate)) return "the kernel is as large as it may be";
  if (candidate.member(0).stage.is_contraction())
    return why_not_attention(candidate.stage_graph(), candidate.group());
  if (candidate.newcomer().stage.is_contraction())
    return "a contraction takes its operands from memory, tile by tile";
  if (candidate.is_broadcast())
    return "it is broadcast to a larger shape, which has more to run in parallel";
  if (leaves_long_serial_reduction(candidate))
    return "a long reduction keeps all its parallel axes to split among blocks";
  if (candidate.group().shared.empty() && !suits_one_block(candidate))
    return "no parallel axis would be left";
  return {};
}

std::string_view CudaScheduler::why_incomplete(const fusion::StageGraph& stage_graph,
                                               const fusion::Group& group) const {
  const auto is_contraction = [&](int member) {
    return stage_graph.definitions[member].stage.is_contraction();
  };
  if (group.members.size() == 1 || !is_contraction(group.members[0])) return {};
  if (!is_contraction(group.members.back()))
    return "the stages after the contraction do not all fit one kernel of attention";
  const bool ends_in_memory =
      !contains(group.internal, stage_graph.definitions[group.members.back()].result());
  return ends_in_memory && group.internal.size() + 1 == group.members.size()
             ? ""
             : "the scores or the weights of attention are needed in memory";
}

}  // namespace frit::cuda
