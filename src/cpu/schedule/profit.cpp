// Whether a stage gains by joining a group on a CPU.
#include <algorithm>

#include "base/ranges.h"
#include "cpu/schedule/in_place.h"
#include "cpu/schedule/scheduler.h"

namespace frit::cpu {
namespace {

using fusion::Candidate;

// Bounds the time to compile one kernel, and the kernel's scratch. Attention has five stages.
constexpr int kMaxStages = 16;
constexpr int kMaxInstructions = 4 * fusion::kMaxStageInstructions;
// A feed-forward layer is 4 times as wide as its input. Storing so wide a result costs little.
constexpr int64_t kMostWidening = 4;
constexpr std::string_view kMayNotFit = "the contraction's right operand may not fit in cache";

int member_count(const Candidate& candidate) { return count_of(candidate.group().members); }

bool is_too_large(const Candidate& candidate) {
  int size = 0;
  for (int i = 0; i < member_count(candidate); ++i) size += candidate.member(i).size();
  return member_count(candidate) > kMaxStages || size > kMaxInstructions;
}

// Whether the member at `place` is a contraction that follows another and a reduction, as the
// contraction that weighs attention's values does. The first contraction's result must be one that
// may be far larger than its operands, as scores are.
bool weighs_values(const fusion::StageGraph& stage_graph, const fusion::Group& group, int place) {
  const auto stage_at = [&](int i) -> const loop::Stage& {
    return stage_graph.definitions[group.members[i]].stage;
  };
  bool reduces = false;
  for (int i = 1; i < place; ++i) {
    reduces = reduces || stage_at(i).kind == loop::Stage::Kind::kReduce;
  }
  const loop::Stage& first = stage_at(0);
  if (!reduces || !first.is_contraction() || !stage_at(place).is_contraction()) return false;
  const sym::Expr depth = sym::product(extents(first.reduced));
  return !stage_graph.facts.proves(sym::at_most(first.axes.back().extent, depth * kMostWidening));
}

// A contraction with no short side pays only in attention, whose scores would otherwise take memory
// that is quadratic in the length. Such a contraction may start a group, and `why_incomplete` sees
// whether the rest of attention has followed.
std::string_view why_contraction_stays_alone(const Candidate& candidate, int place) {
  const loop::Stage& stage = candidate.member(place).stage;
  if (candidate.stage_graph().has_weights(stage)) {
    return "a contraction with weights keeps its columns to split among threads";
  }
  if (candidate.is_sibling()) return "a contraction gains nothing from sharing a read";
  const bool may_be_attention =
      place == 0 || weighs_values(candidate.stage_graph(), candidate.group(), place);
  return may_be_attention || has_short_side(stage, candidate.stage_graph().facts) ? "" : kMayNotFit;
}

// Where the size is unknown, a group that was serial anyway, such as the softmax of one vector, may
// grow.
bool is_small_enough_for_one_thread(const Candidate& candidate, const Tuning& tuning) {
  sym::Expr most = 0;
  for (int i = 0; i < member_count(candidate); ++i) {
    most = sym::max(most, candidate.member(i).iterations());
  }
  if (!most.constant()) return candidate.shared_before() == 0;
  return most.offset() <= tuning.cache_bytes / dtype_size(DType::kFloat32);
}

}  // namespace

std::string_view CpuScheduler::why_unprofitable(const Candidate& candidate) const {
  if (is_too_large(candidate)) return "the kernel is as large as it may be";
  for (int i = 0; i < member_count(candidate); ++i) {
    if (candidate.member(i).stage.is_window) return "a window keeps whole rows to slide along";
    if (!candidate.member(i).stage.is_contraction()) continue;
    const std::string_view reason = why_contraction_stays_alone(candidate, i);
    if (!reason.empty()) return reason;
  }
  if (candidate.is_broadcast()) {
    return "it is broadcast to a larger shape, which has more to run in parallel";
  }
  if (candidate.group().shared.empty() && !is_small_enough_for_one_thread(candidate, tuning_)) {
    return "no parallel axis would be left";
  }
  return {};
}

std::string_view CpuScheduler::why_incomplete(const fusion::StageGraph& stage_graph,
                                              const fusion::Group& group) const {
  const loop::Stage& first = stage_graph.definitions[group.members[0]].stage;
  if (group.members.size() == 1 || !first.is_contraction() || stage_graph.has_weights(first) ||
      has_short_side(first, stage_graph.facts)) {
    return {};
  }
  for (int place = 1; place < count_of(group.members); ++place) {
    if (weighs_values(stage_graph, group, place)) return {};
  }
  return kMayNotFit;
}

}  // namespace frit::cpu
