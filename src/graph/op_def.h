// The one definition of an operator, and the registry of them.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/dtype.h"
#include "graph/graph.h"

namespace frit::loop {
struct Value;
}

namespace frit::graph {

class Element;
class Expansion;
class Inference;
struct Handle;
struct NativeForm;

/// What passes may ask of a primitive, in place of its name.
enum class Trait : uint8_t {
  kView,          // does no arithmetic: each element is one of an operand's
  kKeepsAxes,     // its axes are those of any operand of the same rank, so one layout suits both
  kPermutesAxes,  // by its attribute "perm"
  kConvolves,     // operand 0 and the result are [batch, channels, space...]
};

enum class Arity : uint8_t {
  kRequired,
  kOptional,
  kVariadic,   // one or more
  kAnyNumber,  // none, too
};

struct OperandDef {
  std::string name;
  Arity arity = Arity::kRequired;
  /// Without a set of its own, it has the operator's one dtype.
  std::optional<DTypeSet> dtypes;
};

struct AttributeDef {
  enum class Presence : uint8_t { kDefaulted, kOptional, kRequired };

  std::string name;
  Attribute value;  // the default if it has one, and its type in any case
  Presence presence = Presence::kDefaulted;
};

struct BodyDef {
  std::string name;
  bool is_repeated = false;
};

using ShapeRule = std::function<Type(Inference&)>;
using Lowering = std::function<loop::Value(Element&)>;
using Decomposition = std::function<std::vector<Handle>(Expansion&)>;

/// Gives a scalar: the position of the body to run, as a bool or an int64.
using Selector = std::function<Handle(Expansion&)>;

/// An operator is computed in exactly one way. A *primitive* has a shape rule and a lowering, which
/// gives one element of its one result. Any other has a decomposition, and its shapes follow from
/// it. A native kernel, a branch and a loop each decompose into a routine.
class OpDef {
 public:
  OpDef(std::string name, std::string summary);
  OpDef(const OpDef&);
  ~OpDef();

  OpDef& input(std::string_view name, std::optional<DTypeSet> dtypes = {});
  OpDef& optional_input(std::string_view name, std::optional<DTypeSet> dtypes = {});
  /// It comes last.
  OpDef& variadic_input(std::string_view name, Arity arity = Arity::kVariadic,
                        std::optional<DTypeSet> dtypes = {});
  OpDef& body(std::string_view name);
  /// One or more. It comes last.
  OpDef& repeated_body(std::string_view name);
  OpDef& output(std::string_view name, Arity arity = Arity::kRequired);
  /// What the operator's one dtype may be. By default, any.
  OpDef& dtypes(DTypeSet dtypes);

  OpDef& attribute(std::string_view name, Attribute default_value);
  template <typename T>
  OpDef& optional_attribute(std::string_view name) {
    return add_attribute(name, T{}, AttributeDef::Presence::kOptional);
  }
  template <typename T>
  OpDef& required_attribute(std::string_view name) {
    return add_attribute(name, T{}, AttributeDef::Presence::kRequired);
  }

  OpDef& trait(Trait trait);
  OpDef& shape(ShapeRule rule);
  OpDef& lower(Lowering lowering);
  OpDef& decompose(const std::function<Handle(Expansion&)>& decomposition);
  /// For an operator with several results.
  OpDef& decompose_all(Decomposition decomposition);
  /// For work that no loop nest suits. It cannot fuse.
  OpDef& native(const std::function<NativeForm(Expansion&)>& form);
  /// Says that the results are those of one of the bodies, so that a pass may put that body in the
  /// node's place.
  OpDef& selector(Selector selector);

  const std::string& name() const { return name_; }
  const std::string& summary() const { return summary_; }
  const std::vector<OperandDef>& inputs() const { return inputs_; }
  const std::vector<OperandDef>& outputs() const { return outputs_; }
  const std::vector<AttributeDef>& attributes() const { return attributes_; }
  const std::vector<BodyDef>& bodies() const { return bodies_; }
  const std::string& body_name(int position) const;
  DTypeSet allowed_dtypes() const { return dtypes_; }
  bool has(Trait trait) const;
  const ShapeRule& shape_rule() const { return shape_rule_; }
  const Lowering& lowering() const { return lowering_; }
  const Decomposition& decomposition() const { return decomposition_; }
  const Selector& selector() const { return selector_; }

 private:
  OpDef& add_attribute(std::string_view name, Attribute value, AttributeDef::Presence presence);

  std::string name_;
  std::string summary_;
  std::vector<OperandDef> inputs_;
  std::vector<OperandDef> outputs_;
  std::vector<AttributeDef> attributes_;
  std::vector<BodyDef> bodies_;
  DTypeSet dtypes_ = kAllTypes;
  std::vector<Trait> traits_;
  ShapeRule shape_rule_;
  Lowering lowering_;
  Decomposition decomposition_;
  Selector selector_;
};

/// ONNX's operators go by their own names. Frit's have the prefix "frit.".
class Registry {
 public:
  /// Refuses a malformed or duplicate definition with a ModelError.
  void add(const OpDef& definition);
  /// Null if there is none. Definitions stay where they are.
  const OpDef* find(std::string_view name) const;

 private:
  std::map<std::string, OpDef, std::less<>> definitions_;
};

}  // namespace frit::graph
