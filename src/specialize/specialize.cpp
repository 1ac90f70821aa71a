#include "specialize/specialize.h"

#include <algorithm>
#include <unordered_set>

#include "base/fail.h"
#include "base/ranges.h"
#include "base/text.h"
#include "graph/closure.h"
#include "graph/expansion.h"
#include "specialize/cut.h"
#include "specialize/select_branches.h"
#include "specialize/signature.h"

namespace frit::specialize {
namespace {

using graph::Graph;
using graph::Handle;
using graph::kAbsent;
using graph::Node;
using graph::ValueId;

// A size that is heavier than this gets a symbol. Along a chain of layers, each size could
// otherwise hold all the sizes before it, and take longer to reason about.
constexpr int64_t kMaxSizeWeight = 48;

graph::Builder::Setting setting_for(const Request& request, std::span<const View> inputs) {
  return {
      .inputs = request.call != nullptr ? std::optional(inputs) : std::nullopt,
      .infer_body = [&request](const Graph& body) { return infer_body(request.registry, body); },
      .target = request.target};
}

// A kernel copies a small tensor as quickly as a host step would hand its buffer on.
bool is_small(const graph::Type& type) {
  return sym::product(type.shape).constant().value_or(INT64_MAX) <= graph::kMaxReadElements;
}

// Takes the source's nodes in order. A node that needs what only running can tell is put off, and
// so is every node that depends on such a node. So a cut comes as late as it can, and all the nodes
// that were put off share one cut.
class Specializer {
 public:
  Specializer(const Request& request, sym::ShapeEnv& env)
      : request_(request),
        worklist_(request.source),
        views_(request.call != nullptr ? request.call->views() : std::vector<View>()),
        builder_(request.registry, env, setting_for(request, views_)),
        signature_(request, builder_) {
    for (int i = 0; i < count_of(request.source.inputs); ++i)
      inputs_[request.source.inputs[i].value] = i;
    while (std::optional<Node> node = worklist_.next()) {
      if (select(*node)) continue;
      const bool is_rebuilt = rebuild(*node);
      if (is_rebuilt && computes_from_constants(*node)) fixed_.insert(node->outputs[0]);
      if (!is_rebuilt || is_repeated_after_cut(*node)) put_off_.push_back(*node);
      unselected_.push_back(std::move(*node));
    }
  }

  /// What is known of each output without a cut.
  std::vector<graph::PartialType> outputs() {
    return map_to_vector(worklist_.outputs(), [&](const graph::Port& output) {
      if (!is_ready(output.value)) return graph::PartialType{};
      const Handle result = translate(output.value);
      return graph::PartialType{result.dtype(), result.shape(), result.value().constant};
    });
  }

  Specialized finish() {
    const std::vector<graph::Port> outputs = worklist_.outputs();
    std::vector<Handle> results(outputs.size());
    std::vector<int> unfinished;
    std::vector<ValueId> claimed;
    for (int i = 0; i < count_of(outputs); ++i) {
      const ValueId id = outputs[i].value;
      // A dynamically typed value that is output twice needs a kernel to copy it.
      if (is_ready(id) || (rebuilt_.contains(id) && !contains(claimed, id))) {
        results[i] = translate(id);
        claimed.push_back(id);
      } else {
        unfinished.push_back(i);
      }
    }
    if (!unfinished.empty()) {
      const auto port_at = [&](int position) { return outputs[position]; };
      const std::vector<Handle> continued = continue_with(map_to_vector(unfinished, port_at));
      for (int i = 0; i < count_of(unfinished); ++i) results[unfinished[i]] = continued[i];
    }
    for (int i = 0; i < count_of(outputs); ++i) {
      builder_.output(outputs[i].declared, forwarded(outputs[i].declared, results[i]),
                      worklist_.values()[outputs[i].value].given_strides);
    }
    return {.selected = {worklist_.take_values(), std::move(unselected_), request_.source.inputs,
                         outputs},
            .graph = builder_.finish(),
            .formulas = builder_.formulas().all()};
  }

 private:
  bool is_given(ValueId id) const {
    return id == kAbsent || worklist_.values()[id].is_known() || inputs_.contains(id);
  }

  bool is_ready(ValueId id) const {
    if (is_given(id)) return true;
    const auto found = rebuilt_.find(id);
    return found != rebuilt_.end() && !found->second.value().is_dynamically_typed();
  }

  bool are_ready(std::span<const ValueId> ids) const {
    return std::ranges::all_of(ids, [&](ValueId id) { return is_ready(id); });
  }

  Handle translate(ValueId id) {
    if (id == kAbsent) return {};
    if (const auto found = rebuilt_.find(id); found != rebuilt_.end()) return found->second;
    if (inputs_.contains(id)) return rebuilt_[id] = signature_.use(inputs_[id]);
    const graph::Value& known = worklist_.values()[id];
    return rebuilt_[id] = known.constant ? builder_.constant(known.constant)
                                         : builder_.known(known.type.dtype,
                                                          *graph::static_sizes(known.type.shape),
                                                          *known.contents);
  }

  Node translate(Node node, int input_count) {
    for (ValueId& input : std::span(node.inputs).first(input_count)) input = translate(input).id;
    builder_.set_origin(node.origin);
    return node;
  }

