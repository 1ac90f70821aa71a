// Defining an operator of your own, in a plugin or in a program. This header stays compatible at
// the source level only: a plugin is rebuilt for each release.
//
// A definition's functions run inside the compiler, on any thread and any number of times. The
// argument of such a function, and every size and scalar made from the argument, is valid only
// until the function returns. Whatever the function throws reaches the caller as a frit::Error, and
// a misuse of this interface is a ModelError.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "frit/graph.h"
#include "frit/operators.h"
#include "frit/version.h"

namespace frit::op {

namespace detail {
struct Access;
struct CallState;
struct UserDefinition;
struct NativeState;
struct ScalarState;
struct SizeState;
}  // namespace detail

/// A size or an index: an integer that may be a formula of sizes that only a call knows.
class FRIT_API Size {
 public:
  Size(int64_t number = 0);
  Size(std::floating_point auto number) = delete;

  /// The size as a number, if the size is the same in every call.
  std::optional<int64_t> constant() const;

 private:
  friend struct detail::Access;
  explicit Size(std::shared_ptr<const detail::SizeState> state) : state_(std::move(state)) {}

  std::shared_ptr<const detail::SizeState> state_;
};

using Shape = std::vector<Size>;
using Index = std::vector<Size>;

struct Type {
  DType dtype = DType::kFloat32;
  Shape shape{};
};

FRIT_API Size operator+(const Size& a, const Size& b);
FRIT_API Size operator-(const Size& a, const Size& b);
FRIT_API Size operator*(const Size& a, const Size& b);
/// Division rounds down. A call in which the divisor is not positive is refused.
FRIT_API Size operator/(const Size& a, const Size& b);
FRIT_API Size operator%(const Size& a, const Size& b);
FRIT_API Size min(const Size& a, const Size& b);
FRIT_API Size max(const Size& a, const Size& b);
FRIT_API Size product(const Shape& sizes);
inline Size operator-(const Size& a) { return 0 - a; }

/// A comparison of sizes. A condition is not a bool, since only a call can decide whether it holds.
struct Condition {
  enum class Relation : uint8_t { kEqual, kNotEqual, kAtMost };

  Size left;
  Relation relation = Relation::kEqual;
  Size right;
};

inline Condition operator==(const Size& a, const Size& b) {
  return {a, Condition::Relation::kEqual, b};
}
inline Condition operator!=(const Size& a, const Size& b) {
  return {a, Condition::Relation::kNotEqual, b};
}
inline Condition operator<=(const Size& a, const Size& b) {
  return {a, Condition::Relation::kAtMost, b};
}
inline Condition operator>=(const Size& a, const Size& b) { return b <= a; }
inline Condition operator<(const Size& a, const Size& b) { return a + 1 <= b; }
inline Condition operator>(const Size& a, const Size& b) { return b < a; }

/// One number in a kernel. The scalars of one operation must have the same dtype, but a plain
/// number takes the dtype of the scalar beside it. float16 and bfloat16 elements are float32 here.
/// Integers wrap.
class FRIT_API Scalar {
 public:
  template <std::integral Integer>
    requires(std::signed_integral<Integer> || std::same_as<Integer, bool>)
  Scalar(Integer number) : Scalar(integer(number, std::same_as<Integer, bool>)) {}
  template <std::floating_point Real>
  Scalar(Real number) : Scalar(real(number)) {}

  /// The scalar's dtype. A plain number's dtype is int64 or float64.
  DType dtype() const;

 private:
  friend struct detail::Access;
  explicit Scalar(std::shared_ptr<const detail::ScalarState> state) : state_(std::move(state)) {}
  static Scalar integer(int64_t number, bool is_bool);
  static Scalar real(double number);

