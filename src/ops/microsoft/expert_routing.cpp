#include "ops/microsoft/expert_routing.h"

#include <cmath>

namespace frit::ops {
namespace {

// Twice the jitter with which Phi-MoE's router was trained. The operator has no attribute for it.
constexpr double kSparseMixerMargin = 0.02;

// Comparing all pairs takes far less than one expert's products do, even with hundreds of experts.
loop::Value rank_element(Element& e) {
  const Index at = e.index();
  const auto score = [&](const Expr& expert) {
    const loop::Value given = e.load(0, {at[0], expert});
    return select(equal(given, given), given, given.like(HUGE_VAL));
  };
  return e.reduce(Op::kAdd, {e.shape(0)[1]}, [&](const Index& rival) {
    const loop::Value own = score(at[1]);
    const loop::Value other = score(rival[0]);
    const loop::Value is_later = e.builder().test(sym::less(at[1], rival[0]));
    const loop::Value wins_tie = equal(own, other) & is_later;
    return cast((own < other) | wins_tie, DType::kInt32);
  });
}

}  // namespace

Routing::Routing(Handle scores, int64_t count)
    : scores_(widen(scores)),
      ranks_(with_axis(call("frit.RankScores", {scores_}), 1)),
      places_(cast(iota(*scores.builder, count, 1), DType::kInt32)) {
  const Handle numbers = iota(*scores.builder, scores.shape()[1]);
  const Handle named = where(call("Equal", {ranks_, places_}), numbers, numbers.like(0));
  experts_ = without_axis(reduce(named, "sum", {2}), 2);
}

Handle Routing::chosen(Handle values) const {
  return call("GatherElements", {values, experts_}, {{"axis", int64_t{1}}});
}

Handle Routing::shares(Shares kind) const {
  if (kind == Shares::kSparseMixer) return sparse_mixer_shares();
  return kind == Shares::kSoftmaxOfAll ? chosen(call("Softmax", {scores_}))
                                       : call("Softmax", {chosen(scores_)});
}

Handle Routing::sparse_mixer_shares() const {
  const Handle all = with_axis(scores_, 1);
  const Handle own = with_axis(chosen(scores_), 2);
  const Handle margin = call("Max", {call("Abs", {all}), own}) * all.like(kSparseMixerMargin);
  const Handle is_out =
      call("Or", {call("Less", {ranks_, places_}), call("Less", {margin, own - all})});
  const Handle total = reduce(where(is_out, all.like(0), call("Exp", {all - own})), "sum", {2});
  return call("Reciprocal", {without_axis(total, 2)});
}

void add_microsoft_expert_routing(Registry& registry) {
  registry.add(OpDef("frit.RankScores", "How many of its row's scores come before each score.")
                   .input("scores")
                   .output("ranks")
                   .dtypes(kFloatTypes)
                   .shape([](Inference& call) { return Type{DType::kInt32, call.shape(0)}; })
                   .lower(rank_element));
}

}  // namespace frit::ops