  bool select(const Node& node) {
    if (!request_.selects_branches || !node.op->selector() || !are_ready(node.operands())) {
      return false;
    }
    // If the branch waits for a cut whichever body it takes, the continuation can choose the body,
    // and all variants share that continuation.
    bool can_begin = false;
    for (int i = 0; i < count_of(node.bodies); ++i) can_begin |= are_ready(node.captures(i));
    if (!can_begin && !translate(node.inputs[0]).value().constant) return false;
    const std::optional<int> chosen =
        select_branch(builder_, translate(node, count_of(node.operands())));
    if (chosen) worklist_.inline_body(node, *chosen);
    return chosen.has_value();
  }

  bool rebuild(const Node& node) {
    if (!are_ready(node.inputs)) return false;
    try {
      const std::vector<Handle> results = builder_.call(translate(node, count_of(node.inputs)));
      for (int i = 0; i < count_of(node.outputs); ++i) {
        if (node.outputs[i] != kAbsent) rebuilt_[node.outputs[i]] = with_short_sizes(results.at(i));
      }
    } catch (const graph::NeedsCut&) {
      // If nothing is computed before the node, a cut would only lead to the same place again.
      if (std::ranges::all_of(node.inputs, [&](ValueId id) { return is_given(id); })) {
        fail<UnsupportedError>("node {} takes sizes from an input that Frit cannot read them from",
                               node.origin);
      }
      return false;
    }
    return true;
  }

  // The type of a rebuilt node's one result, if the node is a plain operator.
  std::optional<graph::Type> plain_result(const Node& node) const {
    const auto found = node.outputs.size() == 1 ? rebuilt_.find(node.outputs[0]) : rebuilt_.end();
    if (found == rebuilt_.end() || !is_ready(found->first) || !node.bodies.empty())
      return std::nullopt;
    return found->second.value().type;
  }

  bool computes_from_constants(const Node& node) const {
    const std::optional<graph::Type> type = plain_result(node);
    const auto is_fixed = [&](ValueId id) {
      return id == kAbsent || worklist_.values()[id].is_known() || fixed_.contains(id);
    };
    return type && graph::static_sizes(type->shape) && std::ranges::all_of(node.inputs, is_fixed) &&
           !node.op->has(graph::Trait::kRandom) && !node.op->has(graph::Trait::kFromUser);
  }

  // A narrow tensor crosses a cut as it is, and so does a weight, so that the continuation's rules
  // find the operators that widen them. A value that could give sizes has to cross as data.
  bool is_repeated_after_cut(const Node& node) const {
    const std::optional<graph::Type> type = plain_result(node);
    return type && type->shape.size() >= 2 && !is_small(*type) &&
           (fixed_.contains(node.outputs[0]) || node.op->has(graph::Trait::kWidens));
  }

  Handle with_short_sizes(Handle value) {
    const auto is_long = [](const sym::Expr& size) { return size.weight() > kMaxSizeWeight; };
    graph::Shape shape = value.shape();
    if (value.value().is_dynamically_typed() || std::ranges::none_of(shape, is_long)) return value;
    for (sym::Expr& size : shape) size = is_long(size) ? builder_.env().abbreviate(size) : size;
    return builder_.call("frit.Stride", {value},
                         {{"starts", graph::Shape(shape.size(), 0)},
                          {"steps", graph::Shape(shape.size(), 1)},
                          {"shape", shape}});
  }

  // A body that gives one of its inputs back hands that input's buffer on, if the caller donates
  // the buffer. So a loop does not copy a carried value that an iteration leaves alone.
  Handle forwarded(const TensorInfo& output, Handle value) {
    const std::vector<graph::Port>& inputs = builder_.graph().inputs;
    if (!request_.is_inner || is_small(value.value().type) ||
        std::ranges::find(inputs, value.id, &graph::Port::value) == inputs.end()) {
      return value;
    }
    builder_.set_origin(in_quotes(output.name) + " (output)");
    return builder_.call("frit.Forward", {value});
  }

  std::vector<Handle> continue_with(std::vector<graph::Port> outputs) {
    const Node continuation = cut_off({.values = worklist_.values(),
                                       .nodes = std::move(put_off_),
                                       .outputs = std::move(outputs),
                                       .is_general = builder_.env().is_general()},
                                      request_.registry);
    return builder_.call(translate(continuation, count_of(continuation.inputs)));
  }

  const Request& request_;
  Worklist worklist_;
  std::vector<View> views_;  // of the call's inputs
  graph::Builder builder_;
  Signature signature_;
  std::unordered_map<ValueId, int> inputs_;  // each input's position
  std::unordered_map<ValueId, Handle> rebuilt_;
  std::unordered_set<ValueId> fixed_;  // the values that are computed from constants alone
  std::vector<Node> put_off_;
  std::vector<Node> unselected_;  // all the nodes but the branches that gave way to a body
};

}  // namespace

graph::BodyTypes infer_body(const graph::Registry& registry, const Graph& body) {
  sym::ShapeEnv env({.is_general = true, .is_conditional = true});
  const Request request{.source = body, .registry = registry, .is_inner = true};
  try {
    return {Specializer(request, env).outputs(), env.contract().sources};
  } catch (const InternalError&) {
    throw;
  } catch (const Error&) {
    return {.results = std::vector<graph::PartialType>(body.outputs.size())};
  }
}

Specialized specialize(const Request& request, sym::ShapeEnv& env) {
  return Specializer(request, env).finish();
}

}  // namespace frit::specialize
