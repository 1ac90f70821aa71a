#include "onnx/standard_form.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "base/ranges.h"
#include "graph/draft_writer.h"
#include "onnx/tensor_proto.h"
#include "onnx/upgrade.h"

namespace frit::onnx {
namespace {

using graph::Draft;
using graph::Ids;
using graph::kAbsent;
using graph::ValueId;

// A Loop's inputs, and its body's, begin with a count and a condition.
constexpr int kLeadingInputs = 2;

Ids ids_of(const std::vector<Draft::Port>& ports, int first = 0) {
  return map_to_vector(std::span(ports).subspan(std::min(first, count_of(ports))),
                       [](const Draft::Port& port) { return port.value; });
}

// The scope, and all the scopes inside it.
std::vector<int> scopes_within(const Draft& draft, int scope) {
  std::vector<int> found{scope};
  for (size_t i = 0; i < found.size(); ++i) {
    for (const int statement : draft.scopes[found[i]].statements) {
      found.insert(found.end(), draft.statements[statement].bodies.begin(),
                   draft.statements[statement].bodies.end());
    }
  }
  return found;
}

// Visits every place within the scope that reads a value.
template <typename Visit>
void for_each_read(Draft& draft, int scope, const Visit& visit) {
  for (const int inner : scopes_within(draft, scope)) {
    for (const int statement : draft.scopes[inner].statements) {
      std::ranges::for_each(draft.statements[statement].node.inputs, visit);
    }
    for (Draft::Port& output : draft.scopes[inner].outputs) visit(output.value);
  }
}

void replace_reads(Draft& draft, int scope, const Ids& old, const Ids& replacements) {
  std::map<ValueId, ValueId> replaced;
  for (size_t i = 0; i < old.size(); ++i) replaced[old[i]] = replacements[i];
  for_each_read(draft, scope, [&](ValueId& id) {
    if (const auto found = replaced.find(id); found != replaced.end()) id = found->second;
  });
}

// Lists each scope's statements anew, with whatever a statement needs just before it. Adding to the
// draft moves its statements, so this class refers to statements by number.
class Standardizer {
 public:
  Standardizer(Draft& draft, const graph::Registry& registry)
      : draft_(draft), registry_(registry) {}

  void rewrite(int scope) {
    for (const int statement : std::exchange(draft_.scopes[scope].statements, {})) {
      for (const int body : std::vector(draft_.statements[statement].bodies)) rewrite(body);
      scope_ = scope;
      const std::string& op = node(statement).op->name();
      if (op == "frit.While") while_as_loop(statement);
      if (op == "frit.Case") case_as_ifs(statement);
      if (const std::string_view newer = newer_softmax(op); !newer.empty())
        flatten(statement, newer);
      if (op == "Scatter") node(statement).op = registry_.find("ScatterElements");
      if (op == "Upsample") upsample_as_resize(statement);
      if (op == "Split") count_parts(statement);
      if (op == "RNN" || op == "GRU" || op == "LSTM") narrow_lengths(statement);
      if (op == "Resize") drop_empty_scales(statement);
      if (op == "GroupNormalization") scale_each_channel(statement);
      if (op == "Erf") integer_erf_as_steps(statement);
      if (op == "RMSNormalization") normalize_in_one_dtype(statement);
      cast_like_first(statement);
      draft_.scopes[scope].statements.push_back(statement);
    }
  }

  const std::set<int>& whiles() const { return whiles_; }

 private:
  graph::Node& node(int statement) { return draft_.statements[statement].node; }

  ValueId scalar(DType dtype, int64_t number) {
    return draft_.add_constant(
        Constant::of(dtype, {}, std::array{Scalar::from_integer(dtype, number)}));
  }

  const graph::PartialType& type(ValueId id) const { return draft_.values[id].type; }

  std::optional<sym::Expr> size_of(ValueId id, int axis) const {
    const std::optional<graph::Shape>& shape = type(id).shape;
    return shape && axis < count_of(*shape) ? std::optional((*shape)[axis]) : std::nullopt;
  }

