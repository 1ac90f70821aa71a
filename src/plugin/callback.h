// Calling a user's function from inside Frit, and what stands behind the handles that the function
// is given.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "base/fail.h"
#include "frit/op.h"
#include "sym/condition.h"

namespace frit::op::detail {

/// A misuse of frit/op.h. The message completes "the lowering of com.example.Swish ...".
class Mistake : public ModelError {
 public:
  using ModelError::ModelError;
};

enum class Role : uint8_t { kValueCheck, kShapeRule, kLowering, kDecomposition, kForm, kKernel };

/// Runs a user's function. Whatever the function throws comes out as a frit::Error that names the
/// node.
void run_guarded(Role role, std::string_view op, std::string_view origin,
                 const std::function<void()>& work);

/// Tells one run of a user's function from every other run, since a symbol or a load means
/// something else in each run. Plain numbers belong to every scope.
using Scope = uint64_t;
inline constexpr Scope kEveryScope = 0;
Scope new_scope();
/// The scope of a size or scalar that is made from parts in scopes `a` and `b`. Scopes of two
/// different runs are a Mistake.
Scope common_scope(Scope a, Scope b);

struct SizeState {
  sym::Expr expr;
  Scope scope = kEveryScope;
  /// Whoever uses the size has to make sure that these divisors are positive.
  std::vector<sym::Expr> divisors;
};

/// Gives access to the private members of the public classes.
struct Access {
  static Size size(SizeState state) {
    return Size(std::make_shared<const SizeState>(std::move(state)));
  }
  static Scalar scalar(std::shared_ptr<const ScalarState> state) {
    return Scalar(std::move(state));
  }
  static const SizeState& state(const Size& size) { return *size.state_; }
  static const std::shared_ptr<const ScalarState>& state(const Scalar& scalar) {
    return scalar.state_;
  }
  static const UserDefinition& state(const OpDef& definition) { return *definition.definition_; }
};

Shape to_public(const std::vector<sym::Expr>& sizes, Scope scope);
sym::Condition::Relation relation_of(const Condition& condition);

}  // namespace frit::op::detail
