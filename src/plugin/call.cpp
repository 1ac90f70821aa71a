// The bodies of op::Call, op::ShapedCall and op::Inference.
#include <algorithm>

#include "base/ranges.h"
#include "plugin/definition.h"
#include "reflection/reflection.h"

namespace frit::op {
namespace {

using detail::CallState;
using detail::Mistake;
using graph::AttributeDef;

const AttributeDef& attribute_named(const graph::OpDef& op, std::string_view name) {
  const auto found = std::ranges::find(op.attributes(), name, &AttributeDef::name);
  if (found == op.attributes().end()) {
    fail<Mistake>("asks for an attribute '{}', which the definition does not have", name);
  }
  return *found;
}

const graph::Attribute& read(const CallState& state, std::string_view name) {
  if (attribute_named(state.op, name).is_number && state.role != detail::Role::kValueCheck) {
    fail<Mistake>("reads the number '{}' as an attribute, which only a value check may", name);
  }
  if (!state.call.has_attribute(name)) {
    fail<Mistake>("reads the attribute '{}', which this call leaves out", name);
  }
  return state.call.node().attributes.find(name)->second;
}

template <typename T>
const T& read_as(const CallState& state, std::string_view name, std::string_view kind) {
  if (const T* value = std::get_if<T>(&read(state, name))) return *value;
  fail<Mistake>("reads the attribute '{}' as {}, which it is not", name, kind);
}

graph::Shape checked_shape(const CallState& state, const Shape& shape) {
  return map_to_vector(shape, [&](const Size& size) { return state.checked(size); });
}

}  // namespace

namespace detail {

std::optional<int> Passed::find(const graph::OpDef& op, InputId input) const {
  const std::vector<graph::OperandDef>& inputs = op.inputs();
  const auto named = std::ranges::find(inputs, input.name, &graph::OperandDef::name);
  if (!input.position && named == inputs.end()) {
    fail<Mistake>("asks for an input '{}', which the definition does not have", input.name);
  }
  const int position = input.position.value_or(static_cast<int>(named - inputs.begin()));
  const bool is_variadic = !inputs.empty() && inputs.back().arity >= Arity::kVariadic;
  if (position < 0 || (position >= count_of(inputs) && !is_variadic)) {
    fail<Mistake>("asks for input {}, which the definition does not have", position);
  }
  if (position >= operand_count || is_given[position] == 0) return std::nullopt;
  return position;
}

int Passed::position(const graph::OpDef& op, InputId input) const {
  if (const std::optional<int> found = find(op, input)) return *found;
  fail<Mistake>("uses input {}, which this call leaves out",
                input.position ? std::to_string(*input.position) : fmt::format("'{}'", input.name));
}

std::optional<int> Passed::find_number(const graph::OpDef& op, std::string_view name) const {
  const AttributeDef& number = attribute_named(op, name);
  if (!number.is_number) fail<Mistake>("takes the attribute '{}' for a number", name);
  const auto earlier = std::span(op.attributes().data(), &number);
  const auto position = operand_count + std::ranges::count(earlier, true, &AttributeDef::is_number);
  return is_given[position] != 0 ? std::optional<int>(position) : std::nullopt;
}

int Passed::number_position(const graph::OpDef& op, std::string_view name) const {
  if (const std::optional<int> found = find_number(op, name)) return *found;
  fail<Mistake>("reads the number '{}', which this call leaves out", name);
}

Passed passed_by(const graph::Call& call) {
  Passed passed{.operand_count = call.operand_count()};
  for (int i = 0; i < call.operand_count(); ++i) passed.is_given.push_back(call.has(i) ? 1 : 0);
  for (const AttributeDef& attribute : call.node().op->attributes()) {
    if (!attribute.is_number) continue;
    const bool is_late = contains(call.node().numbers, attribute.name);
    passed.is_given.push_back(is_late || call.has_attribute(attribute.name) ? 1 : 0);
  }
  return passed;
}

std::vector<graph::Handle> padded_operands(const graph::Expansion& call, const Passed& passed) {
  std::vector<graph::Handle> operands = call.inputs();
  for (const AttributeDef& attribute : call.node().op->attributes()) {
    if (!attribute.is_number) continue;
    const bool is_given = passed.is_given[operands.size()] != 0;
    operands.push_back(is_given ? call.number(attribute.name) : graph::Handle());
  }
  for (graph::Handle& operand : operands) {
    if (operand.id == graph::kAbsent) operand = call.builder().scalar({});
  }
  return operands;
}

CallState::CallState(Role its_role, const UserDefinition& definition, const graph::Call& its_call)
    : role(its_role), op(definition.declared), call(its_call), passed(passed_by(call)) {
  for (int i = 0; i < call.operand_count(); ++i) layouts.emplace_back(call.layout(i));
}

CallState::CallState(Role its_role, const UserDefinition& definition,
                     const graph::Expansion& its_call)
    : CallState(its_role, definition, static_cast<const graph::Call&>(its_call)) {
  expansion = &its_call;
  contents.resize(call.operand_count());
  for (int i = 0; i < call.operand_count(); ++i) {
    if (!call.has(i) || !op.input_at(i).gives_sizes) continue;
    if (is_float(call.dtype(i)))
      call.invalid("needs integers for its input " + op.input_at(i).name);
    contents[i] = expansion->contents(i);
  }
}

void CallState::run(const std::function<void()>& work) const {
  run_guarded(role, op.name(), call.node().origin, work);
}

sym::Expr CallState::checked(const Size& size) const {
  const SizeState& state = Access::state(size);
  common_scope(scope, state.scope);
  for (const sym::Expr& divisor : state.divisors) {
    expansion->env().require(sym::at_least(divisor, 1), "a positive divisor for a size");
  }
  return state.expr;
}

graph::Type CallState::checked(const Type& type) const {
  if (is_coded(type.dtype)) fail<Mistake>("gives a result of {}", dtype_name(type.dtype));
  const graph::Shape shape = checked_shape(*this, type.shape);
  for (const sym::Expr& size : shape) {
    expansion->env().require(sym::at_least(size, 0), "no negative size in its result");
  }
  return {type.dtype, shape};
}

}  // namespace detail

int Call::operand_count() const { return state_.passed.operand_count; }

bool Call::has(InputId input) const { return state_.passed.find(state_.op, input).has_value(); }

DType Call::dtype(InputId input) const {
  return state_.call.dtype(state_.passed.position(state_.op, input));
}

std::string Call::layout(InputId input) const {
  return state_.layouts[state_.passed.position(state_.op, input)];
}

bool Call::has_attribute(std::string_view name) const {
  return attribute_named(state_.op, name).is_number
             ? state_.passed.find_number(state_.op, name).has_value()
             : state_.call.has_attribute(name);
}

AttributeValue Call::attribute(std::string_view name) const {
  return reflection::to_public_attribute(read(state_, name));
}

int64_t Call::integer(std::string_view name) const {
  const bool is_real = std::holds_alternative<double>(read(state_, name));
  if (is_real && attribute_named(state_.op, name).is_number) {
    invalid(fmt::format("needs an integer for its attribute '{}'", name));
  }
  return read_as<int64_t>(state_, name, "an integer");
}

double Call::real(std::string_view name) const {
  const auto* whole = std::get_if<int64_t>(&read(state_, name));
  return whole != nullptr ? static_cast<double>(*whole) : read_as<double>(state_, name, "a real");
}

std::string Call::text(std::string_view name) const {
  return read_as<std::string>(state_, name, "text");
}

std::vector<int64_t> Call::integers(std::string_view name) const {
  return read_as<graph::Integers>(state_, name, "integers");
}

std::vector<double> Call::reals(std::string_view name) const {
  return read_as<graph::Reals>(state_, name, "reals");
}

std::vector<std::string> Call::texts(std::string_view name) const {
  return read_as<graph::Texts>(state_, name, "texts");
}

void Call::invalid(std::string_view problem) const { state_.call.invalid(problem); }

Shape ShapedCall::shape(InputId input) const {
  return detail::to_public(state_.call.shape(state_.passed.position(state_.op, input)),
                           state_.scope);
}

int ShapedCall::rank(InputId input) const {
  return state_.call.rank(state_.passed.position(state_.op, input));
}

int ShapedCall::axis(int64_t axis, int rank) const { return state_.call.axis(axis, rank); }

void Inference::require(const Condition& condition, std::string_view need) const {
  state_.expansion->env().require({detail::relation_of(condition), state_.checked(condition.left),
                                   state_.checked(condition.right)},
                                  need);
}

Shape Inference::broadcast(const Shape& a, const Shape& b) const {
  const graph::Shape first = checked_shape(state_, a);
  return detail::to_public(state_.expansion->broadcast(first, checked_shape(state_, b)),
                           state_.scope);
}

Shape Inference::contents(InputId input) const {
  const int position = state_.passed.position(state_.op, input);
  if (!state_.contents[position]) {
    fail<Mistake>("asks for the contents of '{}', which is not giving_sizes",
                  state_.op.input_at(position).name);
  }
  return detail::to_public(*state_.contents[position], state_.scope);
}

int64_t Inference::pin(const Size& size) const {
  return state_.expansion->env().pin(state_.checked(size));
}

Type broadcast_operands(const Inference& call) {
  Shape shape;
  for (int i = 0; i < call.operand_count(); ++i) {
    if (call.has(i)) shape = call.broadcast(shape, call.shape(i));
  }
  return {call.dtype(0), shape};
}

}  // namespace frit::op
