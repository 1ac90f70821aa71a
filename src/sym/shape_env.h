// The questions that the compiler asks about sizes while it makes one variant, and the contract
// that the answers add up to.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "sym/contract.h"
#include "sym/facts.h"

namespace frit::sym {

class ShapeEnv {
 public:
  /// `value` is the size in the call being compiled for. A variant that is compiled ahead of any
  /// call has no values.
  Symbol new_size(Source source, std::optional<int64_t> value);

  /// Names whoever asks from now on, for messages: "node 'q' (MatMul)".
  void set_asker(std::string asker) { asker_ = std::move(asker); }
  const std::string& asker() const { return asker_; }

  /// Is it known, without assuming anything more?
  Truth prove(const Condition& condition) const { return facts_.prove(condition); }

  /// The model is invalid unless the condition holds, so every call is checked for it. `need`
  /// completes "<asker> needs ...". Throws InputError if the call at hand fails it, or the guards
  /// so far rule it out, and ModelError if every call would fail.
  void require(const Condition& condition, std::string_view need);

  /// Takes the answer that the call at hand gives, and keeps the variant to calls that give the
  /// same. Without a call the answer is yes, so state the likely case.
  bool guard(const Condition& condition);
  /// The same where no answer is likely. Without a call it throws InputError, and the variant has
  /// to wait for one.
  bool guard_without_guessing(const Condition& condition);

  /// The value in the call at hand, if there is one. Assumes nothing.
  std::optional<int64_t> hint(const Expr& expr) const;

  Facts& facts() { return facts_; }
  const Facts& facts() const { return facts_; }
  const Contract& contract() const { return contract_; }

 private:
  bool has_guards() const;
  Check make_check(Check::Kind kind, const Condition& condition, std::string_view need) const;
  void record(Check check);

  Facts facts_;
  Contract contract_;
  Bindings values_;
  bool has_values_ = true;
  std::string asker_;
};

}  // namespace frit::sym
