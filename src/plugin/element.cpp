// The bodies of op::Element, and the primitive that runs a user's lowering.
#include <algorithm>
#include <array>

#include "base/ranges.h"
#include "base/text.h"
#include "graph/digest.h"
#include "graph/fold.h"
#include "plugin/definition.h"
#include "plugin/writer.h"

namespace frit::op {
namespace {

using detail::CallState;
using detail::Mistake;
using detail::Writer;
using sym::Expr;

// The primitive's own attributes. No user's attribute has a dot in its name.
constexpr const char* kDType = "frit.dtype";
constexpr const char* kShape = "frit.shape";
constexpr const char* kGiven = "frit.given";
constexpr const char* kLayouts = "frit.layouts";
// Nodes whose attributes print alike are merged, and a long tensor prints only its type.
constexpr const char* kTensors = "frit.tensors";

Scalar leaf(const CallState& state, DType dtype, std::function<loop::Value(Writer&)> write) {
  return detail::make_scalar(
      {.dtype = compute_type(dtype), .scope = state.scope, .write = std::move(write)});
}

loop::Value truth(Writer& out) {
  return out.builder().literal(frit::Scalar::from_integer(DType::kBool, 1));
}

// The load gives zero, and touches no memory, where the index is out of range.
struct MaskedLoad {
  loop::Value is_inside;
  graph::Index index;
};

MaskedLoad locate(Writer& out, int position, const Index& index) {
  MaskedLoad load{truth(out), map_to_vector(index, [&](const Size& at) { return out.write(at); })};
  const graph::Shape shape = out.element().shape(position);
  for (int axis = 0; axis < count_of(shape); ++axis) {
    load.is_inside = load.is_inside & out.builder().test(sym::at_least(load.index[axis], 0));
    load.is_inside = load.is_inside & out.builder().test(sym::less(load.index[axis], shape[axis]));
  }
  return load;
}

// Whether each size of the operand equals the result's size or is 1. The shape rule's requirements
// usually prove this condition.
loop::Value broadcasts(Writer& out, int position) {
  const graph::Shape shape = out.element().shape(position);
  const graph::Shape& result = out.element().result().shape;
  const sym::Facts& facts = out.builder().facts();
  loop::Value fits = truth(out);
  for (size_t back = 1; back <= shape.size(); ++back) {
    const Expr& size = shape[shape.size() - back];
    const sym::Condition is_full = sym::equal(size, result[result.size() - back]);
    const sym::Condition is_one = sym::equal(size, 1);
    if (facts.proves(is_full) || facts.proves(is_one)) continue;
    const loop::Value first = out.builder().test(is_full);
    fits = fits & (first | out.builder().test(is_one));
  }
  return fits;
}

int position_for_index(const CallState& state, InputId input, const Index& index) {
  const int position = state.passed.position(state.op, input);
  if (count_of(index) != state.call.rank(position)) {
    fail<Mistake>("gives {} indices for '{}', whose rank is {}", index.size(),
                  state.op.input_at(position).name, state.call.rank(position));
  }
  return position;
}

loop::Value lower(const detail::UserDefinition& definition, graph::Element& element) {
  CallState state(detail::Role::kLowering, definition, element);
  const auto& layouts = element.attribute<std::string>(kLayouts);
  state.layouts = {};
  for (size_t begin = 0; begin < layouts.size(); begin += state.layouts.back().size() + 1) {
    state.layouts.push_back(layouts.substr(begin, layouts.find(',', begin) - begin));
  }
  state.passed = {element.attribute<graph::Integers>(kGiven), count_of(state.layouts)};
  Writer writer(element, state.scope);
  state.writer = &writer;
  loop::Value result;
  state.run([&] {
    Element given(state);
    result = writer.finish(definition.lowering(given));
  });
  return result;
}

// The primitive has the user's operator's name and fixed attributes, and takes the call's padded
// operands.
graph::OpDef primitive_of(const detail::DefinitionPtr& definition) {
  graph::OpDef primitive(definition->declared.name(), definition->declared.summary());
  for (const graph::AttributeDef& attribute : definition->declared.attributes()) {
    if (!attribute.is_number) primitive.add_attribute(attribute);
  }
  // Only the shape rule `broadcast_operands` is known to leave each axis where it is.
  const auto* rule = definition->shape_rule.target<decltype(&broadcast_operands)>();
  if (rule != nullptr && *rule == broadcast_operands) primitive.trait(graph::Trait::kKeepsAxes);
  return primitive.variadic_input("operands", Arity::kAnyNumber, frit::kAllTypes)
      .output("result")
      .required_attribute<DType>(kDType)
      .required_attribute<graph::Shape>(kShape)
      .required_attribute<graph::Integers>(kGiven)
      .required_attribute<std::string>(kLayouts)
      .optional_attribute<std::string>(kTensors)
      .shape([](graph::Inference& call) {
        return graph::Type{call.attribute<DType>(kDType), call.attribute<graph::Shape>(kShape)};
      })
      .lower([definition](graph::Element& element) { return lower(*definition, element); });
}

graph::Attributes primitive_attributes(const CallState& state, const graph::Type& result) {
  graph::Attributes attributes{
      {kDType, result.dtype},
      {kShape, result.shape},
      {kGiven, state.passed.is_given},
      {kLayouts, join(state.layouts, "", [](const std::string& each) { return each + ","; })}};
  std::string tensors;
  for (const graph::AttributeDef& wanted : state.op.attributes()) {
    const auto found = state.call.node().attributes.find(wanted.name);
    if (wanted.is_number || found == state.call.node().attributes.end()) continue;
    attributes.insert(*found);
    const auto* tensor = std::get_if<ConstantPtr>(&found->second);
    if (tensor != nullptr) tensors += content_key(graph::constant_value(*tensor));
  }
  if (!tensors.empty()) attributes[kTensors] = tensors;
  return attributes;
}

struct LoweredWay {
  detail::DefinitionPtr definition;
  std::shared_ptr<const graph::OpDef> primitive;

