// src/containers/lowered_value.cpp turns ONNX's operators on sequences and optionals into the
// operators of this file. An operator here costs nothing where the compiler can tell which entry is
// meant. Otherwise the operator is native, since only a run can tell an entry's shape.
#include <algorithm>
#include <utility>

#include "ops/common.h"
#include "ops/control/packed_sequence.h"
#include "ops/native.h"

namespace frit::ops {
namespace {

using exec::NativeCall;

// Each size that is read from a call adds two symbols to every formula that follows it.
constexpr int64_t kMaxComputedParts = 16;

// The position that operand 0 holds, counted from the front.
Expr position_below(const Expansion& x, const Expr& length) {
  one_element_input(x, 0);
  sym::ShapeEnv& env = x.env();
  const Expr given = x.positions(0)[0];
  env.require(sym::less(given, length), "a position that is in range");
  env.require(sym::at_least(given + length, 0), "a position that is in range");
  const Expr is_negative = 1 - env.indicator(sym::at_least(given, 0));
  const Expr position = given + (is_negative * length);
  return is_negative.constant() ? position : env.abbreviate(position);
}

Handle list_at(Expansion& x) {
  one_element_input(x, 0);
  const int length = x.operand_count() - 1;
  if (x.value(0).constant) return x.input(1 + static_cast<int>(position_below(x, length).offset()));
  std::optional<Type> type = Type{x.dtype(1), x.shape(1)};
  exec::Moved moved{.results = {0}};
  for (int i = 1; i <= length; ++i) {
    if (x.shape(i) != x.shape(1)) type.reset();
    moved.operands.push_back(i);
  }
  return x.add_native({.operands = x.inputs(), .results = {type}, .moved = moved})[0];
}

void take_list_entry(const NativeCall& call) {
  const int length = count_of(call.inputs) - 1;
  call.results[0]->assign(
      call.inputs[1 + checked_position(call.inputs[0], length, length, call.origin)]);
}

// The operands of a SplitToSequence, from operand `first` on.
struct Splitting {
  Splitting(const Expansion& x, int first)
      : data(x.input(first)), axis(x.axis(x.integer("axis"), data.rank())) {
    if (x.has(first + 1) && x.rank(first + 1) > 1) x.invalid("needs a scalar or a vector of sizes");
    const Expr whole = data.shape()[axis];
    if (x.has(first + 1) && x.rank(first + 1) == 1) {
      sizes = cast(x.input(first + 1), DType::kInt64);
      count = sizes.shape()[0];
      return;
    }
    step = x.has(first + 1) ? sym::max(x.positions(first + 1)[0], 0) : 1;
    x.env().require(sym::at_least(*step, 1), "a positive size for its parts");
    sizes = size_value(x.builder(), *step);
    count = sym::ceil_div(whole, *step);
    // The standard ignores keepdims beside any size, but PyTorch's unbind gives both.
    drops_axis = !x.flag("keepdims") && x.env().insist(sym::equal(*step, 1));
    if (drops_axis) step = 1;
  }

