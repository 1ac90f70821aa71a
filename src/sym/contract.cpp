#include "sym/contract.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/fail.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sym/facts.h"

namespace frit::sym {
namespace {

std::string describe_size(const Source& source, int64_t value) {
  if (source.is_truth) return fmt::format("{} is {}", source.name, value != 0);
  if (source.sign != 0)
    return fmt::format("{} is {}", source.whole, value == INT64_MIN ? value : source.sign * value);
  if (source.tensor.empty()) return fmt::format("{} is {}", source.name, value);
  return fmt::format("{} '{}' has {} on axis {}", source.is_inner ? "value" : "input",
                     printable(source.tensor), value, source.axis);
}

// An abbreviation means nothing to the user, so each abbreviation is replaced by the symbols that
// it stands for.
void collect_roots(const std::vector<Source>& sources, const Expr& expr, std::vector<Symbol>& seen,
                   std::vector<Symbol>& roots) {
  for (const Symbol symbol : expr.symbols()) {
    if (contains(seen, symbol)) continue;
    seen.push_back(symbol);
    if (sources[symbol.id].kind == Source::Kind::kAbbreviation) {
      collect_roots(sources, sources[symbol.id].meaning, seen, roots);
    } else {
      roots.push_back(symbol);
    }
  }
}

std::optional<Symbol> tested_truth(const std::vector<Source>& sources, const Condition& condition) {
  const std::vector<Symbol> symbols = (condition.left - condition.right).symbols();
  const bool is_truth = symbols.size() == 1 && sources[symbols[0].id].is_truth;
  return is_truth ? std::optional(symbols[0]) : std::nullopt;
}

}  // namespace

const Check* Contract::bind(const Reader& read, Bindings& sizes) const {
  sizes.clear();
  int next = 0;
  const auto read_up_to = [&](int end) {
    for (; next < end; ++next) {
      const Source& source = sources[next];
      const bool is_derived = source.kind == Source::Kind::kAbbreviation;
      sizes.set({Symbol::Kind::kSize, next},
                checked_size(source, is_derived ? evaluate(source.meaning, sizes) : read(source)));
    }
  };
  for (const Check& check : checks) {
    read_up_to(check.symbols);
    if (!holds(check.condition, sizes)) return &check;
  }
  read_up_to(count_of(sources));
  return nullptr;
}

std::string Contract::describe(const Check& check) const {
  const std::optional<Symbol> truth = tested_truth(sources, check.condition);
  if (!truth) return to_string(check.condition, namer());
  Bindings as_true;
  as_true.set(*truth, 1);
  return describe_size(sources[truth->id], holds(check.condition, as_true) ? 1 : 0);
}

std::string Contract::describe_sizes(const Condition& condition, const Bindings& sizes) const {
  std::vector<Symbol> seen;
  std::vector<Symbol> roots;
  collect_roots(sources, condition.left, seen, roots);
  collect_roots(sources, condition.right, seen, roots);
  std::vector<std::string> texts;
  for (const Symbol root : roots) {
    const Source& source = sources[root.id];
    // The halves of a signed number are neighbouring symbols, with the positive half first.
    const Symbol other{root.kind, root.id + source.sign};
    append_unique(texts,
                  describe_size(source, sizes[root] - (source.sign != 0 ? sizes[other] : 0)));
  }
  return join(texts, " and ");
}

std::string Contract::describe_failure(const Check& check, const Bindings& sizes) const {
  const Condition condition = check.shown.value_or(check.condition);
  auto [relation, left, right] = condition;
  const bool is_equality = relation == Condition::Relation::kEqual;
  // Of two sizes that should agree, blame the size from the later input.
  if (is_equality && right.symbol() > left.symbol()) std::swap(left, right);

  const auto axis_of = [&](const Expr& expr) -> const Source* {
    const std::optional<Symbol> symbol = expr.symbol();
    return symbol && !sources[symbol->id].tensor.empty() ? &sources[symbol->id] : nullptr;
  };
  const Source* blamed = axis_of(left);
  const Source* other = axis_of(right);
  if (is_equality && blamed != nullptr && (other != nullptr || right.constant())) {
    const std::string found = describe_size(*blamed, evaluate(left, sizes));
    if (other == nullptr) {
      return fmt::format("{}, but {} needs it to be {}", found, check.asker, right.offset());
    }
    return fmt::format("{}, but {} needs it to match '{}' axis {}, which is {}", found, check.asker,
                       printable(other->tensor), other->axis, evaluate(right, sizes));
  }

  const std::string found = describe_sizes({relation, left, right}, sizes);
  const auto is_plain_symbol = [&](Symbol symbol) {
    const Source& source = sources[symbol.id];
    return source.kind != Source::Kind::kAbbreviation && !source.is_truth && source.sign == 0;
  };
  const bool is_plain = std::ranges::all_of((left - right).symbols(), is_plain_symbol);
  return fmt::format("{}{}{} needs {}{}", found, found.empty() ? "" : ", but ", check.asker,
                     check.need, is_plain ? " (" + to_string(condition, namer()) + ")" : "");
}

Namer Contract::namer() const {
  return [this](Symbol symbol) {
    const bool has_source = symbol.kind == Symbol::Kind::kSize && symbol.id < count_of(sources);
    return has_source ? sources[symbol.id].name : default_name(symbol);
  };
}

int64_t checked_size(const Source& source, int64_t value) {
  if (value < 0 || value > kMaxSize) {
    fail<InputError>("{}, but a size must be from 0 to {}", describe_size(source, value), kMaxSize);
  }
  return value;
}

}  // namespace frit::sym
