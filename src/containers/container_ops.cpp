#include "containers/container_ops.h"

#include <algorithm>
#include <vector>

namespace frit::containers {
namespace {

using graph::OpDef;

constexpr std::string_view kSequencePrefix = "sequence of ";

// A definition here states only what a node must have.
OpDef container(std::string name) { return {std::move(name), ""}; }

std::vector<OpDef> define_all() {
  return {
      container("SequenceEmpty").output("output").attribute("dtype", DType::kFloat32),
      container("SequenceConstruct").variadic_input("inputs").output("output_sequence"),
      container("SequenceInsert")
          .input("input_sequence")
          .input("tensor")
          .optional_input("position", kIndexTypes)
          .output("output_sequence"),
      container("SequenceErase")
          .input("input_sequence")
          .optional_input("position", kIndexTypes)
          .output("output_sequence"),
      container("SequenceAt")
          .input("input_sequence")
          .input("position", kIndexTypes)
          .output("tensor"),
      container("SequenceLength").input("input_sequence").output("length"),
      container("SplitToSequence")
          .input("input")
          .optional_input("split", kIndexTypes)
          .output("output_sequence")
          .attribute("axis", 0)
          .attribute("keepdims", 1),
      container("ConcatFromSequence")
          .input("input_sequence")
          .output("concat_result")
          .required_attribute<int64_t>("axis")
          .attribute("new_axis", 0),
      container("SequenceMap")
          .input("input_sequence")
          .variadic_input("additional_inputs", Arity::kAnyNumber, kAllTypes)
          .body("body")
          .output("out_sequence", Arity::kVariadic),
      container("Optional")
          .optional_input("input")
          .output("output")
          .optional_attribute<std::string>("type"),
      container("OptionalHasElement").optional_input("input").output("output"),
      container("OptionalGetElement").input("input").output("output"),
      container("ai.onnx.ml.ZipMap")
          .input("X")
          .output("Z")
          .elements<graph::Integers>("classlabels_int64s")
          .elements<graph::Texts>("classlabels_strings"),
      container("ai.onnx.ml.DictVectorizer")
          .input("X")
          .output("Y")
          .elements<graph::Integers>("int64_vocabulary")
          .elements<graph::Texts>("string_vocabulary"),
      container("ai.onnx.ml.CastMap")
          .input("X")
          .output("Y")
          .attribute("cast_to", "TO_FLOAT")
          .attribute("map_form", "DENSE")
          .attribute("max_map", 1),
      container("ai.onnx.preview.FlexAttention")
          .input("Q")
          .input("K")
          .input("V")
          .optional_body("score_mod")
          .optional_body("prob_mod")
          .output("Y")
          .optional_attribute<double>("scale")
          .optional_attribute<DType>("softmax_precision"),
  };
}

}  // namespace

const OpDef* find_container_op(std::string_view name) {
  // The definitions are never destroyed, like the registry.
  static const auto* const kDefinitions = new std::vector<OpDef>(define_all());
  const auto found = std::ranges::find(*kDefinitions, name, &OpDef::name);
  return found == kDefinitions->end() ? nullptr : &*found;
}

bool is_container_op(const OpDef& op) { return find_container_op(op.name()) == &op; }

std::optional<ElementType> ElementType::from_text(std::string_view text) {
  const bool is_sequence = text.starts_with(kSequencePrefix);
  const std::optional<DType> dtype =
      dtype_from_name(text.substr(is_sequence ? kSequencePrefix.size() : 0));
  return dtype ? std::optional(ElementType{*dtype, is_sequence}) : std::nullopt;
}

std::string ElementType::text() const {
  return std::string(is_sequence ? kSequencePrefix : "") + std::string(dtype_name(dtype));
}

}  // namespace frit::containers
