#include "fusion/access_cost.h"

#include <algorithm>
#include <cmath>

#include "loop/picks.h"
#include "sym/substitute.h"

namespace frit::fusion {
namespace {

// An image's side or a sequence's length, which five halvings leave at more than a few.
constexpr double kTypicalSize = 256;

double likely_atom(const sym::AtomNode& atom) {
  if (atom.kind == sym::AtomKind::kSymbol) return kTypicalSize;
  const double left = likely(atom.left);
  const double right = likely(atom.right);
  if (atom.kind == sym::AtomKind::kMin) return std::min(left, right);
  if (atom.kind == sym::AtomKind::kMax) return std::max(left, right);
  const double quotient = right == 0 ? 0 : std::floor(left / right);
  return atom.kind == sym::AtomKind::kFloorDiv ? quotient : left - (quotient * right);
}

}  // namespace

Spacing spacing(sym::Facts& facts, const Expr& offset, Symbol index, int64_t lanes) {
  if (!offset.depends_on(index)) return Spacing::kSame;
  const auto linear = sym::linear_in(offset, index);
  if (linear && linear->stride == 1) return Spacing::kAdjacent;
  const Symbol step = facts.new_index(sym::kMaxSize);
  const Symbol lane = facts.new_index(lanes);
  const Expr spread =
      facts.simplify(sym::substitute(offset, {{index, (Expr(step) * lanes) + lane}}));
  if (!spread.depends_on(lane)) return Spacing::kSame;
  const auto along_lanes = sym::linear_in(spread, lane);
  if (along_lanes && along_lanes->stride == 1) return Spacing::kAdjacent;
  return loop::find_picks(spread, lane, lanes) ? Spacing::kClose : Spacing::kScattered;
}

double likely(const Expr& size) {
  auto sum = static_cast<double>(size.offset());
  for (const sym::Term& term : size.terms()) {
    auto product = static_cast<double>(term.coefficient);
    for (const sym::Atom& atom : term.factors) product *= likely_atom(*atom);
    sum += product;
  }
  return sum;
}

double likely_reads(const StageGraph& stage_graph, const Definition& reader,
                    const Instruction& load) {
  const Stage& stage = reader.stage;
  const auto is_load = [&](const Instruction& each) { return &each == &load; };
  double points = 1;
  for (const loop::Axis& axis : stage.axes) points *= likely(axis.extent);
  if (std::ranges::any_of(stage.inner, is_load)) {
    for (const loop::Axis& axis : stage.reduced) points *= likely(axis.extent);
  }
  for (const Expr& size : stage_graph.graph[load.ref].type.shape) {
    points /= std::max(likely(size), 1.0);
  }
  return points;
}

}  // namespace frit::fusion
