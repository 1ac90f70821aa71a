// The draft is copied step by step, with a form in the place of each value. A body may be copied
// more than once, and a copy that no step refers to does no harm.
#include "onnx/tensor_graph.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/errors.h"
#include "base/ranges.h"
#include "base/text.h"
#include "onnx/container_ops.h"
#include "onnx/containers.h"

namespace frit::onnx {
namespace {

using graph::Draft;
using graph::kAbsent;
using graph::ValueId;
using Forms = std::vector<Form>;
using Passages = std::vector<Passage>;

// A Loop's inputs, and its body's, begin with a count and a condition.
constexpr int kLeadingInputs = 2;
// A body is copied again for each entry of a mapped list, and for each carried list that turns out
// to change its length. Inside so many such bodies lists are packed, lest the copies multiply.
constexpr int kMaxRepeatedDepth = 2;

void append(Ids& ids, const Ids& more) { ids.insert(ids.end(), more.begin(), more.end()); }

int total_size(const Passages& passages) {
  int size = 0;
  for (const Passage& passage : passages) size += passage.size();
  return size;
}

Forms gather_all(const Passages& passages, std::span<const ValueId> row) {
  return map_to_vector(passages, [&](const Passage& passage) {
    return passage.gather(std::exchange(row, row.subspan(passage.size())));
  });
}

class Copier {
 public:
  Copier(const Draft& from, const graph::Registry& registry)
      : from_(from), registry_(registry), forms_(from.values.size()), copies_(from.steps.size()) {
    for (ValueId id = 0; id < count_of(from.values); ++id) {
      if (from.values[id].is_constant()) forms_[id] = Form::tensor(to_.add(from.values[id]));
    }
    for (const Draft::Step& step : from.steps) {
      awaited_.insert(step.predecessors.begin(), step.predecessors.end());
    }
  }

  Draft copy() {
    const Draft::Scope& whole = from_.scopes[Draft::kOutermost];
    const StepWriter writer(to_, registry_, Draft::kOutermost, "", "");
    for (const Draft::Port& input : whole.inputs) copy_input(input, writer);
    copy_steps(whole, writer);
    for (const Draft::Port& output : whole.outputs) {
      const Form& form = forms_[output.value];
      if (form.kind != Form::Kind::kTensor) {
        fail<UnsupportedError>("output '{}' is a sequence, which Frit does not support",
                               output.declared.name);
      }
      const std::string origin = in_quotes(output.declared.name) + " (output)";
      add_output(output, form, {to_, registry_, Draft::kOutermost, origin, output.declared.name});
    }
    return std::move(to_);
  }

 private:
  Form form_of(ValueId id) const { return id == kAbsent ? Form::tensor(kAbsent) : forms_[id]; }

  ValueId tensor(const Draft::Step& step, int position, const StepWriter& writer) const {
    const Ids& operands = step.node.inputs;
    return position < count_of(operands) ? as_tensor(form_of(operands[position]), writer) : kAbsent;
  }

  ValueId define(ValueId id, int scope) {
    if (id == kAbsent) return kAbsent;
    const ValueId copy = to_.add(Draft::Value{.name = from_.values[id].name, .scope = scope});
    forms_[id] = Form::tensor(copy);
    return copy;
  }

  void copy_input(Draft::Port port, const StepWriter& writer) {
    port.value = define(port.value, writer.scope());
    to_.scopes[writer.scope()].inputs.push_back(std::move(port));
  }

  void add_output(Draft::Port port, const Form& form, const StepWriter& writer) {
    port.value = as_tensor(form, writer);
    to_.scopes[writer.scope()].outputs.push_back(std::move(port));
  }

  static void add_outputs(const Passage& passage, const Form& form, const StepWriter& writer) {
    for (const ValueId part : passage.spread(form, writer)) writer.add_output(part);
  }

  static Form add_inputs(const Passage& passage, const StepWriter& writer) {
    Ids row(passage.size());
    for (ValueId& part : row) part = writer.add_input();
    return passage.gather(row);
  }

  // Its inputs have their forms already. Returns those of its outputs.
  Forms copy_steps(const Draft::Scope& scope, const StepWriter& around) {
    for (const int id : scope.steps) {
      const Draft::Step& step = from_.steps[id];
      const ValueId named = step.node.outputs.empty() ? kAbsent : step.node.outputs.front();
      const StepWriter writer(to_, registry_, around.scope(), step.node.origin,
                              named == kAbsent ? step.name : from_.values[named].name);
      if (needs_translation(step)) {
        translate_in_order(id, writer);
      } else {
        copies_[id] = {copy_step(step, writer)};
      }
    }
    return map_to_vector(scope.outputs,
                         [&](const Draft::Port& port) { return forms_[port.value]; });
  }