  Handle data;
  int axis;
  Handle sizes;
  /// The size of each part but the last, unless each part has a size of its own.
  std::optional<Expr> step;
  Expr count;
  bool drops_axis = false;
};

Handle even_part(const Expansion& x, const Splitting& split) {
  Shape shape = split.data.shape();
  const Expr start = position_below(x, split.count) * *split.step;
  const Expr size = *split.step == 1 ? 1 : sym::clamp(shape[split.axis] - start, 0, *split.step);
  const Handle part = slice(split.data, split.axis, start, size);
  shape.erase(shape.begin() + split.axis);
  return split.drops_axis ? reshape(part, shape) : part;
}

Handle listed_part(const Expansion& x, const Splitting& split) {
  const int64_t position = position_below(x, split.count).offset();
  const Shape sizes = x.sizes(2);
  Expr start;
  Expr total;
  for (int i = 0; i < count_of(sizes); ++i) {
    if (i == position) start = total;
    total = total + sizes[i];
  }
  x.env().require(sym::equal(split.data.shape()[split.axis], total),
                  "parts that add up to its input");
  return slice(split.data, split.axis, start, sizes[position]);
}

Handle split_at(Expansion& x) {
  const Splitting split(x, 1);
  if (split.step) return even_part(x, split);
  const int64_t most = x.value(2).is_known() ? graph::kMaxReadElements : kMaxComputedParts;
  if (x.value(0).constant && split.count.constant() && split.count.offset() <= most) {
    return listed_part(x, split);
  }
  Shape shape = split.data.shape();
  shape[split.axis] = x.count();
  return x.add_native({.operands = {one_element_input(x, 0), split.data, split.sizes},
                       .results = {Type{split.data.dtype(), shape}},
                       .attributes = axis_attribute(split.axis),
                       .moved = {{1}, {0}}})[0];
}

void take_part(const NativeCall& call) {
  const Parts parts(call.inputs[1], call.inputs[2], *axis_of(call), false, call.origin);
  parts.take(checked_position(call.inputs[0], parts.count(), parts.count(), call.origin),
             *call.results[0]);
}

graph::NativeUse pack_split(Expansion& x) {
  const Splitting split(x, 0);
  return {
      .operands = {split.data, split.sizes},
      .results = {Type{x.dtype(0), {sym::product(x.shape(0))}},
                  Type{DType::kInt64, {split.count, PackedSequence::kLeadingColumns + x.rank(0)}}},
      .attributes = {{"axis", int64_t{split.axis}},
                     {"keepdims", int64_t{split.drops_axis ? 0 : 1}}},
      .moved = {{0}, {0}}};
}

void pack_parts(const NativeCall& call) {
  Parts(call.inputs[0], call.inputs[1], *axis_of(call), !call.flag("keepdims"), call.origin)
      .pack(*call.results[0], *call.results[1]);
}

// An operator on a packed sequence takes the sequence as its first two operands.
PackedSequence sequence_of(const NativeCall& call) {
  return {call.inputs[0], call.inputs[1], call.origin};
}

PackedSequence::Destination destination_of(const NativeCall& call) {
  return {*call.results[0], *call.results[1], call.donors[0], call.donors[1]};
}

// The sequence's two tensors, and then the position: operand 2, or `usual` if that operand is left
// out.
std::vector<Handle> with_position(const Expansion& x, const Expr& usual) {
  return {x.input(0), x.input(1),
          x.has(2) ? one_element_input(x, 2) : size_value(x.builder(), usual)};
}

constexpr int kFirstEntry = 3;

graph::NativeUse packed_insert(Expansion& x) {
  Expr total = x.shape(0)[0];
  Shape table = x.shape(1);
  std::vector<Handle> operands = with_position(x, table[0]);
  exec::Moved moved{{0}, {0}};
  for (int i = kFirstEntry; i < x.operand_count(); ++i) {
    moved.operands.push_back(i);
    operands.push_back(x.input(i));
    total = total + sym::product(x.shape(i));
    table = {table[0] + 1, sym::max(table[1], PackedSequence::kLeadingColumns + x.rank(i))};
  }
  return {.operands = std::move(operands),
          .results = {Type{x.dtype(kFirstEntry), {total}}, Type{DType::kInt64, table}},
          .takes_buffers = true,
          .moved = moved};
}

void insert_entries(const NativeCall& call) {
  const PackedSequence sequence = sequence_of(call);
  const int64_t length = sequence.length();
  sequence.splice(checked_position(call.inputs[2], length, length + 1, call.origin), 0,
                  call.inputs.subspan(kFirstEntry), destination_of(call));
}

graph::NativeUse packed_erase(Expansion& x) {
  const Shape table = x.shape(1);
  return {.operands = with_position(x, -1),
          .results = {Type{x.dtype(0), {x.count()}}, Type{DType::kInt64, {table[0] - 1, table[1]}}},
          .takes_buffers = true,
          .moved = {{0}, {0}}};
}

void erase_entry(const NativeCall& call) {
  const PackedSequence sequence = sequence_of(call);
  const int64_t length = sequence.length();
  sequence.splice(checked_position(call.inputs[2], length, length, call.origin), 1, {},
                  destination_of(call));
}

// Only a run can tell even the rank of an entry.
graph::NativeUse of_entries(Expansion& x) {
  if (x.has(2)) one_element_input(x, 2);
  return {.operands = x.inputs(), .results = {std::nullopt}, .moved = {{0}, {0}}};
}

void take_packed_entry(const NativeCall& call) {
  const PackedSequence sequence = sequence_of(call);
  const int64_t length = sequence.length();
  call.results[0]->assign(
      sequence.entry(checked_position(call.inputs[2], length, length, call.origin)));
}

void join_entries(const NativeCall& call) {
  sequence_of(call).concatenate(call.integer("axis"), call.flag("new_axis"), *call.results[0]);
}

graph::NativeUse packed_table(Expansion& x) {
  const Shape shapes = x.shape(1);
  return {.operands = {size_value(x.builder(), x.shape(0)[0]), x.input(1)},
          .results = {Type{DType::kInt64,
                           {shapes[0], sym::max(shapes[1] + 1, PackedSequence::kLeadingColumns)}}}};
}

void make_table(const NativeCall& call) {
  write_table(call.inputs[1], call.inputs[0].element(0).integer(), *call.results[0], call.origin);
}

Handle checked(Expansion& x) {
  const std::string& need = x.attribute<std::string>("need");
  if (x.value(1).is_known()) {
    x.env().require(sym::equal(x.contents(1)[0], 1), need);
  } else {
    x.require(x.formulas(1)[0], need);
  }
  return x.input(0);
}

OpDef of_split(OpDef definition) {
  return definition.input("data")
      .dtypes(kAnyType)
      .optional_input("split", kIndexTypes)
      .giving_sizes()
      .attribute("axis", 0)
      .attribute("keepdims", 1);
}

OpDef of_packed(std::string name, std::string summary) {
  return OpDef(std::move(name), std::move(summary))
      .dtypes(kAnyType)
      .input("elements", kAnyType)
      .input("table", kInt64Type);
}

}  // namespace

void add_sequences(Registry& registry) {
  registry.add(OpDef("frit.ListAt", "The entry at a position.")
                   .input("position", kIndexTypes)
                   .variadic_input("entries")
                   .output("entry")
                   .dtypes(kAnyType)
                   .decompose(list_at)
                   .kernel(take_list_entry));
  registry.add(of_split(OpDef("frit.SplitAt", "The part at a position.")
                            .input("position", kIndexTypes)
                            .giving_sizes())
                   .output("part")
                   .decompose(split_at)
                   .kernel(take_part));
  registry.add(
      of_split(OpDef("frit.SplitLength", "The number of parts."))
          .output("length")
          .decompose([](Expansion& x) { return size_value(x.builder(), Splitting(x, 0).count); }));
  registry.add(of_split(OpDef("frit.PackSplit", "The parts, as a packed sequence."))
                   .output("elements")
                   .output("table")
                   .native(pack_split, pack_parts));
  registry.add(of_packed("frit.PackedInsert", "Puts entries at a position, by default the end.")
                   .optional_input("position", kIndexTypes)
                   .variadic_input("entries")
                   .output("new_elements")
                   .output("new_table")
                   .native(packed_insert, insert_entries));
  registry.add(of_packed("frit.PackedErase", "Drops the entry at a position, by default the last.")
                   .optional_input("position", kIndexTypes)
                   .output("new_elements")
                   .output("new_table")
                   .trait(Trait::kCounts)
                   .native(packed_erase, erase_entry));
  registry.add(of_packed("frit.PackedAt", "The entry at a position.")
                   .input("position", kIndexTypes)
                   .output("entry")
                   .native(of_entries, take_packed_entry));
  registry.add(of_packed("frit.PackedConcat", "Joins the entries along an axis, or a new one.")
                   .output("joined")
                   .required_attribute<int64_t>("axis")
                   .attribute("new_axis", 0)
                   .native(of_entries, join_entries));
  registry.add(OpDef("frit.PackedTable", "The table for entries of these ranks and sizes.")
                   .input("elements", kAnyType)
                   .input("shapes", kInt64Type)
                   .output("table")
                   .native(packed_table, make_table));
  registry.add(OpDef("frit.Checked", "The value, in a call for which the condition holds.")
                   .input("value")
                   .input("condition", kBoolType)
                   .giving_sizes()
                   .output("same")
                   .dtypes(kAnyType)
                   .required_attribute<std::string>("need")
                   .decompose(checked));
}

}  // namespace frit::ops
