// The draft is copied statement by statement, with a `LoweredValue` in the place of each value. A
// body may be copied more than once, and a copy that no statement refers to does no harm.
#include "containers/tensor_graph.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/fail.h"
#include "base/ranges.h"
#include "base/text.h"
#include "containers/container_ops.h"
#include "containers/ports.h"

namespace frit::containers {
namespace {

using graph::Draft;
using graph::kAbsent;
using graph::ValueId;
using LoweredValues = std::vector<LoweredValue>;
using BodySignatures = std::vector<BodySignature>;

// A Loop's inputs, and its body's, begin with a count and a condition.
constexpr int kLeadingInputs = 2;
// A body is copied again for each entry of a mapped list, and for each carried list that turns out
// to change its length. Inside this many such bodies, lists are packed, lest the copies multiply.
constexpr int kMaxRepeatedDepth = 2;

void append(Ids& ids, const Ids& more) { ids.insert(ids.end(), more.begin(), more.end()); }

int total_size(const BodySignatures& signatures) {
  int size = 0;
  for (const BodySignature& signature : signatures) size += signature.size();
  return size;
}

LoweredValues gather_all(const BodySignatures& signatures, std::span<const ValueId> row) {
  return map_to_vector(signatures, [&](const BodySignature& signature) {
    return signature.gather(std::exchange(row, row.subspan(signature.size())));
  });
}

void expect_own_names(const std::vector<ContainerInfo>& containers,
                      const std::vector<Draft::Port>& ports) {
  std::set<std::string_view> names;
  for (const Draft::Port& port : ports) names.insert(port.declared.name);
  for (const ContainerInfo& container : containers) {
    for (const std::string& part : container.parts) {
      if (part == container.element.name || !names.contains(part)) continue;
      fail<UnsupportedError>("the model uses the name '{}', which Frit needs for a part of '{}'",
                             part, container.element.name);
    }
  }
}

class Copier {
 public:
  Copier(const Draft& from, const graph::Registry& registry)
      : from_(from),
        registry_(registry),
        lowered_(from.values.size()),
        copies_(from.statements.size()) {
    for (ValueId id = 0; id < count_of(from.values); ++id) {
      if (from.values[id].is_constant())
        lowered_[id] = LoweredValue::tensor(to_.add(from.values[id]));
    }
    for (const Draft::Statement& statement : from.statements) {
      awaited_.insert(statement.predecessors.begin(), statement.predecessors.end());
    }
  }

  TensorGraph copy() {
    const Draft::Scope& whole = from_.scopes[Draft::kOutermost];
    const auto writer_for = [&](const Draft::Port& port, std::string_view role) {
      const std::string& name = port.declared.name;
      return DraftWriter(to_, registry_, Draft::kOutermost,
                         fmt::format("{} ({})", in_quotes(name), role), name);
    };
    TensorGraph result;
    for (const Draft::Port& input : whole.inputs) {
      const DraftWriter writer = writer_for(input, "input");
      if (input.container) {
        lowered_[input.value] =
            add_input_parts(result.inputs.emplace_back(*input.container), writer);
      } else {
        copy_input(input, writer);
      }
    }
    copy_statements(whole, {to_, registry_, Draft::kOutermost, "", ""});
    for (const Draft::Port& output : whole.outputs) {
      const LoweredValue& lowered = lowered_[output.value];
      const DraftWriter writer = writer_for(output, "output");
      if (lowered.kind != LoweredValue::Kind::kTensor || gives_optional(output, lowered)) {
        result.outputs.push_back(add_output_parts(output, lowered, writer));
      } else {
        add_output(output, lowered, writer);
      }
    }
    expect_own_names(result.inputs, whole.inputs);
    expect_own_names(result.outputs, whole.outputs);
    result.graph = to_source(to_, registry_);
    result.draft = std::move(to_);
    return result;
  }

 private:
  LoweredValue lowered_of(ValueId id) const {
    return id == kAbsent ? LoweredValue::tensor(kAbsent) : lowered_[id];
  }

  ValueId tensor(const Draft::Statement& statement, int position, const DraftWriter& writer) const {
    const Ids& operands = statement.node.inputs;
    return position < count_of(operands) ? as_tensor(lowered_of(operands[position]), writer)
                                         : kAbsent;
  }

  ValueId define(ValueId id, int scope) {
    if (id == kAbsent) return kAbsent;
    const ValueId copy = to_.add(Draft::Value{.name = from_.values[id].name, .scope = scope});
    lowered_[id] = LoweredValue::tensor(copy);
    return copy;
  }