  std::shared_ptr<const detail::ScalarState> state_;
};

// Operations on integers and floats.
FRIT_API Scalar operator-(const Scalar& a);
FRIT_API Scalar operator+(const Scalar& a, const Scalar& b);
FRIT_API Scalar operator-(const Scalar& a, const Scalar& b);
FRIT_API Scalar operator*(const Scalar& a, const Scalar& b);
/// Integers truncate, and a divisor of zero is an InputError. Plain numbers divide as reals.
FRIT_API Scalar operator/(const Scalar& a, const Scalar& b);
FRIT_API Scalar abs(const Scalar& a);
/// `min` and `max` give NaN if either operand is NaN.
FRIT_API Scalar min(const Scalar& a, const Scalar& b);
FRIT_API Scalar max(const Scalar& a, const Scalar& b);
FRIT_API Scalar operator<(const Scalar& a, const Scalar& b);
FRIT_API Scalar operator<=(const Scalar& a, const Scalar& b);
inline Scalar operator>(const Scalar& a, const Scalar& b) { return b < a; }
inline Scalar operator>=(const Scalar& a, const Scalar& b) { return b <= a; }

// Operations on floats.
FRIT_API Scalar sqrt(const Scalar& a);
FRIT_API Scalar exp(const Scalar& a);
FRIT_API Scalar log(const Scalar& a);
FRIT_API Scalar tanh(const Scalar& a);
FRIT_API Scalar erf(const Scalar& a);
FRIT_API Scalar sin(const Scalar& a);
FRIT_API Scalar cos(const Scalar& a);
/// Rounds to the nearest integer. A half goes to the even integer.
FRIT_API Scalar round(const Scalar& a);
FRIT_API Scalar floor(const Scalar& a);
FRIT_API Scalar ceil(const Scalar& a);
FRIT_API Scalar pow(const Scalar& a, const Scalar& b);

// Operations on bools.
FRIT_API Scalar operator!(const Scalar& a);
FRIT_API Scalar operator&(const Scalar& a, const Scalar& b);
FRIT_API Scalar operator|(const Scalar& a, const Scalar& b);

// Operations on any dtype.
FRIT_API Scalar operator==(const Scalar& a, const Scalar& b);
inline Scalar operator!=(const Scalar& a, const Scalar& b) { return !(a == b); }
/// Converts the scalar as the operator Cast does.
FRIT_API Scalar cast(const Scalar& a, DType dtype);
/// Both `then` and `otherwise` are computed, so neither may fail.
FRIT_API Scalar select(const Scalar& condition, const Scalar& then, const Scalar& otherwise);

/// An input, by its name or its position. The name of a variadic input means that input's first
/// operand.
struct InputId {
  InputId(int number) : position(number) {}
  InputId(const char* text) : name(text) {}
  InputId(const std::string& text) : name(text) {}

  std::optional<int> position;
  std::string_view name;
};

/// One use of an operator: its operands' dtypes, and its attributes. Only a value check may read a
/// `number` as an attribute, since a single call passes the number after compiling.
class FRIT_API Call {
 public:
  explicit Call(detail::CallState& state) : state_(state) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  int operand_count() const;
  bool has(InputId input) const;
  DType dtype(InputId input) const;
  /// The operand's layout, such as "NHWC". Empty if the caller has not stated a layout.
  std::string layout(InputId input) const;

  bool has_attribute(std::string_view name) const;
  AttributeValue attribute(std::string_view name) const;
  int64_t integer(std::string_view name) const;
  double real(std::string_view name) const;
  std::string text(std::string_view name) const;
  std::vector<int64_t> integers(std::string_view name) const;
  std::vector<double> reals(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;

  /// Throws a ModelError. `problem` completes "node 'q' (Swish) ...".
  [[noreturn]] void invalid(std::string_view problem) const;

 protected:
  detail::CallState& state_;
};

/// A call whose operands' shapes are known.
class FRIT_API ShapedCall : public Call {
 public:
  using Call::Call;

  Shape shape(InputId input) const;
  int rank(InputId input) const;
  /// Resolves an axis of a tensor of rank `rank`. A negative axis counts from the end.
  int axis(int64_t axis, int rank) const;
};

/// A call whose results are being worked out, and which may ask questions about sizes.
class FRIT_API Inference : public ShapedCall {
 public:
  using ShapedCall::ShapedCall;

  /// Refuses every call that fails the condition. `need` completes "node 'q' (Swish) needs ...".
  void require(const Condition& condition, std::string_view need) const;
  /// The shape that `a` and `b` broadcast to, by NumPy's rules.
  Shape broadcast(const Shape& a, const Shape& b) const;
  /// The elements of an input that is `giving_sizes`.
  Shape contents(InputId input) const;
  /// The size as a number, for an axis or a rank. Each value of the size is compiled for
  /// separately.
  int64_t pin(const Size& size) const;
};

/// A shape rule: the first operand's dtype, and the shape that all the operands broadcast to. With
/// this rule, the result also keeps the operands' layout.
FRIT_API Type broadcast_operands(const Inference& call);

enum class Combine : uint8_t { kSum, kProduct, kMin, kMax };

/// A call of which one element of the result is being computed. A load that is out of range is an
/// InputError, and is checked in the kernel unless the shape rule's requirements rule it out.
class FRIT_API Element : public ShapedCall {
 public:
  using ShapedCall::ShapedCall;

