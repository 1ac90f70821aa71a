#include "onnx/import.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "base/fail.h"
#include "base/ranges.h"
#include "graph/call.h"
#include "graph/elements.h"
#include "onnx/excess.h"
#include "onnx/fields.h"
#include "onnx/functions.h"
#include "onnx/missing.h"
#include "onnx/model_proto.h"
#include "onnx/nibbles.h"
#include "onnx/node_order.h"
#include "onnx/old_forms.h"
#include "onnx/other_formats.h"
#include "onnx/remarks.h"
#include "onnx/skeleton.h"
#include "onnx/standard_form.h"
#include "onnx/upgrade.h"
#include "onnx/wire.h"

namespace frit::onnx {
namespace {

using graph::Draft;
using graph::ValueId;

// Earlier versions of the IR had to list every initializer as an input, so in those versions an
// initializer is a constant and not a default, as in ONNX Runtime.
constexpr int64_t kFirstIrWithDefaults = 4;

bool is_alias(const NodeProto& node) {
  return node.notes.form == kAliasMarker && node.domain.empty() && node.op_type == "Identity" &&
         node.inputs.size() == 1 && node.outputs.size() == 1;
}

// No call could give an input whose fixed sizes overflow.
void check_sizes(const TensorInfo& input) {
  declared_bytes(
      input.name, input.dtype,
      map_to_vector(input.shape.value_or(std::vector<Dimension>()), [](const Dimension& size) {
        return std::holds_alternative<int64_t>(size) ? std::get<int64_t>(size) : 1;
      }));
}

bool admits(const TensorInfo& declared, const Constant& value) {
  const auto fits = [](const Dimension& wanted, int64_t size) {
    return !std::holds_alternative<int64_t>(wanted) || std::get<int64_t>(wanted) == size;
  };
  return declared.dtype == value.dtype() &&
         (!declared.shape || std::ranges::equal(*declared.shape, value.shape(), fits));
}

// The caller gives the port its value.
Draft::Port read_port(const NamedMessage& port, std::string_view role) {
  auto [declared, has_type, container] = read_value_info(port, role);
  return {.declared = std::move(declared),
          .has_dtype = has_type,
          .type_message = std::string(find_text(port.message, fields::value_info::kType)),
          .remarks = port.remarks,
          .container = std::move(container)};
}

struct ImportContext {
  const DataFolder& folder;
  const graph::Registry& registry;
  const ModelProto& model;
  Draft draft;
};

// Reads one graph. A body has an importer of its own, which finds outer names through `outer`.
class Importer {
 public:
  Importer(ImportContext& context, int scope, Importer* outer = nullptr)
      : context_(context), draft_(context.draft), scope_(scope), outer_(outer) {}

  void import(const GraphProto& model) {
    Names inputs;
    for (const NamedMessage& input : model.inputs) inputs.insert(input.name);
    const auto has_default = [&](std::string_view name) {
      return takes_defaults() && inputs.contains(name);
    };
    // Of two initializers with one name the later initializer counts, as in ONNX Runtime.
    for (const NamedMessage& tensor : std::views::reverse(model.initializers)) {
      if (ids_.contains(std::string(tensor.name)) || nibbles_.contains(tensor.name)) continue;
      if (holds_nibbles(tensor) && !has_default(tensor.name)) {
        nibbles_.try_emplace(tensor.name, tensor, context_.folder);
      } else {
        add_initializer(tensor);
      }
    }
    for (const NamedMessage& input : model.inputs) add_input(input);
    for (const NodeProto* node : in_dependency_order(model.nodes)) {
      if (node->is_constant()) {
        add_constant(*node);
      } else if (is_alias(*node)) {
        bind(node->outputs[0], find(node->inputs[0], "node " + node->origin()));
      } else {
        add_node(*node);
      }
    }
    for (const NamedMessage& output : model.outputs) {
      Draft::Port port = read_port(output, "output");
      port.value = find(port.declared.name, "the graph's output");
      draft_.scopes[scope_].outputs.push_back(std::move(port));
    }
    keep_remarks(model);
  }