  void copy_input(Draft::Port port, const DraftWriter& writer) {
    port.value = define(port.value, writer.scope());
    to_.scopes[writer.scope()].inputs.push_back(std::move(port));
  }

  void add_output(Draft::Port port, const LoweredValue& lowered, const DraftWriter& writer) {
    port.value = as_tensor(lowered, writer);
    to_.scopes[writer.scope()].outputs.push_back(std::move(port));
  }

  static void add_outputs(const BodySignature& signature, const LoweredValue& lowered,
                          const DraftWriter& writer) {
    for (const ValueId part : signature.spread(lowered, writer)) {
      writer.add_output(part).holds_sequence = signature.kind == LoweredValue::Kind::kPacked;
    }
  }

  static LoweredValue add_inputs(const BodySignature& signature, const DraftWriter& writer) {
    Ids row(signature.size());
    for (ValueId& part : row) part = writer.add_input();
    return signature.gather(row);
  }

  // Copies a scope whose inputs are lowered already. Returns the lowered values of the scope's
  // outputs.
  LoweredValues copy_statements(const Draft::Scope& scope, const DraftWriter& around) {
    for (const int id : scope.statements) {
      const Draft::Statement& statement = from_.statements[id];
      const ValueId named =
          statement.node.outputs.empty() ? kAbsent : statement.node.outputs.front();
      const DraftWriter writer(to_, registry_, around.scope(), statement.node.origin,
                               named == kAbsent ? statement.name : from_.values[named].name);
      if (needs_translation(statement)) {
        translate_in_order(id, writer);
      } else {
        copies_[id] = {copy_statement(statement, writer)};
      }
    }
    return map_to_vector(scope.outputs,
                         [&](const Draft::Port& port) { return lowered_[port.value]; });
  }

  // Copies a statement that takes and gives tensors alone. The statement's bodies may still capture
  // containers.
  int copy_statement(Draft::Statement statement, const DraftWriter& writer) {
    for (ValueId& input : statement.node.inputs) input = as_tensor(lowered_of(input), writer);
    for (int& body : statement.bodies) {
      const Draft::Scope& scope = from_.scopes[body];
      const DraftWriter inner = writer.body();
      for (const Draft::Port& input : scope.inputs) copy_input(input, inner);
      copy_statements(scope, inner);
      for (const Draft::Port& output : scope.outputs)
        add_output(output, lowered_[output.value], inner);
      body = inner.scope();
    }
    for (ValueId& output : statement.node.outputs) output = define(output, writer.scope());
    statement.predecessors = copied_predecessors(statement);
    statement.scope = writer.scope();
    return to_.add(std::move(statement));
  }

  std::vector<int> copied_predecessors(const Draft::Statement& statement) const {
    std::vector<int> copies;
    for (const int earlier : statement.predecessors) {
      for (const int copy : copies_[earlier]) append_unique(copies, copy);
    }
    return copies;
  }

  bool needs_translation(const Draft::Statement& statement) const {
    const std::string& op = statement.node.op->name();
    if (is_container_op(*statement.node.op) || op == "If") return true;
    const auto is_container = [&](ValueId id) {
      return lowered_of(id).kind != LoweredValue::Kind::kTensor ||
             lowered_of(id).has_element != kAbsent;
    };
    return (op == "Identity" || op == "Loop") &&
           std::ranges::any_of(statement.node.inputs, is_container);
  }

  LoweredValues translate(const Draft::Statement& statement, const DraftWriter& writer) {
    const std::string& op = statement.node.op->name();
    if (op == "SequenceMap") return map(statement, writer);
    if (op == "ai.onnx.preview.FlexAttention") return {flex_attention(statement, writer)};
    if (op == "If") return branch(statement, writer);
    if (op == "Loop") return loop(statement, writer);
    if (op == "Identity") return {lowered_of(statement.node.inputs[0])};
    return {container_result(statement, writer)};
  }

  // Passes the tensors that hold the lowered value's data through Identity statements that wait for
  // `earlier`, and returns those statements. The sizes of a split stay as they are, since they may
  // be constants.
  std::vector<int> make_wait(LoweredValue& lowered, const std::vector<int>& earlier,
                             const DraftWriter& writer) {
    std::vector<int> statements;
    for (ValueId& part : lowered.parts) {
      part = writer.add("Identity", {part});
      to_.statements.back().predecessors = earlier;
      statements.push_back(count_of(to_.statements) - 1);
      if (lowered.kind == LoweredValue::Kind::kSplit) break;
    }
    return statements;
  }