  ValueId add(std::string_view op, Ids operands, graph::Attributes attributes = {}) {
    const ValueId result = draft_.add(Draft::Value{.name = std::string(op), .scope = scope_});
    draft_.add(Draft::Statement{.node = {.op = registry_.find(op),
                                         .inputs = std::move(operands),
                                         .outputs = {result},
                                         .attributes = std::move(attributes)},
                                .scope = scope_});
    return result;
  }

  void become(int statement, std::string_view op, Ids operands) {
    node(statement) = {.op = registry_.find(op),
                       .inputs = std::move(operands),
                       .outputs = node(statement).outputs};
  }

  Draft::Port port(ValueId id) const {
    const Draft::Value& value = draft_.values[id];
    return {{.name = value.name, .dtype = value.type.dtype.value_or(DType::kFloat32)},
            value.type.dtype.has_value(),
            id};
  }

  Draft::Port scalar_input(std::string name, DType dtype, int scope) {
    const ValueId id = draft_.add(Draft::Value{.name = name, .scope = scope});
    return {{std::move(name), dtype, std::vector<Dimension>()}, true, id};
  }

  // Ends the scope with an If, whose results are copies of the values in `like` and become further
  // outputs of the scope.
  void end_with_if(int scope, ValueId condition, std::vector<int> bodies, const Ids& like) {
    Ids results;
    for (const ValueId id : like) {
      Draft::Value result = draft_.values[id];
      result.scope = scope;
      results.push_back(draft_.add(std::move(result)));
      draft_.scopes[scope].outputs.push_back(port(results.back()));
    }
    for (const int body : bodies) draft_.scopes[body].parent = scope;
    draft_.add(Draft::Statement{
        .node = {.op = registry_.find("If"), .inputs = {condition}, .outputs = results},
        .scope = scope,
        .bodies = std::move(bodies)});
  }

  // Each iteration runs the test, and then an If: either the body, or nothing, which ends the loop.
  // So every node is written once.
  void while_as_loop(int statement) {
    const int body = draft_.statements[statement].bodies[0];
    const int test = draft_.statements[statement].bodies[1];
    const Ids carried = ids_of(draft_.scopes[test].inputs);
    const std::vector<Draft::Port>& answers = draft_.scopes[test].outputs;
    const size_t count = node(statement).inputs.size();
    if (answers.size() != 1 || carried.size() != count ||
        draft_.scopes[body].inputs.size() != count) {
      return;
    }
    const ValueId answer = answers[0].value;
    const graph::PartialType& truth = draft_.values[answer].type;
    if (truth.dtype != DType::kBool || truth.shape != graph::Shape()) return;

    replace_reads(draft_, body, ids_of(std::exchange(draft_.scopes[body].inputs, {})), carried);
    const int idle = draft_.add_scope(test);
    draft_.scopes[idle].outputs = map_to_vector(carried, [&](ValueId id) { return port(id); });
    std::vector inputs{scalar_input("iteration", DType::kInt64, test),
                       scalar_input("running", DType::kBool, test)};
    for (const ValueId id : carried) inputs.push_back(port(id));
    draft_.scopes[test].inputs = std::move(inputs);
    end_with_if(test, answer, {idle, body}, Ids(node(statement).outputs));

    graph::Node& loop = node(statement);
    loop.op = registry_.find("Loop");
    loop.inputs.insert(loop.inputs.begin(), {kAbsent, scalar(DType::kBool, 1)});
    loop.axis_names.insert(loop.axis_names.begin(), kLeadingInputs, "");
    draft_.statements[statement].bodies = {test};
    whiles_.insert(statement);
  }

  // The condition and the bodies of an If that halves two or more branches. Halving keeps the
  // nesting shallow, and an index past the end reaches the last branch by itself.
  std::pair<ValueId, std::vector<int>> halve(ValueId position, std::span<const int> branches,
                                             int first, const Ids& like) {
    const int half = count_of(branches) / 2;
    const auto body = [&](std::span<const int> part, int begin) {
      if (part.size() == 1) return part[0];
      const int scope = draft_.add_scope(scope_);
      auto [condition, bodies] = halve(position, part, begin, like);
      end_with_if(scope, condition, std::move(bodies), like);
      return scope;
    };
    const ValueId is_lower = add("Less", {position, scalar(DType::kInt64, first + half)});
    return {is_lower,
            {body(branches.subspan(half), first + half), body(branches.first(half), first)}};
  }

