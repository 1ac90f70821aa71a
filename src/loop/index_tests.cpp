#include "loop/index_tests.h"

#include <algorithm>

#include "base/ranges.h"
#include "loop/builder.h"

namespace frit::loop {
namespace {

// Keeps the effects, and all that they and `result` need. Updates `result`.
Body without_dead_instructions(const Body& body, int& result) {
  std::vector<bool> is_live(body.size());
  is_live[result] = true;
  for (int id = count_of(body) - 1; id >= 0; --id) {
    if (has_effect(body[id])) is_live[id] = true;
    for (const int operand : body[id].operands) {
      if (is_live[id] && operand != kNone) is_live[operand] = true;
    }
  }
  Body live;
  std::vector<int> moved(body.size());
  for (int id = 0; id < count_of(body); ++id) {
    if (!is_live[id]) continue;
    moved[id] = count_of(live);
    for (int& operand : live.emplace_back(body[id]).operands) {
      if (operand != kNone) operand = moved[operand];
    }
  }
  result = moved[result];
  return live;
}

void decide(Body& body, int& result, sym::Facts& facts) {
  const auto is_decided = [&](int id) {
    const std::optional<Expr> margin = margin_of(body, id);
    return margin && facts.prove(sym::at_least(*margin, 0)) != sym::Truth::kUnknown;
  };
  std::vector<bool> decided(body.size());
  for (int id = 0; id < count_of(body); ++id) decided[id] = is_decided(id);
  if (!contains(decided, true)) return;

  Builder builder(facts);
  std::vector<Value> values;
  const auto rebuild = [&](int id) {
    Instruction copy = body[id];
    const auto operand = [&](int position) { return values[body[id].operands[position]]; };
    if (decided[id]) return builder.test(sym::at_least(*margin_of(body, id), 0));
    if (copy.op == Op::kAnd) return operand(0) & operand(1);
    if (copy.op == Op::kSelect) return select(operand(0), operand(1), operand(2));
    if (copy.op == Op::kLoad && copy.operands[0] != kNone) {
      return builder.load(copy.ref, copy.dtype, copy.index, operand(0));
    }
    for (int& used : copy.operands) used = used == kNone ? used : values[used].id;
    return builder.add(std::move(copy));
  };
  for (int id = 0; id < count_of(body); ++id) values.push_back(rebuild(id));
  result = values[result].id;
  body = without_dead_instructions(builder.body(), result);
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

void decide_tests(Stage& stage, sym::Facts& facts) {
  int store = count_of(stage.body) - 1;
  decide(stage.body, store, facts);
  if (stage.kind == Stage::Kind::kReduce && stage.accumulators.size() == 1) {
    decide(stage.inner, stage.accumulators[0].term, facts);
  }
}

}  // namespace frit::loop