  // A translated statement may become many statements or none, so its ordering edges go to Identity
  // statements. A statement with bodies waits on an operand, before the bodies run. Any other
  // statement only moves tensors about, and may read none of them, so that statement waits on its
  // results.
  void translate_in_order(int id, const DraftWriter& writer) {
    const Draft::Statement& statement = from_.statements[id];
    std::vector<int> earlier = copied_predecessors(statement);
    const auto operand = std::ranges::find_if(statement.node.inputs, [&](ValueId input) {
      return input != kAbsent && !lowered_[input].parts.empty();
    });
    LoweredValues results;
    if (!earlier.empty() && !statement.bodies.empty() && operand != statement.node.inputs.end()) {
      const LoweredValue original = lowered_[*operand];
      make_wait(lowered_[*operand], std::exchange(earlier, {}), writer);
      results = translate(statement, writer);
      lowered_[*operand] = original;
    } else {
      results = translate(statement, writer);
    }

    copies_[id] = earlier;
    for (int i = 0; i < count_of(statement.node.outputs); ++i) {
      LoweredValue& result = lowered_[statement.node.outputs[i]] = results.at(i);
      if (!earlier.empty()) make_wait(result, earlier, writer);
      // Only the statements that wait need these Identity statements: the result's readers still
      // read the result's own tensors.
      LoweredValue awaited = result;
      if (awaited_.contains(id)) append(copies_[id], make_wait(awaited, {}, writer));
    }
  }

  LoweredValue container_result(const Draft::Statement& statement,
                                const DraftWriter& writer) const {
    const graph::Node& node = statement.node;
    const std::string& op = node.op->name();
    const ValueId first = node.inputs.empty() ? kAbsent : node.inputs[0];
    const auto operand = [&](int position) { return tensor(statement, position, writer); };
    const LoweredValue given = lowered_of(first);
    if (op == "SequenceEmpty") {
      return {.kind = LoweredValue::Kind::kList,
              .dtype = std::get<DType>(node.attributes.at("dtype"))};
    }
    if (op == "SequenceConstruct") {
      return LoweredValue::list(
          map_to_vector(node.inputs, [&](ValueId id) { return as_tensor(lowered_[id], writer); }));
    }
    if (op == "SplitToSequence") {
      return {.kind = LoweredValue::Kind::kSplit,
              .parts = {operand(0), operand(1)},
              .attributes = node.attributes};
    }
    if (op == "SequenceInsert") return with_entry(given, operand(1), operand(2), writer);
    if (op == "SequenceErase") return without_entry(given, operand(1), writer);
    if (op == "SequenceAt") return LoweredValue::tensor(entry_at(given, operand(1), writer));
    if (op == "SequenceLength") return LoweredValue::tensor(length_of(given, writer));
    if (op == "ConcatFromSequence")
      return LoweredValue::tensor(concatenated(given, node.attributes, writer));
    if (op == "ai.onnx.ml.ZipMap") {
      return {.kind = LoweredValue::Kind::kMaps,
              .parts = writer.add_all("frit.ZipMap", {operand(0)}, node.attributes, 2)};
    }
    if (node.op->domain() == "ai.onnx.ml") {
      return LoweredValue::tensor(writer.add(fmt::format("frit.{}", node.op->short_name()),
                                             as_map(given, writer), node.attributes));
    }
    if (op == "OptionalGetElement") return element_of(given, writer);
    if (op == "OptionalHasElement" && given.has_element != kAbsent) {
      return LoweredValue::tensor(given.has_element);
    }
    const ValueId is_given = writer.scalar(DType::kBool, first == kAbsent ? 0 : 1);
    if (op == "OptionalHasElement") return LoweredValue::tensor(is_given);
    LoweredValue optional = first == kAbsent ? stand_in(node, writer) : element_of(given, writer);
    optional.has_element = is_given;
    return optional;
  }

  // What lies in an Optional that has no element.
  static LoweredValue stand_in(const graph::Node& node, const DraftWriter& writer) {
    const auto text = node.attributes.find("type");
    const std::optional<ElementType> type =
        text == node.attributes.end() ? std::nullopt
                                      : ElementType::from_text(std::get<std::string>(text->second));
    if (!type) fail<ModelError>("node {} needs an input or a type", node.origin);
    if (type->is_sequence) return {.kind = LoweredValue::Kind::kList, .dtype = type->dtype};
    return LoweredValue::tensor(writer.no_elements(type->dtype));
  }

