#include "fusion/demand/row_reads.h"

#include <algorithm>

#include "base/ranges.h"
#include "fusion/axes.h"
#include "fusion/demand/tables.h"

namespace frit::fusion {
namespace {

// A slice of up to this many positions is likely to leave most of a sequence out.
constexpr int64_t kMaxSlicedPositions = 16;

// Works out where a load's value can reach what its body computes.
class Relevance {
 public:
  using Condition = std::optional<loop::Value>;  // none stands for "everywhere"

  Relevance(const Stage& reader, Slicer& slicer, const Token& token)
      : slicer_(slicer), body_(slicer.body()), token_(token), conditions_(body_.size()) {
    if (&body_ != &reader.inner) return;
    for (const loop::Accumulator& accumulator : reader.accumulators) {
      conditions_[accumulator.term] = Condition();
    }
  }

  Condition of(int id) {
    if (conditions_[id]) return *conditions_[id];
    std::vector<Condition> uses;
    for (int user = id + 1; user < count_of(body_); ++user) {
      if (contains(body_[user].operands, id)) uses.push_back(through(user, id));
    }
    Condition any;
    if (std::ranges::all_of(uses, &Condition::has_value)) {
      for (const Condition& use : uses) any = any ? *any | *use : *use;
    }
    conditions_[id] = any;
    return any;
  }

  const std::vector<std::pair<int, int>>& masked_products() const { return masked_products_; }

 private:
  // A mask comes from the call's inputs, and has one element for each token.
  bool is_mask(int id) const {
    const std::vector<Symbol>& loops = slicer_.loops(id);
    const auto is_of_token = [&](Symbol loop) {
      return token_.batch == loop || token_.position == loop;
    };
    return slicer_.source(id) == Source::kInput && contains(loops, token_.position.symbol()) &&
           std::ranges::all_of(loops, is_of_token);
  }

  Condition through(int user, int id) {
    const Instruction& instruction = body_[user];
    const auto [first, second, third] = instruction.operands;
    Condition own;
    if (instruction.op == Op::kSelect && first != id && second != third && is_mask(first)) {
      own = id == second ? slicer_.copy(first) : !slicer_.copy(first);
    }
    if (const int other = first == id ? second : first;
        instruction.op == Op::kMul && is_mask(other) && slicer_.source(id) == Source::kActivation) {
      const loop::Value mask = slicer_.copy(other);
      own = !equal(mask, mask.like(0));
      append_unique(masked_products_, {user, other});
    }
    const Condition later = of(user);
    if (own && later) return *own & *later;
    return own ? own : later;
  }

  Slicer& slicer_;
  const loop::Body& body_;
  const Token& token_;
  std::vector<std::optional<Condition>> conditions_;
  std::vector<std::pair<int, int>> masked_products_;
};

// Whether the position runs along one of the reader's own loops for long.
bool sweeps(const Expr& position, const Stage& reader, const Expr& length,
            const sym::Facts& facts) {
  return std::ranges::any_of(position.symbols(), [&](Symbol symbol) {
    const loop::Axis* loop = find_loop(reader, symbol);
    return loop != nullptr && (loop->extent == length ||
                               !facts.proves(sym::at_most(loop->extent, kMaxSlicedPositions)));
  });
}

}  // namespace

std::optional<RowReads> find_row_reads(const Stage& reader, const loop::Body& body, int load,
                                       const TokenAxes& axes, const Expr& length,
                                       const std::vector<Source>& sources, sym::Facts& facts) {
  loop::Builder builder(facts);
  Slicer slicer(reader, body, sources, builder);
  const Token token = token_at(body[load], axes);
  const Expr row = (token.batch * length) + token.position;
  const int mask = body[load].operands[0];
  if (reader.is_update() || slicer.source(row) == Source::kActivation ||
      (mask != loop::kNone && slicer.source(mask) == Source::kActivation)) {
    return std::nullopt;
  }
  Relevance relevance(reader, slicer, token);
  std::optional<loop::Value> matters = relevance.of(load);
  if (!matters && sweeps(token.position, reader, length, facts)) return std::nullopt;
  RowReads reads;
  if (matters) reads.masked_products = relevance.masked_products();
  if (mask != loop::kNone) matters = matters ? *matters & slicer.copy(mask) : slicer.copy(mask);

  const Expr index = slicer.copy(row);
  builder.store(loop::kNone, DType::kBool, {index}, builder.literal(Scalar::highest(DType::kBool)),
                matters);
  reads.marking = builder.body();
  reads.loops = reader.axes;
  if (&body == &reader.inner) {
    reads.loops.insert(reads.loops.end(), reader.reduced.begin(), reader.reduced.end());
  }
  reads.loops = axes_used_by(reads.marking, reads.loops);
  return reads;
}

}  // namespace frit::fusion
