#include "onnx/export.h"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <set>

#include "base/fail.h"
#include "base/ranges.h"
#include "graph/elements.h"
#include "onnx/fields.h"
#include "onnx/late_forms.h"
#include "onnx/notes.h"
#include "onnx/proto_writer.h"
#include "onnx/remarks.h"
#include "onnx/standard_form.h"
#include "onnx/upgrade.h"
#include "tensor/tensor.h"

namespace frit::onnx {
namespace {

using graph::Draft;
using graph::kAbsent;
using graph::ValueId;

// No reader of protocol buffers opens a longer message.
constexpr int64_t kMaxFileBytes = INT32_MAX;

// Opset 21 is the oldest whose version of the IR has metadata on nodes.
constexpr int64_t kPlainOpset = 21;
// The dtypes that came after the plain opset. In opset 22, nearly every operator on floats came to
// take bfloat16.
constexpr auto kLateDTypes = std::to_array<std::pair<DType, int64_t>>({
    {DType::kBFloat16, 22},
    {DType::kFloat4E2M1, 23},
    {DType::kFloat8E8M0, 24},
    {DType::kInt2, 25},
    {DType::kUInt2, 25},
    {DType::kFloat6E2M3, 28},
    {DType::kFloat6E3M2, 28},
});
// In opset 23, QuantizeLinear's scale got a dtype of its own.
constexpr int64_t kOwnScaleOpset = 23;
// In opset 27, Range came to take 16-bit floats.
constexpr int64_t kShortRangeOpset = 27;
// In opset 29, LinearAttention got its third output.
constexpr int64_t kStatesOpset = 29;

// An attribute of ONNX's own operators that has today's meaning only from this opset on.
struct LateAttribute {
  std::string_view name;
  int64_t opset;
  std::string_view op;  // empty for every operator that has the attribute
};
constexpr auto kLateAttributes = std::to_array<LateAttribute>({
    {"alpha", 29, "HammingWindow"},
    {"beta", 29, "HammingWindow"},
    {"ceil_mode", 22},  // no window starts in the padding any more
    {"dilation", 29, "CausalConvWithState"},
    {"epsilon", 29, "MeanVarianceNormalization"},
    {"left_window_size", 25},
    {"mode", 28, "SpaceToDepth"},
    {"output_dtype", 23, "DequantizeLinear"},
    {"precision", 23, "QuantizeLinear"},
    {"right_window_size", 25},
    {"round_mode", 24},
    {"stash_type", 27, "Range"},
    {"v_num_heads", 29, "LinearAttention"},
});

// The operators that came, or got today's inputs or meaning, after the plain opset.
constexpr auto kLateOperators = std::to_array<std::pair<std::string_view, int64_t>>({
    {"Attention", 24},
    {"BitCast", 26},
    {"CausalConvWithState", 27},
    {"CumProd", 26},
    {"DequantizePacked", 29},
    {"Expm1", 29},
    {"GeGLU", 29},
    {"GroupedMatMul", 29},
    {"LinearAttention", 27},
    {"Log1p", 29},
    {"LogCumSumExp", 29},
    {"MaxUnpool", 22},
    {"Pack", 29},
    {"RMSNormalization", 23},
    {"RotaryEmbedding", 23},
    {"SwiGLU", 28},
    {"Swish", 24},
    {"TensorScatter", 24},
    {"Unpack", 29},
});

// The version of the IR that ONNX released the opset with.
int64_t ir_version(int64_t opset) {
  return opset >= 28 ? 14 : std::clamp<int64_t>(opset - 12, 10, 13);
}

void expect_fit(int64_t bytes) {
  if (bytes <= kMaxFileBytes) return;
  fail<ResourceError>("the graph takes at least {} bytes, but an ONNX file holds at most 2 GB ({})",
                      bytes, kMaxFileBytes);
}

// A -0.0 is not a 0.0, and a NaN is itself.
bool is_same(const graph::Attribute& a, const graph::Attribute& b) {
  if (!std::holds_alternative<double>(a) || !std::holds_alternative<double>(b)) return a == b;
  return std::bit_cast<uint64_t>(std::get<double>(a)) ==
         std::bit_cast<uint64_t>(std::get<double>(b));
}

const graph::AttributeDef& definition_of(const graph::OpDef& op, const std::string& name) {
  return *std::ranges::find(op.attributes(), name, &graph::AttributeDef::name);
}

// ONNX's shape inference and its specification disagree on the default of `onesided`. And its
// checker expands MeanVarianceNormalization without the default of `axes`, and then refuses the
// expansion.
bool may_be_left_out(const graph::AttributeDef& wanted, const graph::Attribute& value) {
  return wanted.presence == graph::AttributeDef::Presence::kDefaulted &&
         is_same(wanted.value, value) && wanted.name != "onesided" && wanted.name != "axes";
}

// Frit takes an integer for any number, but ONNX's own operators want a float.
graph::Attribute in_standard_type(const graph::OpDef& op, const std::string& name,
                                  const graph::Attribute& value) {
  const auto* integer = std::get_if<int64_t>(&value);
  const bool wants_real =
      op.domain().empty() && std::holds_alternative<double>(definition_of(op, name).value);
  return integer != nullptr && wants_real ? static_cast<double>(*integer) : value;
}

// The oldest version of the node's domain, other than ONNX's own, that has the node's form.
int64_t domain_version(const graph::Node& node) {
  if (node.op->domain() == "frit") return kFritVersion;
  if (node.op->domain() != kMlDomain) return 1;
  const bool has_tensors = std::ranges::any_of(
      node.attributes, [](const auto& attribute) { return attribute.first.ends_with("_tensor"); });
  if (node.op->short_name() == "TreeEnsemble") return 5;
  if (node.op->short_name() != "LabelEncoder") return has_tensors ? 3 : 1;
  // Before opset 4, ONNX Runtime does not find a key that is NaN.
  return node.attributes.contains("classes_strings") ? 1 : 4;
}

void write_notes(Writer& node, const Notes& notes) {
  for (const auto& [key, text] : encode_notes(notes)) {
    Writer entry(node, fields::node::kMetadata);
    entry.add_string(fields::entry::kKey, key);
    entry.add_string(fields::entry::kValue, text);
  }
}

// Before opset 22, ONNX inferred one window too many for some pools, and files declare that size.
// The saved opset's inference would contradict the declared size.
Draft::Port with_true_sizes(Draft::Port output, const Draft::Value& value) {
  std::optional<std::vector<Dimension>>& shape = output.declared.shape;
  if (!shape || !value.shape || shape->size() != value.shape->size()) return output;
  for (size_t axis = 0; axis < shape->size(); ++axis) {
    const auto* size = std::get_if<int64_t>(&(*value.shape)[axis]);
    auto* declared = std::get_if<int64_t>(&(*shape)[axis]);
    if (size == nullptr || declared == nullptr || *size == *declared) continue;
    *declared = *size;
    output.type_message.clear();
  }
  return output;
}

void write_metadata(Writer& model, const Draft& draft) {
  if (!draft.origin) return model.add_string(fields::model::kProducerName, "frit");
  const auto add_text = [&](uint32_t field, const std::string& text) {
    if (!text.empty()) model.add_string(field, text);
  };
  add_text(fields::model::kProducerName, draft.metadata.producer);
  add_text(fields::model::kProducerVersion, draft.origin->producer_version);
  add_text(fields::model::kDomain, draft.metadata.domain);
  if (draft.metadata.version != 0) model.add_int64(fields::model::kVersion, draft.metadata.version);
  write_remarks(model, kModelRemarks, draft.origin->remarks);
}

class Exporter {
 public:
  Exporter(const Draft& draft, std::set<int> whiles, int64_t least_opset)
      : draft_(draft), whiles_(std::move(whiles)), names_(draft.values.size()) {
    const Draft::Scope& whole = draft.scopes[Draft::kOutermost];
    for (const Draft::Port& input : whole.inputs) {
      names_[input.value] = input.declared.name;
      if (!input.has_default()) continue;
      names_[input.default_value] = input.declared.name;
      constants_.push_back(input.default_value);
    }
    for (const Draft::Port& output : whole.outputs) {
      const bool is_free =
          names_[output.value].empty() && !draft.values[output.value].is_constant();
      if (is_free) names_[output.value] = output.declared.name;
    }
    for (const auto* ports : {&whole.inputs, &whole.outputs}) {
      for (const Draft::Port& port : *ports) taken_.insert(port.declared.name);
    }
    // Newer opsets allow more dtypes and attributes, and the file may rely on any of them.
    if (draft.origin) need_opset(draft.origin->opset);
    need_opset(least_opset);
    keep_result_names();
  }