  const Draft::Scope& body_of(const Draft::Statement& statement, int body, int inputs,
                              int outputs) const {
    const Draft::Scope& scope = from_.scopes[statement.bodies[body]];
    check_ports(statement.node, body, ports_of(scope), inputs, outputs);
    return scope;
  }

  LoweredValue flex_attention(const Draft::Statement& statement, const DraftWriter& writer) {
    const auto through_body = [&](int body, ValueId argument) {
      const Draft::Scope& scope = body_of(statement, body, 1, 1);
      lowered_[scope.inputs[0].value] = LoweredValue::tensor(argument);
      return as_tensor(copy_statements(scope, writer)[0], writer);
    };
    const ValueId scores =
        writer.add("frit.FlexScores", {tensor(statement, 0, writer), tensor(statement, 1, writer)},
                   statement.node.attributes);
    const ValueId weights = through_body(1, writer.add("Softmax", {through_body(0, scores)}));
    return LoweredValue::tensor(
        writer.add("frit.FlexValues", {weights, tensor(statement, 2, writer)}));
  }

  LoweredValues branch(const Draft::Statement& statement, const DraftWriter& writer) {
    const int count = count_of(statement.node.outputs);
    const ValueId condition = tensor(statement, 0, writer);
    const DraftWriter otherwise = writer.body();
    const DraftWriter then = writer.body();
    const LoweredValues if_false = copy_statements(body_of(statement, 0, 0, count), otherwise);
    const LoweredValues if_true = copy_statements(body_of(statement, 1, 0, count), then);
    BodySignatures signatures = map_to_vector(if_false, BodySignature::of);
    for (int i = 0; i < count; ++i) {
      signatures[i].widen(if_true[i], writer);
      signatures[i].is_optional |= if_true[i].has_element != kAbsent;
      add_outputs(signatures[i], if_false[i], otherwise);
      add_outputs(signatures[i], if_true[i], then);
    }
    if (total_size(signatures) == 0) return gather_all(signatures, {});
    return gather_all(signatures, writer.add_all("If", {condition}, {}, total_size(signatures),
                                                 {otherwise.scope(), then.scope()}));
  }

  // Copies a loop's body, and gives the copy's scope. Gives nothing if some carried list does not
  // keep its length, and has then widened that list's signature.
  std::optional<int> try_loop_body(const Draft::Scope& scope, BodySignatures& signatures,
                                   const DraftWriter& body) {
    const int carried = count_of(signatures);
    for (int i = 0; i < kLeadingInputs; ++i) copy_input(scope.inputs[i], body);
    for (int i = 0; i < carried; ++i) {
      lowered_[scope.inputs[kLeadingInputs + i].value] = add_inputs(signatures[i], body);
    }
    const LoweredValues results = copy_statements(scope, body);
    bool has_widened = false;
    for (int i = 0; i < carried; ++i) has_widened |= signatures[i].widen(results[1 + i], body);
    if (has_widened) return std::nullopt;
    for (int i = 0; i < count_of(results); ++i) {
      if (i == 0 || i > carried) {
        add_output(scope.outputs[i], results[i], body);
      } else {
        add_outputs(signatures[i - 1], results[i], body);
      }
    }
    return body.scope();
  }

  LoweredValues loop(const Draft::Statement& statement, const DraftWriter& writer) {
    const int carried = std::max(count_of(statement.node.inputs) - kLeadingInputs, 0);
    const int count = count_of(statement.node.outputs);
    if (count < carried)
      fail<ModelError>("node {} needs an output for each state", writer.origin());
    const Draft::Scope& scope = body_of(statement, 0, kLeadingInputs + carried, 1 + count);
    const LoweredValues initial = map_to_vector(std::span(statement.node.inputs).last(carried),
                                                [&](ValueId id) { return lowered_[id]; });
    BodySignatures signatures = map_to_vector(initial, BodySignature::of);
    if (repeated_depth_ >= kMaxRepeatedDepth)
      std::ranges::for_each(signatures, &BodySignature::pack);
    ++repeated_depth_;
    std::optional<int> body;
    while (!body) body = try_loop_body(scope, signatures, writer.body());
    --repeated_depth_;

    Ids operands{tensor(statement, 0, writer), tensor(statement, 1, writer)};
    for (int i = 0; i < carried; ++i) append(operands, signatures[i].spread(initial[i], writer));
    signatures.resize(count);
    if (total_size(signatures) == 0) return gather_all(signatures, {});
    return gather_all(signatures,
                      writer.add_all("Loop", operands, {}, total_size(signatures), {*body}));
  }

