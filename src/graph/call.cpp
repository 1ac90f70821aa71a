#include "graph/call.h"

#include <algorithm>

#include "base/fail.h"
#include "base/ranges.h"
#include "base/text.h"
#include "graph/elements.h"
#include "graph/rows.h"

namespace frit::graph {
namespace {

void check_operands(const Node& node, std::span<const ValueId> given,
                    const std::vector<OperandDef>& wanted, std::string_view noun) {
  const bool is_variadic = !wanted.empty() && wanted.back().arity >= Arity::kVariadic;
  if (given.size() > wanted.size() && !is_variadic) {
    fail<ModelError>("node {} has {} {}s, but takes at most {}", node.origin, given.size(), noun,
                     wanted.size());
  }
  for (size_t i = 0; i < std::max(given.size(), wanted.size()); ++i) {
    const OperandDef& operand = wanted[std::min(i, wanted.size() - 1)];
    const bool is_lacking =
        i < given.size() ? given[i] == kAbsent : operand.arity != Arity::kAnyNumber;
    if (is_lacking && operand.arity != Arity::kOptional) {
      fail<ModelError>("node {} lacks its {} {}", node.origin, noun, operand.name);
    }
  }
}

// A list of integers serves for reals, and an empty list serves for texts too, since an empty list
// shows no type.
void convert_list(Attribute& value, const Attribute& wanted) {
  const auto* integers = std::get_if<Integers>(&value);
  if (integers == nullptr) return;
  if (std::holds_alternative<Reals>(wanted)) {
    value = map_to_vector(*integers, [](int64_t number) { return static_cast<double>(number); });
  } else if (std::holds_alternative<Texts>(wanted) && integers->empty()) {
    value = Texts();
  }
}

bool has_type(const Attribute& value, const AttributeDef& wanted) {
  if (!wanted.gives_elements) return wanted.value.index() == value.index();
  const auto* given = std::get_if<ConstantPtr>(&value);
  const ConstantPtr like = as_constant(wanted.value, {});
  return given != nullptr && (*given)->dtype() == like->dtype() &&
         (*given)->shape().size() == like->shape().size();
}

// An operator that does not expect a coded dtype would write numbers in the place of codes.
void check_dtype_attributes(const Call& call) {
  const OpDef& op = *call.node().op;
  for (const auto& [name, value] : call.node().attributes) {
    const auto* dtype = std::get_if<DType>(&value);
    if (dtype == nullptr || !is_coded(*dtype) || op.has(Trait::kMakesCodes)) continue;
    call.unsupported(fmt::format("has {} for its {}", dtype_name(*dtype), name));
  }
}

}  // namespace

bool Call::has(int operand) const {
  return operand < operand_count() && node_->inputs[operand] != kAbsent;
}

std::string_view Call::layout(int operand) const {
  return operand < count_of(node_->axis_names) ? node_->axis_names[operand] : std::string_view();
}

Scalar Call::number_attribute(std::string_view name) const {
  const Attribute& number = node_->attributes.find(name)->second;
  if (const auto* real = std::get_if<double>(&number))
    return Scalar::from_real(DType::kFloat64, *real);
  return Scalar::from_integer(DType::kInt64, std::get<int64_t>(number));
}

int checked_axis(const Node& node, int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    fail<ModelError>("node {} names axis {} of a tensor of rank {}", node.origin, axis, rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

int Call::axis(int64_t axis, int rank) const { return checked_axis(*node_, axis, rank); }

std::vector<int> Call::axes(const Integers& axes, int rank) const {
  std::vector<int> result;
  for (const int64_t given : axes) {
    if (contains(result, axis(given, rank))) invalid(fmt::format("names axis {} twice", given));
    result.push_back(axis(given, rank));
  }
  return result;
}

void Call::invalid(std::string_view problem) const {
  fail<ModelError>("node {} {}", node_->origin, problem);
}

void Call::unsupported(std::string_view problem) const {
  fail<UnsupportedError>("node {} {}, which Frit does not support", node_->origin, problem);
}

Shape Inference::broadcast(const Shape& a, const Shape& b) const {
  Shape result(std::max(a.size(), b.size()));
  for (size_t back = 1; back <= result.size(); ++back) {
    result[result.size() - back] = env_->broadcast(back <= a.size() ? a[a.size() - back] : Expr(1),
                                                   back <= b.size() ? b[b.size() - back] : Expr(1));
  }
  return result;
}

void conform_to_definition(Node& node) {
  check_operands(node, node.operands(), node.op->inputs(), "input");
  check_operands(node, node.outputs, node.op->outputs(), "output");
  const std::vector<BodyDef>& bodies = node.op->bodies();
  if (node.bodies.size() < bodies.size()) {
    fail<ModelError>("node {} lacks its {}", node.origin, bodies[node.bodies.size()].name);
  }
  if (node.bodies.size() > bodies.size() && (bodies.empty() || !bodies.back().is_repeated)) {
    fail<ModelError>("node {} has too many bodies", node.origin);
  }
  for (auto& [name, value] : node.attributes) {
    const auto wanted = std::ranges::find(node.op->attributes(), name, &AttributeDef::name);
    if (wanted == node.op->attributes().end()) {
      const std::string known =
          join(node.op->attributes(), ", ", [](const AttributeDef& each) { return each.name; });
      fail<ModelError>(
          "node {} has an unknown attribute '{}'. Its operator takes {}; data of your own goes in "
          "a tag",
          node.origin, name, known.empty() ? "none" : known);
    }
    convert_list(value, wanted->value);
    const bool is_number =
        std::holds_alternative<int64_t>(value) || std::holds_alternative<double>(value);
    if (wanted->gives_elements && wanted->value.index() == value.index()) {
      value = as_constant(value, node.origin);
    }
    if (wanted->is_number ? !is_number : !has_type(value, *wanted)) {
      fail<ModelError>("node {} has an attribute '{}' of the wrong type", node.origin, name);
    }
  }
  for (const auto& [name, value, presence, is_number, gives_elements] : node.op->attributes()) {
    if (presence == AttributeDef::Presence::kDefaulted && !node.attributes.contains(name)) {
      node.attributes.emplace(name, gives_elements ? as_constant(value, node.origin) : value);
    }
    if (presence == AttributeDef::Presence::kRequired && !node.attributes.contains(name)) {
      fail<ModelError>("node {} lacks its attribute '{}'", node.origin, name);
    }
  }
}

void check_dtypes_and_values(const Call& call, std::string_view target) {
  match_row(call, target);
  check_dtype_attributes(call);
  if (const ValueCheck& check = call.node().op->value_check()) check(call);
}

}  // namespace frit::graph
