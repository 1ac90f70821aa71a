// The one definition of an operator.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frit/operators.h"
#include "graph/graph.h"
#include "tensor/dtype.h"

namespace frit::loop {
struct Value;
}

namespace frit::graph {

class Call;
class Element;
class Expansion;
class Inference;
struct Handle;
struct NativeUse;

/// The properties that passes and other code ask an operator for, in place of its name.
enum class Trait : uint8_t {
  /// The operator costs no more than a copy: each element of the result stands for an element of an
  /// operand, or for a few.
  kView,
  /// The operator has one operand and no attribute, and gives the operand back if it is applied
  /// twice.
  kSelfInverse,
  /// The result takes more memory than the operands, so it is computed again after a cut.
  kWidens,
  /// The result has the same axes as any operand of the same rank, so one layout suits both.
  kKeepsAxes,
  /// Each element of the result depends only on the elements that broadcasting pairs with it.
  kElementwise,
  /// The operator permutes the axes of its operand by the attribute "perm".
  kPermutesAxes,
  /// The result is the operands one after the other, along the attribute "axis".
  kConcatenates,
  /// The result is operand 0, with operand 1 written from the starts in operand 2. The attributes
  /// "axis", "mode" and "used_length" have the meanings that `exec::WriteCache` gives them.
  kWritesCache,
  /// Operand 0 is [batch, channels, space...], and is read along its channels.
  kReadsImage,
  /// The result is [batch, channels, space...], and is written along its channels.
  kWritesImage,
  /// Operand 0 is [batch, channels, space...], and is read along its last axis.
  kReadsRows,
  /// The result is [batch, channels, space...], and is written along its last axis.
  kWritesRows,
  /// The result has the elements of its operand in their row-major order.
  kReshapes,
  /// The operator is no primitive, and its result has only elements of operand 0, in any order.
  kRearranges,
  /// The operator reads an image at other coordinates.
  kResamples,
  /// The result is a small table whose entries are each read many times, so it is never inlined.
  kTabulated,
  /// Any run of operands may be replaced by the operator's result for that run.
  kAssociative,
  /// With constant operands, the result is worked out ahead even if that takes more memory.
  kPrecomputed,
  /// The operator leaves some elements unwritten, so the result never becomes a constant.
  kPartial,
  /// An attribute may name a coded dtype for the result.
  kMakesCodes,
  /// The size of a result depends on data.
  kCounts,
  /// The operator takes a random key, which depends on how many keys its node has taken before.
  kRandom,
  /// Users may call the operator, although it is in the domain "frit".
  kPublished,
  /// The operator's meaning can change without any change to Frit.
  kFromUser,
  /// The operator decomposes into a primitive of its own, as a user's lowering does.
  kWrapsPrimitive,
  /// The operator is deprecated or foreign: it has no wrappers, and only its full name reaches it.
  kForFiles,
};

struct OperandDef {
  std::string name;
  Arity arity = Arity::kRequired;
  /// The dtypes that the operand may have. An operand without a set has the operator's one dtype.
  std::optional<DTypeSet> dtypes;
  bool gives_sizes = false;
  bool is_scalar = false;
  bool is_contiguous = false;
  bool is_like_first = false;
  bool is_factor = false;
};

struct AttributeDef {
  enum class Presence : uint8_t { kDefaulted, kOptional, kRequired };