  // Copies the body for the entries at `position`, and appends its results to `sequences`.
  void map_entry(const Draft::Scope& scope, const LoweredValues& operands, ValueId position,
                 LoweredValues& sequences, const DraftWriter& writer) {
    for (int i = 0; i < count_of(operands); ++i) {
      const bool is_tensor = operands[i].kind == LoweredValue::Kind::kTensor;
      lowered_[scope.inputs[i].value] =
          is_tensor ? operands[i] : LoweredValue::tensor(entry_at(operands[i], position, writer));
    }
    ++repeated_depth_;
    const LoweredValues results = copy_statements(scope, writer);
    --repeated_depth_;
    for (int i = 0; i < count_of(results); ++i) {
      sequences[i] = with_entry(sequences[i], as_tensor(results[i], writer), kAbsent, writer);
    }
  }

  LoweredValues map(const Draft::Statement& statement, const DraftWriter& writer) {
    const LoweredValues operands =
        map_to_vector(statement.node.inputs, [&](ValueId id) { return lowered_[id]; });
    const Draft::Scope& scope =
        body_of(statement, 0, count_of(operands), count_of(statement.node.outputs));
    LoweredValues results = map_to_vector(scope.outputs, [](const Draft::Port& port) {
      return LoweredValue{.kind = LoweredValue::Kind::kList, .dtype = port.declared.dtype};
    });
    ValueId length = length_of(operands[0], writer);
    const std::optional<Ids> entries = entries_of(operands[0], writer);
    ValueId agree = writer.scalar(DType::kBool, 1);
    for (const LoweredValue& other : std::span(operands).subspan(1)) {
      if (other.kind == LoweredValue::Kind::kTensor) continue;
      agree = writer.add("And", {agree, writer.add("Equal", {length, length_of(other, writer)})});
    }
    const auto once_agreed = [&](const LoweredValue& lowered) {
      return checked(lowered, agree, "sequences of one length", writer);
    };
    if (entries && !entries->empty() && repeated_depth_ == 0) {
      for (int i = 0; i < count_of(*entries); ++i) {
        map_entry(scope, operands, writer.integer(i), results, writer);
      }
      return map_to_vector(results, once_agreed);
    }
    length = once_agreed(LoweredValue::tensor(length)).parts[0];
    return map_in_loop(scope, operands, length, results, writer);
  }

  LoweredValues map_in_loop(const Draft::Scope& scope, const LoweredValues& operands,
                            ValueId length, const LoweredValues& empty, const DraftWriter& writer) {
    BodySignatures signatures = map_to_vector(empty, BodySignature::of);
    std::ranges::for_each(signatures, &BodySignature::pack);
    const DraftWriter body = writer.body();
    const ValueId position = body.add_input();
    body.add_output(body.add_input());
    LoweredValues sequences = map_to_vector(
        signatures, [&](const BodySignature& signature) { return add_inputs(signature, body); });
    map_entry(scope, operands, position, sequences, body);
    Ids initial{length, kAbsent};
    for (int i = 0; i < count_of(signatures); ++i) {
      add_outputs(signatures[i], sequences[i], body);
      append(initial, signatures[i].spread(empty[i], writer));
    }
    return gather_all(signatures,
                      writer.add_all("Loop", initial, {}, total_size(signatures), {body.scope()}));
  }

  const Draft& from_;
  const graph::Registry& registry_;
  Draft to_;
  LoweredValues lowered_;  // by value, in the latest copy of its scope
  // By statement, in the latest copy of its scope: the new statements to wait for in place of the
  // original statement.
  std::vector<std::vector<int>> copies_;
  std::set<int> awaited_;  // the statements that some other statement waits for
  int repeated_depth_ = 0;
};

}  // namespace

TensorGraph to_tensor_graph(const Draft& draft, const graph::Registry& registry) {
  const auto works_on_containers = [](const Draft::Statement& statement) {
    return is_container_op(*statement.node.op);
  };
  const auto is_container = [](const Draft::Port& port) { return port.container.has_value(); };
  const Draft::Scope& whole = draft.scopes[Draft::kOutermost];
  const bool has_containers = std::ranges::any_of(draft.statements, works_on_containers) ||
                              std::ranges::any_of(whole.inputs, is_container) ||
                              std::ranges::any_of(whole.outputs, is_container);
  return has_containers ? Copier(draft, registry).copy() : TensorGraph{to_source(draft, registry)};
}

}  // namespace frit::containers
