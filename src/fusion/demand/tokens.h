// Which axes of which values count the tokens that one attention takes as its keys. The answer only
// says where to look: packing checks each access for itself.
#pragma once

#include <optional>
#include <vector>

#include "fusion/demand/attention.h"

namespace frit::fusion {

/// The axes of a value that has a row for each token.
struct TokenAxes {
  std::optional<int> batch;  // none if there is only one sequence
  int position = 0;
};

/// The indices of one token in a stage. `batch` is 0 if there is only one sequence.
struct Token {
  Expr batch;
  Expr position;

  friend bool operator==(const Token&, const Token&) = default;
};

inline Token token_at(const Instruction& access, const TokenAxes& axes) {
  return {axes.batch ? access.index[*axes.batch] : Expr(0), access.index[axes.position]};
}

/// Two axes of values are of one *kind* if some loop runs along both.
class AxisKinds {
 public:
  explicit AxisKinds(const StageGraph& stage_graph);

  int of(ValueId id, int axis) const { return root(first_axes_[id] + axis); }
  /// The kind of the axis along which a stage's loop stores.
  int of_loop(const Stage& stage, Symbol index) const;

 private:
  int root(int axis) const;

  std::vector<int> first_axes_;
  mutable std::vector<int> parents_;
};

class Tokens {
 public:
  /// The keys of `attention` are the positions. The batch is the first axis on which both the
  /// keys and `bias` depend, but not a fixed axis that no input has, such as the heads.
  Tokens(const StageGraph& stage_graph, const AxisKinds& kinds, const Attention& attention,
         const loop::Body& bias);

  const Expr& batch_size() const { return batch_size_; }
  const Expr& length() const { return length_; }
  /// How many rows a packed value has room for.
  Expr count() const { return batch_size_ * length_; }

  std::optional<TokenAxes> axes_of(ValueId id) const;

  /// The loops of an attention over these tokens.
  struct Loops {
    Expr batch;
    std::optional<Symbol> query;  // none if the queries are not these tokens
    Symbol key;
  };
  std::optional<Loops> loops_of(const Attention& attention) const;

 private:
  const graph::Graph& graph_;
  const AxisKinds& kinds_;
  int value_count_;
  std::optional<int> batch_kind_;
  int position_kind_;
  Expr batch_size_ = 1;
  Expr length_;
};

/// The values that have to keep their shapes and all their elements: the outputs, the operands of
/// host steps, and the values that are updated.
std::vector<ValueId> exposed_values(const StageGraph& stage_graph);

/// Gives a loop or a value that has merged an axis of one of the `sizes` with another axis, as a
/// Gemm's rows do, its two axes back.
void unmerge_axes(StageGraph& stage_graph, graph::Graph& graph, const std::vector<Expr>& sizes);

}  // namespace frit::fusion