  std::string name;
  Attribute value;  // the default if there is one, and the attribute's type in any case
  Presence presence = Presence::kDefaulted;
  /// Whether the attribute is an int64 or a double, which the operator reads with
  /// `Expansion::number`.
  bool is_number = false;
  /// Whether a node holds the attribute as a constant: see `OpDef::elements`.
  bool gives_elements = false;
};

struct BodyDef {
  std::string name;
  bool is_repeated = false;
  bool is_optional = false;
};

/// Refuses wrong attributes with `Call::invalid`. The check may look at dtypes, but not at shapes.
using ValueCheck = std::function<void(const Call&)>;
/// What a user would say of a call beside its operator's name, such as "3x3 depthwise".
using Detail = std::function<std::string(const Call&)>;
using ShapeRule = std::function<Type(Inference&)>;
using Lowering = std::function<loop::Value(Element&)>;
using Decomposition = std::function<std::vector<Handle>(Expansion&)>;
/// Gives a scalar: the position of the body to run, as a bool or an int64.
using Selector = std::function<Handle(Expansion&)>;
/// Describes a node's loop. The function reads only the node's attributes and its numbers of
/// operands and outputs.
using LoopSignature = std::function<exec::Repeat(const Node&)>;

/// An operator is computed in exactly one way. A *primitive* has a shape rule and a lowering, which
/// gives one element of its one result. Any other operator has a decomposition, from which the
/// operator's shapes follow. A native kernel, a branch and a loop each decompose into a host step.
class OpDef {
 public:
  /// ONNX's operators go by their own names, and any other operator by its domain, a dot and its
  /// name.
  OpDef(std::string name, std::string summary);
  OpDef(const OpDef&);
  ~OpDef();

  OpDef& input(std::string_view name, std::optional<DTypeSet> dtypes = {});
  OpDef& optional_input(std::string_view name, std::optional<DTypeSet> dtypes = {});
  /// A variadic input must be the last input.
  OpDef& variadic_input(std::string_view name, Arity arity = Arity::kVariadic,
                        std::optional<DTypeSet> dtypes = {});
  /// The input just added gives sizes or axes, so the compiler reads its elements.
  OpDef& giving_sizes();
  /// The input just added gives one size or axis, which ONNX wants as a scalar.
  OpDef& giving_a_size();
  /// The input just added is put in memory, row-major, before the operator reads it.
  OpDef& contiguous();
  /// ONNX wants the input just added in the first input's dtype. Frit takes other dtypes too, and
  /// casts.
  OpDef& like_first();
  /// The elements of the input just added are only ever factors in sums of products.
  OpDef& as_factor();
  OpDef& output(std::string_view name, Arity arity = Arity::kRequired);
  OpDef& body(std::string_view name);
  /// Declares a body of one input and one output, which changes nothing if a file leaves it out.
  OpDef& optional_body(std::string_view name);
  /// Declares a body that a node has one or more of. A repeated body must be the last body.
  OpDef& repeated_body(std::string_view name);

  /// What the operator's one dtype may be. By default, any dtype that is not coded is allowed.
  OpDef& dtypes(DTypeSet dtypes);
  /// Lists a row, for combinations that dtype sets cannot express. An operator that lists rows
  /// supports only the listed rows.
  OpDef& row(Row row);

  OpDef& attribute(std::string_view name, Attribute default_value);
  /// Adds an int64 or double attribute that a single call passes at launch, so that a new value
  /// compiles nothing.
  OpDef& number(std::string_view name, Attribute default_value);
  template <typename T>
  OpDef& optional_attribute(std::string_view name) {
    return add_attribute({std::string(name), T{}, AttributeDef::Presence::kOptional});
  }
  template <typename T>
  OpDef& required_attribute(std::string_view name) {
    return add_attribute({std::string(name), T{}, AttributeDef::Presence::kRequired});
  }
  /// Adds an optional list or text whose entries are elements, such as a vocabulary. A node holds
  /// the attribute as a constant, which is never copied however long it is, and whose strings the
  /// model's calls know.
  template <typename T>
  OpDef& elements(std::string_view name) {
    return add_attribute({.name = std::string(name),
                          .value = T{},
                          .presence = AttributeDef::Presence::kOptional,
                          .gives_elements = true});
  }
  OpDef& add_attribute(AttributeDef attribute);
  /// Adds a check, which runs after the dtypes are checked and before any shape is checked, and for
  /// every single call. Several checks run in the order in which they were added.
  OpDef& check(ValueCheck check);

