// The registry: what each operator takes, and what it supports.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "frit/dtype.h"
#include "frit/error.h"
#include "frit/export.h"
#include "frit/tensor.h"

namespace frit {

using AttributeValue = std::variant<int64_t, double, std::string, DType, std::vector<int64_t>,
                                    std::vector<double>, std::vector<std::string>, Tensor>;
/// An integer serves where a real is wanted.
using Attributes = std::map<std::string, AttributeValue, std::less<>>;

enum class AttributeType : uint8_t {
  kInteger,
  kReal,
  /// An int64 or a float64. In a single call the number is an argument of the launch, so a new
  /// value compiles nothing.
  kNumber,
  kText,
  kDType,
  kIntegers,
  kTensor,
  kReals,
  kTexts,
};

struct AttributeInfo {
  std::string name;
  AttributeType type = AttributeType::kInteger;
  bool is_required = false;
  /// An attribute that has no default and is not required may be left out.
  std::optional<AttributeValue> default_value;
};

enum class Arity : uint8_t {
  kRequired,
  kOptional,
  kVariadic,   // one or more
  kAnyNumber,  // zero or more
};

struct OperandInfo {
  std::string name;
  Arity arity = Arity::kRequired;
  /// Whether the operand's elements give sizes or axes. Such an operand is read when a plan is
  /// made.
  bool gives_sizes = false;
};

/// What a row allows of one operand. A layout has a capital letter for each axis, as "NHWC" has. An
/// empty `layout` allows any layout, and an operand that has no layout matches any layout of its
/// rank.
struct OperandForm {
  std::vector<DType> dtypes;
  std::string layout{};
  /// Unless empty, this layout takes the place of `layout` where some operand has an unknown size.
  std::string layout_for_unknown_sizes{};
};

/// One supported combination of operands.
struct Row {
  /// What the row allows of each of the operator's inputs.
  std::vector<OperandForm> inputs;
  /// The layout of the first result.
  std::string result_layout{};
  std::string result_layout_for_unknown_sizes{};
  /// "cpu" or "cuda" for a row that only that target supports.
  std::string target = "any";
};

struct OperatorInfo {
  enum class Way : uint8_t { kDecomposition, kLowering, kNative, kControlFlow };

  /// Empty for ONNX's own operators, "frit" for Frit's, "com.microsoft", or a plugin's domain.
  std::string domain;
  /// The operator's name within its domain, such as "Conv2D".
  std::string name;
  /// The name of the operator's typed wrappers, such as "conv2d". Deprecated operators and ONNX
  /// Runtime's operators have no wrappers, and only their full names find them.
  std::string function;
  std::string summary;
  Way way = Way::kDecomposition;
  std::vector<OperandInfo> inputs;
  std::vector<OperandInfo> outputs;
  std::vector<AttributeInfo> attributes;
  std::vector<Row> rows;
  /// False if the size of a result depends on data, or if the operator has bodies.
  bool can_plan = true;

  /// The name by which every generic call finds the operator: "Add", "frit.Conv2D",
  /// "com.example.Swish".
  std::string full_name() const { return domain.empty() ? name : domain + "." + name; }
};

/// Every operator that a graph or a call can use, including plugins' operators, ordered by full
/// name.
FRIT_API std::vector<OperatorInfo> operators();

/// Finds an operator by its full name, or else by its short name or the name of its wrappers. Such
/// a name means the built-in operator that has it, or else the only other operator that has it. An
/// unknown or ambiguous name is an UnsupportedError. Every function that takes an operator's name
/// finds the operator this way.
FRIT_API OperatorInfo find_operator(std::string_view name);

/// The row as text, such as "x: float32 NHWC, bias: float32 -> NHWC".
FRIT_API std::string describe(const OperatorInfo& info, const Row& row);

/// Adds the operators of a shared library, for the rest of the process. Loading the library again
/// does nothing. If the library is refused, for example because it was built for another release of
/// Frit, none of its operators is added.
FRIT_API void load_plugin(const std::filesystem::path& path);

}  // namespace frit
