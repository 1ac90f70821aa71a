// Adding branches and loops to a graph state, by running the functions that write their bodies.
#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/ranges.h"
#include "builder/graph_state.h"
#include "builder/infer_statement.h"
#include "ops/ops.h"

namespace frit::builder {
namespace {

using graph::Draft;
using graph::ValueId;

GraphState::Body without_parameters(const Branch& branch, std::string_view user) {
  if (!branch) fail<InputError>("{}: one of its branches is an empty function", user);
  return [&branch](const std::vector<Value>& /*none*/) { return branch(); };
}

std::string layout_of(const Operand& operand) {
  const auto* value = std::get_if<Value>(&operand.content());
  return value != nullptr ? value->layout() : "";
}

// The layout that all the non-empty `layouts` agree on, or "" if there is no such layout.
std::string common_layout(std::vector<std::string> layouts) {
  std::erase(layouts, "");
  const bool agree =
      !layouts.empty() && std::ranges::count(layouts, layouts[0]) == count_of(layouts);
  return agree ? layouts[0] : "";
}

void expect_kept(const graph::PartialType& initial, const graph::PartialType& next, int position) {
  if (initial.dtype && next.dtype && initial.dtype != next.dtype) {
    fail<ModelError>("while_loop: value {} is {}, but the body gives {} for it", position,
                     dtype_name(*initial.dtype), dtype_name(*next.dtype));
  }
  if (initial.shape && next.shape && initial.shape->size() != next.shape->size()) {
    fail<ModelError>("while_loop: value {} has rank {}, but the body gives rank {} for it",
                     position, initial.shape->size(), next.shape->size());
  }
}

}  // namespace

std::vector<Value> GraphState::cond(const Value& condition, const Branch& then,
                                    const Branch& otherwise) {
  constexpr std::string_view kUser = "cond";
  return atomically([&] {
    checked_id(condition, kUser);
    const Value selector = truth(condition);
    const Traced if_true = trace({}, without_parameters(then, kUser), kUser);
    const Traced if_false = trace({}, without_parameters(otherwise, kUser), kUser);
    return branch(selector.shape() ? "If" : "frit.Cond", selector, {if_false, if_true}, kUser);
  });
}

std::vector<Value> GraphState::case_of(const Value& index, const std::vector<Branch>& branches) {
  constexpr std::string_view kUser = "case";
  if (branches.empty()) throw InputError("case: it needs at least one branch");
  const Draft::Value& given = draft_.values[checked_id(index, kUser)];
  if (const auto dtype = given.type.dtype; dtype && !kIntegerTypes.contains(*dtype)) {
    fail<ModelError>("case: its index is {}, but must be an integer", dtype_name(*dtype));
  }
  if (given.shape && !given.shape->empty()) {
    fail<ModelError>("case: its index has rank {}, but must be a scalar", given.shape->size());
  }
  return atomically([&] {
    const auto traced = [&](const Branch& each) {
      return trace({}, without_parameters(each, kUser), kUser);
    };
    return branch("frit.Case", index, map_to_vector(branches, traced), kUser);
  });
}

std::vector<Value> GraphState::while_loop(const Body& test, const Body& body,
                                          const std::vector<Operand>& values) {
  static constexpr std::string_view kUser = "while_loop";
  const auto lone_id = [&](const Operand& operand) {
    return to_id(operand, shared_dtype({describe(operand)}), kUser);
  };
  const auto test_truth = [&](const std::vector<Value>& carried) {
    return std::vector<Operand>{truth(value(lone_id(test(carried).at(0))))};
  };
  return atomically([&] {
    graph::Node node{.op = ops::registry().find("frit.While"),
                     .inputs = map_to_vector(values, lone_id)};
    node.axis_names = map_to_vector(values, layout_of);
    const auto with_layouts = [&](const Body& function) -> Body {
      return [&](std::vector<Value> carried) {
        for (int i = 0; i < count_of(carried); ++i) {
          carried[i] = value(carried[i].id_, layout_of(values[i]));
        }
        return function(carried);
      };
    };
    const Traced tested = trace(node.inputs, with_layouts(test_truth), kUser);
    add_output(tested.scope, std::get<Value>(tested.results[0].content()).id_);

    const Traced next = trace(node.inputs, with_layouts(body), kUser);
    if (next.results.size() != values.size()) {
      fail<ModelError>("while_loop: it has {} values, but the body gives {}", values.size(),
                       next.results.size());
    }
    const int outer = std::exchange(scope_, next.scope);
    for (int i = 0; i < count_of(values); ++i) {
      const graph::PartialType initial = draft_.values[node.inputs[i]].type;
      const ValueId id = to_id(next.results[i], initial.dtype, kUser);
      expect_kept(initial, draft_.values[id].type, i);
      add_output(next.scope, id);
    }
    scope_ = outer;
    std::vector<Value> results = add_statement(
        {.node = std::move(node), .bodies = {next.scope, tested.scope}}, count_of(values));
    for (int i = 0; i < count_of(results); ++i) {
      label(results[i], common_layout({layout_of(values[i]), layout_of(next.results[i])}));
    }
    return results;
  });
}

// Turns a condition into a bool scalar, using ONNX's own operators. A condition of unknown rank
// stays as it is, since only a call can tell which rule of truth applies.
Value GraphState::truth(const Value& condition) {
  const std::optional<std::vector<Dimension>> shape = condition.shape();
  if (!shape || (shape->empty() && condition.dtype() == DType::kBool)) return condition;
  if (shape->empty() && condition.dtype() == DType::kString) {
    const Tensor empty = Tensor::of_strings({}, std::array{std::string_view()});
    return call("Not", {call("Equal", {condition, empty}, {}, {})[0]}, {}, {})[0];
  }
  if (shape->empty()) return call("Cast", {condition}, {{"to", DType::kBool}}, {})[0];
  return call("Greater", {call("Size", {condition}, {}, {})[0], 0}, {}, {})[0];
}

// The sizes of carried values may change, so the body is written for any sizes.
GraphState::Traced GraphState::trace(const std::vector<ValueId>& carried, const Body& body,
                                     std::string_view user) {
  if (draft_.depth(scope_) == graph::kMaxNesting) {
    fail<ResourceError>("{}: branches and loops cannot nest more than {} deep", user,
                        graph::kMaxNesting);
  }
  sym::ShapeEnv outer_env = env_;
  const int outer = std::exchange(scope_, draft_.add_scope(scope_));
  std::vector<Value> parameters;
  for (const ValueId initial : carried) {
    Draft::Value parameter{
        .name = fmt::format("carried{}_{}", draft_.depth(outer), parameters.size()),
        .scope = scope_};
    set_type(parameter, of_any_size(draft_.values[initial].type, parameter.name, env_), env_);
    Draft::Port port{.declared = {.name = parameter.name}};
    port.value = draft_.add(std::move(parameter));
    parameters.push_back(value(port.value));
    draft_.scopes[scope_].inputs.push_back(std::move(port));
  }
  Traced traced{scope_, body(parameters)};
  for (Operand& result : traced.results) {
    // A tensor is copied now, since the next body may write to it.
    if (!describe(result).number) {
      result = value(to_id(result, std::nullopt, user), layout_of(result));
    }
  }
  scope_ = outer;
  env_ = std::move(outer_env);
  return traced;
}

void GraphState::add_output(int body, ValueId id) {
  const Draft::Value& value = draft_.values[id];
  const std::optional<DType> dtype = value.type.dtype;
  draft_.scopes[body].outputs.push_back(
      {{.name = value.name, .dtype = dtype.value_or(DType::kFloat32)}, dtype.has_value(), id});
}

std::vector<Value> GraphState::branch(std::string_view op, const Value& selector,
                                      const std::vector<Traced>& bodies, std::string_view user) {
  const int count = count_of(bodies[0].results);
  for (const Traced& body : bodies) {
    if (count_of(body.results) == count) continue;
    fail<ModelError>("{}: one branch gives {} results, but another gives {}", user,
                     body.results.size(), count);
  }
  if (count == 0) fail<ModelError>("{}: its branches give no result", user);
  const int outer = scope_;
  for (int i = 0; i < count; ++i) {
    const auto given = [&](const Traced& body) { return describe(body.results[i]); };
    const std::optional<DType> dtype = shared_dtype(map_to_vector(bodies, given));
    for (const Traced& body : bodies) {
      if (const std::optional<DType> own = given(body).dtype; own && own != dtype) {
        fail<ModelError>("{}: result {} is {} in one branch, but {} in another", user, i,
                         dtype_name(*own), dtype_name(*dtype));
      }
      scope_ = body.scope;
      add_output(body.scope, to_id(body.results[i], dtype, user));
    }
  }
  scope_ = outer;
  std::vector<Value> results = add_statement(
      {.node = {.op = ops::registry().find(op), .inputs = {selector.id_}},
       .bodies = map_to_vector(bodies, [](const Traced& body) { return body.scope; })},
      count);
  for (int i = 0; i < count; ++i) {
    const auto layout_in = [&](const Traced& body) { return layout_of(body.results[i]); };
    label(results[i], common_layout(map_to_vector(bodies, layout_in)));
  }
  return results;
}

void GraphState::label(Value& result, const std::string& layout) {
  graph::PartialType& type = draft_.values[result.id_].type;
  if (type.shape && type.shape->size() == layout.size()) type.layout = layout;
  result = value(result.id_);
}

}  // namespace frit::builder
