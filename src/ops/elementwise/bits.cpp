// Operators on the bits of elements.
#include <fmt/core.h>

#include "ops/common.h"

namespace frit::ops {
namespace {

DType unsigned_like(DType dtype) {
  switch (dtype) {
    case DType::kInt8: return DType::kUInt8;
    case DType::kInt16: return DType::kUInt16;
    case DType::kInt32: return DType::kUInt32;
    case DType::kInt64: return DType::kUInt64;
    default: return dtype;
  }
}

// As an unsigned number, a negative count is more than the width, and so shifts every bit out.
loop::Value shifted_element(Element& e) {
  const loop::Value x = e.input(0);
  const loop::Value bits = cast(x, unsigned_like(x.type()));
  const loop::Value count = cast(e.input(1), bits.type());
  if (e.attribute<std::string>("direction") == "LEFT") return cast(bits << count, x.type());
  if (!is_signed(x.type())) return bits >> count;
  // A negative number is flipped for the shift, so that the zeros which come in end up as ones.
  const loop::Value sign = bits >> bits.like(static_cast<double>((8 * dtype_size(x.type())) - 1));
  const loop::Value flips = bits.like(0) - sign;
  return cast(((bits ^ flips) >> count) ^ flips, x.type());
}

OpDef bit_shift() {
  return OpDef("BitShift", "Moves the bits of X by Y places. A shift to the right keeps the sign.")
      .input("X")
      .input("Y")
      .output("Z")
      .dtypes(kIntegerTypes)
      .required_attribute<std::string>("direction")
      .check([](const graph::Call& call) { check_choice(call, "direction", {"LEFT", "RIGHT"}); })
      .trait(Trait::kKeepsAxes)
      .trait(Trait::kElementwise)
      .shape(broadcast_operands)
      .lower(shifted_element);
}

// The operand as an integer of its own size. A 16-bit float arrives as a float32, which fusion may
// have left unrounded.
loop::Value bits_of(Element& e) {
  const DType from = e.dtype(0);
  const loop::Value x = cast(e.input(0), from);
  switch (from) {
    case DType::kFloat64: return bit_cast(x, DType::kUInt64);
    case DType::kFloat32: return bit_cast(x, DType::kUInt32);
    case DType::kFloat16: return bit_cast(x, DType::kUInt16);
    case DType::kBFloat16: {
      const loop::Value wide = bit_cast(x, DType::kUInt32);
      return cast(wide >> wide.like(16), DType::kUInt16);
    }
    default: return x;
  }
}

OpDef bit_cast_op() {
  return OpDef("BitCast", "Reads the bits of each element as another dtype of the same size.")
      .input("input")
      .output("output")
      .dtypes(kAllTypes | kNarrowTypes)
      .required_attribute<DType>("to")
      .trait(Trait::kMakesCodes)
      .check([](const graph::Call& call) {
        const DType to = call.attribute<DType>("to");
        if (to == DType::kString) call.invalid("cannot read bits as strings");
        if (dtype_bits(to) == dtype_bits(call.dtype(0))) return;
        call.invalid(fmt::format("cannot read {} as {}, which has another size",
                                 dtype_name(call.dtype(0)), dtype_name(to)));
      })
      .trait(Trait::kKeepsAxes)
      .trait(Trait::kElementwise)
      .shape([](Inference& call) { return Type{call.attribute<DType>("to"), call.shape(0)}; })
      .lower([](Element& e) {
        const DType to = e.result().dtype;
        // A cast between integers of one size keeps their bits.
        return is_float(to) ? bit_cast(bits_of(e), to) : cast(bits_of(e), to);
      });
}

}  // namespace

void add_bits(Registry& registry) {
  registry.add(binary("BitwiseAnd", "The bits that are set in both.", kIntegerTypes)
                   .lower(instruction(Op::kAnd)));
  registry.add(binary("BitwiseOr", "The bits that are set in either.", kIntegerTypes)
                   .lower(instruction(Op::kOr)));
  registry.add(binary("BitwiseXor", "The bits that are set in exactly one.", kIntegerTypes)
                   .lower(instruction(Op::kXor)));
  registry.add(unary("BitwiseNot", "Flips every bit.", kIntegerTypes).lower(instruction(Op::kNot)));
  registry.add(bit_shift());
  registry.add(bit_cast_op());
}

}  // namespace frit::ops