  Type result() const;
  /// The index of the result's element that is being computed.
  Index index() const;

  /// The operand's element that broadcasting pairs with the element being computed.
  Scalar input(InputId input) const;
  Scalar load(InputId input, const Index& index) const;
  /// Gives `fill` wherever the index is out of range.
  Scalar load_or(InputId input, const Index& index, const Scalar& fill) const;
  /// An attribute that is a `number`, as a plain number.
  Scalar number(std::string_view name) const;
  /// Converts a size to an int64 scalar, or a condition to a bool scalar.
  Scalar scalar(const Size& size) const;
  Scalar scalar(const Condition& condition) const;
  /// Lets an integer serve as an index. An integer outside [0, extent) is an InputError.
  Size position(const Scalar& integer, const Size& extent) const;

  /// Fails the call with an InputError unless the condition is true. `problem` is as for `invalid`.
  void check(const Scalar& condition, std::string_view problem) const;
  /// Combines `term(position)` over every position in `extents`. A lowering may call `reduce` at
  /// most once.
  Scalar reduce(Combine combine, const Shape& extents,
                const std::function<Scalar(const Index&)>& term) const;
};

/// A call that is being decomposed, in a graph of its own that has no other inputs or outputs.
class FRIT_API Expansion : public Inference {
 public:
  using Inference::Inference;

  Graph graph() const;
  Value input(InputId input) const;
  /// An attribute that is a `number`, as a scalar of int64 or float64.
  Value number(std::string_view name) const;
  /// An int64 vector, for an operand that gives sizes.
  Value vector(const Shape& elements) const;
  int output_count() const;
};

/// One run of a native kernel. Every tensor is row-major. `T` is the C++ type of a tensor's
/// elements, `uint16_t` for a 16-bit float, or `std::byte`.
class FRIT_API NativeCall {
 public:
  explicit NativeCall(const detail::NativeState& state) : state_(state) {}
  NativeCall(const NativeCall&) = delete;
  NativeCall& operator=(const NativeCall&) = delete;

  std::span<const int64_t> shape(InputId input) const;
  template <typename T>
  std::span<const T> input(InputId input) const {
    return view_as<const T>(input_bytes(input, kind_of<T>()));
  }
  /// The elements of an output. The kernel must write every element.
  template <typename T>
  std::span<T> output(int position) const {
    return view_as<T>(output_bytes(position, kind_of<T>()));
  }
  /// The bytes that `NativeForm::scratch_bytes` asked for, aligned for any dtype, and with
  /// unspecified contents.
  template <typename T>
  std::span<T> scratch() const {
    return view_as<T>(scratch_bytes());
  }
  /// An attribute that is a `number`. `integer` refuses a call that passes a real.
  double real(std::string_view name) const;
  int64_t integer(std::string_view name) const;
  /// Runs `task` on ranges that together cover [0, count), on the model's threads, and returns when
  /// all the ranges are done. Whatever a task throws is rethrown here.
  void parallel_for(int64_t count,
                    const std::function<void(int64_t begin, int64_t end)>& task) const;

 private:
  struct Kind {
    size_t bytes;  // 0 for std::byte
    bool is_float;
    bool is_signed;
  };
  template <typename T>
  static Kind kind_of() {
    return {std::same_as<T, std::byte> ? 0 : sizeof(T), std::floating_point<T>,
            std::signed_integral<T>};
  }
  template <typename T>
  static std::span<T> view_as(std::span<std::byte> bytes) {
    return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
  static void check_kind(DType dtype, Kind kind);
  std::span<std::byte> input_bytes(InputId input, Kind kind) const;
  std::span<std::byte> output_bytes(int position, Kind kind) const;
  std::span<std::byte> scratch_bytes() const;

  const detail::NativeState& state_;
};

/// A native operator's result types, scratch size and kernel, for one call.
struct NativeForm {
  /// A type for each output, including the optional outputs.
  std::vector<Type> results;
  /// The bytes of scratch that the kernel needs. A plan counts these bytes in its workspace.
  Size scratch_bytes{};
  /// The kernel runs later, and perhaps on several threads at once, so it must capture attributes
  /// by value. Whatever the kernel throws becomes an InputError, unless the exception is a
  /// frit::Error already.
  std::function<void(const NativeCall&)> kernel;
};

using DTypes = std::vector<DType>;
inline const DTypes kFloatTypes{DType::kFloat16, DType::kBFloat16, DType::kFloat32,
                                DType::kFloat64};
inline const DTypes kIntegerTypes{DType::kInt8,  DType::kInt16,  DType::kInt32,  DType::kInt64,
                                  DType::kUInt8, DType::kUInt16, DType::kUInt32, DType::kUInt64};
inline const DTypes kNumericTypes = [] {
  DTypes both = kIntegerTypes;
  both.insert(both.end(), kFloatTypes.begin(), kFloatTypes.end());
  return both;
}();
inline const DTypes kAllTypes = [] {
  DTypes all = kNumericTypes;
  all.push_back(DType::kBool);
  return all;
}();

/// The one definition of an operator. `define` checks the definition when it registers the
/// operator.
class FRIT_API OpDef {
 public:
  /// The name is a domain, a dot and an identifier, such as "com.example.Swish". The domains
  /// "ai.onnx" and "frit" are reserved.
  OpDef(std::string name, std::string summary);
  OpDef(const OpDef& other);
  OpDef& operator=(const OpDef& other);
  ~OpDef();

