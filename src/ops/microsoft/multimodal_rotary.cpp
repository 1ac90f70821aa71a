// MRotaryEmbedding: a token has three positions, in time, height and width, and each pair of a
// head's elements is turned by the angle of one of those positions.
#include <algorithm>

#include "ops/attention/heads.h"

namespace frit::ops {
namespace {

enum MultimodalOperand : uint8_t { kTurned, kStreams, kStreamCosines, kStreamSines };
constexpr int64_t kStreamCount = 3;

void check_sections(const graph::Call& call) {
  if (call.flag("is_packed_batching")) call.unsupported("has is_packed_batching");
  const auto& sections = call.attribute<Integers>("mrope_section");
  if (std::ssize(sections) != kStreamCount || std::ranges::min(sections) < 0 ||
      std::ranges::max(sections) > sym::kMaxSize) {
    call.invalid("needs 3 sizes in its mrope_section");
  }
  if (call.integer("mrope_layout") != 0 && call.integer("mrope_layout") != 1) {
    call.invalid("needs an mrope_layout of 0 or 1");
  }
}

// Which of a token's positions each pair follows: in sections, or in turn while the sections last.
Handle stream_of_pairs(const Expansion& x, const Expr& pairs) {
  const auto& sections = x.attribute<Integers>("mrope_section");
  x.env().require(sym::equal(pairs, sections[0] + sections[1] + sections[2]),
                  "an mrope_section that adds up to the width of its cos_cache");
  const Handle pair = iota(x.builder(), pairs);
  const auto number = [&](int64_t value) { return size_value(x.builder(), value); };
  const auto is_before = [&](int64_t end) { return call("Less", {pair, number(end)}); };
  if (!x.flag("mrope_layout")) {
    const Handle later = where(is_before(sections[0] + sections[1]), number(1), number(2));
    return where(is_before(sections[0]), number(0), later);
  }
  const Handle turn = call("Mod", {pair, number(kStreamCount)});
  const Handle is_height = call("Equal", {turn, number(1)});
  const Handle end =
      where(is_height, number(sections[1] * kStreamCount), number(sections[2] * kStreamCount));
  return where(call("Less", {pair, end}), turn, number(0));
}

Handle multimodal_rotary(Expansion& x) {
  if (x.rank(kTurned) != 3 && x.rank(kTurned) != 4) x.invalid("needs an input of rank 3 or 4");
  const Expr batch = x.shape(kTurned)[0];
  const Expr tokens = x.shape(kTurned)[x.rank(kTurned) - 2];
  const Shape table = ranked_input(x, kStreamCosines, 2).shape();
  const Handle given =
      transpose(shaped_input(x, kStreams, {kStreamCount, batch, tokens}), {1, 2, 0});
  // A gather would count a negative position from the end, and refuses the one past the end.
  const Handle streams =
      where(call("Less", {given, given.like(0)}), size_value(x.builder(), table[0]), given);
  const Handle positions =
      call("Gather", {streams, stream_of_pairs(x, table[1])}, {{"axis", int64_t{2}}});
  const auto per_token = [&](int operand) {
    const Handle rows = call("GatherElements", {shaped_input(x, operand, table),
                                                reshape(positions, {batch * tokens, table[1]})});
    const Handle wide = widen(reshape(rows, positions.shape()));
    return wide * wide.like(x.attribute<double>("scale"));
  };

  Attributes attributes{{"interleaved", x.integer("interleaved")},
                        {"rotary_embedding_dim", x.integer("rotary_embedding_dim")}};
  if (x.rank(kTurned) == 3) attributes["num_heads"] = head_count(x, "num_heads");
  const Handles operands{widen(x.input(kTurned)), per_token(kStreamCosines),
                         per_token(kStreamSines)};
  return cast(call("RotaryEmbedding", operands, attributes), x.dtype(kTurned));
}

}  // namespace

void add_microsoft_multimodal_rotary(Registry& registry) {
  registry.add(OpDef("com.microsoft.MRotaryEmbedding",
                     "RotaryEmbedding, where each pair follows one of a token's three positions.")
                   .input("input")
                   .input("position_ids", kInt64Type)
                   .input("cos_cache")
                   .input("sin_cache")
                   .output("output")
                   .dtypes(kFloatTypes)
                   .required_attribute<Integers>("mrope_section")
                   .attribute("interleaved", 0)
                   .attribute("is_packed_batching", 0)
                   .attribute("mrope_layout", 0)
                   .attribute("num_heads", 0)
                   .attribute("rotary_embedding_dim", 0)
                   .attribute("scale", 1.0)
                   .check(check_sections)
                   .decompose(multimodal_rotary));
}

}  // namespace frit::ops
