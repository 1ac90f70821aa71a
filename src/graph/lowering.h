// Turns one primitive into one stage over its whole result. In such a stage, a buffer is a value of
// the graph, and an access has one index for each of that value's axes.
#pragma once

#include <functional>
#include <optional>

#include <string>
#include <utility>
#include <vector>

#include "graph/call.h"
#include "loop/builder.h"

namespace frit::graph {

using Index = std::vector<Expr>;

/// A call of which one element is being computed.
class Element : public Call {
 public:
  Element(const Graph& graph, const Node& node, sym::Facts& facts,
          std::vector<std::string>& faults);

  const Type& result() const { return result_->type; }
  /// The index of the result's element that is being computed. The index is 0 on any axis of size
  /// 1.
  const Index& index() const { return index_; }
  /// Where instructions go: the reduction's body while a reduction is being written, and otherwise
  /// the stage's body.
  loop::Builder& builder() { return *builder_; }

  /// Loads an element of an operand. Where the mask is false, nothing is read and the value means
  /// nothing, so the caller must `select` another value.
  loop::Value load(int operand, const Index& index, std::optional<loop::Value> mask = {});
  /// A word whose first field is this element, and whose other fields lie `stride` elements apart.
  /// The operand must be `contiguous` or a constant, and the word must start a whole number of
  /// words into a contiguous operand. A target packs a constant's words beforehand. So only a
  /// constant may have a stride other than 1, or bytes of the other signedness, which are shifted
  /// by 128.
  loop::Value load_word(int operand, Index index, DType word, int64_t stride = 1);
  /// The operand's element that broadcasting pairs with the element being computed.
  loop::Value input(int operand);
  /// The index of the element that `input` reads, on all but the operand's last `kept` axes, which
  /// do not broadcast.
  Index broadcast_index(int operand, int kept = 0) const;

  /// Fails the call with an InputError unless the condition holds. `problem` completes
  /// "node 'q' (Gather) ...".
  void check(loop::Value condition, std::string_view problem);

  /// Stores the element only where the condition holds. Elsewhere a target need not compute the
  /// element.
  void store_only_if(loop::Value condition);

  /// Combines `term(position)` over every position in `extents`. A lowering may reduce at most
  /// once.
  loop::Value reduce(loop::Op combine, const Shape& extents,
                     const std::function<loop::Value(const Index&)>& term);

  /// A reduction over a sliding window, whose last extent lies along the result's last axis.
  loop::Value reduce_window(loop::Op combine, const Shape& extents,
                            const std::function<loop::Value(const Index&)>& term);
  /// Makes the loop of one of this element's indices the innermost, whatever the result's layout.
  /// Gives false if the index has no loop.
  bool make_innermost(const Expr& index);

  /// `contract` gives a sum of products of two loads, of which only the right load depends on
  /// `column`. `column` is one of the indices of this element.
  using Factors = std::pair<loop::Value, loop::Value>;
  loop::Value contract(const Expr& column, const Shape& extents,
                       const std::function<Factors(const Index&)>& factors,
                       loop::Op product = loop::Op::kMul);
  /// A contraction whose first extent counts blocks. `scale` makes a term of each block's sum. The
  /// result must have several columns, and a block must have a known size of several products.
  loop::Value contract_in_blocks(
      const Expr& column, const Shape& extents, const std::function<Factors(const Index&)>& factors,
      loop::Op product,
      const std::function<loop::Value(loop::Value sum, const Expr& block)>& scale);
  /// Sets `loop::Stage::run_length` for a contraction over one axis: runs of at most `length` terms
  /// are summed apart.
  void sum_in_runs(int64_t length) { stage_.run_length = length; }
  /// Lets a contraction with weights leave its result unwritten at the sizes that make `condition`
  /// 0.
  void run_only_if(const Expr& condition) { stage_.condition = condition; }

  /// The point that an update has reached: see `update`.
  struct UpdatePoint {
    Index parallel;
    Index ordered;
  };
  /// Makes the result start as operand 0. The lowering then runs at each point of `parallel`, and
  /// there at each point of `ordered` in turn, and replaces the element that it names with
  /// `move_to`. Two points of `parallel` must never reach the same element. A lowering must call
  /// `update` first.
  UpdatePoint update(const Shape& parallel, const Shape& ordered);
  void move_to(Index index) { index_ = std::move(index); }
  /// An element of the result, as the steps so far have left it.
  loop::Value current(const Index& index);

  /// Makes index()[axis] into outer * inner_extent + inner, and returns outer and inner. A lowering
  /// must call `split_axis` first.
  std::pair<Expr, Expr> split_axis(int axis, const Expr& outer_extent, const Expr& inner_extent);

  /// Splits an axis as `split_axis` does, into tiles of one length. The last tile may reach past
  /// the end, where nothing is stored.
  std::pair<Expr, Expr> tile_axis(int axis, int64_t length);

  loop::Stage finish(loop::Value element);

 private:
  void move_column_last(const Expr& column);
  Expr add_axis(std::vector<loop::Axis>& axes, const Expr& extent);

  const Value* result_;
  std::vector<std::string>* faults_;
  loop::Builder inner_;
  loop::Builder body_;
  loop::Builder* builder_ = &body_;
  loop::Stage stage_;
  Index index_;
  std::optional<loop::Value> is_stored_;
};

/// Lowers a primitive to a stage. The stage's checks refer to messages that `lower` appends to
/// `faults`.
loop::Stage lower(const Graph& graph, const Node& node, sym::Facts& facts,
                  std::vector<std::string>& faults);

/// The map that fills the result of a node whose stage is an update.
loop::Stage lower_start(const Graph& graph, const Node& node, sym::Facts& facts);

/// Where in the value's memory an element is, counted in elements.
Expr element_offset(const Value& value, const Index& index);

/// The index in shape `to` of the element that has `index` in shape `from`, both row-major.
Index reshape_index(const Index& index, const Shape& from, const Shape& to);

}  // namespace frit::graph
