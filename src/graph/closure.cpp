#include "graph/closure.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/ranges.h"
#include "graph/op_def.h"
#include "tensor/tensor.h"

namespace frit::graph {
namespace {

using sym::Source;
using sym::Symbol;

// The views, last first, that lead from a constant to the value. Empty if the value is not a view
// of a constant.
std::vector<const Node*> views_of_constants(const Graph& graph, ValueId id) {
  std::vector<const Node*> nodes;
  while (!graph[id].constant) {
    const Node* node = find_producer(graph, id);
    if (node == nullptr || !node->op->has(Trait::kView) || node->inputs.size() != 1 ||
        has_symbols(node->attributes)) {
      return {};
    }
    nodes.push_back(node);
    id = node->inputs[0];
  }
  return nodes;
}

// Gives the body's parameters numbers in the order of first use, so that variants which know the
// same facts about a body's inputs make equal graphs, and share one function.
class Closer {
 public:
  Closer(const Builder& builder, const Graph& body)
      : env_(builder.env()), outer_(builder.graph()), graph_(body) {
    graph_.inputs.clear();
  }

  /// Tells the body what is known of the outer value. Returns whether the port stays an input.
  bool bind(Port port, const Value& outer) {
    Value& inner = graph_[port.value];
    inner.type = {outer.type.dtype, translate(outer.type.shape, port)};
    inner.constant = outer.constant;
    if (outer.contents) inner.contents = translate(*outer.contents, port);
    if (outer.is_known()) return false;
    port.declared = {.name = port.declared.name, .dtype = outer.type.dtype};
    port.is_typed = outer.typing != Typing::kNone;
    graph_.inputs.push_back(std::move(port));
    return true;
  }

  /// A weight that the outer graph only transposes or slices would reach the body as data, and be
  /// packed anew at every call. So the body makes the weight from the constants itself.
  bool remake(ValueId inner, ValueId outer) {
    const std::optional<Integers> sizes = static_sizes(outer_[outer].type.shape);
    if (!sizes || element_count(*sizes) <= kMaxReadElements) return false;
    const std::vector<const Node*> makers = views_of_constants(outer_, outer);
    std::map<ValueId, ValueId> moved{{outer, inner}};
    const auto move_in = [&](ValueId& id) {
      if (!moved.contains(id)) moved[id] = graph_.add(outer_[id].constant ? outer_[id] : Value{});
      id = moved[id];
    };
    for (const Node* maker : makers) {
      Node& node = *graph_.nodes.insert(graph_.nodes.begin(), *maker);
      std::ranges::for_each(node.inputs, move_in);
      std::ranges::for_each(node.outputs, move_in);
    }
    return !makers.empty();
  }

  Body finish(int capture_count) {
    return {std::make_shared<const Graph>(std::move(graph_)), capture_count, std::move(arguments_)};
  }

 private:
  Shape translate(const Shape& outer, const Port& port) {
    Shape inner = env_.facts().simplify(outer);
    for (int axis = 0; axis < count_of(inner); ++axis) {
      for (const Symbol symbol : inner[axis].symbols()) {
        if (renamed_.contains(symbol)) continue;
        renamed_[symbol] = Symbol{Symbol::Kind::kSize, count_of(graph_.parameters)};
        const bool is_count = symbol.kind == Symbol::Kind::kIndex;
        graph_.parameters.push_back(is_count ? counted(port, axis) : passed(symbol));
      }
      inner[axis] = sym::substitute(inner[axis], renamed_);
    }
    return inner;
  }

  Source counted(const Port& port, int axis) const {
    return {.position = count_of(graph_.inputs),
            .axis = axis,
            .tensor = port.declared.name,
            .name = fmt::format("{}.shape[{}]", port.declared.name, axis),
            .is_inner = true,
            .is_data = true};
  }

  Source passed(Symbol symbol) {
    Source source = env_.contract().sources[symbol.id];
    if (source.kind == Source::Kind::kAbbreviation) {
      source.name = fmt::format("size{}", graph_.parameters.size());
    }
    source.kind = Source::Kind::kArgument;
    source.position = count_of(arguments_);
    source.meaning = 0;
    source.sign = 0;  // the other half of a signed number may stay outside the body
    arguments_.emplace_back(symbol);
    return source;
  }

  const sym::ShapeEnv& env_;
  const Graph& outer_;
  Graph graph_;
  sym::Substitution renamed_;
  Shape arguments_;
};

// Says a body's sizes in the symbols of the graph around it.
class Exporter {
 public:
  Exporter(sym::ShapeEnv& env, const BodyTypes& types, const Body& body)
      : env_(env), sources_(types.sources), arguments_(body.sizes) {}

  std::optional<Expr> outside(const Expr& size) {
    const auto is_outside = [&](Symbol symbol) { return add(symbol); };
    if (!std::ranges::all_of(size.symbols(), is_outside)) return std::nullopt;
    return env_.facts().simplify(sym::substitute(size, meanings_));
  }

 private:
  bool add(Symbol symbol) {
    if (meanings_.contains(symbol) || contains(hidden_, symbol)) return meanings_.contains(symbol);
    const Source& source = sources_[symbol.id];
    std::optional<Expr> meaning;
    if (source.kind == Source::Kind::kArgument) meaning = arguments_[source.position];
    if (source.kind == Source::Kind::kAbbreviation) {
      meaning = outside(source.meaning);
      // The checks that keep the size in range are made only if the body runs.
      if (meaning) meaning = env_.abbreviate(sym::clamp(*meaning, 0, sym::kMaxSize));
    }
    if (meaning) meanings_[symbol] = *meaning;
    if (!meaning) hidden_.push_back(symbol);
    return meaning.has_value();
  }

  sym::ShapeEnv& env_;
  const std::vector<Source>& sources_;
  const Shape& arguments_;
  sym::Substitution meanings_;
  std::vector<Symbol> hidden_;  // the symbols that only the body can work out
};

}  // namespace

void Closure::attach_to(Node& host_step) const {
  host_step.inputs.insert(host_step.inputs.end(), captures.begin(), captures.end());
  host_step.bodies.push_back(body);
}

Closure close(const Builder& builder, const Graph& body, std::span<const Value> parameters,
              std::span<const ValueId> captures) {
  Closer closer(builder, body);
  for (int i = 0; i < count_of(parameters); ++i) closer.bind(body.inputs[i], parameters[i]);
  std::vector<ValueId> kept;
  for (int i = 0; i < count_of(captures); ++i) {
    const Port& port = body.inputs[parameters.size() + i];
    if (closer.remake(port.value, captures[i])) continue;
    if (closer.bind(port, builder.graph()[captures[i]])) kept.push_back(captures[i]);
  }
  return {closer.finish(count_of(kept)), kept};
}

std::vector<PartialType> infer_results(Builder& builder, const Closure& closure) {
  const BodyTypes types = builder.infer_body(*closure.body.graph);
  Exporter exporter(builder.env(), types, closure.body);
  return map_to_vector(types.results, [&](PartialType result) {
    for (int axis = 0; result.shape && axis < count_of(*result.shape); ++axis) {
      const std::optional<Expr> outer = exporter.outside((*result.shape)[axis]);
      if (!outer) return PartialType{};
      (*result.shape)[axis] = *outer;
    }
    return result;
  });
}

Value value_of(const PartialType& type) {
  return value_of_type(type.shape ? std::optional(Type{*type.dtype, *type.shape}) : std::nullopt);
}

}  // namespace frit::graph
