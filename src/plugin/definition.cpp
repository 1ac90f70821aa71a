// The bodies of op::OpDef and op::define.
#include "plugin/definition.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/ranges.h"
#include "ops/ops.h"
#include "reflection/reflection.h"

namespace frit::op {
namespace {

using detail::UserDefinition;
using graph::AttributeDef;

constexpr auto kReservedDomains = std::to_array<std::string_view>({"ai.onnx", "frit"});

void note_fault(UserDefinition& definition, std::string_view fault) {
  if (definition.fault.empty()) definition.fault = fault;
}

std::optional<DTypeSet> to_set(UserDefinition& definition, const std::optional<DTypes>& dtypes) {
  if (!dtypes) return std::nullopt;
  if (dtypes->empty()) note_fault(definition, "allows no dtype");
  DTypeSet set;
  for (const DType dtype : *dtypes) {
    if (is_coded(dtype)) note_fault(definition, "allows a narrow dtype or strings");
    set = set | DTypeSet{dtype};
  }
  return set;
}

graph::Attribute to_default(const UserDefinition& definition, std::string_view name,
                            const AttributeValue& value) {
  return reflection::to_graph_attributes(definition.declared, {{std::string(name), value}})
      .begin()
      ->second;
}

AttributeDef without_default(std::string_view name, AttributeType type,
                             AttributeDef::Presence presence) {
  AttributeDef attribute{.name = std::string(name), .presence = presence};
  switch (type) {
    case AttributeType::kInteger: break;
    case AttributeType::kReal: attribute.value = 0.0; break;
    case AttributeType::kNumber: attribute.is_number = true; break;
    case AttributeType::kText: attribute.value = std::string(); break;
    case AttributeType::kDType: attribute.value = DType::kFloat32; break;
    case AttributeType::kIntegers: attribute.value = graph::Integers(); break;
    case AttributeType::kTensor: attribute.value = ConstantPtr(); break;
    case AttributeType::kReals: attribute.value = graph::Reals(); break;
    case AttributeType::kTexts: attribute.value = graph::Texts(); break;
  }
  return attribute;
}

std::string fault_in_domain(std::string_view domain) {
  if (domain.empty()) return "needs a domain, as in com.example.Swish";
  if (contains(kReservedDomains, domain))
    return fmt::format("is in the reserved domain {}", domain);
  const auto is_allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-' || letter == '.';
  };
  const bool has_empty_part = fmt::format(".{}.", domain).find("..") != std::string::npos;
  return std::ranges::all_of(domain, is_allowed) && !has_empty_part
             ? ""
             : "has a domain that is not words with dots between them";
}

// Finds faults in how the operator is computed. The registry never sees the user's own functions,
// so it cannot find these faults.
std::string fault_in_way(const UserDefinition& definition) {
  const bool has_lowering = definition.lowering != nullptr;
  const std::array ways{has_lowering, definition.decomposition != nullptr,
                        definition.form != nullptr};
  if (std::ranges::count(ways, true) != 1) return "must have exactly one way to be computed";
  if (has_lowering != (definition.shape_rule != nullptr)) {
    return "must have a shape rule if and only if it has a lowering";
  }
  const std::vector<graph::OperandDef>& outputs = definition.declared.outputs();
  const auto is_variadic = [](const auto& output) { return output.arity >= Arity::kVariadic; };
  if (has_lowering && (outputs.size() > 1 || std::ranges::any_of(outputs, is_variadic))) {
    return "can lower only one output";
  }
  return "";
}

graph::OpDef to_internal(const OpDef& given) {
  const auto definition = std::make_shared<const UserDefinition>(detail::Access::state(given));
  graph::OpDef op = definition->declared;
  op.trait(graph::Trait::kFromUser);
  for (const std::string& fault :
       {fault_in_domain(op.domain()), definition->fault, fault_in_way(*definition)}) {
    if (!fault.empty()) fail<ModelError>("the definition of {} {}", op.name(), fault);
  }
  if (definition->check) {
    op.check([definition](const graph::Call& call) {
      detail::CallState state(detail::Role::kValueCheck, *definition, call);
      state.run([&] { definition->check(Call(state)); });
    });
  }
  if (definition->lowering) {
    return op.trait(graph::Trait::kWrapsPrimitive).decompose_all(detail::lowered_way(definition));
  }
  if (definition->form) {
    return op.native([definition](graph::Expansion& call) { return native_form(definition, call); },
                     nullptr);
  }
  return op.decompose_all(
      [definition](graph::Expansion& call) { return decompose(*definition, call); });
}

// The input that was added last. If there is no input, notes a fault and gives null.
graph::OperandDef* last_input(UserDefinition& definition) {
  const std::vector<graph::OperandDef>& inputs = definition.declared.inputs();
  if (!inputs.empty()) return const_cast<graph::OperandDef*>(&inputs.back());
  note_fault(definition, "describes an input before it has one");
  return nullptr;
}

}  // namespace

