#include "cpu/segments.h"

#include <algorithm>
#include <set>

#include "base/ranges.h"
#include "loop/builder.h"

namespace frit::cpu {
namespace {

using loop::Axis;
using loop::Body;
using loop::Instruction;
using loop::Op;
using loop::Stage;

// Each run repeats whatever follows the Concat. All the runs together may have this many
// instructions, which LLVM compiles in about a fifth of a second.
constexpr int kMaxRunInstructions = 1280;
// A function such as exp becomes some tens of instructions.
constexpr int kFunctionInstructions = 32;

int generated_size(const Body& body) {
  int size = 0;
  for (const Instruction& each : body) {
    const bool is_function = (each.op >= Op::kExp && each.op <= Op::kAtan) || each.op == Op::kPow ||
                             each.op == Op::kFmod;
    size += is_function ? kFunctionInstructions : 1;
  }
  return size;
}

// The points of the axis at which a comparison changes, and the two ends.
std::set<int64_t> boundaries(const Body& body, const Axis& axis) {
  std::set<int64_t> found{0, axis.extent.offset()};
  for (int id = 0; id < count_of(body); ++id) {
    const std::optional<Expr> margin = margin_of(body, id);
    const auto linear = margin ? sym::linear_in(*margin, axis.index) : std::nullopt;
    if (!linear || !linear->base.constant() || (linear->stride != 1 && linear->stride != -1))
      continue;
    const int64_t point = linear->stride == 1 ? -linear->base.offset() : linear->base.offset() + 1;
    found.insert(std::clamp<int64_t>(point, 0, axis.extent.offset()));
  }
  return found;
}

// Keeps what the map's store needs.
Body without_dead_instructions(const Body& body) {
  std::vector<bool> is_live(body.size());
  is_live.back() = true;
  for (int id = count_of(body) - 1; id >= 0; --id) {
    for (const int operand : body[id].operands) {
      if (is_live[id] && operand != loop::kNone) is_live[operand] = true;
    }
  }
  Body live;
  std::vector<int> moved(body.size());
  for (int id = 0; id < count_of(body); ++id) {
    if (!is_live[id]) continue;
    moved[id] = count_of(live);
    for (int& operand : live.emplace_back(body[id]).operands) {
      if (operand != loop::kNone) operand = moved[operand];
    }
  }
  return live;
}

// The builder drops the selects, masks and loads that the decided comparisons leave no use for.
Body with_tests_decided(const Body& body, sym::Facts& facts) {
  loop::Builder builder(facts);
  std::vector<loop::Value> values;
  const auto rebuild = [&](int id) {
    Instruction copy = body[id];
    const auto operand = [&](int position) { return values[body[id].operands[position]]; };
    if (const std::optional<Expr> margin = margin_of(body, id)) {
      if (facts.prove(sym::at_least(*margin, 0)) != sym::Truth::kUnknown)
        return builder.test(sym::at_least(*margin, 0));
    }
    if (copy.op == Op::kAnd) return operand(0) & operand(1);
    if (copy.op == Op::kSelect) return select(operand(0), operand(1), operand(2));
    if (copy.op == Op::kLoad && copy.operands[0] != loop::kNone) {
      return builder.load(copy.ref, copy.dtype, copy.index, operand(0));
    }
    for (int& used : copy.operands) used = used == loop::kNone ? used : values[used].id;
    return builder.add(std::move(copy));
  };
  for (int id = 0; id < count_of(body); ++id) values.push_back(rebuild(id));
  return without_dead_instructions(builder.body());
}

}  // namespace

std::optional<Expr> margin_of(const Body& body, int comparison) {
  const Instruction& test = body[comparison];
  if (test.op != Op::kLess && test.op != Op::kLessEqual) return std::nullopt;
  // A literal far past every size could overflow the difference.
  const auto as_expr = [&](int id) -> std::optional<Expr> {
    if (body[id].op == Op::kIndex) return body[id].index[0];
    if (body[id].op != Op::kLiteral || body[id].dtype != DType::kInt64) return std::nullopt;
    const int64_t number = body[id].literal.integer();
    return number >= -sym::kMaxSize && number <= sym::kMaxSize ? std::optional<Expr>(number)
                                                               : std::nullopt;
  };
  const std::optional<Expr> low = as_expr(test.operands[0]);
  const std::optional<Expr> high = as_expr(test.operands[1]);
  if (!low || !high) return std::nullopt;
  return *high - *low - (test.op == Op::kLess ? 1 : 0);
}

std::vector<Stage> segments(Scope& scope, const Stage& stage, const Axis& axis) {
  const auto has_effect = [](const Instruction& each) {
    return each.op == Op::kBind || each.op == Op::kCheck;
  };
  if (stage.kind != Stage::Kind::kMap || !axis.extent.constant() ||
      std::ranges::any_of(stage.body, has_effect)) {
    return {};
  }
  const std::set<int64_t> points = boundaries(stage.body, axis);
  // Runs of less than a vector gain nothing.
  const int64_t count = count_of(points) - 1;
  if (count < 2 || axis.extent.offset() < count * scope.blocking().lanes) return {};
  std::vector<Stage> found;
  int size = 0;
  for (auto start = points.begin(), end = std::next(start); end != points.end(); ++start, ++end) {
    const Axis run = scope.new_axis(*end - *start);
    Stage& segment = found.emplace_back(stage);
    *std::ranges::find(segment.axes, axis.index, &Axis::index) = run;
    for_each_expr(segment, [&](Expr& expr) {
      expr = sym::substitute(expr, {{axis.index, Expr(run.index) + *start}});
    });
    segment.body = with_tests_decided(segment.body, scope.facts());
    size += generated_size(segment.body);
    if (size > kMaxRunInstructions) return {};
  }
  return found;
}

}  // namespace frit::cpu