  void case_as_ifs(int statement) {
    const std::vector<int> branches = draft_.statements[statement].bodies;
    const Ids results = node(statement).outputs;
    if (branches.size() == 1) return only_branch(statement, branches[0], results);
    const ValueId index = add("Cast", node(statement).inputs, {{"to", DType::kInt64}});
    const ValueId last = scalar(DType::kInt64, count_of(branches) - 1);
    const ValueId is_negative = add("Less", {index, scalar(DType::kInt64, 0)});
    auto [condition, bodies] =
        halve(add("Where", {is_negative, last, index}), branches, 0, results);
    become(statement, "If", {condition});
    draft_.statements[statement].bodies = std::move(bodies);
  }

  // For a Case with one branch: the branch's statements move out to the enclosing scope, and an
  // Identity gives each result.
  void only_branch(int statement, int branch, const Ids& results) {
    const Ids given = ids_of(draft_.scopes[branch].outputs);
    if (given.size() != results.size()) return;
    for (const int inner : draft_.scopes[branch].statements) {
      draft_.scopes[scope_].statements.push_back(inner);
      for (const ValueId id : node(inner).outputs) {
        if (id != kAbsent) draft_.values[id].scope = scope_;
      }
    }
    for (size_t i = 1; i < results.size(); ++i) {
      add("Identity", {given[i]});
      draft_.statements.back().node.outputs = {results[i]};
    }
    become(statement, "Identity", {given[0]});
    node(statement).outputs.resize(1);
    draft_.statements[statement].bodies.clear();
  }

  void flatten(int statement, std::string_view softmax) {
    const Ids operands = node(statement).inputs;
    const ValueId rows = add("Flatten", operands, node(statement).attributes);
    become(statement, "Reshape", {add(softmax, {rows}), add("Shape", operands)});
    node(statement).attributes["allowzero"] = 1;
  }

  // In mode "nearest", Upsample takes the element below on an axis that grows, and the element
  // above on an axis that shrinks.
  void upsample_as_resize(int statement) {
    Ids operands{node(statement).inputs[0], kAbsent, node(statement).inputs[1]};
    graph::Attributes attributes = node(statement).attributes;
    attributes["coordinate_transformation_mode"] = "asymmetric";
    if (std::get<std::string>(attributes.at("mode")) == "nearest") {
      const Ids bounded{operands[2], scalar(DType::kFloat32, 1)};
      attributes["nearest_mode"] = "ceil";
      operands[0] = add("Resize", {operands[0], kAbsent, add("Min", bounded)}, attributes);
      operands[2] = add("Max", bounded);
      attributes["nearest_mode"] = "floor";
    }
    become(statement, "Resize", operands);
    node(statement).attributes = attributes;
  }

  // Today's Split does not take the count of parts from the number of outputs.
  void count_parts(int statement) {
    graph::Node& split = node(statement);
    if (split.inputs.size() > 1 && split.inputs[1] != kAbsent) return;
    split.attributes.try_emplace("num_outputs", int64_t{count_of(split.outputs)});
  }

  // ONNX takes the lengths of sequences only as int32.
  void narrow_lengths(int statement) {
    constexpr int kLengths = 4;
    const Ids operands = node(statement).inputs;
    if (count_of(operands) <= kLengths || operands[kLengths] == kAbsent) return;
    if (draft_.values[operands[kLengths]].type.dtype != DType::kInt64) return;
    const ValueId narrow = add("Cast", {operands[kLengths]}, {{"to", DType::kInt32}});
    node(statement).inputs[kLengths] = narrow;
  }

