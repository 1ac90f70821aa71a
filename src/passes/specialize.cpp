#include "passes/specialize.h"

#include <fmt/core.h>

#include <map>

#include "base/ranges.h"
#include "graph/builder.h"

namespace frit::passes {
namespace {

using graph::kAbsent;
using graph::ValueId;
using sym::Expr;

class InputSizes {
 public:
  InputSizes(const CallShapes& call, sym::ShapeEnv& env) : call_(call), env_(env) {}

  graph::Shape shape(const TensorInfo& declared, int input) {
    const std::vector<Dimension> dimensions =
        declared.shape ? *declared.shape
                       : std::vector<Dimension>((*call_)[input].size(), std::string());
    env_.set_asker("input '" + declared.name + "'");
    graph::Shape shape;
    for (const Dimension& dimension : dimensions) {
      const auto* name = std::get_if<std::string>(&dimension);
      const sym::Source source{
          .input = input, .axis = count_of(shape), .input_name = declared.name};
      shape.push_back(name != nullptr ? unknown(source, *name) : std::get<int64_t>(dimension));
    }
    return shape;
  }

 private:
  // Files often give one name to sizes that differ, so a shared name is a guard and no more.
  Expr unknown(sym::Source source, const std::string& name) {
    const auto earlier = named_.find(name);
    const bool has_own_name = !name.empty() && earlier == named_.end();
    source.name = has_own_name ? name : fmt::format("{}.shape[{}]", source.input_name, source.axis);
    const std::optional<int64_t> value =
        call_ ? std::optional((*call_)[source.input][source.axis]) : std::nullopt;
    const Expr size = env_.new_size(std::move(source), value);
    if (earlier != named_.end()) env_.guard(sym::equal(size, earlier->second));
    if (has_own_name) named_.emplace(name, size);
    return size;
  }

  const CallShapes& call_;
  sym::ShapeEnv& env_;
  std::map<std::string, Expr> named_;
};

}  // namespace

graph::Graph specialize(const graph::Graph& source, const CallShapes& call,
                        const graph::Registry& registry, sym::ShapeEnv& env) {
  graph::Builder builder(registry, env);
  std::vector<ValueId> rebuilt(source.values.size(), kAbsent);
  const auto translate = [&](ValueId id) {
    if (id == kAbsent) return kAbsent;
    if (rebuilt[id] == kAbsent) rebuilt[id] = builder.constant(source[id].constant).id;
    return rebuilt[id];
  };

  InputSizes sizes(call, env);
  for (int i = 0; i < count_of(source.inputs); ++i) {
    const auto& [declared, id] = source.inputs[i];
    rebuilt[id] = builder.input(declared, sizes.shape(declared, i)).id;
  }
  for (graph::Node node : source.nodes) {
    node.inputs = map_to_vector(node.inputs, translate);
    builder.set_origin(node.origin);
    const std::vector<graph::Handle> results = builder.call(node);
    for (int i = 0; i < count_of(node.outputs); ++i) {
      if (node.outputs[i] != kAbsent) rebuilt[node.outputs[i]] = results.at(i).id;
    }
  }
  for (const auto& [declared, id] : source.outputs) {
    builder.output(declared, {&builder, translate(id)});
  }
  return builder.finish();
}

}  // namespace frit::passes
