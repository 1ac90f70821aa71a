// Adds small values to a stage graph, such as the range of keys that each query sees. All the
// layers of a model ask for the same tables, and each table is computed once.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "fusion/stage_graph.h"
#include "loop/builder.h"
#include "sym/substitute.h"

namespace frit::fusion {

struct Table {
  /// Loads the table's element at the axes for which the table was asked.
  Instruction element;

  /// The element at other indices.
  loop::Value at(loop::Builder& builder, const sym::Substitution& indices = {}) const;
};

class Tables {
 public:
  using Axes = std::vector<loop::Axis>;
  struct Term {
    Op combine;  // kMin or kMax
    loop::Value value;
  };
  using Element = std::function<loop::Value(loop::Builder&)>;
  using Terms = std::function<std::vector<Term>(loop::Builder&)>;
  using Finish = std::function<loop::Value(const std::vector<loop::Value>& totals)>;

  /// `graph` is the stage graph's own.
  Tables(StageGraph& stage_graph, graph::Graph& graph) : stage_graph_(stage_graph), graph_(graph) {}

  /// Messages name the stages from now on by this node.
  void work_for(int node) { node_ = node; }

  /// A table has only those of the axes on which its elements depend.
  Table map(const Axes& axes, const Element& element);
  Table reduce(const Axes& axes, const Axes& reduced, const Terms& terms, const Finish& finish);

  /// Makes a value that is no table of the kinds above. `define` gives the value its stages.
  ValueId declare(const graph::Type& type, const std::vector<int>& layout = {});
  void define(Stage stage, Limits limits = {});
  /// Gives a declared value a map over all its elements.
  void fill(ValueId value,
            const std::function<loop::Value(loop::Builder&, const std::vector<Expr>&)>& element);

  /// Puts the new stages into the stage graph, which moves its definitions.
  void finish();

 private:
  Table add(Stage stage, loop::Builder& body, loop::Value element);

  StageGraph& stage_graph_;
  graph::Graph& graph_;
  int node_ = 0;
  std::map<std::string, ValueId> known_;
  std::vector<Definition> added_;
};

/// Adds a loop and gives its index, which is 0 if there is only one point.
Expr add_loop(std::vector<loop::Axis>& axes, const Expr& extent, sym::Facts& facts);

/// The axes on which the body depends.
std::vector<loop::Axis> axes_used_by(const loop::Body& body, std::vector<loop::Axis> axes);

/// Is the same for stages that differ only in the numbers of their indices.
std::string canonical_text(Stage stage);

/// A map over all the elements of `value`.
Stage map_over(ValueId id, const graph::Value& value, sym::Facts& facts,
               const std::function<loop::Value(loop::Builder&, const std::vector<Expr>&)>& element);

}  // namespace frit::fusion