  /// The opset that the draft needs. An exporter gives either this or the model, and only once.
  int64_t opset() {
    std::string graph;
    Writer writer(graph);
    write_graph(writer, Draft::kOutermost, "graph", 0);
    keep_unused_constants();
    return opsets_[""];
  }

  std::string model() {
    std::string graph;
    Writer graph_writer(graph);
    write_graph(graph_writer, Draft::kOutermost, "graph", 0);
    keep_unused_constants();
    for (const ValueId id : constants_) write_value_remarks(graph_writer, id);
    int64_t bytes = std::ssize(graph);
    for (const ValueId id : constants_) {
      bytes += byte_count(constant(id).dtype(), constant(id).shape());
      expect_fit(bytes);
    }

    std::string message;
    Writer writer(message);
    writer.add_int64(fields::model::kIrVersion, ir_version(opsets_[""]));
    write_metadata(writer, draft_);
    for (const auto& [domain, version] : opsets_) {
      Writer opset(writer, fields::model::kOpsetImport);
      opset.add_string(fields::opset::kDomain, domain);
      opset.add_int64(fields::opset::kVersion, version);
    }
    for (const ValueId id : constants_) {
      write_tensor(graph_writer, fields::graph::kInitializer, names_[id], constant(id),
                   draft_.values[id].tensor_remarks);
    }
    writer.add_message(fields::model::kGraph, graph);
    expect_fit(std::ssize(message));
    return message;
  }

