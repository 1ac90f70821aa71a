#include "fusion/demand/live_tokens.h"

#include <set>

#include "base/ranges.h"

namespace frit::fusion {
namespace {

sym::Substitution sequence_as(const Tokens::Loops& loops, const Expr& batch) {
  if (loops.batch == 0) return {};
  return {{*loops.batch.symbol(), batch}};
}

// The attention's loop over the sequences, if there is one.
Tables::Axes sequence_loop(const Attention& attention, const Tokens::Loops& loops) {
  Tables::Axes axes = attention.rows();
  std::erase_if(axes, [&](const loop::Axis& axis) { return loops.batch != axis.index; });
  return axes;
}

loop::Value any_of(const std::vector<loop::Value>& conditions) {
  std::set<int> seen{conditions[0].id};
  loop::Value any = conditions[0];
  for (const loop::Value& each : conditions) {
    if (seen.insert(each.id).second) any = any | each;
  }
  return any;
}

}  // namespace

loop::Value is_seen(const std::vector<PaddingPlan::PackedAttention>& attentions, const Token& token,
                    const Masks& masks, Tables& tables, loop::Builder& builder) {
  return any_of(map_to_vector(attentions, [&](const PaddingPlan::PackedAttention& each) {
    Tables::Axes axes = sequence_loop(*each.attention, each.loops);
    axes.push_back(each.attention->key());
    sym::Substitution at_token = sequence_as(each.loops, token.batch);
    at_token[each.loops.key] = token.position;
    return masks.is_shown(*each.attention, axes, tables).at(builder, at_token);
  }));
}

LiveTokens::LiveTokens(const PaddingPlan& plan, const Tokens& tokens, const Masks& masks,
                       Tables& tables, sym::Facts& facts)
    : tokens_(tokens), tables_(tables), facts_(facts) {
  count_live(plan, masks, find_wanted(plan, masks));
  list_live();
}

Token LiveTokens::loop_over_tokens(Loops& loops) const {
  return {add_loop(loops, tokens_.batch_size(), facts_), add_loop(loops, tokens_.length(), facts_)};
}

ValueId LiveTokens::zeros(const Expr& count) const {
  const ValueId id = tables_.declare({DType::kInt64, {count}});
  tables_.fill(id, [](loop::Builder& body, const std::vector<Expr>&) { return body.index(0); });
  return id;
}

// A token is wanted if a query sees it, or a stage that is not packed reads it.
ValueId LiveTokens::find_wanted(const PaddingPlan& plan, const Masks& masks) const {
  const ValueId wanted = tables_.declare({DType::kBool, {tokens_.count()}});
  Stage seen;
  const Token token = loop_over_tokens(seen.axes);
  loop::Builder body(facts_);
  body.store(wanted, DType::kBool, {flat(token)},
             is_seen(plan.attentions, token, masks, tables_, body));
  seen.body = body.body();
  tables_.define(std::move(seen));

  std::set<std::string> marked;
  for (const PaddingPlan::Exit& exit : plan.exits) {
    Stage marking{
        .kind = Stage::Kind::kUpdate, .reduced = exit.reads.loops, .body = exit.reads.marking};
    marking.body.back().ref = wanted;
    if (marked.insert(canonical_text(marking)).second) tables_.define(std::move(marking));
  }
  return wanted;
}

// A wanted query that sees no key gives weight to the hidden keys, so all of its sequence is live.
void LiveTokens::count_live(const PaddingPlan& plan, const Masks& masks, ValueId wanted) {
  Stage counting{.kind = Stage::Kind::kUpdate};
  const Token token = loop_over_tokens(counting.reduced);
  loop::Builder body(facts_);
  std::vector<loop::Value> reasons{body.load(wanted, DType::kBool, {flat(token)})};
  for (const PaddingPlan::PackedAttention& each : plan.attentions) {
    const Tokens::Loops& loops = each.loops;
    Tables::Axes others = each.attention->rows();
    std::erase_if(others, [&](const loop::Axis& axis) { return loops.batch == axis.index; });
    const Table is_blind = masks.is_blind(*each.attention, tables_);
    const auto counts = [&](loop::Builder& inner) {
      loop::Value is_counted = is_blind.at(inner);
      if (loops.query) {
        is_counted =
            is_counted & inner.load(wanted, DType::kBool, {flat({loops.batch, *loops.query})});
      }
      return std::vector<Tables::Term>{{Op::kMax, cast(is_counted, DType::kInt32)}};
    };
    const Table has_blind_query = tables_.reduce(
        sequence_loop(*each.attention, loops), others, counts,
        [](const std::vector<loop::Value>& most) { return most[0].like(0) < most[0]; });
    reasons.push_back(has_blind_query.at(body, sequence_as(loops, token.batch)));
  }
  counts_ = zeros(tokens_.count() + 1);
  const loop::Value is_live = cast(any_of(reasons), DType::kInt64);
  const loop::Value before = body.load(counts_, DType::kInt64, {flat(token)});
  body.store(counts_, DType::kInt64, {flat(token) + 1}, before + is_live);
  counting.body = body.body();
  tables_.define(std::move(counting));
}

// A padded token writes to the row of the next live token, which then overwrites it.
void LiveTokens::list_live() {
  origins_ = zeros(tokens_.count());
  Stage listing{.kind = Stage::Kind::kUpdate};
  const Expr token = add_loop(listing.reduced, tokens_.count(), facts_);
  loop::Builder body(facts_);
  const Expr row = body.bind(body.load(counts_, DType::kInt64, {token}), tokens_.count());
  body.store(origins_, DType::kInt64, {row}, body.index(token));
  listing.body = body.body();
  tables_.define(std::move(listing));
}

Instruction LiveTokens::start_of(const Expr& sequence) const {
  return {.op = Op::kLoad, .dtype = DType::kInt64, .ref = counts_, .index = {flat({sequence, 0})}};
}

LiveTokens::Row LiveTokens::row_of(const Token& token, std::optional<loop::Value> mask,
                                   loop::Builder& builder) const {
  const loop::Value before = builder.load(counts_, DType::kInt64, {flat(token)}, mask);
  loop::Value is_live = before < builder.load(counts_, DType::kInt64, {flat(token) + 1}, mask);
  if (mask) is_live = *mask & is_live;
  return {builder.bind(select(is_live, before, before.like(0)), tokens_.count()), is_live};
}

Token LiveTokens::token_of(const Expr& row, loop::Builder& builder) const {
  const Expr token = builder.bind(builder.load(origins_, DType::kInt64, {row}), tokens_.count());
  if (tokens_.batch_size() == 1) return {0, token};
  return {sym::floor_div(token, tokens_.length()), sym::mod(token, tokens_.length())};
}

Expr LiveTokens::position_of(const Expr& sequence, const Expr& number,
                             loop::Builder& builder) const {
  Loops loops;
  const Token slot = loop_over_tokens(loops);
  const Table positions = tables_.map(loops, [&](loop::Builder& body) {
    const loop::Value start = body.add(start_of(slot.batch));
    const loop::Value row = start + body.index(slot.position);
    const loop::Value exists = row < body.add(start_of(slot.batch + 1));
    const Expr index = body.bind(select(exists, row, row.like(0)), tokens_.count());
    const loop::Value token = body.load(origins_, DType::kInt64, {index});
    const loop::Value position = token - body.index(flat({slot.batch, 0}));
    return select(exists, position, body.index(tokens_.length() - 1));
  });
  sym::Substitution at{{*slot.position.symbol(), number}};
  if (slot.batch != 0) at[*slot.batch.symbol()] = sequence;
  return builder.bind(positions.at(builder, at), tokens_.length());
}

}  // namespace frit::fusion