 private:
  bool takes_defaults() const {
    return outer_ == nullptr && context_.model.ir_version >= kFirstIrWithDefaults;
  }

  ValueId bind(std::string_view name, ValueId id) {
    if (!name.empty() && (!ids_.emplace(name, id).second || nibbles_.contains(name))) {
      fail<ModelError>("the model defines '{}' twice", name);
    }
    return id;
  }

  ValueId define(std::string_view name) {
    return bind(name, draft_.add(Draft::Value{.name = std::string(name), .scope = scope_}));
  }

  ValueId find(std::string_view name, std::string_view user) {
    if (const auto found = ids_.find(std::string(name)); found != ids_.end()) return found->second;
    if (const auto found = nibbles_.find(name); found != nibbles_.end())
      return found->second.as_tensor(draft_);
    if (outer_ == nullptr) fail<ModelError>("{} needs '{}', which nothing defines", user, name);
    return outer_->find(name, user);
  }

  Nibbles* find_nibbles(std::string_view name) {
    if (const auto found = nibbles_.find(name); found != nibbles_.end()) return &found->second;
    return outer_ == nullptr || ids_.contains(std::string(name)) ? nullptr
                                                                 : outer_->find_nibbles(name);
  }

  graph::DraftWriter writer_for(const NodeProto& proto) const {
    return {draft_, context_.registry, scope_, proto.origin(), std::string(proto.shown_name())};
  }

  void add_inputs(const NodeProto& proto, graph::Node& node) {
    const std::string user = "node " + node.origin;
    constexpr int kZeroPoint = 2;
    const bool decodes = dequantizes(proto) || gathers_blocks(proto);
    Nibbles* data = decodes && !proto.inputs.empty() ? find_nibbles(proto.inputs[0]) : nullptr;
    for (const std::string_view name : proto.inputs) {
      if (name.empty()) {
        node.inputs.push_back(graph::kAbsent);
      } else if (data != nullptr && node.inputs.empty()) {
        node.inputs.push_back(data->as_data(node, writer_for(proto)));
      } else if (data != nullptr && dequantizes(proto) && count_of(node.inputs) == kZeroPoint) {
        node.inputs.push_back(zero_point_for(*data, name, writer_for(proto)));
      } else {
        node.inputs.push_back(find(name, user));
      }
    }
  }

  // The zero point in the dtype that `data` is restated in.
  ValueId zero_point_for(const Nibbles& data, std::string_view name,
                         const graph::DraftWriter& writer) {
    Nibbles* own = find_nibbles(name);
    if (own != nullptr && own->dtype() == data.dtype()) return own->in_bytes(draft_);
    const ValueId given = find(name, "node " + writer.origin());
    if (draft_.values[given].type.dtype.value_or(data.dtype()) != data.dtype()) {
      fail<ModelError>("node {} needs a zero point of {}, as its data is", writer.origin(),
                       dtype_name(data.dtype()));
    }
    if (!kNarrowIntegerTypes.contains(data.dtype())) return given;
    return writer.add("Cast", {given}, {{"to", arithmetic_type(data.dtype())}});
  }

  void keep_remarks(const GraphProto& model) {
    Draft::Scope& scope = draft_.scopes[scope_];
    scope.name = model.name;
    scope.remarks = model.remarks;
    scope.annotations.assign(model.annotations.begin(), model.annotations.end());
    for (const NamedMessage& value : model.remarked_values) {
      const auto found = ids_.find(std::string(value.name));
      if (found != ids_.end()) draft_.values[found->second].remarks = value.remarks;
    }
  }

  void add_initializer(const NamedMessage& initializer) {
    const auto& [name, message, is_sparse, remarks] = initializer;
    const ConstantPtr constant =
        is_sparse ? std::make_shared<Constant>(read_sparse_tensor(message, context_.folder).tensor)
                  : read_constant(message, context_.folder);
    const ValueId id = bind(name, draft_.add_constant(constant, std::string(name)));
    draft_.values[id].tensor_remarks = remarks;
  }

