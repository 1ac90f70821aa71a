#include "builder/graph_state.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/ranges.h"
#include "base/text.h"
#include "builder/infer_call.h"
#include "graph/call.h"
#include "onnx/upgrade.h"
#include "ops/ops.h"
#include "reflection/reflection.h"
#include "tensor/tensor.h"

namespace frit::builder {
namespace {

using graph::Draft;
using graph::kAbsent;
using graph::ValueId;

const Draft::Port* find_port(const std::vector<Draft::Port>& ports, const std::string& name) {
  const auto found = std::ranges::find_if(
      ports, [&](const Draft::Port& port) { return port.declared.name == name; });
  return found == ports.end() ? nullptr : &*found;
}

std::string origin_of(const Draft::Statement& statement) {
  return fmt::format("{} ({})", in_quotes(statement.name), statement.node.op->short_name());
}

// The length of an operand that lists the sizes of a Split's parts.
std::optional<int64_t> count_of_parts(const Draft& draft, const graph::Node& node) {
  if (node.inputs.empty() || node.inputs.back() == kAbsent ||
      !node.op->input_at(count_of(node.inputs) - 1).gives_sizes) {
    return std::nullopt;
  }
  const std::optional<graph::Shape>& shape = draft.values[node.inputs.back()].type.shape;
  return shape && shape->size() == 1 ? shape->front().constant() : std::nullopt;
}

}  // namespace

std::string random_key_name(const Draft& draft, const Draft::Statement& statement) {
  const auto& attributes = statement.node.op->attributes();
  const bool is_random =
      std::ranges::find(attributes, "seed", &graph::AttributeDef::name) != attributes.end();
  const ValueId result = statement.node.outputs.empty() ? kAbsent : statement.node.outputs.front();
  return statement.name.empty() && is_random && result != kAbsent ? draft.values[result].name
                                                                  : statement.name;
}

GraphState::GraphState(Draft draft, Faults faults) : draft_(std::move(draft)) {
  std::vector<Draft::Statement*> nameless;
  for (Draft::Statement& statement : draft_.statements) {
    if (statement.scope == Draft::kNone) continue;
    if (statement.name.empty() || !statement_names_.insert(statement.name).second)
      nameless.push_back(&statement);
  }
  for (Draft::Statement* statement : nameless) {
    const std::string name = random_key_name(draft_, *statement);
    statement->name =
        take_name(name.empty() ? std::string(statement->node.op->short_name()) : name);
  }
  for (Draft::Statement& statement : draft_.statements)
    statement.node.origin = origin_of(statement);
  Draft::Scope& whole = draft_.scopes[Draft::kOutermost];
  for (Draft::Port& input : whole.inputs) declare(input);
  for (const int statement : whole.statements) infer_statement(draft_, statement, env_, faults);
  onnx::simplify_upgrades(draft_, ops::registry());
  for (Draft::Port& output : whole.outputs) {
    const Draft::Value& value = draft_.values[output.value];
    if (output.container) continue;
    if (!output.declared.shape) output.declared.shape = value.shape;
    if (output.has_dtype || !value.type.dtype) continue;
    output.declared.dtype = *value.type.dtype;
    output.has_dtype = true;
  }
}

GraphState& GraphState::of(const std::vector<Operand>& operands, std::string_view user) {
  for (const Operand& operand : operands) {
    if (const auto* value = std::get_if<Value>(&operand.content())) return of(*value);
  }
  fail<InputError>("{}: at least one operand must be a value of a graph", user);
}

std::vector<Value> GraphState::results(int statement) {
  std::vector<ValueId> ids = draft_.statements[statement].node.outputs;
  std::erase(ids, kAbsent);
  return map_to_vector(ids, [&](ValueId id) { return value(id); });
}

Value GraphState::input(TensorInfo declared) {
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

Value GraphState::constant(const Tensor& tensor) {
  expect_idle();
  return value(draft_.add_constant(reflection::to_constant(tensor)));
}

std::vector<Value> GraphState::call(std::string_view op, const std::vector<Operand>& operands,
                                    const Attributes& attributes, const NodeOptions& options) {
  const graph::OpDef& definition = reflection::find_definition(op);
  const std::string& user = definition.name();
  if (!definition.bodies().empty()) {
    fail<InputError>("{}: it has bodies, which only cond, case and while_loop can make", user);
  }
  if (definition.inputs().empty() && !operands.empty()) {
    fail<ModelError>("{}: it takes no operand", user);
  }
  return atomically([&] {
    graph::Node node{.op = &definition,
                     .attributes = reflection::to_graph_attributes(definition, attributes)};
    const auto given = map_to_vector(operands, [&](const Operand& each) { return describe(each); });
    for (int i = 0; i < count_of(operands); ++i) {
      ValueId id = kAbsent;
      if (given[i].is_tensor) id = to_id(operands[i], std::nullopt, user);
      if (given[i].number) id = draft_.add_constant(operand_constant(definition, given, i));
      if (id != kAbsent && reflection::wants_vector(definition.input_at(i))) id = as_vector(id);
      node.inputs.push_back(id);
      const auto* value = std::get_if<Value>(&operands[i].content());
      node.axis_names.push_back(value != nullptr ? value->layout() : "");
    }
    while (!node.inputs.empty() && node.inputs.back() == kAbsent) node.inputs.pop_back();
    node.axis_names.resize(node.inputs.size());
    const int results = reflection::result_count(definition, node.attributes,
                                                 count_of_parts(draft_, node), options.results);
    return add_statement({.name = options.name, .node = std::move(node)}, results);
  });
}

ValueId GraphState::as_vector(ValueId id) {
  if (draft_.values[id].type.shape != graph::Shape{}) return id;
  return call("Reshape", {value(id), integers({1})}, {}, {})[0].id_;
}

void GraphState::output(const std::string& name, const Operand& operand) {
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
    if (!value.type.dtype) fail<InputError>("{}: its dtype is unknown, so cast it first", user);
    whole.outputs.push_back({{name, *value.type.dtype, value.shape}, true, id});
    return std::vector<Value>();
  });
}

