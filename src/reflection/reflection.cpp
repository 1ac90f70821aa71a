#include "reflection/reflection.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/fail.h"
#include "base/ranges.h"
#include "base/text.h"
#include "graph/rows.h"
#include "ops/ops.h"
#include "tensor/tensor.h"

namespace frit::reflection {
namespace {

using graph::AttributeDef;
using graph::OpDef;

// Far more than any model splits a tensor into, and few enough to allocate.
constexpr int64_t kMaxResults = 1 << 16;

// Words that are written as one in the wrappers' names, as NumPy and PyTorch write them.
constexpr auto kWholeWords = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"mat_mul", "matmul"},
    {"arg_m", "argm"},
    {"is_na_n", "is_nan"},
    {"non_zero", "nonzero"},
    {"ge_glu", "geglu"},
    {"swi_glu", "swiglu"},
});

// And, Or and Not are keywords, and so is Xor in C++.
constexpr auto kLogicalNames = std::to_array<std::string_view>({"and", "or", "not", "xor"});

// Whether the operator exists only for reading files, and so has no wrappers. Every operator of
// ONNX Runtime's domain counts, so that no such operator ever competes for a name with an ONNX
// operator.
bool is_for_files(const OpDef& definition) {
  return definition.domain() == "com.microsoft" || definition.has(graph::Trait::kForFiles);
}

AttributeType type_of(const AttributeDef& attribute) {
  using enum AttributeType;
  if (attribute.is_number) return kNumber;
  constexpr std::array kTypes{kInteger,  kReal,   kText,  kDType, kIntegers,
                              kIntegers, kTensor, kReals, kTexts};
  static_assert(kTypes.size() == std::variant_size_v<graph::Attribute>);
  return kTypes.at(attribute.value.index());
}

OperatorInfo::Way way_of(const OpDef& definition) {
  using enum OperatorInfo::Way;
  if (!definition.bodies().empty()) return kControlFlow;
  if (definition.is_native()) return kNative;
  return definition.lowering() || definition.has(graph::Trait::kWrapsPrimitive) ? kLowering
                                                                                : kDecomposition;
}

OperatorInfo info_of(const OpDef& definition) {
  const auto operand = [](const graph::OperandDef& each) {
    return OperandInfo{each.name, each.arity, each.gives_sizes};
  };
  const auto attribute = [](const AttributeDef& each) {
    AttributeInfo info{each.name, type_of(each),
                       each.presence == AttributeDef::Presence::kRequired};
    if (each.presence == AttributeDef::Presence::kDefaulted) {
      info.default_value = to_public_attribute(each.value);
    }
    return info;
  };
  return {.domain = std::string(definition.domain()),
          .name = std::string(definition.short_name()),
          .function = is_for_files(definition) ? "" : function_name(definition),
          .summary = definition.summary(),
          .way = way_of(definition),
          .inputs = map_to_vector(definition.inputs(), operand),
          .outputs = map_to_vector(definition.outputs(), operand),
          .attributes = map_to_vector(definition.attributes(), attribute),
          .rows = graph::rows_of(definition),
          .can_plan = definition.bodies().empty() && !definition.has(graph::Trait::kCounts)};
}

std::vector<const OpDef*> public_definitions() {
  std::vector<const OpDef*> all = ops::registry().all();
  std::erase_if(all, [](const OpDef* definition) { return !definition->is_public(); });
  return all;
}

struct Converter {
  const OpDef& op;
  const std::string& name;
  const AttributeDef* wanted;

  template <typename T>
  bool wants() const {
    return wanted != nullptr && !wanted->is_number && std::holds_alternative<T>(wanted->value);
  }

  graph::Attribute operator()(int64_t number) const {
    return wants<double>() ? graph::Attribute(static_cast<double>(number)) : number;
  }
  graph::Attribute operator()(const std::string& text) const {
    if (!wants<DType>()) return text;
    if (const std::optional<DType> dtype = dtype_from_name(text)) return *dtype;
    fail<InputError>("{}: its attribute '{}' is '{}', which is no dtype", op.name(), name, text);
  }
  graph::Attribute operator()(const Tensor& tensor) const { return to_constant(tensor); }
  graph::Attribute operator()(const std::vector<double>& numbers) const {
    if (!wants<ConstantPtr>()) return numbers;
    const auto to_scalar = [](double number) { return Scalar::from_real(DType::kFloat32, number); };
    return Constant::of(DType::kFloat32, {count_of(numbers)}, map_to_vector(numbers, to_scalar));
  }
  template <typename T>
  graph::Attribute operator()(const T& same) const {
    return same;
  }
};

