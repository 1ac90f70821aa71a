// Operators that keep what a condition picks. These operators are native, since where an element
// goes depends on all the elements before it.
#include <algorithm>
#include <array>

#include "ops/common.h"
#include "ops/native.h"

namespace frit::ops {
namespace {

// The positions, among the first `count`, of the elements that are true.
std::span<int64_t> true_positions(const View& bools, int64_t count, ResultBuffer& scratch) {
  const std::span<const std::byte> flags(bools.data, count);
  const std::span<int64_t> positions =
      resize_to_integers(scratch, count - std::ranges::count(flags, std::byte{0}));
  // Writing always and moving on only sometimes leaves no branch to mispredict.
  for (size_t found = 0, i = 0; found < positions.size(); ++i) {
    positions[found] = static_cast<int64_t>(i);
    found += flags[i] != std::byte{0} ? 1 : 0;
  }
  return positions;
}

void find_non_zero(const exec::NativeCall& call) {
  const View& bools = call.inputs[0];
  const std::span<int64_t> flat = true_positions(bools, bools.size(), call.scratch);
  const int64_t rank = std::ssize(bools.shape);
  const int64_t count = std::ssize(flat);
  auto* indices =
      elements_at<int64_t>(call.results[0]->resize(DType::kInt64, std::array{rank, count}));
  for (int64_t axis = rank - 1; axis > 0; --axis) {
    for (int64_t i = 0; i < count; ++i) {
      indices[(axis * count) + i] = flat[i] % bools.shape[axis];
      flat[i] /= bools.shape[axis];
    }
  }
  if (rank > 0) std::ranges::copy(flat, indices);
}

graph::NativeUse non_zero(Expansion& x) {
  return {.operands = {cast(x.input(0), DType::kBool)},
          .results = {Type{DType::kInt64, {x.rank(0), x.count()}}}};
}

// Either the axis or the condition may be longer than the other. An entry with no partner is
// dropped.
void take_flagged(const exec::NativeCall& call) {
  const std::optional<int> axis = axis_of(call);
  const int64_t count = std::min(call.inputs[1].size(), AroundAxis(call.inputs[0], axis).length);
  take_entries(call.inputs[0], axis, true_positions(call.inputs[1], count, call.scratch),
               *call.results[0]);
}

graph::NativeUse compress(Expansion& x) {
  if (x.rank(1) != 1) x.invalid("needs a vector for its condition");
  const std::optional<int> axis = optional_axis(x);
  return {.operands = {x.input(0), x.input(1)},
          .results = {entries_type(x, axis, x.count())},
          .attributes = axis_attribute(axis)};
}

}  // namespace

void add_compress(Registry& registry) {
  registry.add(OpDef("NonZero", "The indices of the elements that are not zero, a row an axis.")
                   .input("X")
                   .output("Y")
                   .trait(Trait::kCounts)
                   .native(non_zero, find_non_zero));
  registry.add(OpDef("Compress", "The entries along an axis, or the elements, whose flag is true.")
                   .input("input")
                   .input("condition", kBoolType)
                   .output("output")
                   .dtypes(kAnyType)
                   .optional_attribute<int64_t>("axis")
                   .trait(Trait::kCounts)
                   .native(compress, take_flagged));
}

}  // namespace frit::ops