void GraphState::set_tag(int statement, const std::string& name, AttributeValue value) {
  if (name.empty()) throw InputError("a tag needs a name");
  if (auto* tensor = std::get_if<Tensor>(&value)) *tensor = dense_copy(*tensor);
  amend(statement).tags.insert_or_assign(name, std::move(value));
}

void GraphState::run_after(int statement, const Node& earlier) {
  const Draft::Statement& later = draft_.statements[statement];
  const auto refuse = [&](std::string_view reason) {
    fail<InputError>("node '{}' cannot run after '{}', which {}", later.name, earlier.name(),
                     reason);
  };
  if (earlier.state_.get() != this) refuse("belongs to another graph");
  if (earlier.id_ >= statement) refuse("was not added before it");
  const int scope = draft_.statements[earlier.id_].scope;
  if (scope == Draft::kNone) refuse("was made by a call that failed");
  if (later.scope != Draft::kNone && !draft_.encloses(scope, later.scope)) {
    refuse("exists only inside a branch or a loop");
  }
  if (std::ranges::count(later.node.inputs, kAbsent) == count_of(later.node.inputs)) {
    fail<UnsupportedError>("node '{}' has no operand, so it cannot wait for another", later.name);
  }
  append_unique(amend(statement).predecessors, earlier.id_);
}

void GraphState::expect_idle() const {
  if (is_inferring_) {
    throw InputError("an operator's definition cannot add to the graph that is calling it");
  }
}

void GraphState::expect_new_port(const std::string& name, std::string_view role) const {
  expect_idle();
  if (name.empty()) fail<InputError>("an {} needs a name", role);
  if (scope_ != Draft::kOutermost) {
    fail<InputError>("{} '{}' cannot be added inside a branch or a loop", role, name);
  }
  if (find_port(draft_.scopes[scope_].outputs, name) != nullptr) {
    fail<InputError>("the graph has an output '{}' already", name);
  }
}

