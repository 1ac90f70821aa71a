#include "graph/control_flow.h"

#include <algorithm>

#include "base/fail.h"
#include "base/ranges.h"
#include "graph/call.h"
#include "graph/op_def.h"

namespace frit::graph {
namespace {

bool exists_outside(const Expr& size, const BodyEnd& body) {
  return std::ranges::all_of(size.symbols(),
                             [&](sym::Symbol each) { return each.id < body.outer_symbols; });
}

bool are_equal(const Expr& a, const Expr& b, const sym::Facts& facts) {
  return a == b || facts.proves(sym::equal(a, b));
}

// A size from outside the bodies that one axis of a result has in every body.
std::optional<Expr> common_size(std::span<const BodyEnd> bodies, int position, int axis) {
  const auto size_in = [&](const BodyEnd& body) { return (*body.results[position].shape)[axis]; };
  for (const BodyEnd& candidate : bodies) {
    Expr size = size_in(candidate);
    const auto has_size = [&](const BodyEnd& body) {
      return are_equal(size, size_in(body), body.facts);
    };
    if (exists_outside(size, candidate) && std::ranges::all_of(bodies, has_size)) return size;
  }
  return std::nullopt;
}

// Files declare a loop's counter and condition either as scalars or as vectors of one element.
PartialType one_element(DType dtype, const TensorInfo& declared) {
  return {dtype, Shape(declared.shape && declared.shape->size() == 1 ? 1 : 0, 1)};
}

}  // namespace

BodyPorts ports_of(const Body& body) {
  const std::span inputs(body.graph->inputs);
  return {declarations(inputs.first(inputs.size() - body.capture_count)),
          count_of(body.graph->outputs)};
}

void check_ports(const Node& node, int body, const BodyPorts& ports, int inputs, int outputs) {
  if (count_of(ports.inputs) == inputs && ports.output_count == outputs) return;
  fail<ModelError>("node {} has a {} with {} inputs and {} outputs, but needs {} and {}",
                   node.origin, node.op->body_name(body), ports.inputs.size(), ports.output_count,
                   inputs, outputs);
}

PartialType branch_result(std::span<const BodyEnd> bodies, int position, const NewSize& new_size) {
  const PartialType& first = bodies.front().results[position];
  std::optional<DType> dtype;
  bool has_one_rank = true;
  for (const BodyEnd& body : bodies) {
    const PartialType& result = body.results[position];
    // ONNX wants the dtypes to agree, so a body that tells nothing does not count against a dtype.
    if (dtype && result.dtype && dtype != result.dtype) return {};
    if (result.dtype) dtype = result.dtype;
    has_one_rank = has_one_rank && result.shape && result.shape->size() == first.shape->size();
  }
  if (!has_one_rank) return {dtype};
  Shape shape;
  for (int axis = 0; axis < count_of(*first.shape); ++axis) {
    const std::optional<Expr> size = common_size(bodies, position, axis);
    shape.push_back(size ? *size : new_size(position, axis));
  }
  return {dtype, std::move(shape)};
}

LoopTypes::LoopTypes(const Node& node, std::vector<PartialType> operands,
                     std::span<const BodyPorts> bodies)
    : node_(&node), signature_(node.op->loop_signature()(node)) {
  const int first_sequence = first_carried() + signature_.carried;
  check_ports(node, 0, bodies[0], first_sequence + count_of(signature_.sequences),
              signature_.first_carried_result() + count_of(node.outputs));
  if (bodies.size() > 1) check_ports(node, 1, bodies[1], signature_.carried, 1);
  if (signature_.counter_rank) {
    leading_ = {one_element(DType::kInt64, bodies[0].inputs[0]),
                one_element(DType::kBool, bodies[0].inputs[1])};
    signature_.counter_rank = count_of(*leading_[0].shape);
  }
  for (int i = first_carried(); i < count_of(operands); ++i) {
    const PartialType type{operands[i].dtype, std::move(operands[i].shape)};
    if (i < first_sequence) {
      carried_.push_back({type, std::vector<bool>(type.shape ? type.shape->size() : 0)});
    } else {
      sequences_.push_back(type);
    }
  }
}

std::vector<PartialType> LoopTypes::parameters(int body, const NewSize& new_size) const {
  std::vector<PartialType> types = body == 0 ? leading_ : std::vector<PartialType>();
  for (const Carried& carried : carried_) types.push_back(carried.type(count_of(types), new_size));
  for (int i = 0; body == 0 && i < count_of(sequences_); ++i) types.push_back(entry_of(i));
  return types;
}

bool LoopTypes::widen(const BodyEnd& iteration) {
  bool has_changed = false;
  for (int i = 0; i < count_of(carried_); ++i) {
    const PartialType& next = iteration.results[signature_.first_carried_result() + i];
    has_changed = carried_[i].widen(next, iteration.facts) || has_changed;
  }
  return has_changed;
}

void LoopTypes::forget_sizes() {
  for (Carried& carried : carried_) carried.changes.assign(carried.changes.size(), true);
}

void LoopTypes::forget_types() { std::ranges::fill(carried_, Carried{}); }

std::vector<PartialType> LoopTypes::results(const BodyEnd& iteration,
                                            const NewSize& new_size) const {
  std::vector<PartialType> types;
  for (const Carried& carried : carried_) types.push_back(carried.type(count_of(types), new_size));
  for (int i = 0; i < count_of(signature_.stacks); ++i) {
    types.push_back(stack_of(i, iteration, new_size));
  }
  return types;
}

Shape LoopTypes::stack_shape(int stack, Shape entry, const Expr& length) const {
  const int axis = checked_axis(*node_, signature_.stacks[stack].axis, count_of(entry) + 1);
  entry.insert(entry.begin() + axis, length);
  return entry;
}

PartialType LoopTypes::entry_of(int sequence) const {
  PartialType entry = sequences_[sequence];
  if (!entry.shape) return entry;
  const int axis =
      checked_axis(*node_, signature_.sequences[sequence].axis, count_of(*entry.shape));
  entry.shape->erase(entry.shape->begin() + axis);
  return entry;
}

// A stack is as long as the sequences. In a loop with no sequences, only running tells the stack's
// length.
PartialType LoopTypes::stack_of(int stack, const BodyEnd& iteration,
                                const NewSize& new_size) const {
  const int position = signature_.carried + stack;
  const PartialType& entry = iteration.results[signature_.first_carried_result() + position];
  if (!entry.shape) return {entry.dtype};
  Shape shape = stack_shape(stack, *entry.shape, 0);
  const int along = checked_axis(*node_, signature_.stacks[stack].axis, count_of(shape));
  for (int axis = 0; axis < count_of(shape); ++axis) {
    if (!exists_outside(shape[axis], iteration)) shape[axis] = new_size(position, axis);
  }
  if (sequences_.empty() || !sequences_[0].shape) {
    shape[along] = new_size(position, along);
  } else {
    const Shape& first = *sequences_[0].shape;
    shape[along] = first[checked_axis(*node_, signature_.sequences[0].axis, count_of(first))];
  }
  return {entry.dtype, std::move(shape)};
}

PartialType LoopTypes::Carried::type(int position, const NewSize& new_size) const {
  PartialType result = initial;
  for (int axis = 0; axis < count_of(changes); ++axis) {
    if (changes[axis]) (*result.shape)[axis] = new_size(position, axis);
  }
  return result;
}

// Gives up the sizes before the rank, since a body may well keep the rank once its sizes are free.
bool LoopTypes::Carried::widen(const PartialType& next, const sym::Facts& facts) {
  if (initial.dtype && next.dtype && next.dtype != initial.dtype) {
    *this = {};
    return true;
  }
  if (!initial.shape) return false;
  const std::vector<bool> before = changes;
  const bool keeps_rank = next.shape && next.shape->size() == changes.size();
  for (int axis = 0; axis < count_of(changes); ++axis) {
    changes[axis] = changes[axis] || !keeps_rank ||
                    !are_equal((*initial.shape)[axis], (*next.shape)[axis], facts);
  }
  if (keeps_rank || changes != before) return changes != before;
  *this = {{initial.dtype}};
  return true;
}

}  // namespace frit::graph
