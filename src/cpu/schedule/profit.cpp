// Whether a stage gains by joining a group on a CPU.
#include "base/ranges.h"
#include "cpu/schedule/scheduler.h"

namespace frit::cpu {
namespace {

using fusion::Candidate;

// Bounds the time to compile one kernel, and the kernel's scratch. Attention has five stages.
constexpr int kMaxStages = 16;
constexpr int kMaxInstructions = 4 * fusion::kMaxStageInstructions;
// A contraction in a group takes all its columns in each tile, and so reads its whole right operand
// for every few rows. That operand stays in cache only if one side is short, as a head's size is.
constexpr int64_t kMaxShortSide = 256;

int member_count(const Candidate& candidate) { return count_of(candidate.group().members); }

bool is_too_large(const Candidate& candidate) {
  int size = 0;
  for (int i = 0; i < member_count(candidate); ++i) size += candidate.member(i).size();
  return member_count(candidate) > kMaxStages || size > kMaxInstructions;
}

std::string_view why_contraction_stays_alone(const Candidate& candidate, const loop::Stage& stage) {
  const auto is_short = [&](const sym::Expr& extent) {
    return candidate.stage_graph().facts.proves(sym::at_most(extent, kMaxShortSide));
  };
  if (candidate.stage_graph().has_weights(stage)) {
    return "a contraction with weights keeps its columns to split among threads";
  }
  if (candidate.is_sibling()) return "a contraction gains nothing from sharing a read";
  if (!is_short(stage.axes.back().extent) && !is_short(sym::product(extents(stage.reduced)))) {
    return "the contraction's right operand may not fit in cache";
  }
  return {};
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
    const loop::Stage& stage = candidate.member(i).stage;
    if (!stage.is_contraction()) continue;
    const std::string_view reason = why_contraction_stays_alone(candidate, stage);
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

}  // namespace frit::cpu