struct Publisher {
  AttributeValue operator()(const ConstantPtr& constant) const { return constant->to_tensor(); }
  AttributeValue operator()(const graph::Shape& /*sizes*/) const {
    bug("a public operator has symbolic sizes for an attribute");
  }
  template <typename T>
  AttributeValue operator()(const T& same) const {
    return same;
  }
};

}  // namespace

const OpDef& find_definition(std::string_view name) {
  const OpDef* exact = ops::registry().find(name);
  if (exact != nullptr && exact->is_public()) return *exact;
  std::vector<const OpDef*> found = public_definitions();
  std::erase_if(found, [&](const OpDef* each) {
    return is_for_files(*each) || (each->short_name() != name && function_name(*each) != name);
  });
  // Loading a plugin must not change what a name has meant.
  const auto is_added = [](const OpDef* each) {
    return !each->domain().empty() && each->domain() != "frit";
  };
  if (!std::ranges::all_of(found, is_added)) std::erase_if(found, is_added);
  if (found.empty()) fail<UnsupportedError>("there is no operator '{}'", name);
  if (found.size() > 1) {
    fail<UnsupportedError>("'{}' may mean {}: give the full name", name,
                           join(found, " or ", [](const OpDef* each) { return each->name(); }));
  }
  return *found[0];
}

std::string function_name(const OpDef& definition) {
  const std::string_view camel = definition.short_name();
  std::string name;
  for (size_t i = 0; i < camel.size(); ++i) {
    const bool follows_lower = i > 0 && std::islower(camel[i - 1]) != 0;
    const bool ends_capitals = i > 0 && std::isupper(camel[i - 1]) != 0 && i + 1 < camel.size() &&
                               std::islower(camel[i + 1]) != 0;
    if (std::isupper(camel[i]) != 0 && (follows_lower || ends_capitals)) name += '_';
    name += static_cast<char>(std::tolower(camel[i]));
  }
  for (const auto& [split, whole] : kWholeWords) {
    if (name.starts_with(split)) name.replace(0, split.size(), whole);
  }
  return contains(kLogicalNames, name) ? "logical_" + name : name;
}

graph::Attributes to_graph_attributes(const OpDef& definition, const Attributes& given) {
  graph::Attributes attributes;
  for (const auto& [name, value] : given) {
    const auto found = std::ranges::find(definition.attributes(), name, &AttributeDef::name);
    const AttributeDef* wanted = found == definition.attributes().end() ? nullptr : &*found;
    attributes.emplace(name, std::visit(Converter{definition, name, wanted}, value));
  }
  return attributes;
}

AttributeValue to_public_attribute(const graph::Attribute& attribute) {
  return std::visit(Publisher{}, attribute);
}

int result_count(const OpDef& definition, const graph::Attributes& attributes,
                 std::optional<int64_t> parts, std::optional<int> asked) {
  const std::vector<graph::OperandDef>& outputs = definition.outputs();
  std::optional<int64_t> count = asked;
  if (!count && outputs.back().arity >= Arity::kVariadic) {
    const auto stated = attributes.find("num_outputs");
    const bool is_stated = stated != attributes.end() && stated->second.index() == 0;
    count = is_stated ? std::get<int64_t>(stated->second) : parts;
    if (!count) fail<InputError>("{}: say how many results it is to give", definition.name());
  }
  const int64_t required = std::ranges::count(outputs, Arity::kRequired, &graph::OperandDef::arity);
  if (!count) count = required > 0 ? required : count_of(outputs);
  if (*count < 1 || *count > kMaxResults) {
    fail<InputError>("{}: it cannot give {} results", definition.name(), *count);
  }
  return static_cast<int>(*count);
}

bool wants_vector(const graph::OperandDef& input) {
  return input.gives_sizes && input.dtypes && input.dtypes->contains(DType::kInt64) &&
         !input.is_scalar;
}

ConstantPtr to_constant(const Tensor& tensor) {
  if (tensor.dtype() == DType::kString) {
    return std::make_shared<const Constant>(Tensor::of_strings(tensor.shape(), tensor.strings()));
  }
  return std::make_shared<const Constant>(dense_copy(tensor));
}

}  // namespace frit::reflection

namespace frit {

std::vector<OperatorInfo> operators() {
  return map_to_vector(reflection::public_definitions(), [](const graph::OpDef* definition) {
    return reflection::info_of(*definition);
  });
}

OperatorInfo find_operator(std::string_view name) {
  return reflection::info_of(reflection::find_definition(name));
}

std::string describe(const OperatorInfo& info, const Row& row) {
  return graph::row_text(
      map_to_vector(info.inputs, [](const OperandInfo& input) { return input.name; }), row);
}

}  // namespace frit
