#include "ops/operands.h"

#include <fmt/format.h>

#include "base/text.h"
#include "ops/common.h"

namespace frit::ops {
namespace {

void check_rank(const graph::Call& call, int operand, int rank) {
  if (call.rank(operand) == rank) return;
  call.invalid(fmt::format("needs {} for its input {}",
                           rank == 1 ? "a vector" : fmt::format("rank {}", rank),
                           input_name(call, operand)));
}

}  // namespace

const std::string& input_name(const graph::Call& call, int operand) {
  return call.node().op->inputs()[operand].name;
}

void require_shape(const Inference& call, int operand, const Shape& shape) {
  if (!call.has(operand)) return;
  check_rank(call, operand, count_of(shape));
  for (int axis = 0; axis < count_of(shape); ++axis) {
    call.env().require(sym::equal(call.shape(operand)[axis], shape[axis]),
                       "a fitting shape for " + input_name(call, operand));
  }
}

Handle needed_input(const Expansion& call, int operand) {
  if (!call.has(operand)) call.invalid("lacks its input " + input_name(call, operand));
  return call.input(operand);
}

Handle ranked_input(const Expansion& call, int operand, int rank) {
  const Handle input = needed_input(call, operand);
  check_rank(call, operand, rank);
  return input;
}

Handle shaped_input(const Expansion& call, int operand, const Shape& shape) {
  require_shape(call, operand, shape);
  return needed_input(call, operand);
}

Handle one_element_input(const Expansion& call, int operand) {
  call.env().require(sym::equal(sym::product(call.shape(operand)), 1),
                     "one element in its input " + input_name(call, operand));
  return call.input(operand);
}

Handle scalar_input(const Expansion& call, int operand) {
  return reshape(one_element_input(call, operand), {});
}

Expr size_input(const Expansion& call, int operand) {
  one_element_input(call, operand);
  return call.sizes(operand)[0];
}

Handle per_channel(const Expansion& call, int operand, Handle x) {
  check_rank(call, operand, 1);
  call.env().require(sym::equal(call.shape(operand)[0], x.shape()[1]),
                     "an element of " + input_name(call, operand) + " for each channel");
  Shape shape(x.rank() - 1, 1);
  shape[0] = x.shape()[1];
  return reshape(call.input(operand), shape);
}

void require_fits(const Inference& call, const Shape& operand, const Shape& shape) {
  if (operand.size() > shape.size()) call.invalid("has an input of too high a rank");
  // A size that is known not to be 1 cannot stretch, so it has to equal the result's size.
  // Requiring that equality takes no guard.
  for (size_t from_end = 1; from_end <= operand.size(); ++from_end) {
    const Expr& size = operand[operand.size() - from_end];
    if (!call.env().facts().proves(sym::not_equal(size, 1))) continue;
    call.env().require(sym::equal(shape[shape.size() - from_end], size),
                       "inputs that fit its result");
  }
  const Shape both = call.broadcast(shape, operand);
  for (int axis = 0; axis < count_of(shape); ++axis) {
    call.env().require(sym::equal(both[axis], shape[axis]), "inputs that fit its result");
  }
}

ConstantPtr elements_attribute(const graph::Call& call, std::string_view name) {
  const ConstantPtr found = call.has_attribute(name) ? call.attribute<ConstantPtr>(name) : nullptr;
  return found && found->size() > 0 ? found : nullptr;
}

ConstantPtr one_of_attributes(const graph::Call& call,
                              std::initializer_list<std::string_view> names) {
  std::vector<ConstantPtr> found =
      map_to_vector(names, [&](std::string_view name) { return elements_attribute(call, name); });
  std::erase(found, nullptr);
  if (found.size() == 1) return found[0];
  call.invalid(fmt::format("needs elements in {}{}", names.size() > 1 ? "exactly one of " : "",
                           join(names, ", ")));
}

void check_choice(const graph::Call& call, std::string_view attribute,
                  std::initializer_list<std::string_view> choices) {
  const auto& given = call.attribute<std::string>(attribute);
  if (contains(choices, given)) return;
  call.invalid(fmt::format("has the {} '{}', which is none of {}", attribute, given,
                           fmt::join(choices, ", ")));
}

}  // namespace frit::ops
