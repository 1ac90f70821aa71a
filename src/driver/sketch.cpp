#include "driver/sketch.h"

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "base/ranges.h"
#include "base/tensor.h"
#include "base/text.h"
#include "driver/definitions.h"
#include "driver/sketch_calls.h"
#include "driver/sketch_types.h"
#include "graph/call.h"
#include "onnx/upgrade.h"
#include "ops/ops.h"

namespace frit::driver {
namespace {

using graph::Draft;
using graph::kAbsent;
using graph::ValueId;

const Draft::Port* find_port(const std::vector<Draft::Port>& ports, const std::string& name) {
  const auto found = std::ranges::find_if(
      ports, [&](const Draft::Port& port) { return port.declared.name == name; });
  return found == ports.end() ? nullptr : &*found;
}

std::string origin_of(const Draft::Step& step) {
  return fmt::format("{} ({})", in_quotes(step.name), step.node.op->short_name());
}

// The length of an operand that lists the sizes of a Split's parts.
std::optional<int64_t> count_of_parts(const Draft& draft, const graph::Node& node) {
  if (node.inputs.empty() || node.inputs.back() == kAbsent ||
      !node.op->input_at(count_of(node.inputs) - 1).gives_sizes) {
    return std::nullopt;
  }
  const std::optional<graph::Shape>& shape = draft.values[node.inputs.back()].estimate.shape;
  return shape && shape->size() == 1 ? shape->front().constant() : std::nullopt;
}

}  // namespace

std::string drawing_name(const Draft& draft, const Draft::Step& step) {
  const auto& attributes = step.node.op->attributes();
  const bool draws =
      std::ranges::find(attributes, "seed", &graph::AttributeDef::name) != attributes.end();
  const ValueId result = step.node.outputs.empty() ? kAbsent : step.node.outputs.front();
  return step.name.empty() && draws && result != kAbsent ? draft.values[result].name : step.name;
}

Sketch::Sketch(Draft draft) : draft_(std::move(draft)) {
  std::vector<Draft::Step*> nameless;
  for (Draft::Step& step : draft_.steps) {
    if (step.scope == Draft::kNone) continue;
    if (step.name.empty() || !step_names_.insert(step.name).second) nameless.push_back(&step);
  }
  for (Draft::Step* step : nameless) {
    const std::string name = drawing_name(draft_, *step);
    step->name = take_name(name.empty() ? std::string(step->node.op->short_name()) : name);
  }
  for (Draft::Step& step : draft_.steps) step.node.origin = origin_of(step);
  Draft::Scope& whole = draft_.scopes[Draft::kOutermost];
  for (Draft::Port& input : whole.inputs) declare(input);
  for (const int step : whole.steps) estimate_step(draft_, step, env_, Faults::kLeave);
  onnx::simplify_upgrades(draft_, ops::registry());
  for (Draft::Port& output : whole.outputs) {
    const Draft::Value& value = draft_.values[output.value];
    if (!output.declared.shape) output.declared.shape = value.shape;
    if (output.has_dtype || !value.estimate.dtype) continue;
    output.declared.dtype = *value.estimate.dtype;
    output.has_dtype = true;
  }
}

Sketch& Sketch::of(const std::vector<Operand>& operands, std::string_view user) {
  for (const Operand& operand : operands) {
    if (const auto* value = std::get_if<Value>(&operand.content())) return of(*value);
  }
  fail<InputError>("{}: at least one operand must be a value of a graph", user);
}

std::vector<Value> Sketch::results(int step) {
  std::vector<ValueId> ids = draft_.steps[step].node.outputs;
  std::erase(ids, kAbsent);
  return map_to_vector(ids, [&](ValueId id) { return value(id); });
}

Value Sketch::input(TensorInfo declared) {
  expect_new_port(declared.name, "input");
  Draft::Scope& whole = draft_.scopes[Draft::kOutermost];
  if (find_port(whole.inputs, declared.name) != nullptr) {
    fail<InputError>("the graph has an input '{}' already", declared.name);
  }
  for (int axis = 0; declared.shape && axis < count_of(*declared.shape); ++axis) {
    Dimension& dimension = (*declared.shape)[axis];
    const auto* size = std::get_if<int64_t>(&dimension);
    if (size != nullptr && (*size < -1 || *size > sym::kMaxSize)) {
      fail<InputError>("input '{}' cannot have {} on axis {}", declared.name, *size, axis);
    }
    if (size != nullptr && *size == -1) dimension = "";
  }
  const ValueId id = draft_.add(Draft::Value{.name = declared.name});
  declare(whole.inputs.emplace_back(Draft::Port{std::move(declared), true, id}));
  return value(id);
}

Value Sketch::constant(const Tensor& tensor) {
  expect_idle();
  return value(draft_.add_constant(to_constant(tensor)));
}

std::vector<Value> Sketch::call(std::string_view op, const std::vector<Operand>& operands,
                                const Attributes& attributes, const NodeOptions& options) {
  const graph::OpDef& definition = find_definition(op);
  const std::string& user = definition.name();
  if (!definition.bodies().empty()) {
    fail<InputError>("{}: it has bodies, which only cond, case and while_loop can make", user);
  }
  if (definition.inputs().empty() && !operands.empty()) {
    fail<ModelError>("{}: it takes no operand", user);
  }
  return atomically([&] {
    graph::Node node{.op = &definition, .attributes = to_graph_attributes(definition, attributes)};
    const auto given = map_to_vector(operands, [&](const Operand& each) { return describe(each); });
    for (int i = 0; i < count_of(operands); ++i) {
      ValueId id = kAbsent;
      if (given[i].is_tensor) id = to_id(operands[i], std::nullopt, user);
      if (given[i].number) id = draft_.add_constant(operand_constant(definition, given, i));
      if (id != kAbsent && wants_vector(definition.input_at(i))) id = as_vector(id);
      node.inputs.push_back(id);
      const auto* value = std::get_if<Value>(&operands[i].content());
      node.axis_names.push_back(value != nullptr ? value->layout() : "");
    }
    while (!node.inputs.empty() && node.inputs.back() == kAbsent) node.inputs.pop_back();
    node.axis_names.resize(node.inputs.size());
    const int results =
        result_count(definition, node.attributes, count_of_parts(draft_, node), options.results);
    return add_step({.name = options.name, .node = std::move(node)}, results);
  });
}

ValueId Sketch::as_vector(ValueId id) {
  if (draft_.values[id].estimate.shape != graph::Shape{}) return id;
  return call("Reshape", {value(id), integers({1})}, {}, {})[0].id_;
}

void Sketch::output(const std::string& name, const Operand& operand) {
  expect_new_port(name, "output");
  const std::string user = fmt::format("output '{}'", name);
  atomically([&] {
    const ValueId id = to_id(operand, shared_dtype({describe(operand)}), user);
    Draft::Scope& whole = draft_.scopes[Draft::kOutermost];
    const Draft::Port* input = find_port(whole.inputs, name);
    if (input != nullptr && input->value != id) {
      fail<InputError>("{}: an input has that name, and is another value", user);
    }
    const Draft::Value& value = draft_.values[id];
    if (!value.estimate.dtype) fail<InputError>("{}: its dtype is unknown, so cast it first", user);
    whole.outputs.push_back({{name, *value.estimate.dtype, value.shape}, true, id});
    return std::vector<Value>();
  });
}

void Sketch::set_tag(int step, const std::string& name, AttributeValue value) {
  if (name.empty()) throw InputError("a tag needs a name");
  if (auto* tensor = std::get_if<Tensor>(&value)) *tensor = dense_copy(*tensor);
  amend(step).tags.insert_or_assign(name, std::move(value));
}

void Sketch::run_after(int step, const Node& earlier) {
  const Draft::Step& later = draft_.steps[step];
  const auto refuse = [&](std::string_view reason) {
    fail<InputError>("node '{}' cannot run after '{}', which {}", later.name, earlier.name(),
                     reason);
  };
  if (earlier.sketch_.get() != this) refuse("belongs to another graph");
  if (earlier.id_ >= step) refuse("was not added before it");
  const int scope = draft_.steps[earlier.id_].scope;
  if (scope == Draft::kNone) refuse("was made by a call that failed");
  if (later.scope != Draft::kNone && !draft_.encloses(scope, later.scope)) {
    refuse("exists only inside a branch or a loop");
  }
  if (std::ranges::count(later.node.inputs, kAbsent) == count_of(later.node.inputs)) {
    fail<UnsupportedError>("node '{}' has no operand, so it cannot wait for another", later.name);
  }
  append_unique(amend(step).predecessors, earlier.id_);
}

void Sketch::expect_idle() const {
  if (is_estimating_) {
    throw InputError("an operator's definition cannot add to the graph that is calling it");
  }
}

void Sketch::expect_new_port(const std::string& name, std::string_view role) const {
  expect_idle();
  if (name.empty()) fail<InputError>("an {} needs a name", role);
  if (scope_ != Draft::kOutermost) {
    fail<InputError>("{} '{}' cannot be added inside a branch or a loop", role, name);
  }
  if (find_port(draft_.scopes[scope_].outputs, name) != nullptr) {
    fail<InputError>("the graph has an output '{}' already", name);
  }
}

ValueId Sketch::checked_id(const Value& value, std::string_view user) const {
  if (value.sketch_.get() != this) {
    fail<InputError>("{}: it is given a value that belongs to another graph", user);
  }
  const Draft::Value& found = draft_.values[value.id_];
  if (found.scope == Draft::kNone) {
    fail<InputError>("{}: it is given a value that was made by a call that failed", user);
  }
  if (!draft_.encloses(found.scope, scope_)) {
    fail<InputError>("{}: it is given '{}', which exists only inside another branch or loop", user,
                     found.name);
  }
  return value.id_;
}

Given Sketch::describe(const Operand& operand) const {
  const Operand::Content& content = operand.content();
  if (const auto* value = std::get_if<Value>(&content)) return {true, value->dtype()};
  if (const auto* tensor = std::get_if<Tensor>(&content)) return {true, tensor->dtype()};
  if (const auto* truth = std::get_if<bool>(&content)) {
    return {.number = Scalar::from_integer(DType::kBool, *truth ? 1 : 0)};
  }
  if (const auto* integer = std::get_if<int64_t>(&content)) {
    return {.number = Scalar::from_integer(DType::kInt64, *integer)};
  }
  if (const auto* real = std::get_if<double>(&content)) {
    return {.number = Scalar::from_real(DType::kFloat64, *real)};
  }
  return {};
}

ValueId Sketch::to_id(const Operand& operand, std::optional<DType> dtype, std::string_view user) {
  if (const auto* value = std::get_if<Value>(&operand.content())) return checked_id(*value, user);
  if (const auto* tensor = std::get_if<Tensor>(&operand.content())) {
    return draft_.add_constant(to_constant(*tensor));
  }
  const std::optional<Scalar> number = describe(operand).number;
  if (!number) fail<InputError>("{}: it is given nothing where it needs a value", user);
  return draft_.add_constant(number_constant(*number, dtype, user));
}

std::string Sketch::take_name(const std::string& wanted) {
  std::string name = wanted;
  while (!step_names_.insert(name).second) name = fmt::format("{}_{}", wanted, ++suffixes_[wanted]);
  return name;
}

void Sketch::declare(Draft::Port& input) {
  const TensorInfo& declared = input.declared;
  graph::Estimate estimate{declared.dtype};
  if (declared.shape) estimate.shape.emplace();
  for (const Dimension& dimension : declared.shape.value_or(std::vector<Dimension>())) {
    graph::Shape& shape = *estimate.shape;
    const auto* name = std::get_if<std::string>(&dimension);
    if (name == nullptr) {
      shape.emplace_back(std::get<int64_t>(dimension));
    } else if (name->empty()) {
      shape.push_back(unknown_size(env_, declared.name, count_of(shape)));
    } else {
      const auto [named, is_new] = named_sizes_.try_emplace(*name);
      if (is_new) named->second = env_.new_size({.name = *name}, std::nullopt);
      shape.push_back(named->second);
    }
  }
  set_estimate(draft_.values[input.value], std::move(estimate), env_);
}

std::vector<Value> Sketch::add_step(Draft::Step step, int results) {
  step.name = take_name(step.name.empty() ? std::string(step.node.op->short_name()) : step.name);
  step.scope = scope_;
  step.node.origin = origin_of(step);
  for (int i = 0; i < results; ++i) {
    const std::string name = results == 1 ? step.name : fmt::format("{}:{}", step.name, i);
    step.node.outputs.push_back(draft_.add(Draft::Value{.name = name, .scope = scope_}));
  }
  const int id = draft_.add(std::move(step));
  graph::conform_to_definition(draft_.steps[id].node);
  is_estimating_ = true;
  estimate_step(draft_, id, env_, Faults::kRefuse);
  is_estimating_ = false;
  return this->results(id);
}

Draft::Step& Sketch::amend(int step) {
  Draft::Step& found = draft_.steps[step];
  if (found.scope == Draft::kNone) {
    fail<InputError>("node '{}' was made by a call that failed", found.name);
  }
  if (scope_ != Draft::kOutermost) amendments_.push_back({step, found.tags, found.predecessors});
  return found;
}

std::vector<Value> Sketch::atomically(const std::function<std::vector<Value>()>& change) {
  expect_idle();
  if (scope_ == Draft::kOutermost) amendments_.clear();
  const int scope = scope_;
  const size_t values = draft_.values.size();
  const int steps = count_of(draft_.steps);
  const size_t amendments = amendments_.size();
  sym::ShapeEnv env = env_;
  try {
    return change();
  } catch (...) {
    is_estimating_ = false;
    scope_ = scope;
    env_ = std::move(env);
    for (; amendments_.size() > amendments; amendments_.pop_back()) {
      Amendment& old = amendments_.back();
      draft_.steps[old.step].tags = std::move(old.tags);
      draft_.steps[old.step].predecessors = std::move(old.predecessors);
    }
    for (Draft::Value& value : std::span(draft_.values).subspan(values)) {
      value.scope = Draft::kNone;
      value.estimate.constant = nullptr;
    }
    for (Draft::Step& step : std::span(draft_.steps).subspan(steps)) {
      if (std::exchange(step.scope, Draft::kNone) != Draft::kNone) step_names_.erase(step.name);
    }
    std::erase_if(draft_.scopes[scope].steps, [&](int step) { return step >= steps; });
    suffixes_.clear();
    throw;
  }
}

}  // namespace frit::driver