  std::vector<graph::Handle> operator()(graph::Expansion& call) const {
    CallState state(detail::Role::kShapeRule, *definition, call);
    graph::Type result;
    state.run([&] {
      Inference given(state);
      result = state.checked(definition->shape_rule(given));
    });
    const auto id_of = [](graph::Handle operand) { return operand.id; };
    return call.builder().call({.op = primitive.get(),
                                .inputs = map_to_vector(padded_operands(call, state.passed), id_of),
                                .outputs = {0},
                                .attributes = primitive_attributes(state, result)});
  }
};

}  // namespace

graph::Decomposition detail::lowered_way(const DefinitionPtr& definition) {
  return LoweredWay{definition, std::make_shared<const graph::OpDef>(primitive_of(definition))};
}

Type Element::result() const {
  const graph::Type& type = state_.writer->element().result();
  return {type.dtype, detail::to_public(type.shape, state_.scope)};
}

Index Element::index() const {
  return detail::to_public(state_.writer->element().index(), state_.scope);
}

Scalar Element::input(InputId input) const {
  const int position = state_.passed.position(state_.op, input);
  const std::string& name = state_.op.input_at(position).name;
  if (rank(position) > count_of(state_.writer->element().index())) {
    fail<Mistake>("broadcasts '{}' to a result of lower rank", name);
  }
  return leaf(state_, dtype(position), [position, name](Writer& out) {
    const loop::Value fits = broadcasts(out, position);
    out.element().check(fits, "cannot broadcast its input " + name + " to its result");
    return out.element().load(position, out.element().broadcast_index(position), fits);
  });
}

Scalar Element::load(InputId input, const Index& index) const {
  const int position = position_for_index(state_, input, index);
  const std::string& name = state_.op.input_at(position).name;
  return leaf(state_, dtype(position), [position, index, name](Writer& out) {
    const MaskedLoad load = locate(out, position, index);
    out.element().check(load.is_inside, "reads its input " + name + " out of range");
    return out.element().load(position, load.index, load.is_inside);
  });
}

Scalar Element::load_or(InputId input, const Index& index, const Scalar& fill) const {
  const int position = position_for_index(state_, input, index);
  const auto is_inside = [position, index](Writer& out) {
    return locate(out, position, index).is_inside;
  };
  const auto masked = [position, index](Writer& out) {
    const MaskedLoad load = locate(out, position, index);
    return out.element().load(position, load.index, load.is_inside);
  };
  return select(leaf(state_, DType::kBool, is_inside), leaf(state_, dtype(position), masked), fill);
}

Scalar Element::number(std::string_view name) const {
  const int position = state_.passed.number_position(state_.op, name);
  return detail::make_scalar(
      {.dtype = state_.call.dtype(position),
       .is_plain = true,
       .scope = state_.scope,
       .write = [position](Writer& out) { return out.element().input(position); }});
}

Scalar Element::scalar(const Size& size) const {
  return leaf(state_, DType::kInt64,
              [size](Writer& out) { return out.builder().index(out.write(size)); });
}

Scalar Element::scalar(const Condition& condition) const {
  return leaf(state_, DType::kBool, [condition](Writer& out) {
    return out.builder().test(
        {detail::relation_of(condition), out.write(condition.left), out.write(condition.right)});
  });
}

Size Element::position(const Scalar& integer, const Size& extent) const {
  if (!frit::kIntegerTypes.contains(integer.dtype())) {
    fail<Mistake>("takes a position from {}", dtype_name(integer.dtype()));
  }
  const Expr limit = state_.writer->extent(extent);
  const Scalar wide = cast(integer, DType::kInt64);
  const Scalar is_inside = (wide >= 0) & (wide < scalar(extent));
  const auto checked = [wide, is_inside](Writer& out) {
    out.element().check(out.write(is_inside), "has an index that is out of range");
    return out.write(wide);
  };
  return state_.writer->position(leaf(state_, DType::kInt64, checked), limit);
}

void Element::check(const Scalar& condition, std::string_view problem) const {
  detail::need_bool(condition, "check");
  state_.writer->element().check(state_.writer->write(condition), problem);
}

Scalar Element::reduce(Combine combine, const Shape& extents,
                       const std::function<Scalar(const Index&)>& term) const {
  constexpr std::array kOps{loop::Op::kAdd, loop::Op::kMul, loop::Op::kMin, loop::Op::kMax};
  const loop::Value total =
      state_.writer->reduce(kOps.at(static_cast<size_t>(combine)), extents, term);
  return leaf(state_, total.type(), [total](Writer& /*out*/) { return total; });
}

}  // namespace frit::op
