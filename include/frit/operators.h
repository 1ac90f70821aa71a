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
  /// An int64 or a float64. In a single call it is an argument of the launch, so a new value
  /// compiles nothing.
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
  /// One that has no default and is not required may be left out.
  std::optional<AttributeValue> default_value;
};

enum class Arity : uint8_t {
  kRequired,
  kOptional,
  kVariadic,   // one or more
  kAnyNumber,  // none, too
};

struct OperandInfo {
  std::string name;
  Arity arity = Arity::kRequired;
  /// Whether its elements give sizes or axes. A plan reads such an operand when it is made.
  bool gives_sizes = false;
};

/// What a row allows of one operand. A layout has a capital letter for each axis, as "NHWC" has.
/// An empty one allows any, and an operand that has no layout passes for any of its rank.
struct OperandForm {
  std::vector<DType> dtypes;
  std::string layout{};
  /// If it is not empty, it takes the place of `layout` where some operand has an unknown size.
  std::string layout_for_unknown_sizes{};
};

/// One supported combination of operands.
struct Row {
  /// One for each of the operator's inputs.
  std::vector<OperandForm> inputs;
  /// The layout of the first result.
  std::string result_layout{};
  std::string result_layout_for_unknown_sizes{};
  std::string target = "cpu";
};

struct OperatorInfo {
  enum class Way : uint8_t { kDecomposition, kLowering, kNative, kControlFlow };

  /// Empty for ONNX's own operators, "frit" for Frit's, "com.microsoft", or a plugin's.
  std::string domain;
  /// Such as "Conv2D".
  std::string name;
  /// The name of its typed wrappers, such as "conv2d". Deprecated operators and those of ONNX
  /// Runtime have none, and only their full names find them.
  std::string function;
  std::string summary;
  Way way = Way::kDecomposition;
  std::vector<OperandInfo> inputs;
  std::vector<OperandInfo> outputs;
  std::vector<AttributeInfo> attributes;
  std::vector<Row> rows;
  /// False if the size of a result depends on data, or if the operator has bodies.
  bool can_plan = true;

  /// The name by which every generic call finds it: "Add", "frit.Conv2D", "com.example.Swish".
  std::string full_name() const { return domain.empty() ? name : domain + "." + name; }
};

/// Every operator that a graph or a call can use, those of plugins too, by full name.
FRIT_API std::vector<OperatorInfo> operators();

/// Takes a full name, or else a name or a wrapper's name that a built-in operator has, or only one
/// other. Any other is an UnsupportedError. Wherever an operator is named, it is found this way.
FRIT_API OperatorInfo find_operator(std::string_view name);

/// Such as "x: float32 NHWC, bias: float32 -> NHWC".
FRIT_API std::string describe(const OperatorInfo& info, const Row& row);

/// Adds the operators of a shared library, for the rest of the process. Loading it again does
/// nothing. If it is refused, as one built for another release of Frit is, none of them is added.
FRIT_API void load_plugin(const std::filesystem::path& path);

}  // namespace frit
