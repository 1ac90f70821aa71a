#include "sym/shape_env.h"

#include <algorithm>

#include "base/fail.h"
#include "base/ranges.h"
#include "sym/needs_call.h"

namespace frit::sym {

Symbol ShapeEnv::new_size(Source source, std::optional<int64_t> value) {
  const Symbol symbol{.kind = Symbol::Kind::kSize, .id = count_of(contract_.sources)};
  values_.set(symbol, checked_size(source, value.value_or(0)));
  has_values_ = has_values_ && value.has_value();
  if (source.is_truth) facts_.assume(at_most(symbol, 1));
  contract_.sources.push_back(std::move(source));
  return symbol;
}

// Nothing guards on the count, so its value in the call at hand does not matter.
Expr ShapeEnv::thread_count() {
  if (!thread_count_) {
    thread_count_ = new_size({.kind = Source::Kind::kThreadCount, .name = "threads"}, 1);
    facts_.assume(at_least(*thread_count_, 1));
  }
  return *thread_count_;
}

Expr ShapeEnv::abbreviate(const Expr& size) {
  Expr meaning = facts_.simplify(size);
  if (meaning.constant() || meaning.symbol()) return meaning;
  const std::vector<Source>& sources = contract_.sources;
  const auto known = std::ranges::find(sources, meaning, &Source::meaning);
  const Symbol symbol{Symbol::Kind::kSize, static_cast<int>(known - sources.begin())};
  if (known != sources.end()) return facts_.simplify(symbol);
  return new_size({.kind = Source::Kind::kAbbreviation,
                   .name = fmt::format("size{}", symbol.id),
                   .meaning = meaning,
                   .is_data = follows_data(meaning)},
                  has_values_ ? std::optional(evaluate(meaning, values_)) : std::nullopt);
}

void ShapeEnv::require(const Condition& condition, std::string_view need,
                       const std::optional<Condition>& shown) {
  const Truth truth = prove(condition);
  if (truth == Truth::kYes) return;
  Check check{Check::Kind::kRequirement, condition, asker_, std::string(need), shown};
  const bool is_static = condition.left.constant() && condition.right.constant();
  const bool depends_on_call = mode_.is_conditional || has_guards();
  if (has_values_ && !holds(condition, values_) && (!is_static || depends_on_call)) {
    // The condition is not simplified, so that the message names the inputs that the asker really
    // reads.
    throw InputError(contract_.describe_failure(check, values_));
  }
  if (truth == Truth::kNo) {
    const std::string message = fmt::format(
        "{} needs {} ({})", asker_, need, to_string(shown.value_or(condition), contract_.namer()));
    if (depends_on_call) throw InputError(message);
    throw ModelError(message);
  }
  record(std::move(check));
}

std::optional<bool> ShapeEnv::guard(const Condition& condition) {
  if (const Truth truth = prove(condition); truth != Truth::kUnknown) return truth == Truth::kYes;
  return may_guard(condition) ? std::optional(record_guard(condition)) : std::nullopt;
}

Expr ShapeEnv::indicator(const Condition& condition) {
  if (const std::optional<bool> answer = guard(condition)) return *answer ? 1 : 0;
  return facts_.simplify(sym::indicator(condition));
}

bool ShapeEnv::insist(const Condition& condition) {
  if (const Truth truth = prove(condition); truth != Truth::kUnknown) return truth == Truth::kYes;
  if (!has_values_) throw NeedsCall(asker_);
  return record_guard(condition);
}

int64_t ShapeEnv::pin(const Expr& expr) {
  const Expr simple = facts_.simplify(expr);
  if (simple.constant()) return simple.offset();
  const int64_t value = has_values_ ? evaluate(simple, values_) : 0;
  if (!insist(equal(simple, value))) throw NeedsCall(asker_);
  return value;
}

bool ShapeEnv::has_guards() const {
  return std::ranges::any_of(contract_.checks,
                             [](const Check& check) { return check.kind == Check::Kind::kGuard; });
}

bool ShapeEnv::follows_data(const Expr& expr) const {
  return std::ranges::any_of(facts_.simplify(expr).symbols(),
                             [&](Symbol symbol) { return contract_.sources[symbol.id].is_data; });
}

bool ShapeEnv::may_guard(const Condition& condition) const {
  return !mode_.is_general && !follows_data(condition.left) && !follows_data(condition.right);
}

bool ShapeEnv::record_guard(const Condition& condition) {
  const bool answer = !has_values_ || holds(condition, values_);
  record({.condition = answer ? condition : negate(condition), .asker = asker_});
  return answer;
}

void ShapeEnv::record(Check check) {
  check.condition.left = facts_.simplify(check.condition.left);
  check.condition.right = facts_.simplify(check.condition.right);
  check.symbols = count_of(contract_.sources);
  facts_.assume(check.condition);
  contract_.checks.push_back(std::move(check));
}

}  // namespace frit::sym