  // For a step that takes and gives tensors alone. Its bodies may still capture containers.
  int copy_step(Draft::Step step, const StepWriter& writer) {
    for (ValueId& input : step.node.inputs) input = as_tensor(form_of(input), writer);
    for (int& body : step.bodies) {
      const Draft::Scope& scope = from_.scopes[body];
      const StepWriter inner = writer.body();
      for (const Draft::Port& input : scope.inputs) copy_input(input, inner);
      copy_steps(scope, inner);
      for (const Draft::Port& output : scope.outputs)
        add_output(output, forms_[output.value], inner);
      body = inner.scope();
    }
    for (ValueId& output : step.node.outputs) output = define(output, writer.scope());
    step.predecessors = copied_predecessors(step);
    step.scope = writer.scope();
    return to_.add(std::move(step));
  }

  std::vector<int> copied_predecessors(const Draft::Step& step) const {
    std::vector<int> copies;
    for (const int earlier : step.predecessors) {
      for (const int copy : copies_[earlier]) append_unique(copies, copy);
    }
    return copies;
  }

  bool needs_translation(const Draft::Step& step) const {
    const std::string& op = step.node.op->name();
    if (is_container_op(*step.node.op) || op == "If") return true;
    const auto is_container = [&](ValueId id) {
      return form_of(id).kind != Form::Kind::kTensor || form_of(id).has_element != kAbsent;
    };
    return (op == "Identity" || op == "Loop") &&
           std::ranges::any_of(step.node.inputs, is_container);
  }

  Forms translate(const Draft::Step& step, const StepWriter& writer) {
    const std::string& op = step.node.op->name();
    if (op == "SequenceMap") return map(step, writer);
    if (op == "If") return branch(step, writer);
    if (op == "Loop") return loop(step, writer);
    if (op == "Identity") return {form_of(step.node.inputs[0])};
    return {container_result(step, writer)};
  }

  // Passes the tensors that hold the form's data through Identity steps that wait for `earlier`,
  // and returns those steps. The sizes of a split stay as they are, since they may be constants.
  std::vector<int> make_wait(Form& form, const std::vector<int>& earlier,
                             const StepWriter& writer) {
    std::vector<int> steps;
    for (ValueId& part : form.parts) {
      part = writer.add("Identity", {part});
      to_.steps.back().predecessors = earlier;
      steps.push_back(count_of(to_.steps) - 1);
      if (form.kind == Form::Kind::kSplit) break;
    }
    return steps;
  }

  // A translated step may become many steps or none, so its ordering edges go to Identity steps.
  // One with bodies waits on an operand, before they run. Any other only moves tensors about, and
  // may read none of them, so it waits on its results.
  void translate_in_order(int id, const StepWriter& writer) {
    const Draft::Step& step = from_.steps[id];
    std::vector<int> earlier = copied_predecessors(step);
    const auto operand = std::ranges::find_if(step.node.inputs, [&](ValueId input) {
      return input != kAbsent && !forms_[input].parts.empty();
    });
    Forms results;
    if (!earlier.empty() && !step.bodies.empty() && operand != step.node.inputs.end()) {
      const Form original = forms_[*operand];
      make_wait(forms_[*operand], std::exchange(earlier, {}), writer);
      results = translate(step, writer);
      forms_[*operand] = original;
    } else {
      results = translate(step, writer);
    }

    copies_[id] = earlier;
    for (int i = 0; i < count_of(step.node.outputs); ++i) {
      Form& result = forms_[step.node.outputs[i]] = results.at(i);
      if (!earlier.empty()) make_wait(result, earlier, writer);
      // Only those that wait need these steps: the result's readers keep its own tensors.
      Form awaited = result;
      if (awaited_.contains(id)) append(copies_[id], make_wait(awaited, {}, writer));
    }
  }

