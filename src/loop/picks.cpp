#include "loop/picks.h"

#include "base/checked.h"
#include "sym/substitute.h"

namespace frit::loop {
namespace {

// Each further vector costs a load and a shuffle.
constexpr int64_t kMaxVectors = 4;

}  // namespace

std::optional<Picks> find_picks(const sym::Expr& offset, sym::Symbol lane, int64_t lanes) {
  std::vector<sym::Term> terms(offset.terms().begin(), offset.terms().end());
  std::erase_if(terms,
                [&](const sym::Term& term) { return !sym::Expr({term}, 0).depends_on(lane); });
  const sym::Expr varying(std::move(terms), 0);
  if (varying.symbols() != std::vector{lane}) return std::nullopt;
  const auto at = [&](int64_t position) {
    return sym::substitute(varying, {{lane, position}}).offset();
  };
  try {
    const sym::Expr shift = varying - at(0);
    Picks picks{offset - shift, shift, {0}};
    for (int64_t position = 1; position < lanes; ++position) {
      const int64_t next = checked_add(at(position), shift.offset());
      if (next < picks.shifts.back() || next >= kMaxVectors * lanes) return std::nullopt;
      picks.shifts.push_back(static_cast<int>(next));
    }
    return picks;
  } catch (const SizeOverflow&) {
    return std::nullopt;
  }
}

}  // namespace frit::loop
