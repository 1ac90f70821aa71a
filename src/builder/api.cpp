// The bodies of frit/graph.h.
#include "frit/graph.h"

#include "base/fail.h"
#include "base/ranges.h"
#include "builder/graph_state.h"
#include "graph/elements.h"
#include "graph/rows.h"
#include "onnx/export.h"
#include "onnx/import.h"
#include "ops/ops.h"
#include "os/replace_file.h"
#include "reflection/reflection.h"
#include "tensor/tensor.h"

namespace frit {
namespace {

using builder::GraphState;
using graph::Draft;

}  // namespace

Graph Value::graph() const { return state_->graph(); }

std::optional<Node> Value::node() const {
  const int producer = state_->draft().values[id_].producer;
  return producer == Draft::kNone ? std::nullopt : std::optional(state_->node(producer));
}

std::optional<DType> Value::dtype() const { return state_->draft().values[id_].type.dtype; }

std::optional<std::vector<Dimension>> Value::shape() const {
  return state_->draft().values[id_].shape;
}

Value Value::with_layout(std::string layout) const {
  if (!graph::is_layout(layout)) {
    fail<InputError>("'{}' is no layout, which has a distinct capital letter for each axis",
                     layout);
  }
  if (const auto sizes = shape(); sizes && !layout.empty() && sizes->size() != layout.size()) {
    fail<InputError>("the layout '{}' does not fit a value of rank {}", layout, sizes->size());
  }
  return state_->value(id_, std::move(layout));
}

std::string Node::name() const { return state_->draft().statements[id_].name; }

std::string Node::op() const { return state_->draft().statements[id_].node.op->name(); }

Attributes Node::attributes() const {
  Attributes attributes;
  const graph::Node& node = state_->draft().statements[id_].node;
  for (const auto& [name, value] : node.attributes) {
    attributes.emplace(name, reflection::to_public_attribute(as_written(*node.op, name, value)));
  }
  return attributes;
}

std::vector<std::optional<Value>> Node::operands() const {
  const graph::Node& node = state_->draft().statements[id_].node;
  std::vector<std::optional<Value>> operands(node.inputs.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    if (node.inputs[i] == graph::kAbsent) continue;
    operands[i] =
        state_->value(node.inputs[i], i < node.axis_names.size() ? node.axis_names[i] : "");
  }
  return operands;
}

std::vector<Value> Node::results() const { return state_->results(id_); }

Attributes Node::tags() const {
  Attributes tags = state_->draft().statements[id_].tags;
  for (auto& [name, value] : tags) {
    if (auto* tensor = std::get_if<Tensor>(&value)) *tensor = dense_copy(*tensor);
  }
  return tags;
}

void Node::set_tag(const std::string& name, AttributeValue value) const {
  state_->set_tag(id_, name, std::move(value));
}

void Node::run_after(const Node& earlier) const { state_->run_after(id_, earlier); }

std::vector<Node> Node::predecessors() const {
  return map_to_vector(state_->draft().statements[id_].predecessors,
                       [&](int statement) { return state_->node(statement); });
}

Graph::Graph() : state_(std::make_shared<GraphState>()) {}

Value Graph::input(const std::string& name, DType dtype,
                   std::optional<std::vector<Dimension>> shape) {
  return state_->input({name, dtype, std::move(shape)});
}

Value Graph::constant(const Tensor& tensor) { return state_->constant(tensor); }

std::vector<Value> Graph::call(std::string_view op, const std::vector<Operand>& operands,
                               const Attributes& attributes, const NodeOptions& options) {
  return state_->call(op, operands, attributes, options);
}

void Graph::output(const std::string& name, const Operand& value) { state_->output(name, value); }

std::vector<TensorInfo> Graph::inputs() const {
  std::vector<Draft::Port> required = state_->draft().scopes[Draft::kOutermost].inputs;
  std::erase_if(required, [](const Draft::Port& input) { return input.has_default(); });
  return graph::declarations(required);
}

std::vector<TensorInfo> Graph::outputs() const {
  return graph::declarations(state_->draft().scopes[Draft::kOutermost].outputs);
}

std::vector<Node> Graph::nodes() const {
  std::vector<Node> nodes;
  for (int statement = 0; statement < count_of(state_->draft().statements); ++statement) {
    if (state_->draft().statements[statement].scope != Draft::kNone)
      nodes.push_back(state_->node(statement));
  }
  return nodes;
}

void Graph::save(const std::filesystem::path& path) const {
  replace_file(path, onnx::export_model(state_->draft(), ops::registry()));
}

std::vector<std::byte> Graph::to_bytes() const {
  const std::string text = onnx::export_model(state_->draft(), ops::registry());
  const auto bytes = std::as_bytes(std::span(text));
  return {bytes.begin(), bytes.end()};
}

Graph load_graph(const std::filesystem::path& path) {
  return std::make_shared<GraphState>(onnx::import_file(path, ops::registry()))->graph();
}

Graph load_graph(std::span<const std::byte> bytes) {
  return std::make_shared<GraphState>(onnx::import_bytes(bytes, ops::registry()))->graph();
}

std::vector<Value> call(std::string_view op, const std::vector<Operand>& operands,
                        const Attributes& attributes, const NodeOptions& options) {
  return GraphState::of(operands, op).call(op, operands, attributes, options);
}

std::vector<Value> cond(const Value& condition, const Branch& then, const Branch& otherwise) {
  return GraphState::of(condition).cond(condition, then, otherwise);
}

std::vector<Value> case_of(const Value& index, const std::vector<Branch>& branches) {
  return GraphState::of(index).case_of(index, branches);
}

std::vector<Value> while_loop(
    const std::function<Operand(const std::vector<Value>&)>& condition,
    const std::function<std::vector<Operand>(const std::vector<Value>&)>& body,
    const std::vector<Operand>& values) {
  if (!condition || !body) throw InputError("while_loop: it is given an empty function");
  const auto test = [&](const std::vector<Value>& carried) {
    return std::vector{condition(carried)};
  };
  return GraphState::of(values, "while_loop").while_loop(test, body, values);
}

}  // namespace frit