  Form container_result(const Draft::Step& step, const StepWriter& writer) const {
    const graph::Node& node = step.node;
    const std::string& op = node.op->name();
    const ValueId first = node.inputs.empty() ? kAbsent : node.inputs[0];
    const auto operand = [&](int position) { return tensor(step, position, writer); };
    const Form given = form_of(first);
    if (op == "SequenceEmpty") {
      return {.kind = Form::Kind::kList, .dtype = std::get<DType>(node.attributes.at("dtype"))};
    }
    if (op == "SequenceConstruct") {
      return Form::list(
          map_to_vector(node.inputs, [&](ValueId id) { return as_tensor(forms_[id], writer); }));
    }
    if (op == "SplitToSequence") {
      return {.kind = Form::Kind::kSplit,
              .parts = {operand(0), operand(1)},
              .attributes = node.attributes};
    }
    if (op == "SequenceInsert") return with_entry(given, operand(1), operand(2), writer);
    if (op == "SequenceErase") return without_entry(given, operand(1), writer);
    if (op == "SequenceAt") return Form::tensor(entry_at(given, operand(1), writer));
    if (op == "SequenceLength") return Form::tensor(length_of(given, writer));
    if (op == "ConcatFromSequence")
      return Form::tensor(concatenated(given, node.attributes, writer));
    if (op == "OptionalGetElement") return element_of(given, writer);
    if (op == "OptionalHasElement" && given.has_element != kAbsent) {
      return Form::tensor(given.has_element);
    }
    const ValueId is_given = writer.scalar(DType::kBool, first == kAbsent ? 0 : 1);
    if (op == "OptionalHasElement") return Form::tensor(is_given);
    Form optional = first == kAbsent ? stand_in(node, writer) : element_of(given, writer);
    optional.has_element = is_given;
    return optional;
  }

  // What lies in an Optional that has no element.
  static Form stand_in(const graph::Node& node, const StepWriter& writer) {
    const auto text = node.attributes.find("type");
    const std::optional<ElementType> type =
        text == node.attributes.end() ? std::nullopt
                                      : ElementType::from_text(std::get<std::string>(text->second));
    if (!type) fail<ModelError>("node {} needs an input or a type", node.origin);
    if (type->is_sequence) return {.kind = Form::Kind::kList, .dtype = type->dtype};
    return Form::tensor(writer.no_elements(type->dtype));
  }

  const Draft::Scope& body_of(const Draft::Step& step, int body, int inputs, int outputs) const {
    const Draft::Scope& scope = from_.scopes[step.bodies[body]];
    if (count_of(scope.inputs) == inputs && count_of(scope.outputs) == outputs) return scope;
    fail<ModelError>("node {} has a {} with {} inputs and {} outputs, but needs {} and {}",
                     step.node.origin, step.node.op->body_name(body), scope.inputs.size(),
                     scope.outputs.size(), inputs, outputs);
  }

  Forms branch(const Draft::Step& step, const StepWriter& writer) {
    const int count = count_of(step.node.outputs);
    const ValueId condition = tensor(step, 0, writer);
    const StepWriter otherwise = writer.body();
    const StepWriter then = writer.body();
    const Forms if_false = copy_steps(body_of(step, 0, 0, count), otherwise);
    const Forms if_true = copy_steps(body_of(step, 1, 0, count), then);
    Passages passages = map_to_vector(if_false, Passage::of);
    for (int i = 0; i < count; ++i) {
      passages[i].widen(if_true[i], writer);
      passages[i].is_optional |= if_true[i].has_element != kAbsent;
      add_outputs(passages[i], if_false[i], otherwise);
      add_outputs(passages[i], if_true[i], then);
    }
    if (total_size(passages) == 0) return gather_all(passages, {});
    return gather_all(passages, writer.add_all("If", {condition}, {}, total_size(passages),
                                               {otherwise.scope(), then.scope()}));
  }

  // Empty if some carried list does not keep its length. Its passage is then wider.
  std::optional<int> try_loop_body(const Draft::Scope& scope, Passages& passages,
                                   const StepWriter& body) {
    const int carried = count_of(passages);
    for (int i = 0; i < kLeadingInputs; ++i) copy_input(scope.inputs[i], body);
    for (int i = 0; i < carried; ++i) {
      forms_[scope.inputs[kLeadingInputs + i].value] = add_inputs(passages[i], body);
    }
    const Forms results = copy_steps(scope, body);
    bool has_widened = false;
    for (int i = 0; i < carried; ++i) has_widened |= passages[i].widen(results[1 + i], body);
    if (has_widened) return std::nullopt;
    for (int i = 0; i < count_of(results); ++i) {
      if (i == 0 || i > carried) {
        add_output(scope.outputs[i], results[i], body);
      } else {
        add_outputs(passages[i - 1], results[i], body);
      }
    }
    return body.scope();
  }