 private:
  const Constant& constant(ValueId id) const { return *draft_.values[id].type.constant; }

  void need_opset(int64_t version) { opsets_[""] = std::max(opsets_[""], version); }

  // The statements that stand for an old node come before that node, and name their results after
  // it. The node's own result is the older value, and so gets the name first.
  void keep_result_names() {
    for (ValueId id = 0; draft_.origin && id < count_of(draft_.values); ++id) {
      const Draft::Value& value = draft_.values[id];
      const bool is_result = value.producer != Draft::kNone && value.scope != Draft::kNone;
      if (is_result && names_[id].empty() && !value.name.empty() &&
          taken_.insert(value.name).second) {
        names_[id] = value.name;
      }
    }
  }

  // Only a constant from a file has a name. The importer meets initializers last to first.
  void keep_unused_constants() {
    for (ValueId id = count_of(draft_.values) - 1; id >= 0; --id) {
      if (draft_.values[id].is_constant() && !draft_.values[id].name.empty()) name_of(id);
    }
  }

  // ONNX wants a name to be unique among all the bodies too.
  std::string take_name(const std::string& wanted) {
    std::string name = wanted;
    while (!taken_.insert(name).second) name = fmt::format("{}_{}", wanted, ++suffixes_[wanted]);
    return name;
  }

  std::string name_of(ValueId id) {
    if (id == kAbsent) return {};
    const Draft::Value& value = draft_.values[id];
    for (const auto& [dtype, opset] : kLateDTypes) {
      if (value.type.dtype == dtype) need_opset(opset);
    }
    if (!names_[id].empty()) return names_[id];
    if (value.is_constant()) constants_.push_back(id);
    const std::string kind = value.is_constant() ? "constant" : "value";
    return names_[id] = take_name(value.name.empty() ? kind : value.name);
  }

  void write_graph(Writer& writer, int scope, const std::string& name, int depth) {
    if (depth > graph::kMaxNesting) {
      fail<ResourceError>("as ONNX, the graph nests branches and loops more than {} deep",
                          graph::kMaxNesting);
    }
    const Draft::Scope& own = draft_.scopes[scope];
    writer.add_string(fields::graph::kName, own.name.empty() ? name : own.name);
    write_remarks(writer, kGraphRemarks, own.remarks);
    for (const std::string& each : own.annotations)
      writer.add_message(fields::graph::kAnnotation, each);
    for (const Draft::Port& input : own.inputs) {
      write_value_info(writer, fields::graph::kInput, name_of(input.value), input);
      write_value_remarks(writer, input.value);
    }
    for (const int statement : own.statements) {
      write_node(writer, statement, depth);
      for (const ValueId id : draft_.statements[statement].node.outputs)
        write_value_remarks(writer, id);
    }
    std::set<ValueId> given;
    for (const Draft::Port& output : own.outputs) {
      const Draft::Value& value = draft_.values[output.value];
      const std::string result = name_of(output.value);
      std::string port = output.declared.name;
      // ONNX Runtime wants each output of a body to be the result of a node in it.
      if (scope != Draft::kOutermost) {
        const bool is_result = value.scope == scope && value.producer != Draft::kNone;
        port = is_result && given.insert(output.value).second ? result : take_name(result);
      }
      if (port != result) write_alias(writer, result, port);
      write_value_info(writer, fields::graph::kOutput, port, with_true_sizes(output, value));
    }
  }

  // The file's shapes of inner values are not kept: inference gives the shapes again, and a newer
  // opset may give other shapes.
  void write_value_remarks(Writer& graph, ValueId id) {
    if (id == kAbsent || !draft_.values[id].remarks) return;
    const std::optional<DType> dtype = draft_.values[id].type.dtype;
    write_value_info(graph, fields::graph::kValueInfo, name_of(id),
                     {.declared = {.dtype = dtype.value_or(DType::kFloat32)},
                      .has_dtype = dtype.has_value(),
                      .remarks = draft_.values[id].remarks});
  }

