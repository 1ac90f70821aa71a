// Calling a user's function from inside Frit, and what stands behind the handles that it is given.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "base/fail.h"
#include "frit/op.h"
#include "sym/condition.h"

namespace frit::op::detail {

/// A misuse of frit/op.h. Its message completes "the lowering of com.example.Swish ...".
class Mistake : public ModelError {
 public:
  using ModelError::ModelError;
};

enum class Role : uint8_t { kValueCheck, kShapeRule, kLowering, kDecomposition, kForm, kKernel };

/// Runs a user's function. Whatever it throws comes out as a frit::Error that names the node.
void run_guarded(Role role, std::string_view op, std::string_view origin,
                 const std::function<void()>& work);

/// Tells one run of a user's function from every other, since a symbol or a load means something
/// else in each. Numbers belong to all.
using Scope = uint64_t;
inline constexpr Scope kEveryScope = 0;
Scope new_scope();
/// The scope of what is made from the two. They may not be of different runs.
Scope common_scope(Scope a, Scope b);

struct SizeState {
  sym::Expr expr;
  Scope scope = kEveryScope;
  /// Whoever uses the size has to make sure that these are positive.
  std::vector<sym::Expr> divisors;
};

/// The way to the private parts of the public classes.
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