  void add_input(const NamedMessage& input) {
    if (nibbles_.contains(input.name)) return;
    Draft::Port port = read_port(input, "input");
    const TensorInfo& declared = port.declared;
    const auto known = ids_.find(declared.name);
    if (known != ids_.end() && draft_.values[known->second].is_constant()) {
      if (takes_defaults()) known->second = add_input_with_default(std::move(port), known->second);
      return;
    }
    if (!port.has_dtype && !port.container && outer_ == nullptr)
      fail<ModelError>("input '{}' has no type", declared.name);
    if (outer_ == nullptr) check_sizes(port.container ? port.container->element : declared);
    port.value = define(declared.name);
    draft_.scopes[scope_].inputs.push_back(std::move(port));
  }

  // The declared type may be wider than the default's type. If the two types contradict each other,
  // the default's type counts.
  ValueId add_input_with_default(Draft::Port port, ValueId default_value) {
    const Draft::Value& given = draft_.values[default_value];
    if (!port.has_dtype || !admits(port.declared, *given.type.constant)) {
      port = {.declared = {given.name, *given.type.dtype, given.shape},
              .has_dtype = true,
              .remarks = port.remarks};
    }
    port.default_value = default_value;
    port.value = draft_.add(Draft::Value{.name = port.declared.name, .shape = port.declared.shape});
    return draft_.scopes[scope_].inputs.emplace_back(std::move(port)).value;
  }

  void add_constant(const NodeProto& proto) {
    const graph::Attributes attributes = read_attributes(proto, context_.folder);
    if (attributes.size() != 1 || proto.outputs.size() != 1) {
      fail<ModelError>("node {} needs one value and one output", proto.origin());
    }
    const ConstantPtr constant = graph::as_constant(attributes.begin()->second, proto.origin());
    if (!constant) fail<ModelError>("node {} has no tensor for its value", proto.origin());
    const ValueId id = draft_.add_constant(constant, std::string(proto.outputs[0]));
    draft_.values[bind(proto.outputs[0], id)].tensor_remarks = proto.remarks;
  }

  std::vector<int> add_bodies(const NodeProto& proto, const graph::Node& node) {
    std::vector<int> scopes;
    size_t unused = proto.bodies.size();
    for (const graph::BodyDef& wanted : node.op->bodies()) {
      const auto body = std::ranges::find(proto.bodies, wanted.name, &GraphProto::attribute);
      if (body == proto.bodies.end() && !wanted.is_optional) {
        fail<ModelError>("node {} lacks its {}", node.origin, wanted.name);
      }
      const graph::DraftWriter inner = writer_for(proto).body();
      scopes.push_back(inner.scope());
      if (body == proto.bodies.end()) {
        inner.add_output(inner.add_input());
        continue;
      }
      Importer(context_, scopes.back(), this).import(*body);
      --unused;
    }
    if (unused > 0) {
      fail<ModelError>("node {} has a graph that it does not take", node.origin);
    }
    return scopes;
  }

  void add_outputs(const NodeProto& proto, graph::Node& node) {
    // A result that is not optional is computed even if the file has no use for it.
    const std::vector<graph::OperandDef>& wanted = node.op->outputs();
    for (const std::string_view name : proto.outputs) {
      const size_t position = std::min(node.outputs.size(), wanted.size() - 1);
      const bool is_surplus =
          node.outputs.size() > position && wanted.back().arity < Arity::kVariadic;
      const bool is_absent =
          name.empty() && (is_surplus || wanted[position].arity == Arity::kOptional);
      node.outputs.push_back(is_absent ? graph::kAbsent : define(name));
    }
    // Older opsets had optional outputs that the newest opset lacks.
    while (node.outputs.size() > 1 && node.outputs.back() == graph::kAbsent) {
      node.outputs.pop_back();
    }
  }