  OpDef& trait(Trait trait);
  /// The detail of a model's operator, or of a primitive, becomes part of its kernel's title.
  OpDef& detail(Detail detail);
  OpDef& shape(ShapeRule rule);
  OpDef& lower(Lowering lowering);
  OpDef& decompose(const std::function<Handle(Expansion&)>& decomposition);
  /// Sets the decomposition of an operator with several results.
  OpDef& decompose_all(Decomposition decomposition);
  /// Makes the operator native, for work that no loop nest suits. A native operator cannot fuse.
  /// The kernel is null if each use brings its own kernel.
  OpDef& native(const std::function<NativeUse(Expansion&)>& use, exec::NativeKernel kernel);
  /// Sets the native kernel of an operator whose decomposition calls `Expansion::add_native` in
  /// some cases.
  OpDef& kernel(exec::NativeKernel kernel);
  /// Lets another operator, with the same operands and attributes, stand in for the calls to which
  /// `applies` says yes. Rules then never meet those calls under this operator's name.
  OpDef& overload(std::string_view other, bool (*applies)(const Call&));
  /// Says that body 0 runs again and again, and what the operands and results are to that loop.
  OpDef& loop(LoopSignature signature);
  /// Says that the node gives the results of one of its bodies, so that a pass may put that body in
  /// the node's place.
  OpDef& selector(Selector selector);

  const std::string& name() const { return name_; }
  /// The parts of the name before and after its last dot.
  std::string_view domain() const;
  std::string_view short_name() const;
  /// Whether files and users can reach the operator, and not only decompositions.
  bool is_public() const { return domain() != "frit" || has(Trait::kPublished); }
  bool is_native() const { return is_native_; }
  const std::string& summary() const { return summary_; }
  const std::vector<OperandDef>& inputs() const { return inputs_; }
  /// The definition of the operand at a position. All the operands of a variadic input share the
  /// last definition.
  const OperandDef& input_at(int position) const;
  const std::vector<OperandDef>& outputs() const { return outputs_; }
  const std::vector<AttributeDef>& attributes() const { return attributes_; }
  const std::vector<BodyDef>& bodies() const { return bodies_; }
  const std::string& body_name(int position) const;
  DTypeSet allowed_dtypes() const { return dtypes_; }
  const std::vector<Row>& listed_rows() const { return rows_; }
  bool has(Trait trait) const;
  const ValueCheck& value_check() const { return value_check_; }
  /// Empty if the operator has no detail.
  std::string detail_of(const Call& call) const { return detail_ ? detail_(call) : ""; }
  /// The name of the operator that stands in for this call. Empty if none does.
  std::string_view overload_for(const Call& call) const;
  const ShapeRule& shape_rule() const { return shape_rule_; }
  const Lowering& lowering() const { return lowering_; }
  const Decomposition& decomposition() const { return decomposition_; }
  const Selector& selector() const { return selector_; }
  const LoopSignature& loop_signature() const { return loop_signature_; }
  const std::shared_ptr<const exec::NativeOperator>& native_operator() const { return native_; }

 private:
  std::string name_;
  std::string summary_;
  std::vector<OperandDef> inputs_;
  std::vector<OperandDef> outputs_;
  std::vector<AttributeDef> attributes_;
  std::vector<BodyDef> bodies_;
  DTypeSet dtypes_ = kAllTypes;
  std::vector<Row> rows_;
  std::vector<Trait> traits_;
  std::vector<std::pair<std::string, bool (*)(const Call&)>> overloads_;
  bool is_native_ = false;
  ValueCheck value_check_;
  Detail detail_;
  ShapeRule shape_rule_;
  Lowering lowering_;
  Decomposition decomposition_;
  Selector selector_;
  LoopSignature loop_signature_;
  std::shared_ptr<const exec::NativeOperator> native_;
};

/// Whether the operator of a node has the trait, or an operator in one of the nodes' bodies has, at
/// any depth.
bool any_operator_has(std::span<const Node> nodes, Trait trait);

}  // namespace frit::graph
