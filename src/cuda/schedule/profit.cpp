// Whether a stage gains by joining a group on a GPU.
#include <algorithm>

#include "base/ranges.h"
#include "cuda/schedule/attention.h"
#include "cuda/schedule/scheduler.h"

namespace frit::cuda {
namespace {

using fusion::Candidate;

// Bounds the time to compile one kernel, and the kernel's parameters.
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

// One block takes each outer point, and there may be few such points. That costs nothing if the
// points' work is small, or if a member reduces each point's whole row in one block anyway. But
// with no outer axis the maps are better off by themselves.
bool leaves_blocks_too_much(const Candidate& candidate) {
  const std::vector<fusion::SharedAxis>& shared = candidate.group().shared;
  const sym::Expr points =
      sym::product(map_to_vector(shared, std::mem_fn(&fusion::SharedAxis::extent)));
  bool reduces_rows = false;
  bool has_large_member = false;
  for (int i = 0; i < count_of(candidate.group().members); ++i) {
    const fusion::Definition& member = candidate.member(i);
    const sym::Expr work = sym::floor_div(member.iterations(), points);
    if (candidate.stage_graph().facts.proves(sym::at_most(work, kMaxPointsForOneBlock))) continue;
    (member.stage.axes.size() == shared.size() ? reduces_rows : has_large_member) = true;
  }
  return has_large_member && (shared.empty() || !reduces_rows);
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
  if (leaves_blocks_too_much(candidate)) return "too few parallel axes would be left";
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
