// The graph as stages over whole tensors, which is the representation that fusion rewrites.
#pragma once

#include <string>
#include <vector>

#include "fusion/limits.h"
#include "graph/graph.h"
#include "loop/ir.h"
#include "sym/facts.h"
#include "tensor/dtype.h"

namespace frit::fusion {

using graph::ValueId;
using loop::Instruction;
using loop::Op;
using loop::Stage;
using sym::Expr;
using sym::Symbol;

// Bounds the time that LLVM spends on one loop body, and the registers that the body needs.
inline constexpr int kMaxStageInstructions = 256;

// Putting one index into another multiplies their weights, and a chain of reshapes and transposes
// does so at every link. Past this product it is also cheaper to store the value than to work out
// where each element is.
inline constexpr int64_t kMaxIndexCost = 400;

/// The weight of the heaviest expression in `index`, and at least 1.
int64_t index_cost(const std::vector<Expr>& index);

/// The stage that computes one value. A value that is updated has two definitions: its start, and
/// the update.
struct Definition {
  Stage stage;
  bool is_view = false;
  /// The positions in the graph of the nodes that the stage computes, in order.
  std::vector<int> nodes;
  /// The node among `nodes` whose loops the stage has. Messages name the stage by this node.
  int main_node = 0;
  Limits limits;

  ValueId result() const { return stage.store().ref; }
  /// The loads of `stage` and of `limits`. The pointers are valid until the definition changes.
  std::vector<const Instruction*> loads() const;
  int size() const { return static_cast<int>(stage.inner.size() + stage.body.size()); }
  /// The weight of the stage's heaviest index.
  int64_t greatest_index_cost() const;
  /// Whether the stage is a map with a point for each element. Such a map can be computed anywhere.
  bool is_plain_map() const;
  /// How often the innermost body runs.
  Expr iterations() const;
  void absorb_nodes(const Definition& other);
};

struct StageGraph {
  const graph::Graph& graph;
  sym::Facts& facts;
  /// Each definition comes after the definitions that it loads from.
  std::vector<Definition> definitions;
  std::vector<std::string> faults;

  /// Where in its value's memory a load or store goes.
  Expr offset(const Instruction& access) const;
  bool is_contiguous(const Instruction& access, Symbol index) const;
  /// Whether a contraction's right operand is a constant, or decodes constants.
  bool has_weights(const Stage& contraction) const;
  /// Whether the access reads several elements as one word: see `Element::load_word`.
  bool is_word(const Instruction& access) const {
    return access.index.size() > graph[access.ref].type.shape.size();
  }
  /// How the bytes of such a word lie in their value.
  struct WordForm {
    int64_t stride = 1;
    bool flips_sign = false;
  };
  WordForm word_form(const Instruction& load) const {
    return {load.index.back().offset(),
            is_signed(load.dtype) != is_signed(graph[load.ref].type.dtype)};
  }
  Expr element_count(ValueId value) const { return sym::product(graph[value].type.shape); }
  /// For each value, the position of its last definition, or kNone.
  std::vector<int> producers() const;
  /// The values that must be in memory, whatever fuses: the outputs, the values marked `is_stored`,
  /// and the values that are updated.
  std::vector<ValueId> stored_values() const;
  /// For each value, the values that its definitions or its host step read.
  std::vector<std::vector<ValueId>> operands() const;
  /// For each value, how many host steps have to run, one after the other, before the value exists.
  std::vector<int> phases() const;
  /// For each value, how many loads read it. Being a stored value counts as one load.
  std::vector<int> load_counts() const;

  /// Moves each definition that comes too late in front of the first definition that needs it.
  void restore_order();
};

StageGraph lower_graph(const graph::Graph& graph, sym::Facts& facts);

/// Computes a map where it is read, unless that would repeat work.
void inline_maps(StageGraph& stage_graph);

/// Moves a map to the end of the reduction or contraction that only this map reads.
void append_epilogues(StageGraph& stage_graph);

/// Drops the copies that move nothing in memory, and that are only read as words.
void read_words_in_place(StageGraph& stage_graph);

}  // namespace frit::fusion
