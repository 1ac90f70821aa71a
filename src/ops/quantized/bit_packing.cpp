// Pack and Unpack. Along an axis, groups of codes become the digits of numbers, and the numbers'
// bits lie one after the other in words.
#include <fmt/core.h>

#include <bit>
#include <numeric>

#include "ops/common.h"

namespace frit::ops {
namespace {

constexpr int64_t kMaxCodeBits = 8;
constexpr DTypeSet kCodeType{DType::kUInt8};
constexpr DTypeSet kStorageTypes{DType::kUInt8, DType::kUInt32};

struct DigitGroups {
  int64_t radix;
  /// What each digit of a group is worth, from the first digit on.
  Integers place_values;
  /// The bits that a group's number takes.
  int64_t width;

  int64_t size() const { return count_of(place_values); }
  DType dtype() const {
    return size() == 1 ? DType::kUInt8 : width <= 32 ? DType::kUInt32 : DType::kUInt64;
  }
};

DigitGroups digit_groups(const graph::Call& call) {
  const bool has_bits = call.has_attribute("bits");
  if (has_bits == call.has_attribute("radix") || has_bits == call.has_attribute("group_size")) {
    call.invalid("needs either bits, or both radix and group_size");
  }
  if (has_bits) {
    const int64_t bits = call.integer("bits");
    if (bits < 1 || bits > kMaxCodeBits)
      call.invalid(fmt::format("needs 1 to 8 bits, not {}", bits));
    return {int64_t{1} << bits, {1}, bits};
  }
  const int64_t radix = call.integer("radix");
  if (radix < 2 || radix > 1 << kMaxCodeBits) {
    call.invalid(fmt::format("needs a radix from 2 to 256, not {}", radix));
  }
  if (call.integer("group_size") < 1) call.invalid("needs a group_size of at least 1");
  Integers place_values;
  int64_t power = 1;
  while (count_of(place_values) < call.integer("group_size")) {
    if (power > INT64_MAX / radix) call.invalid("needs a radix^group_size that fits an int64");
    place_values.push_back(power);
    power *= radix;
  }
  return {radix, place_values,
          static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(power - 1)))};
}

int64_t bits_in_word(DType word) { return int64_t{8} * dtype_size(word); }

// A field of the result takes its bits from the few fields of the operand that it overlaps. Past
// the operand's end the bits are zeros.
loop::Value regrouped_element(Element& e) {
  const auto axis = static_cast<int>(e.integer("axis"));
  const int64_t from = e.integer("from_bits");
  const int64_t to = e.integer("to_bits");
  const DType wide = std::max(from, to) <= 32 ? DType::kUInt32 : DType::kUInt64;
  const auto lowest = [&](loop::Value x, int64_t bits) {
    const auto mask = static_cast<int64_t>((uint64_t{1} << bits) - 1);
    return x & e.builder().literal(Scalar::from_integer(wide, mask));
  };
  const Expr start = e.index()[axis] * to;
  const Expr skipped = sym::mod(start, from);
  const int64_t most_skipped = from - std::gcd(from, to);
  loop::Value field = e.builder().literal(Scalar::from_integer(wide, 0));
  Index source = e.index();
  source[axis] = sym::floor_div(start, from);
  for (int64_t taken = 0; taken < most_skipped + to; taken += from) {
    const loop::Value exists = e.builder().test(sym::less(source[axis], e.shape(0)[axis]));
    const loop::Value loaded = lowest(cast(e.load(0, source, exists), wide), from);
    const loop::Value part = select(exists, loaded, loaded.like(0));
    const loop::Value shift = cast(e.builder().index(taken == 0 ? skipped : taken - skipped), wide);
    field = field | (taken == 0 ? part >> shift : part << shift);
    source[axis] = source[axis] + 1;
  }
  return cast(lowest(field, to), e.result().dtype);
}

OpDef regroup_bits() {
  return OpDef("frit.RegroupBits", "Cuts the bits along an axis into fields of another width.")
      .input("X")
      .output("Y")
      .dtypes(kUnsignedTypes)
      .required_attribute<int64_t>("axis")
      .required_attribute<int64_t>("from_bits")
      .required_attribute<int64_t>("to_bits")
      .required_attribute<DType>("dtype")
      .required_attribute<Shape>("shape")
      .shape([](Inference& call) {
        return Type{call.attribute<DType>("dtype"), call.attribute<Shape>("shape")};
      })
      .lower(regrouped_element);
}

