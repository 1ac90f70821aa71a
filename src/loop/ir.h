// The kernel IR. A kernel is parallel outer axes around ordered stages, and a stage is a loop nest
// around straight-line SSA code. Everything is plain data, so it can be printed, hashed, verified
// and interpreted.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "sym/expr.h"
#include "tensor/scalar.h"

namespace frit::loop {

using sym::Expr;
using sym::Symbol;

enum class Op : uint8_t {
  kLiteral,
  kIndex,        // the int64 value of index[0]
  kAccumulator,  // the finished accumulator `ref`
  kLoad,         // buffer `ref` at `index`; with a false mask operand, no access and any value
  kStore,        // writes its operand to buffer `ref` at `index`, unless a mask operand is false
  kBind,         // the symbol index[0] stands for its int64 operand from here on
  kCheck,        // ends the kernel with fault `ref` unless its operand is true
  kCast,         // as Scalar::cast
  /// The same bits as another type of the same size. A float32 operand with a 16-bit result stands
  /// for a float16.
  kBitCast,
  kSelect,
  kMulAdd,  // a * b + c of floats, which a target may round once or twice
  /// The int32 sum of n products. The second operand is a *word* of n bytes, which are signed if
  /// the word is. The first is a 32-bit word too, or else a uint32 of two fields from 0 to 255.
  kDot,
  kNibbleDot,  // a kDot of an int32 and a uint32 whose bytes are below 16
  /// In a contraction, the sum of the operand over one *block*: all the points of the reduced axes
  /// that have the same index[0]. That index is the first reduced axis, or 0.
  kBlockSum,
  kRoundToInt,  // the nearest int32, and the even one for a tie; any value if no int32 is near
  kNarrow,      // an int32 as a byte, which saturates
  // One operand.
  kNeg,
  kAbs,
  kNot,  // of a bool, or of each bit of an integer
  kSqrt,
  kExp,
  kLog,
  kExpm1,  // exp(x) - 1, accurate near 0
  kLog1p,  // log(1 + x), accurate near 0
  kTanh,
  kErf,
  kSin,
  kCos,
  kAtan,
  kRound,  // to the nearest integer, and a tie to the even integer
  kFloor,
  kCeil,
  // Two operands of one type. Integers wrap.
  kAdd,
  kSub,
  kMul,
  kDiv,   // integers truncate, and give 0 for a divisor of 0
  kFmod,  // for floats: exactly what is left by a division that truncates
  kPow,   // for signed integers, a negative power truncates to 0 unless the base is 1 or -1
  kMin,   // NaN if either operand is NaN
  kMax,
  kAnd,
  kOr,
  kXor,
  // Shifts take unsigned integers. A shift by the width or more gives 0.
  kShiftLeft,
  kShiftRight,
  kEqual,
  kLess,
  kLessEqual,
};

std::string_view op_name(Op op);
constexpr bool is_unary(Op op) { return op >= Op::kNeg && op <= Op::kCeil; }
constexpr bool is_binary(Op op) { return op >= Op::kAdd; }
constexpr bool is_dot(Op op) { return op == Op::kDot || op == Op::kNibbleDot; }
constexpr bool is_comparison(Op op) { return op >= Op::kEqual; }

inline constexpr int kNone = -1;

struct Instruction {
  Op op = Op::kLiteral;
  /// The result's type. For a load or store this is the buffer's dtype, and for a cast the dtype to
  /// round to.
  DType dtype = DType::kBool;
  /// Positions of earlier instructions in the same body.
  std::array<int, 3> operands{kNone, kNone, kNone};
  int ref = kNone;
  /// A load or store has an index for each axis of a tensor until its stage is placed in a kernel.
  /// From then on the access has a single index, which counts elements from the start of the
  /// buffer. Until then, a load of a word has one more index: see `graph::Element::load_word`.
  std::vector<Expr> index;
  Scalar literal;

  /// The type of the value. Only buffers hold 16-bit floats and coded dtypes.
  DType type() const { return compute_type(dtype); }
  bool is_access() const { return op == Op::kLoad || op == Op::kStore; }
  bool depends_on(Symbol symbol) const;

