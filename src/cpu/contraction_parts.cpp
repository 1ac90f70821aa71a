#include "cpu/contraction_parts.h"

#include "base/fail.h"
#include "base/ranges.h"
#include "cpu/chunks.h"
#include "fusion/panels.h"
#include "loop/contraction.h"

namespace frit::cpu {
namespace {

// A panel of more bytes than this is taken in parts, so that one part and the next, which is being
// fetched, leave most of the smallest second-level cache to the rows.
constexpr int64_t kMaxPartBytes = int64_t{96} << 10;
// A decoded part lies on the stack, and stays in the nearest cache.
constexpr int64_t kMaxDecodedBytes = int64_t{32} << 10;
// When a panel is taken in parts for the cache, this many strips keep their sums from one part to
// the next.
constexpr int64_t kStripsInParts = 32;
// A part that is read in place fits the second-level cache, and its strips' sums fit the nearest.
constexpr int64_t kInPlaceTerms = 512;
constexpr int64_t kStripsInPlace = 8;

// In how many parts a panel suits the cache. A panel of unknown depth is taken whole.
int64_t cache_parts(const Stage& stage) {
  const Expr bytes =
      sym::product(extents(stage.reduced)) * stage.panel * dtype_size(stage.right().dtype);
  return sym::ceil_div(bytes.constant().value_or(0), kMaxPartBytes).offset();
}

// No part has more than `limit` terms, unless one block has.
std::vector<Expr> lengths_within(const Stage& stage, int64_t limit) {
  const std::vector<Expr> whole = extents(stage.reduced);
  std::vector<Expr> lengths = whole;
  for (int i = 0; i < axes_outside_blocks(stage); ++i) {
    const Expr inner = sym::product(std::span(whole).subspan(i + 1));
    if ((whole[i] * inner).constant().value_or(INT64_MAX) <= limit) break;
    lengths[i] = chunk_length(limit, inner);
  }
  return lengths;
}

std::vector<Expr> direct_lengths(const Stage& stage) {
  std::vector<Expr> lengths =
      is_float(sum_type(stage)) ? lengths_within(stage, kMaxChunkTerms) : extents(stage.reduced);
  if (const int64_t count = cache_parts(stage); count > 1 && axes_outside_blocks(stage) > 0) {
    lengths[0] = sym::min(lengths[0], sym::ceil_div(stage.reduced[0].extent, count));
  }
  return lengths;
}

// The parts are about equal, since a short last part would cost as many calls as a whole one.
std::vector<Expr> decoded_lengths(const Stage& stage) {
  const int64_t terms = kMaxDecodedBytes / (stage.panel * dtype_size(stage.right().type()));
  std::vector<Expr> lengths = lengths_within(stage, std::min(terms, kMaxChunkTerms));
  for (int i = 0; i < count_of(lengths); ++i) {
    const Expr& whole = stage.reduced[i].extent;
    lengths[i] = sym::ceil_div(whole, sym::ceil_div(whole, lengths[i]));
  }
  return lengths;
}

Stage with_decoded_operand(Stage stage, const std::vector<Expr>& lengths) {
  std::vector<loop::Axis> depth = stage.reduced;
  for (int i = 0; i < count_of(depth); ++i) depth[i].extent = lengths[i];
  replace_right_operand(
      stage, {.op = Op::kLoad,
              .dtype = stage.right().type(),
              .index = {fusion::panel_offset(depth, stage.axes.back().index, stage.panel)}});
  return stage;
}

// The last part of an axis may be short.
StripCall outline_part(const Stage& stage, int rows, std::vector<Expr> lengths) {
  for (int i = 0; i < count_of(lengths); ++i) {
    const auto& [start, whole] = stage.reduced[i];
    if (lengths[i] != whole) lengths[i] = sym::min(lengths[i], whole - start);
  }
  return outline_strip(stage, rows, lengths);
}

}  // namespace

std::vector<Strip> ContractionParts::functions() const {
  if (!decoding) return {direct.strip};
  return {direct.strip, decoding->decoder.strip, decoding->multiplier.strip};
}

ContractionParts cut_into_parts(const Stage& stage, const RegisterBlocking& blocking) {
  if (!stage.has_panels()) {
    const std::vector<Expr> lengths = lengths_within(stage, kInPlaceTerms);
    return {lengths, kMaxStripColumns, kStripsInPlace, outline_part(stage, kInPlaceRows, lengths)};
  }
  expect(stage.panel % blocking.lanes == 0, "a panel is a whole number of vectors");
  // A vector of 8-byte elements takes two registers.
  const int rows = blocking.tile_rows(static_cast<int>(stage.panel) / blocking.lanes) /
                   (dtype_size(stage.left().type()) == 8 ? 2 : 1);
  // Decoding needs registers of its own. On Zen 3, a product with 4-bit weights takes a quarter
  // longer if sums are spilled for the decoding.
  const bool is_decoded = decodes(count_of(right_instructions(stage)));
  const int direct_rows = is_decoded ? rows - 1 : rows;
  if (!is_decoded || sym::product(extents(stage.reduced)).constant().value_or(0) == 0) {
    const std::vector<Expr> lengths = direct_lengths(stage);
    StripCall direct = outline_part(stage, direct_rows, lengths);
    if (cache_parts(stage) > 1) return {lengths, stage.panel, kStripsInParts, std::move(direct)};
    return {lengths, kMaxStripColumns / stage.panel * stage.panel, 1, std::move(direct)};
  }
  const std::vector<Expr> lengths = decoded_lengths(stage);
  StripCall multiplier = outline_part(with_decoded_operand(stage, lengths), rows, lengths);
  return {lengths, stage.panel, kStripsInParts, outline_part(stage, direct_rows, lengths),
          ContractionParts::Decoding{outline_part(stage, 0, lengths), std::move(multiplier)}};
}

}  // namespace frit::cpu
