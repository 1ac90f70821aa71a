// The graph as stages over whole tensors, which is the representation that fusion rewrites.
#pragma once

#include <map>
#include <optional>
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

/// What fusion knows of a target that loads whole vectors from caches.
struct MemoryModel {
  /// How many float32s one vector has.
  int64_t lanes = 1;
  /// The largest cache that one thread has to itself.
  int64_t cache_bytes = 0;
};

/// The stage that computes one value. A value that is updated has two definitions: its start, and
/// the update.
struct Definition {
  Stage stage;
  enum class Role : uint8_t {
    kPlain,
    kView,   // see `Trait::kView`
    kTable,  // see `Trait::kTabulated`
    /// A Concat into which nothing is inlined, so that its parts can be written in place.
    kConcat,
    /// A Concat whose parts are written in place. The stage never runs, and only orders the steps.
    kAssembled,
    kTransposing,  // a copy that fusion has added
  } role = Role::kPlain;
  /// The positions in the graph of the nodes that the stage computes, in order.
  std::vector<int> nodes;
  /// The node among `nodes` whose loops the stage has. Messages name the stage by this node.
  int main_node = 0;
  Limits limits;

  bool is_view() const { return role == Role::kView; }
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
  /// A value that has no memory of its own, but is the part of `whole` that starts at `starts`.
  struct Part {
    ValueId whole = 0;
    std::vector<Expr> starts;
  };
  std::map<ValueId, Part> parts;

  /// The value whose memory holds this value.
  ValueId home(ValueId value) const;
  /// Where in the memory of its value's home a load or store goes.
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
void inline_maps(StageGraph& stage_graph, const std::optional<MemoryModel>& memory);

/// Moves a map to the end of the reduction or contraction that only this map reads.
void append_epilogues(StageGraph& stage_graph);

/// The map that copies a value to another of the same shape. The map counts as a part of `cause`.
Definition copy_between(const StageGraph& stage_graph, ValueId from, ValueId to,
                        const Definition& cause);

/// Splits the innermost loop of each map that divides the loop's index by a small number, as a
/// channel shuffle does. The map then interleaves a few plain loads.
void split_divided_loops(StageGraph& stage_graph);

/// Where a stage would gather an operand or scatter its result, adds a copy in the layout that
/// suits the stage. `graph` is the stage graph's own graph.
void add_transposes(StageGraph& stage_graph, graph::Graph& graph, const MemoryModel& memory);

/// Makes the parts of each kConcat definition lie in the definition's result.
void write_concats_in_place(StageGraph& stage_graph, graph::Graph& graph);

/// Drops the copies that move nothing in memory, and that are only read as words.
void read_words_in_place(StageGraph& stage_graph);

}  // namespace frit::fusion
