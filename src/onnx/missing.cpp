#include "onnx/missing.h"

#include <array>
#include <functional>
#include <set>

#include "base/fail.h"
#include "base/ranges.h"
#include "base/text.h"
#include "containers/container_ops.h"
#include "onnx/experimental.h"
#include "onnx/fields.h"
#include "onnx/node_order.h"
#include "onnx/upgrade.h"
#include "onnx/wire.h"

namespace frit::onnx {
namespace {

namespace attribute = fields::attribute;

// The attributes in which ONNX's own operators name an element type by its number.
constexpr auto kTypeAttributes =
    std::to_array<std::string_view>({"to", "dtype", "output_dtype", "output_datatype"});

// ONNX Runtime's optimiser writes this domain into the files that it saves.
constexpr std::string_view kBlockedLayoutDomain = "com.microsoft.nchwc";
constexpr std::string_view kBlockedLayoutAdvice =
    "\n  ONNX Runtime saved this file at its highest optimisation level, with operators of "
    "'com.microsoft.nchwc', whose weights are arranged for the CPU that saved it. Use the original "
    "file, or save it again with the level ORT_ENABLE_EXTENDED or a lower one.";

// These operators hold a whole generation loop, with the networks as bodies.
constexpr auto kSearchOperators =
    std::to_array<std::string_view>({"com.microsoft.BeamSearch", "com.microsoft.GreedySearch",
                                     "com.microsoft.Sampling", "com.microsoft.WhisperBeamSearch"});
constexpr std::string_view kSearchAdvice =
    "\n  This file wraps its networks in a search for tokens. Export the encoder and the decoder "
    "as files of their own, and search in your program.";

class MissingFinder {
 public:
  MissingFinder(const ModelProto& model, const graph::Registry& registry)
      : model_(model), registry_(registry) {
    visit(model.graph);
  }

  /// One text for each missing piece, such as "the dtype complex64, in input 'x'".
  const std::vector<std::string>& findings() const { return findings_; }
  /// What the user can do about the findings, on a line of its own. Empty if nothing is known.
  std::string_view advice() const { return advice_; }

 private:
  void note(const std::string& piece, const std::string& user) {
    if (pieces_.insert(piece).second) findings_.push_back(piece + ", in " + user);
  }

  void note_dtype(int64_t code, const std::string& user) {
    const std::string_view name = lacking_dtype(code);
    if (!name.empty()) note("the dtype " + std::string(name), user);
  }

  void visit_port(const NamedMessage& port, const std::string& role) {
    const std::string user = role + " " + in_quotes(port.name);
    const TypeOutline type = outline_type(find_text(port.message, fields::value_info::kType));
    if (!type.kind())
      note(fmt::format("values of the type {}", join(type.containers, " of ")), user);
    note_dtype(type.code, user);
  }

  void visit(const GraphProto& graph) {
    for (const NamedMessage& input : graph.inputs) visit_port(input, "input");
    for (const NamedMessage& tensor : graph.initializers) {
      note_dtype(element_code(tensor.message, tensor.is_sparse),
                 "tensor " + in_quotes(tensor.name));
    }
    for (const NodeProto& node : graph.nodes) visit(node);
    for (const NamedMessage& output : graph.outputs) visit_port(output, "output");
  }