  void bring_up_to_date(const NodeProto& proto, Draft::Statement& statement) {
    const std::optional<int64_t> opset = context_.model.opset_of(proto);
    if (!opset && proto.domain.empty()) {
      throw ModelError("the model does not say which ONNX opset it uses");
    }
    const int64_t version = opset.value_or(kNewestOpset);
    if (proto.domain.empty()) draft_.origin->opset = std::max(draft_.origin->opset, version);
    if (rewrite_old_form(statement, version, writer_for(proto))) {
      upgrade(statement.node, version, draft_, context_.registry);
    }
  }

  void add_node(const NodeProto& proto) {
    Draft::Statement statement{.name = std::string(proto.name),
                               .node = {.op = find_op(proto, context_.registry),
                                        .attributes = read_attributes(proto, context_.folder),
                                        .origin = proto.origin(),
                                        .axis_names = proto.notes.layouts},
                               .scope = scope_,
                               .tags = proto.notes.tags,
                               .remarks = proto.remarks};
    const std::string user = "node " + statement.node.origin;
    add_inputs(proto, statement.node);
    for (const std::string& name : proto.notes.after) {
      const int earlier = draft_.values[find(name, user)].producer;
      if (earlier != Draft::kNone) append_unique(statement.predecessors, earlier);
    }
    statement.bodies = add_bodies(proto, statement.node);
    add_outputs(proto, statement.node);
    bring_up_to_date(proto, statement);
    const int id = draft_.add(std::move(statement));
    graph::conform_to_definition(draft_.statements[id].node);
    if (proto.notes.form == kWhileMarker) restore_while(draft_, id, context_.registry);
  }

  ImportContext& context_;
  Draft& draft_;
  int scope_;
  Importer* outer_;
  std::unordered_map<std::string, ValueId> ids_;
  std::unordered_map<std::string_view, Nibbles> nibbles_;
};

// Returns the result of `parse`. If parsing fails on a file of another kind, the error names the
// kind.
template <typename Parse>
auto parse_or_explain(std::string_view head, const Parse& parse) {
  try {
    return parse();
  } catch (const ModelError&) {
    const std::optional<std::string_view> format = describe_other_format(head);
    if (!format) throw;
    fail<ModelError>("not an ONNX model: it is {}", *format);
  }
}

Draft import_model(std::string_view bytes, std::string_view head, const DataFolder& folder,
                   const graph::Registry& registry) {
  ModelProto model = parse_or_explain(head, [&] { return parse_model(bytes); });
  inline_functions(model);
  refuse_missing_pieces(model, registry);
  refuse_excess(model, folder);
  ImportContext context{folder, registry, model};
  context.draft.origin = {
      .producer_version = std::string(find_text(bytes, fields::model::kProducerVersion)),
      .remarks = read_remarks(bytes, kModelRemarks)};
  Importer(context, Draft::kOutermost).import(model.graph);
  context.draft.metadata = read_metadata(bytes);
  return std::move(context.draft);
}

}  // namespace

Draft import_file(const std::filesystem::path& path, const graph::Registry& registry,
                  Weights weights) {
  ModelFiles files(path);
  try {
    const std::string head = head_of(*files.model());
    const std::string skeleton =
        parse_or_explain(head, [&] { return read_skeleton(*files.model()); });
    // Importing might take a mix of two files for a model that Frit does not support.
    files.expect_unchanged();
    Draft draft =
        import_model(skeleton, head, ModelLocation{files, weights == Weights::kBorrowed}, registry);
    files.expect_unchanged();
    return draft;
  } catch (const ModelError& error) {
    fail<ModelError>("{}: {}", path.string(), error.what());
  }
}

Draft import_bytes(std::span<const std::byte> bytes, const graph::Registry& registry,
                   const ExternalData& external_data, Weights weights) {
  ModelFiles files(external_data);
  DataFolder folder;
  if (!external_data.folder.empty() || !external_data.files.empty()) {
    folder.emplace(files, weights == Weights::kBorrowed);
  }
  Draft draft = import_model(as_text(bytes), as_text(bytes), folder, registry);
  files.expect_unchanged();
  return draft;
}

}  // namespace frit::onnx