  // Opset 11 had to give an empty `scales` beside `sizes`. Today's Resize allows only one of the
  // two inputs.
  void drop_empty_scales(int statement) {
    Ids& operands = node(statement).inputs;
    if (operands.size() < 4 || operands[2] == kAbsent || operands[3] == kAbsent) return;
    const auto length = [&](int position) {
      const std::optional<sym::Expr> size = size_of(operands[position], 0);
      return size ? size->constant() : std::nullopt;
    };
    const std::optional<int64_t> scales = length(2);
    const std::optional<int64_t> sizes = length(3);
    if (scales == 0 || (!scales && sizes > 0)) operands[2] = kAbsent;
    if (sizes == 0 || (!sizes && scales > 0)) operands.pop_back();
  }

  // Opset 18 had a scale and a bias for each group. Repeating each entry suits either length.
  void scale_each_channel(int statement) {
    const Ids operands = node(statement).inputs;
    const int64_t groups = std::get<int64_t>(node(statement).attributes.at("num_groups"));
    const graph::DraftWriter writer(draft_, registry_, scope_, node(statement).origin,
                                    draft_.statements[statement].name);
    for (const int position : {1, 2}) {
      const ValueId given = operands[position];
      const std::optional<sym::Expr> length = size_of(given, 0);
      const bool is_for_channels = length && (length == size_of(operands[0], 1) ||
                                              (length->constant() && *length != sym::Expr(groups)));
      if (is_for_channels) continue;
      const ValueId channels = add("Shape", {operands[0]}, {{"start", 1}, {"end", 2}});
      const ValueId repeats = add("Div", {channels, add("Shape", {given})});
      const ValueId column = add("Unsqueeze", {given, writer.integers({1})});
      const ValueId repeated = add("Reshape", {add("Expand", {column, repeats}), channels});
      node(statement).inputs[position] = repeated;
    }
  }

  // Erf has taken no integers since opset 13. The Erf of an integer truncates to 0 until float64
  // rounds the result to 1, which is from 6 on. A clipped x / 6 truncates to the same values, and
  // needs no Erf of float64, which ONNX Runtime lacks.
  void integer_erf_as_steps(int statement) {
    constexpr int64_t kFirstWithErfOfOne = 6;
    const ValueId x = node(statement).inputs[0];
    const std::optional<DType> dtype = type(x).dtype;
    if (!dtype || is_float(*dtype)) return;
    const auto real = [&](int64_t number) { return scalar(DType::kFloat32, number); };
    const ValueId wide = add("Cast", {x}, {{"to", DType::kFloat32}});
    const ValueId ramp = add("Div", {wide, real(kFirstWithErfOfOne)});
    become(statement, "Cast", {add("Clip", {ramp, real(-1), real(1)})});
    node(statement).attributes["to"] = *dtype;
  }

  // ONNX's schema lets X and the scale differ in dtype, but the function that defines the operator
  // then multiplies two dtypes, and so ONNX Runtime refuses the file.
  void normalize_in_one_dtype(int statement) {
    Ids operands = node(statement).inputs;
    const std::optional<DType> data = type(operands[0]).dtype;
    const std::optional<DType> scale = type(operands[1]).dtype;
    if (!data || !scale || data == scale) return;
    const DType common =
        data == DType::kFloat64 || scale == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
    graph::Attributes attributes = node(statement).attributes;
    if (common == DType::kFloat64) attributes["stash_type"] = dtype_code(common);
    if (data != common) operands[0] = add("Cast", {operands[0]}, {{"to", common}});
    if (scale == common) {
      node(statement).inputs = operands;
      node(statement).attributes = attributes;
      return;
    }
    operands[1] = add("Cast", {operands[1]}, {{"to", common}});
    become(statement, "Cast", {add("RMSNormalization", operands, attributes)});
    node(statement).attributes["to"] = *scale;
  }

  void cast_like_first(int statement) {
    const Ids operands = node(statement).inputs;
    for (int i = 1; i < count_of(operands); ++i) {
      if (operands[i] == kAbsent || !node(statement).op->input_at(i).is_like_first) continue;
      const std::optional<DType> dtype = draft_.values[operands[0]].type.dtype;
      if (dtype && dtype == draft_.values[operands[i]].type.dtype) continue;
      const ValueId cast = add("CastLike", {operands[i], operands[0]});
      node(statement).inputs[i] = cast;
    }
  }

