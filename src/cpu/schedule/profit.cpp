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
constexpr std::string_view kMayNotFit = "the contraction's right operand may not fit in cache";

int member_count(const Candidate& candidate) { return count_of(candidate.group().members); }

bool is_too_large(const Candidate& candidate) {
  int size = 0;
  for (int i = 0; i < member_count(candidate); ++i) size += candidate.member(i).size();
  return member_count(candidate) > kMaxStages || size > kMaxInstructions;
}

// Whether the members before `place` are a contraction and then stages that reduce, as attention's
// scores and softmax are.
bool follows_scores(const Candidate& candidate, int place) {
  bool reduces = false;
  for (int i = 1; i < place; ++i) {
    reduces = reduces || candidate.member(i).stage.kind == loop::Stage::Kind::kReduce;
  }
  return reduces && candidate.member(0).stage.is_contraction();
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
  const bool may_be_attention = place == 0 || follows_scores(candidate, place);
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
  const auto stage_of = [&](int member) -> const loop::Stage& {
    return stage_graph.definitions[member].stage;
  };
  const loop::Stage& first = stage_of(group.members[0]);
  if (group.members.size() == 1 || !first.is_contraction() || stage_graph.has_weights(first) ||
      has_short_side(first, stage_graph.facts)) {
    return {};
  }
  const auto reduction = std::ranges::find_if(group.members, [&](int member) {
    return stage_of(member).kind == loop::Stage::Kind::kReduce;
  });
  const bool weighs_values = std::any_of(reduction, group.members.end(), [&](int member) {
    return stage_of(member).is_contraction();
  });
  return weighs_values ? "" : kMayNotFit;
}

}  // namespace frit::cpu
