#include "sym/shape_env.h"

#include <algorithm>

#include "base/errors.h"
#include "base/ranges.h"

namespace frit::sym {

Symbol ShapeEnv::new_size(Source source, std::optional<int64_t> value) {
  const Symbol symbol{.kind = Symbol::Kind::kSize, .id = count_of(contract_.sources)};
  contract_.sources.push_back(std::move(source));
  values_.set(symbol, value.value_or(0));
  has_values_ = has_values_ && value.has_value();
  return symbol;
}

void ShapeEnv::require(const Condition& condition, std::string_view need) {
  const Truth truth = prove(condition);
  if (truth == Truth::kYes) return;
  const bool is_static = condition.left.constant() && condition.right.constant();
  if (has_values_ && !holds(condition, values_) && (!is_static || has_guards())) {
    // Not simplified, so that it names the inputs that the asker really reads.
    const Check asked{Check::Kind::kRequirement, condition, asker_, std::string(need)};
    throw InputError(contract_.describe_failure(asked, values_));
  }
  if (truth == Truth::kNo) {
    const std::string message =
        fmt::format("{} needs {} ({})", asker_, need, to_string(condition, contract_.namer()));
    if (has_guards()) throw InputError(message);
    throw ModelError(message);
  }
  record(make_check(Check::Kind::kRequirement, condition, need));
}

bool ShapeEnv::guard(const Condition& condition) {
  if (const Truth truth = prove(condition); truth != Truth::kUnknown) return truth == Truth::kYes;
  const bool answer = !has_values_ || holds(condition, values_);
  record(make_check(Check::Kind::kGuard, answer ? condition : negate(condition), ""));
  return answer;
}

bool ShapeEnv::guard_without_guessing(const Condition& condition) {
  if (!has_values_ && prove(condition) == Truth::kUnknown) {
    fail<InputError>("{} needs the sizes of a call", asker_);
  }
  return guard(condition);
}

std::optional<int64_t> ShapeEnv::hint(const Expr& expr) const {
  return has_values_ ? evaluate(expr, values_) : expr.constant();
}

bool ShapeEnv::has_guards() const {
  return std::ranges::any_of(contract_.checks,
                             [](const Check& check) { return check.kind == Check::Kind::kGuard; });
}

Check ShapeEnv::make_check(Check::Kind kind, const Condition& condition,
                           std::string_view need) const {
  const Condition simple{condition.relation, facts_.simplify(condition.left),
                         facts_.simplify(condition.right)};
  return {.kind = kind, .condition = simple, .asker = asker_, .need = std::string(need)};
}

void ShapeEnv::record(Check check) {
  facts_.assume(check.condition);
  contract_.checks.push_back(std::move(check));
}

}  // namespace frit::sym