  void visit(const NodeProto& node) {
    const std::string user = "node " + node.origin();
    const std::optional<int64_t> opset = model_.opset_of(node);
    if (node.domain.empty() && opset && (*opset < kOldestOpset || *opset > kNewestOpset)) {
      note(fmt::format("opset {} (it reads {} to {})", *opset, kOldestOpset, kNewestOpset), user);
    }
    if (!node.is_constant() && find_op(node, registry_) == nullptr) {
      if (!has_domain(node.domain)) note("the domain " + in_quotes(node.domain), user);
      note("the operator " + node.qualified_op(), user);
      if (node.domain == kBlockedLayoutDomain) advice_ = kBlockedLayoutAdvice;
      if (contains(kSearchOperators, node.qualified_op())) advice_ = kSearchAdvice;
    }
    if (node.domain == kMlDomain && model_.ml_opset > kNewestMlOpset) {
      note(fmt::format("opset {} of {} (it reads 1 to {})", model_.ml_opset, kMlDomain,
                       kNewestMlOpset),
           user);
    }
    for (const AttributeProto& each : node.attributes) {
      note_dtype(element_code_in(node, each), user);
    }
    for (const GraphProto& body : node.bodies) visit(body);
  }

  bool has_domain(std::string_view domain) const {
    return contains(map_to_vector(registry_.all(), std::mem_fn(&graph::OpDef::domain)), domain);
  }

  // The element type's code, or 0 if the attribute neither holds nor names elements.
  static int64_t element_code_in(const NodeProto& node, const AttributeProto& each) {
    const std::string_view message = each.message;
    const bool names_type = node.domain.empty() && contains(kTypeAttributes, each.name);
    switch (attribute_type(message)) {
      case attribute::kIsInt: return names_type ? find_integer(message, attribute::kInt) : 0;
      case attribute::kIsTensor: return element_code(find_text(message, attribute::kTensor), false);
      case attribute::kIsSparseTensor:
        return element_code(find_text(message, attribute::kSparseTensor), true);
      case attribute::kIsTypeProto:
        return outline_type(find_text(message, attribute::kTypeProto)).code;
      case attribute::kIsString:
        return names_type ? code_from_enumerator(find_text(message, attribute::kString)).value_or(0)
                          : 0;
      default: return 0;
    }
  }

  const ModelProto& model_;
  const graph::Registry& registry_;
  std::set<std::string> pieces_;
  std::vector<std::string> findings_;
  std::string_view advice_;
};

void drop_unused(GraphProto& graph) {
  for (NodeProto& node : graph.nodes) std::ranges::for_each(node.bodies, drop_unused);
  Names needed;
  for (const NamedMessage& output : graph.outputs) needed.insert(output.name);
  const auto is_needed = [&](std::string_view name) {
    return !name.empty() && needed.contains(name);
  };
  const std::vector<const NodeProto*> order = in_dependency_order(graph.nodes);
  for (auto node = order.rbegin(); node != order.rend(); ++node) {
    if (std::ranges::any_of((*node)->outputs, is_needed)) needed.merge(names_read(**node));
  }
  Names dropped;
  std::erase_if(graph.initializers, [&](const NamedMessage& tensor) {
    if (!is_needed(tensor.name)) dropped.insert(tensor.name);
    return !is_needed(tensor.name);
  });
  std::erase_if(graph.inputs,
                [&](const NamedMessage& input) { return dropped.contains(input.name); });
  std::vector<NodeProto> kept;
  for (const NodeProto* node : order) {
    if (std::ranges::any_of(node->outputs, is_needed)) kept.push_back(*node);
  }
  graph.nodes = std::move(kept);
}

}  // namespace

const graph::OpDef* find_op(const NodeProto& node, const graph::Registry& registry) {
  if (contains(node.op_type, '.')) return nullptr;
  const std::string name = node.qualified_op();
  const graph::OpDef* found = registry.find(name);
  if (found == nullptr) found = find_experimental_op(name);
  return found != nullptr && found->is_public() ? found : containers::find_container_op(name);
}

void refuse_missing_pieces(ModelProto& model, const graph::Registry& registry) {
  if (MissingFinder(model, registry).findings().empty()) return;
  drop_unused(model.graph);
  const MissingFinder survey(model, registry);
  if (survey.findings().empty()) return;
  fail<UnsupportedError>("the model needs what Frit does not support:\n  {}{}",
                         join(survey.findings(), "\n  "), survey.advice());
}

}  // namespace frit::onnx
