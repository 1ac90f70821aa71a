// What every reduction needs, wherever its vectors run: running totals, chunks that keep a long sum
// from drifting, and polls for the call's cancellation.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "cpu/body.h"

namespace frit::cpu {

/// The running results of a stage's accumulators, with `width` lanes for each accumulator.
class Totals {
 public:
  Totals(Emitter& emitter, const loop::Stage& stage, int width);

  /// Adds a value to each accumulator.
  void add(const std::vector<Value>& terms) const;
  /// Adds the terms that the stage's inner body has computed.
  void add(const EmittedValues& inner, const Mask& mask = {}) const;
  std::vector<Value> values() const;

 private:
  Emitter& e_;
  const loop::Stage& stage_;
  std::vector<Variable> variables_;
};

/// Counts the iterations of a loop nest, each of a given number of points, and polls the
/// cancellation when enough points have passed.
class PollCounter {
 public:
  PollCounter(Scope& scope, const loop::Stage& stage);

  void count(int64_t points) const;

 private:
  Emitter& e_;
  std::optional<Variable> count_;
};

/// Reduces the whole of a stage's reduced axes, and gives each accumulator's result.
using Reducer = std::function<std::vector<Value>(const loop::Stage&)>;

/// Cuts the stage into chunks of at most `limit` points, and combines what `reduce` gives for each.
std::vector<Value> reduce_all(Scope& scope, const loop::Stage& stage, int64_t limit, int width,
                              const Reducer& reduce);

}  // namespace frit::cpu