  friend bool operator==(const Instruction&, const Instruction&) = default;
};

using Body = std::vector<Instruction>;

/// A loop: `index` goes from 0 up to `extent`.
struct Axis {
  Symbol index;
  Expr extent;
};

struct Accumulator {
  Op combine = Op::kAdd;  // kAdd, kMul, kMin or kMax
  int term = kNone;       // a position in the stage's inner body
};

/// The value that an accumulator starts from.
Scalar identity(Op combine, DType type);

/// At each point of `axes`, in any order, a stage runs `inner` over the `reduced` axes and folds
/// the terms into the accumulators. The stage then runs `body`, whose last instruction stores the
/// result.
struct Stage {
  enum class Kind : uint8_t {
    kMap,  // has no reduced axes and no inner body
    kReduce,
    /// A sum of left * right, or of their kDot. The left operand is a plain load. The right operand
    /// is a plain load too, or decodes a weight. The last axis is the column, which the left
    /// operand does not depend on. In a kernel, the axis before the column is the row, which the
    /// right operand does not depend on. Each term is one product, or a function of a kBlockSum of
    /// products, which scales the block.
    kContract,
    /// Changes a result that an earlier stage has filled. An update has no inner body: `body` runs
    /// at each point of the `reduced` axes, in row-major order, and may load from the result. Two
    /// points of `axes` never reach the same element of the result. Scans and scatters are updates.
    kUpdate,
    /// Finds which part of an item is needed. A lookup has no `axes` and stores nothing: `body`
    /// binds symbols, which all the later stages of the item may use in their extents and indices.
    kLookup,
  };

  Kind kind = Kind::kMap;
  std::vector<Axis> axes;
  std::vector<Axis> reduced;
  Body inner;
  std::vector<Accumulator> accumulators;
  Body body;
  /// If not 0, the target has packed a contraction's right operand in panels of this many columns.
  /// Otherwise the operand is read in place.
  int64_t panel = 0;
  /// If not 0, a contraction sums runs of at most this many terms apart, which keeps its error low.
  int64_t run_length = 0;
  /// The 16-bit float that the model gives a contraction's factors, if any. A target may round both
  /// factors to it.
  std::optional<DType> precision;
  /// How many of the kernel's outer axes the stage depends on. The stage runs again only when one
  /// of those axes moves.
  int level = 0;
  /// In a kernel, the stage runs only where this formula of the sizes and outer indices is not 0.
  Expr condition = 1;
  /// Whether the stage reduces a sliding window, as a pool does. The last reduced axis is then the
  /// one along which neighbouring windows overlap.
  bool is_window = false;

  bool is_contraction() const { return kind == Kind::kContract; }
  bool has_panels() const { return panel > 0; }
  bool is_update() const { return kind == Kind::kUpdate; }
  bool is_lookup() const { return kind == Kind::kLookup; }
  const Instruction& store() const { return body.back(); }
  /// The position in `inner` of the kBlockSum, or kNone.
  int block_sum() const;
  /// The position in `inner` of a contraction's product, and the product's operands.
  int product() const;
  const Instruction& left() const { return inner[inner[product()].operands[0]]; }
  const Instruction& right() const { return inner[inner[product()].operands[1]]; }
};

/// Calls `visit` on each instruction of a stage, which may be const or not.
template <typename SomeStage, typename Visit>
void for_each_instruction(SomeStage& stage, const Visit& visit) {
  for (auto& instruction : stage.inner) visit(instruction);
  for (auto& instruction : stage.body) visit(instruction);
}

/// Calls `visit` on each extent and index of a stage, and on its condition.
template <typename SomeStage, typename Visit>
void for_each_expr(SomeStage& stage, const Visit& visit) {
  for (auto& axis : stage.axes) visit(axis.extent);
  for (auto& axis : stage.reduced) visit(axis.extent);
  for_each_instruction(stage, [&](auto& instruction) {
    for (auto& index : instruction.index) visit(index);
  });
  visit(stage.condition);
}

struct Buffer {
  enum class Role : uint8_t { kInput, kOutput, kScratch };

  Role role = Role::kInput;
  DType dtype = DType::kFloat32;
  Expr size;    // in elements
  Expr offset;  // of a scratch buffer: in bytes from the start of its thread's scratch
};

/// One item of work is one point of the outer axes, and items are numbered in row-major order.
/// Items are independent: any thread may run any range of them.
struct Kernel {
  /// The size symbols with ids below this count are the kernel's size arguments.
  int size_count = 0;
  /// The scratch buffers come last; the other buffers are the kernel's arguments.
  std::vector<Buffer> buffers;
  std::vector<Axis> outer;
  std::vector<Stage> stages;
  Expr scratch_bytes;
};

std::vector<Expr> extents(const std::vector<Axis>& axes);

}  // namespace frit::loop
