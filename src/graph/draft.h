// A graph as its author wrote it, in code or in a file. Unlike a source graph, a draft keeps its
// nodes' names and tags and the nodes that nothing uses, and its bodies simply refer to outer
// values.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "frit/operators.h"
#include "graph/control_flow.h"
#include "graph/registry.h"

namespace frit::graph {

/// How deep bodies may nest. Reading, compiling and running all recurse into bodies. Exporters nest
/// fewer than ten deep.
inline constexpr int kMaxNesting = 64;

/// The `doc_string` and `metadata_props` of one part of a file. Frit keeps remarks for saving, and
/// does not interpret them.
struct Remarks {
  std::string description;
  std::vector<std::pair<std::string, std::string>> properties;
};
/// Null if there are no remarks. All the calls of one function share the remarks of the function's
/// nodes.
using RemarksPtr = std::shared_ptr<const Remarks>;

struct Draft {
  /// The scope of the graph itself. Every constant is in this scope.
  static constexpr int kOutermost = 0;
  static constexpr int kNone = -1;

  struct Value {
    /// The name may be empty, and need not be unique.
    std::string name;
    int scope = kOutermost;
    int producer = kNone;
    PartialType type;
    /// The shape of `type`, in the user's dimension names.
    std::optional<std::vector<Dimension>> shape;
    /// `remarks` come from the value's entry in `value_info`. `tensor_remarks` come from the
    /// initializer or Constant node that defined the value.
    RemarksPtr remarks;
    RemarksPtr tensor_remarks;

    bool is_constant() const { return producer == kNone && type.constant; }
  };

  struct Statement {
    std::string name;
    /// The node's inputs are its operands alone, with no captures, and the node's bodies are blank.
    Node node;
    int scope = kOutermost;
    /// The scope of each body.
    std::vector<int> bodies;
    frit::Attributes tags;
    /// The statements that this statement waits for. Each predecessor is earlier, and lies in this
    /// statement's scope or in an enclosing scope.
    std::vector<int> predecessors;
    RemarksPtr remarks;
  };

  struct Port {
    TensorInfo declared;
    bool has_dtype = false;
    ValueId value = kAbsent;
    /// For an input of the outermost scope: the constant that stands in if a call leaves the input
    /// out.
    ValueId default_value = kAbsent;
    /// The file's TypeProto, which may say more than `declared`: denotations, or a sequence.
    std::string type_message;
    RemarksPtr remarks;
    /// Whether an output of a body is a part of a packed sequence, which may grow in place.
    bool holds_sequence = false;
    /// Set if the port is declared as a sequence, a map or an optional. `declared` then has only
    /// the name.
    std::optional<ContainerInfo> container;

    bool has_default() const { return default_value != kAbsent; }
  };

  /// The graph, or a body.
  struct Scope {
    int parent = kNone;
    std::vector<Port> inputs;
    /// Each statement comes after the statements that it reads from or waits for.
    std::vector<int> statements;
    std::vector<Port> outputs;
    std::string name;
    RemarksPtr remarks;
    /// The file's TensorAnnotation messages.
    std::vector<std::string> annotations;
  };

  /// What saving needs to know of the file that a draft was read from, besides the draft's
  /// `metadata`.
  struct Origin {
    /// The highest version of ONNX's own domain among the file's nodes.
    int64_t opset = 0;
    std::string producer_version;
    RemarksPtr remarks;
  };

  ValueId add(Value value);
  ValueId add_constant(ConstantPtr constant, std::string name = {});
  /// Puts the statement last in its scope, and records the statement as the producer of its
  /// outputs.
  int add(Statement statement);
  int add_scope(int parent);

  /// Whether `outer` is `inner`, or lies around it.
  bool encloses(int outer, int inner) const;
  /// How many bodies lie around the scope's statements.
  int depth(int scope) const;

  std::vector<Value> values;
  std::vector<Statement> statements;
  std::vector<Scope> scopes{1};
  Metadata metadata;
  std::optional<Origin> origin;
};

/// What a body of a draft takes and gives, as `ports_of` says for a closed body.
BodyPorts ports_of(const Draft::Scope& body);

/// Makes the source graph to compile. A statement that waits for other statements gets an operand
/// through frit.After.
Graph to_source(const Draft& draft, const Registry& registry);

}  // namespace frit::graph