  /// Without dtypes of its own, an input has the operator's one dtype.
  OpDef& input(std::string_view name, const std::optional<DTypes>& dtypes = {});
  OpDef& optional_input(std::string_view name, const std::optional<DTypes>& dtypes = {});
  /// Adds an input that takes several operands. A variadic input must be the last input.
  OpDef& variadic_input(std::string_view name, Arity arity = Arity::kVariadic,
                        const std::optional<DTypes>& dtypes = {});
  /// The input just added holds integers, by default int64, that give sizes or axes.
  OpDef& giving_sizes();
  /// The input just added is put in memory, row-major, before the operator reads it.
  OpDef& contiguous();
  OpDef& output(std::string_view name, Arity arity = Arity::kRequired);

  /// Says what the operator's one dtype may be. By default every dtype is allowed.
  OpDef& dtypes(const DTypes& dtypes);
  /// Adds a supported combination of operands, for what sets of dtypes alone cannot say. An
  /// operator that lists rows supports those rows and no others.
  OpDef& row(Row row);

  /// Adds an attribute, which has the type of its default.
  OpDef& attribute(std::string_view name, const AttributeValue& default_value);
  /// Adds an integer or real attribute that a single call passes at launch, so that a new value
  /// compiles nothing.
  OpDef& number(std::string_view name, const AttributeValue& default_value);
  OpDef& optional_attribute(std::string_view name, AttributeType type);
  OpDef& required_attribute(std::string_view name, AttributeType type);
  /// Sets the value check, which refuses wrong attributes with `Call::invalid`. The check runs
  /// after the dtypes are checked and before any shape is checked. It also runs for every single
  /// call.
  OpDef& check(std::function<void(const Call&)> check);

  // An operator is computed in exactly one way.

  /// A shape rule and a lowering, for an operator with one output. Such an operator fuses with its
  /// neighbours.
  OpDef& shape(std::function<Type(Inference&)> rule);
  OpDef& lower(std::function<Scalar(Element&)> lowering);
  /// A decomposition into other operators, which are called with the builder of frit/graph.h. The
  /// operator's shapes follow from the shapes of those operators.
  OpDef& decompose(std::function<Value(Expansion&)> decomposition);
  OpDef& decompose_all(std::function<std::vector<Value>(Expansion&)> decomposition);
  /// A native kernel, for work that no loop nest suits. A native operator cannot fuse.
  OpDef& native(std::function<NativeForm(Inference&)> form);

 private:
  friend struct detail::Access;
  std::unique_ptr<detail::UserDefinition> definition_;
};

/// Adds operators for the rest of the process. A malformed or duplicate definition is a ModelError,
/// and then none of the operators is added.
FRIT_API void define(const std::vector<OpDef>& definitions);

}  // namespace frit::op

/// Makes a shared library a plugin with these definitions: `FRIT_PLUGIN(swish(), median())`. Write
/// the macro once, outside any namespace. The macro puts Frit's version in a section of its own,
/// where `load_plugin` reads the version before any of the library's code runs.
#define FRIT_PLUGIN(...)                                                               \
  extern "C" FRIT_API __attribute__((used, section(".frit_release")))                  \
  const char kFritPluginRelease[] = FRIT_VERSION;                                      \
  extern "C" FRIT_API void frit_plugin_operators(std::vector<frit::op::OpDef>& list) { \
    list = std::vector<frit::op::OpDef>{__VA_ARGS__};                                  \
  }
