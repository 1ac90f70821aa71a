// The questions that the compiler asks about sizes while it makes one variant, and the contract
// that the answers add up to.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sym/contract.h"
#include "sym/facts.h"

namespace frit::sym {

class ShapeEnv {
 public:
  struct Mode {
    /// The variant should serve every call, so it guards only where no formula can do.
    bool is_general = false;
    /// Only some calls reach this code, so a requirement that no call can meet blames the call.
    bool is_conditional = false;
  };

  ShapeEnv() = default;
  explicit ShapeEnv(Mode mode) : mode_(mode) {}

  /// `value` is the size in the call being compiled for. A variant that is compiled ahead of any
  /// call has no values.
  Symbol new_size(Source source, std::optional<int64_t> value);
  /// A symbol that stands for `size`, which the checks so far keep from being negative. Nothing
  /// else is known of the symbol, but formulas that are built on the symbol stay short.
  Expr abbreviate(const Expr& size);

  /// The number of threads that a call has. The number is a symbol, so one plan serves any number
  /// of threads.
  Expr thread_count();

  /// Names whoever asks from now on, for messages: "node 'q' (MatMul)".
  void set_asker(std::string asker) { asker_ = std::move(asker); }
  const std::string& asker() const { return asker_; }

  /// Whether the condition is known, without assuming anything more.
  Truth prove(const Condition& condition) const { return facts_.prove(condition); }

  /// The model is invalid unless the condition holds, so every call is checked for the condition.
  /// `need` completes "<asker> needs ...". Throws InputError if the call at hand fails the
  /// condition, or the guards so far rule the condition out, and ModelError if every call would
  /// fail.
  void require(const Condition& condition, std::string_view need,
               const std::optional<Condition>& shown = {});

  /// Takes the answer that the call at hand gives, and keeps the variant to calls that give the
  /// same answer. Without a call the answer is yes, so state the likely case. There is no answer
  /// where guarding would cost too many variants: in a general variant, and for sizes that follow
  /// data.
  std::optional<bool> guard(const Condition& condition);
  /// 1 if the condition holds and 0 if not: a number where `guard` answers, or else a formula.
  Expr indicator(const Condition& condition);
  /// A guard that always answers, for what no formula can express, such as a rank. Without a call
  /// `insist` throws `NeedsCall`, and the variant has to wait for a call.
  bool insist(const Condition& condition);
  /// Insists on the value that the call at hand gives.
  int64_t pin(const Expr& expr);

  /// The size that `a` and `b` have once NumPy's broadcasting is applied.
  Expr broadcast(const Expr& a, const Expr& b);

  /// The symbols' values in the call at hand, or null if there is no call. Assumes nothing.
  const Bindings* values() const { return has_values_ ? &values_ : nullptr; }
  bool is_general() const { return mode_.is_general; }
  bool has_guards() const;
  /// Whether the expression has a symbol whose source is data.
  bool follows_data(const Expr& expr) const;

  Facts& facts() { return facts_; }
  const Facts& facts() const { return facts_; }
  const Contract& contract() const { return contract_; }

 private:
  bool may_guard(const Condition& condition) const;
  bool record_guard(const Condition& condition);
  void record(Check check);

  // broadcast.cpp
  Expr broadcast_by_formula(const Expr& a, const Expr& b);
  std::vector<Expr> broadcast_operands(const Expr& size) const;

  Mode mode_;
  Facts facts_;
  Contract contract_;
  Bindings values_;
  bool has_values_ = true;
  std::string asker_;
  std::optional<Symbol> thread_count_;
  /// For each symbol that `broadcast_by_formula` made, the sizes that were broadcast together.
  std::map<Symbol, std::vector<Expr>> broadcasts_;
};

}  // namespace frit::sym