struct BitFields {
  Expr count;
  int64_t bits;
  DType dtype;
};

Handle regrouped(Handle x, int axis, int64_t bits, const BitFields& result) {
  Shape shape = x.shape();
  shape[axis] = result.count;
  return call("frit.RegroupBits", {x},
              {{"axis", int64_t{axis}},
               {"from_bits", bits},
               {"to_bits", result.bits},
               {"dtype", result.dtype},
               {"shape", shape}});
}

// The place values, to broadcast along a new axis that follows `axis` of the call's operand.
Handle place_values(const Expansion& x, const DigitGroups& groups, int axis) {
  Integers shape(x.rank(0) - axis, 1);
  shape[0] = groups.size();
  const auto to_scalar = [&](int64_t value) { return Scalar::from_integer(groups.dtype(), value); };
  return x.builder().constant(
      Constant::of(groups.dtype(), shape, map_to_vector(groups.place_values, to_scalar)));
}

Handle numbers_of_digits(const Expansion& x, const DigitGroups& groups, int axis) {
  const Handle digits = x.input(0);
  if (groups.size() == 1) return digits;
  Shape shape = digits.shape();
  const Expr count = sym::ceil_div(shape[axis], groups.size());
  Shape after(shape.size());
  after[axis] = (count * groups.size()) - shape[axis];
  const Handle padded = pad(digits, digits.like(0), Shape(shape.size()), after);
  shape[axis] = groups.size();
  shape.insert(shape.begin() + axis, count);
  const Handle terms = cast(reshape(padded, shape), groups.dtype()) * place_values(x, groups, axis);
  return without_axis(reduce(terms, "sum", {axis + 1}), axis + 1);
}

Handle pack_codes(Expansion& x) {
  const DigitGroups groups = digit_groups(x);
  const int axis = x.axis(x.integer("axis"), x.rank(0));
  const DType word = x.attribute<DType>("output_type");
  const Handle numbers = numbers_of_digits(x, groups, axis);
  const Expr count = sym::ceil_div(numbers.shape()[axis] * groups.width, bits_in_word(word));
  return regrouped(numbers, axis, groups.width, {count, bits_in_word(word), word});
}

Handle unpack_codes(Expansion& x) {
  const DigitGroups groups = digit_groups(x);
  const int axis = x.axis(x.integer("axis"), x.rank(0));
  const Expr codes = size_input(x, 1);
  const Expr count = sym::ceil_div(codes, groups.size());
  const int64_t word_bits = bits_in_word(x.dtype(0));
  Shape shape = x.shape(0);
  x.env().require(sym::equal(shape[axis], sym::ceil_div(count * groups.width, word_bits)),
                  "as many words as its count of codes takes");
  const Handle numbers =
      regrouped(x.input(0), axis, word_bits, {count, groups.width, groups.dtype()});
  if (groups.size() == 1) return numbers;
  const Handle digits = call("Mod", {with_axis(numbers, axis + 1) / place_values(x, groups, axis),
                                     numbers.like(static_cast<double>(groups.radix))});
  shape[axis] = count * groups.size();
  return slice(reshape(cast(digits, DType::kUInt8), shape), axis, 0, codes);
}

OpDef with_digit_groups(OpDef op) {
  return op.output("Y")
      .attribute("axis", -1)
      .optional_attribute<int64_t>("bits")
      .optional_attribute<int64_t>("radix")
      .optional_attribute<int64_t>("group_size")
      .check([](const graph::Call& call) { digit_groups(call); });
}

}  // namespace

void add_bit_packing(Registry& registry) {
  registry.add(regroup_bits());
  registry.add(with_digit_groups(
                   OpDef("Pack", "Packs small codes along an axis into words, lowest bits first.")
                       .input("X"))
                   .dtypes(kCodeType)
                   .attribute("output_type", DType::kUInt8)
                   .check([](const graph::Call& call) {
                     if (kStorageTypes.contains(call.attribute<DType>("output_type"))) return;
                     call.invalid("needs an output_type of uint8 or uint32");
                   })
                   .decompose(pack_codes));
  registry.add(with_digit_groups(
                   OpDef("Unpack", "The `count` codes along an axis that Pack has put into words.")
                       .input("X")
                       .input("count", kInt64Type)
                       .giving_a_size())
                   .dtypes(kStorageTypes)
                   .decompose(unpack_codes));
}

}  // namespace frit::ops
