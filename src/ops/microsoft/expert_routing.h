// How a mixture of experts chooses each token's experts, and what share each of them gets.
#pragma once

#include "ops/common.h"

namespace frit::ops {

enum class Shares : uint8_t {
  kSoftmaxOfAll,     // a chosen expert's probability among all the experts
  kSoftmaxOfChosen,  // its probability among the chosen experts
  /// Its probability among the experts that score nearly as much and no more, as in Phi-MoE.
  kSparseMixer,
};

/// Chooses the `count` experts with the highest `scores` [tokens, experts]. Of equal scores the
/// later expert wins, as in ONNX Runtime, and NaN counts as infinite. Nothing sorts, so routing
/// takes no host step.
class Routing {
 public:
  Routing(Handle scores, int64_t count);

  /// The chosen experts, best first, as int64s [tokens, count].
  Handle experts() const { return experts_; }
  /// The elements of `values` [tokens, experts] at the chosen experts.
  Handle chosen(Handle values) const;
  /// The share of each chosen expert, as [tokens, count].
  Handle shares(Shares kind) const;

 private:
  Handle sparse_mixer_shares() const;

  Handle scores_;
  Handle ranks_;   // [tokens, 1, experts]
  Handle places_;  // [count, 1]
  Handle experts_;
};

}  // namespace frit::ops