  Draft& draft_;
  const graph::Registry& registry_;
  int scope_ = Draft::kOutermost;
  std::set<int> whiles_;
};

bool is_true(const Draft& draft, ValueId id) {
  if (id == kAbsent || !draft.values[id].is_constant()) return false;
  const Constant& constant = *draft.values[id].type.constant;
  return constant.size() == 1 && constant.element(0) == Scalar::highest(DType::kBool);
}

bool is_encoded_while(const Draft& draft, const Draft::Statement& loop) {
  const Ids& operands = loop.node.inputs;
  if (loop.node.op->name() != "Loop" || operands.size() <= kLeadingInputs) return false;
  const Draft::Scope& test = draft.scopes[loop.bodies[0]];
  if (operands[0] != kAbsent || !is_true(draft, operands[1]) || test.statements.empty() ||
      test.inputs.size() != operands.size() || test.outputs.size() != operands.size() - 1) {
    return false;
  }
  const Draft::Statement& last = draft.statements[test.statements.back()];
  if (last.node.op->name() != "If" || !last.tags.empty() || !last.predecessors.empty())
    return false;
  const Draft::Scope& idle = draft.scopes[last.bodies[0]];
  return last.node.inputs[0] == test.outputs[0].value &&
         last.node.outputs == ids_of(test.outputs, 1) && idle.statements.empty() &&
         ids_of(idle.outputs) == ids_of(test.inputs, kLeadingInputs) &&
         draft.scopes[last.bodies[1]].inputs.empty();
}

// Whether the body needs nothing that the test computes, and neither the body nor the test reads
// the leading inputs.
bool are_separable(Draft& draft, int test, int body) {
  const Ids inputs = ids_of(draft.scopes[test].inputs);
  bool is_free = true;
  for_each_read(draft, test, [&](ValueId id) {
    is_free = is_free && !contains(std::span(inputs).first(kLeadingInputs), id);
  });
  for_each_read(draft, body, [&](ValueId id) {
    is_free = is_free && (id == kAbsent || draft.values[id].scope != test || contains(inputs, id));
  });
  for (const int scope : scopes_within(draft, body)) {
    for (const int statement : draft.scopes[scope].statements) {
      for (const int earlier : draft.statements[statement].predecessors) {
        is_free = is_free && draft.statements[earlier].scope != test;
      }
    }
  }
  return is_free;
}

}  // namespace

std::set<int> standardize(Draft& draft, const graph::Registry& registry) {
  Standardizer standardizer(draft, registry);
  standardizer.rewrite(Draft::kOutermost);
  return standardizer.whiles();
}

void restore_while(Draft& draft, int loop, const graph::Registry& registry) {
  Draft::Statement& statement = draft.statements[loop];
  if (!is_encoded_while(draft, statement)) return;
  const int test = statement.bodies[0];
  Draft::Scope& tested = draft.scopes[test];
  const int body = draft.statements[tested.statements.back()].bodies[1];
  if (!are_separable(draft, test, body)) return;

  draft.statements[tested.statements.back()].scope = Draft::kNone;
  tested.statements.pop_back();
  tested.outputs.resize(1);
  tested.inputs.erase(tested.inputs.begin(), tested.inputs.begin() + kLeadingInputs);
  Draft::Scope& repeated = draft.scopes[body];
  repeated.parent = statement.scope;
  repeated.inputs = tested.inputs;
  for (Draft::Port& input : repeated.inputs) {
    input.value = draft.add(Draft::Value{.name = input.declared.name, .scope = body});
  }
  replace_reads(draft, body, ids_of(tested.inputs), ids_of(repeated.inputs));

  graph::Node& node = statement.node;
  node.op = registry.find("frit.While");
  node.axis_names.resize(node.inputs.size());
  node.axis_names.erase(node.axis_names.begin(), node.axis_names.begin() + kLeadingInputs);
  node.inputs.erase(node.inputs.begin(), node.inputs.begin() + kLeadingInputs);
  node.bodies.resize(2);
  statement.bodies = {body, test};
}

}  // namespace frit::onnx