  static void write_alias(Writer& graph, const std::string& value, const std::string& alias) {
    Writer writer(graph, fields::graph::kNode);
    writer.add_string(fields::node::kInput, value);
    writer.add_string(fields::node::kOutput, alias);
    writer.add_string(fields::node::kOpType, "Identity");
    write_notes(writer, {.form = std::string(kAliasMarker)});
  }

  void write_node(Writer& graph, int id, int depth) {
    const Draft::Statement& statement = draft_.statements[id];
    const graph::OpDef& op = *statement.node.op;
    Writer writer(graph, fields::graph::kNode);
    for (const ValueId input : statement.node.inputs) {
      writer.add_string(fields::node::kInput, name_of(input));
    }
    for (const ValueId output : statement.node.outputs) {
      writer.add_string(fields::node::kOutput, name_of(output));
    }
    if (!statement.name.empty()) writer.add_string(fields::node::kName, statement.name);
    writer.add_string(fields::node::kOpType, std::string(op.short_name()));
    if (const std::string domain(op.domain()); !domain.empty()) {
      writer.add_string(fields::node::kDomain, domain);
      opsets_[domain] = std::max(opsets_[domain], domain_version(statement.node));
    }
    for (const auto& [name, opset] : kLateOperators) {
      if (name == op.name()) need_opset(opset);
    }
    if (op.name() == "LinearAttention" && statement.node.outputs.size() > 2) {
      need_opset(kStatesOpset);
    }
    need_opset_for_dtypes(statement.node);
    need_opset(opset_of_form(statement.node, draft_));
    for (int i = 0; i < count_of(statement.bodies); ++i) {
      Writer attribute(writer, fields::node::kAttribute);
      attribute.add_string(fields::attribute::kName, op.body_name(i));
      attribute.add_enum(fields::attribute::kType, fields::attribute::kIsGraph);
      Writer body(attribute, fields::attribute::kGraph);
      write_graph(body, statement.bodies[i], op.body_name(i), depth + 1);
    }
    Notes notes = notes_of(statement);
    if (whiles_.contains(id)) notes.form = kWhileMarker;
    write_attributes(writer, statement.node, notes);
    write_remarks(writer, kNodeRemarks, statement.remarks);
    write_notes(writer, notes);
  }

  void need_opset_for_dtypes(const graph::Node& node) {
    const auto dtype_of = [&](ValueId id) { return draft_.values[id].type.dtype; };
    if (node.op->name() == "Range") {
      const std::optional<DType> dtype = dtype_of(node.outputs[0]);
      if (dtype && is_16_bit_float(*dtype)) need_opset(kShortRangeOpset);
    }
    if (node.op->name() == "QuantizeLinear" &&
        dtype_of(node.inputs[0]) != dtype_of(node.inputs[1])) {
      need_opset(kOwnScaleOpset);
    }
  }

  Notes notes_of(const Draft::Statement& statement) {
    Notes notes{.tags = statement.tags, .layouts = statement.node.axis_names};
    for (const int earlier : statement.predecessors) {
      const std::vector<ValueId>& results = draft_.statements[earlier].node.outputs;
      if (!results.empty()) notes.after.push_back(name_of(std::ranges::max(results)));
    }
    std::erase(notes.after, "");
    return notes;
  }

  void write_attributes(Writer& writer, const graph::Node& node, Notes& notes) {
    for (const auto& [name, given] : node.attributes) {
      const graph::Attribute value =
          in_standard_type(*node.op, name, as_written(*node.op, name, given));
      if (may_be_left_out(definition_of(*node.op, name), value) &&
          !has_other_default(node.op->name(), name, opsets_[""])) {
        continue;
      }
      if (node.op->name() == "Optional") {
        const auto type = containers::ElementType::from_text(std::get<std::string>(value));
        if (type) write_element_type(writer, *type);
        continue;
      }
      write_attribute(writer, name, value);
      for (const LateAttribute& late : kLateAttributes) {
        const bool is_meant =
            late.op.empty() ? node.op->domain().empty() : late.op == node.op->name();
        if (late.name == name && is_meant) need_opset(late.opset);
      }
      note_reals(notes, name, value);
    }
  }

  const Draft& draft_;
  std::set<int> whiles_;
  std::vector<std::string> names_;  // by value; empty until the value gets a name
  std::set<std::string> taken_;
  std::map<std::string, int> suffixes_;
  std::vector<ValueId> constants_;  // the constants to write
  std::map<std::string, int64_t> opsets_{{"", kPlainOpset}};
};

}  // namespace

std::string export_model(Draft draft, const graph::Registry& registry) {
  std::set<int> whiles = standardize(draft, registry);
  // How some nodes are written depends on the opset, which any other node may raise.
  const int64_t opset = Exporter(draft, whiles, kPlainOpset).opset();
  restate_dropped_forms(draft, opset, registry);
  return Exporter(draft, std::move(whiles), opset).model();
}

}  // namespace frit::onnx
