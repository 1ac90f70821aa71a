#include "sym/contract.h"

#include <fmt/core.h>

#include "base/ranges.h"
#include "base/text.h"

namespace frit::sym {
namespace {

std::string describe_size(const Source& source, int64_t value) {
  return fmt::format("input '{}' has {} on axis {}", source.input_name, value, source.axis);
}

}  // namespace

const Check* Contract::first_failure(const Bindings& sizes) const {
  for (const Check& check : checks) {
    if (!holds(check.condition, sizes)) return &check;
  }
  return nullptr;
}

std::string Contract::describe_failure(const Check& check, const Bindings& sizes) const {
  auto [relation, left, right] = check.condition;
  const bool is_equality = relation == Condition::Relation::kEqual;
  // Of two sizes that should agree, blame the one from the later input.
  if (is_equality && right.symbol() > left.symbol()) std::swap(left, right);

  const std::optional<Symbol> blamed = left.symbol();
  const std::optional<Symbol> other = right.symbol();
  if (is_equality && blamed && (other || right.constant())) {
    const std::string found = describe_size(sources[blamed->id], sizes[*blamed]);
    if (!other)
      return fmt::format("{}, but {} needs it to be {}", found, check.asker, right.offset());
    const Source& source = sources[other->id];
    return fmt::format("{}, but {} needs it to match '{}' axis {}, which is {}", found, check.asker,
                       source.input_name, source.axis, sizes[*other]);
  }

  std::vector<Symbol> symbols = left.symbols();
  for (const Symbol symbol : right.symbols()) append_unique(symbols, symbol);
  const std::string found = join(symbols, " and ", [&](Symbol symbol) {
    return describe_size(sources[symbol.id], sizes[symbol]);
  });
  return fmt::format("{}{}{} needs {} ({})", found, found.empty() ? "" : ", but ", check.asker,
                     check.need, to_string(check.condition, namer()));
}

Namer Contract::namer() const {
  return [this](Symbol symbol) {
    const bool has_source = symbol.kind == Symbol::Kind::kSize && symbol.id < count_of(sources);
    return has_source ? sources[symbol.id].name : default_name(symbol);
  };
}

}  // namespace frit::sym