OpDef::OpDef(std::string name, std::string summary)
    : definition_(new UserDefinition{graph::OpDef(std::move(name), std::move(summary))}) {}

OpDef::OpDef(const OpDef& other)
    : definition_(std::make_unique<UserDefinition>(*other.definition_)) {}

OpDef& OpDef::operator=(const OpDef& other) {
  if (this != &other) definition_ = std::make_unique<UserDefinition>(*other.definition_);
  return *this;
}

OpDef::~OpDef() = default;

OpDef& OpDef::input(std::string_view name, const std::optional<DTypes>& dtypes) {
  definition_->declared.input(name, to_set(*definition_, dtypes));
  return *this;
}

OpDef& OpDef::optional_input(std::string_view name, const std::optional<DTypes>& dtypes) {
  definition_->declared.optional_input(name, to_set(*definition_, dtypes));
  return *this;
}

OpDef& OpDef::variadic_input(std::string_view name, Arity arity,
                             const std::optional<DTypes>& dtypes) {
  if (arity < Arity::kVariadic) note_fault(*definition_, "has a variadic input of a fixed arity");
  definition_->declared.variadic_input(name, arity, to_set(*definition_, dtypes));
  return *this;
}

OpDef& OpDef::giving_sizes() {
  if (graph::OperandDef* input = last_input(*definition_)) {
    input->gives_sizes = true;
    if (!input->dtypes) input->dtypes = DTypeSet{DType::kInt64};
  }
  return *this;
}

OpDef& OpDef::contiguous() {
  if (graph::OperandDef* input = last_input(*definition_)) input->is_contiguous = true;
  return *this;
}

OpDef& OpDef::output(std::string_view name, Arity arity) {
  definition_->declared.output(name, arity);
  return *this;
}

OpDef& OpDef::dtypes(const DTypes& dtypes) {
  definition_->declared.dtypes(*to_set(*definition_, dtypes));
  return *this;
}

OpDef& OpDef::row(Row row) {
  for (const OperandForm& form : row.inputs) {
    if (!form.dtypes.empty()) to_set(*definition_, form.dtypes);
  }
  definition_->declared.row(std::move(row));
  return *this;
}

OpDef& OpDef::attribute(std::string_view name, const AttributeValue& default_value) {
  definition_->declared.attribute(name, to_default(*definition_, name, default_value));
  return *this;
}

OpDef& OpDef::number(std::string_view name, const AttributeValue& default_value) {
  if (!std::holds_alternative<int64_t>(default_value) &&
      !std::holds_alternative<double>(default_value)) {
    note_fault(*definition_, "has a number whose default is no integer or real");
  }
  definition_->declared.number(name, to_default(*definition_, name, default_value));
  return *this;
}

OpDef& OpDef::optional_attribute(std::string_view name, AttributeType type) {
  definition_->declared.add_attribute(
      without_default(name, type, AttributeDef::Presence::kOptional));
  return *this;
}

OpDef& OpDef::required_attribute(std::string_view name, AttributeType type) {
  definition_->declared.add_attribute(
      without_default(name, type, AttributeDef::Presence::kRequired));
  return *this;
}

OpDef& OpDef::check(std::function<void(const Call&)> check) {
  definition_->check = std::move(check);
  return *this;
}

OpDef& OpDef::shape(std::function<Type(Inference&)> rule) {
  definition_->shape_rule = std::move(rule);
  return *this;
}

OpDef& OpDef::lower(std::function<Scalar(Element&)> lowering) {
  definition_->lowering = std::move(lowering);
  return *this;
}

OpDef& OpDef::decompose(std::function<Value(Expansion&)> decomposition) {
  if (!decomposition) return decompose_all(nullptr);
  return decompose_all(
      [one = std::move(decomposition)](Expansion& call) { return std::vector{one(call)}; });
}

OpDef& OpDef::decompose_all(std::function<std::vector<Value>(Expansion&)> decomposition) {
  definition_->decomposition = std::move(decomposition);
  return *this;
}

OpDef& OpDef::native(std::function<NativeForm(Inference&)> form) {
  definition_->form = std::move(form);
  return *this;
}

void define(const std::vector<OpDef>& definitions) {
  ops::registry().add_all(map_to_vector(definitions, to_internal));
}

}  // namespace frit::op