ValueId GraphState::checked_id(const Value& value, std::string_view user) const {
  if (value.state_.get() != this) {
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

Given GraphState::describe(const Operand& operand) const {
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

ValueId GraphState::to_id(const Operand& operand, std::optional<DType> dtype,
                          std::string_view user) {
  if (const auto* value = std::get_if<Value>(&operand.content())) return checked_id(*value, user);
  if (const auto* tensor = std::get_if<Tensor>(&operand.content())) {
    return draft_.add_constant(reflection::to_constant(*tensor));
  }
  const std::optional<Scalar> number = describe(operand).number;
  if (!number) fail<InputError>("{}: it is given nothing where it needs a value", user);
  return draft_.add_constant(number_constant(*number, dtype, user));
}

std::string GraphState::take_name(const std::string& wanted) {
  std::string name = wanted;
  while (!statement_names_.insert(name).second)
    name = fmt::format("{}_{}", wanted, ++suffixes_[wanted]);
  return name;
}

void GraphState::declare(Draft::Port& input) {
  if (input.container) {
    const bool is_sequence = input.container->kind == ContainerInfo::Kind::kSequence;
    if (is_sequence) draft_.values[input.value].type.held_dtype = input.container->element.dtype;
    return;
  }
  const TensorInfo& declared = input.declared;
  graph::PartialType type{declared.dtype};
  if (declared.shape) type.shape.emplace();
  for (const Dimension& dimension : declared.shape.value_or(std::vector<Dimension>())) {
    graph::Shape& shape = *type.shape;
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
  set_type(draft_.values[input.value], std::move(type), env_);
}

std::vector<Value> GraphState::add_statement(Draft::Statement statement, int results) {
  statement.name = take_name(statement.name.empty() ? std::string(statement.node.op->short_name())
                                                    : statement.name);
  statement.scope = scope_;
  statement.node.origin = origin_of(statement);
  for (int i = 0; i < results; ++i) {
    const std::string name =
        results == 1 ? statement.name : fmt::format("{}:{}", statement.name, i);
    statement.node.outputs.push_back(draft_.add(Draft::Value{.name = name, .scope = scope_}));
  }
  const int id = draft_.add(std::move(statement));
  graph::conform_to_definition(draft_.statements[id].node);
  is_inferring_ = true;
  infer_statement(draft_, id, env_, Faults::kRefuse);
  is_inferring_ = false;
  return this->results(id);
}

Draft::Statement& GraphState::amend(int statement) {
  Draft::Statement& found = draft_.statements[statement];
  if (found.scope == Draft::kNone) {
    fail<InputError>("node '{}' was made by a call that failed", found.name);
  }
  if (scope_ != Draft::kOutermost)
    amendments_.push_back({statement, found.tags, found.predecessors});
  return found;
}

std::vector<Value> GraphState::atomically(const std::function<std::vector<Value>()>& change) {
  expect_idle();
  if (scope_ == Draft::kOutermost) amendments_.clear();
  const int scope = scope_;
  const size_t values = draft_.values.size();
  const int statements = count_of(draft_.statements);
  const size_t amendments = amendments_.size();
  sym::ShapeEnv env = env_;
  try {
    return change();
  } catch (...) {
    is_inferring_ = false;
    scope_ = scope;
    env_ = std::move(env);
    for (; amendments_.size() > amendments; amendments_.pop_back()) {
      Amendment& old = amendments_.back();
      draft_.statements[old.statement].tags = std::move(old.tags);
      draft_.statements[old.statement].predecessors = std::move(old.predecessors);
    }
    for (Draft::Value& value : std::span(draft_.values).subspan(values)) {
      value.scope = Draft::kNone;
      value.type.constant = nullptr;
    }
    for (Draft::Statement& statement : std::span(draft_.statements).subspan(statements)) {
      if (std::exchange(statement.scope, Draft::kNone) != Draft::kNone)
        statement_names_.erase(statement.name);
    }
    std::erase_if(draft_.scopes[scope].statements,
                  [&](int statement) { return statement >= statements; });
    suffixes_.clear();
    throw;
  }
}

}  // namespace frit::builder