  Forms loop(const Draft::Step& step, const StepWriter& writer) {
    const int carried = std::max(count_of(step.node.inputs) - kLeadingInputs, 0);
    const int count = count_of(step.node.outputs);
    if (count < carried)
      fail<ModelError>("node {} needs an output for each state", writer.origin());
    const Draft::Scope& scope = body_of(step, 0, kLeadingInputs + carried, 1 + count);
    const Forms initial = map_to_vector(std::span(step.node.inputs).last(carried),
                                        [&](ValueId id) { return forms_[id]; });
    Passages passages = map_to_vector(initial, Passage::of);
    if (repeated_depth_ >= kMaxRepeatedDepth) std::ranges::for_each(passages, &Passage::pack);
    ++repeated_depth_;
    std::optional<int> body;
    while (!body) body = try_loop_body(scope, passages, writer.body());
    --repeated_depth_;

    Ids operands{tensor(step, 0, writer), tensor(step, 1, writer)};
    for (int i = 0; i < carried; ++i) append(operands, passages[i].spread(initial[i], writer));
    passages.resize(count);
    if (total_size(passages) == 0) return gather_all(passages, {});
    return gather_all(passages,
                      writer.add_all("Loop", operands, {}, total_size(passages), {*body}));
  }

  // Copies the body for the entries at `position`, and appends its results to `sequences`.
  void map_entry(const Draft::Scope& scope, const Forms& operands, ValueId position,
                 Forms& sequences, const StepWriter& writer) {
    for (int i = 0; i < count_of(operands); ++i) {
      const bool is_tensor = operands[i].kind == Form::Kind::kTensor;
      forms_[scope.inputs[i].value] =
          is_tensor ? operands[i] : Form::tensor(entry_at(operands[i], position, writer));
    }
    ++repeated_depth_;
    const Forms results = copy_steps(scope, writer);
    --repeated_depth_;
    for (int i = 0; i < count_of(results); ++i) {
      sequences[i] = with_entry(sequences[i], as_tensor(results[i], writer), kAbsent, writer);
    }
  }

  Forms map(const Draft::Step& step, const StepWriter& writer) {
    const Forms operands = map_to_vector(step.node.inputs, [&](ValueId id) { return forms_[id]; });
    const Draft::Scope& scope = body_of(step, 0, count_of(operands), count_of(step.node.outputs));
    Forms results = map_to_vector(scope.outputs, [](const Draft::Port& port) {
      return Form{.kind = Form::Kind::kList, .dtype = port.declared.dtype};
    });
    ValueId length = length_of(operands[0], writer);
    const std::optional<Ids> entries = entries_of(operands[0], writer);
    ValueId agree = writer.scalar(DType::kBool, 1);
    for (const Form& other : std::span(operands).subspan(1)) {
      if (other.kind == Form::Kind::kTensor) continue;
      agree = writer.add("And", {agree, writer.add("Equal", {length, length_of(other, writer)})});
    }
    const auto once_agreed = [&](const Form& form) {
      return checked(form, agree, "sequences of one length", writer);
    };
    if (entries && !entries->empty() && repeated_depth_ == 0) {
      for (int i = 0; i < count_of(*entries); ++i) {
        map_entry(scope, operands, writer.integer(i), results, writer);
      }
      return map_to_vector(results, once_agreed);
    }
    length = once_agreed(Form::tensor(length)).parts[0];
    return map_in_loop(scope, operands, length, results, writer);
  }

  Forms map_in_loop(const Draft::Scope& scope, const Forms& operands, ValueId length,
                    const Forms& empty, const StepWriter& writer) {
    Passages passages = map_to_vector(empty, Passage::of);
    std::ranges::for_each(passages, &Passage::pack);
    const StepWriter body = writer.body();
    const ValueId position = body.add_input();
    body.add_output(body.add_input());
    Forms sequences =
        map_to_vector(passages, [&](const Passage& passage) { return add_inputs(passage, body); });
    map_entry(scope, operands, position, sequences, body);
    Ids initial{length, kAbsent};
    for (int i = 0; i < count_of(passages); ++i) {
      add_outputs(passages[i], sequences[i], body);
      append(initial, passages[i].spread(empty[i], writer));
    }
    return gather_all(passages,
                      writer.add_all("Loop", initial, {}, total_size(passages), {body.scope()}));
  }

  const Draft& from_;
  const graph::Registry& registry_;
  Draft to_;
  Forms forms_;  // by value, in the latest copy of its scope
  // By step, likewise: the steps that are done once it is.
  std::vector<std::vector<int>> copies_;
  std::set<int> awaited_;  // the steps that some other waits for
  int repeated_depth_ = 0;
};

}  // namespace

graph::Graph to_tensor_graph(const Draft& draft, const graph::Registry& registry) {
  const auto has_containers = [](const Draft::Step& step) {
    return is_container_op(*step.node.op);
  };
  if (std::ranges::none_of(draft.steps, has_containers)) return to_source(draft, registry);
  return to_source(Copier(draft, registry).copy(), registry);
}

}  // namespace frit::onnx
