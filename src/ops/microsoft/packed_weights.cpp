#include "ops/microsoft/packed_weights.h"

#include <fmt/core.h>

#include <bit>

namespace frit::ops {
namespace {

OpDef unpack_bits() {
  return OpDef("frit.UnpackBits", "The fields of each byte, lowest first, on a new last axis.")
      .input("bytes")
      .output("fields")
      .dtypes({DType::kUInt8})
      .required_attribute<int64_t>("bits")
      .shape([](Inference& call) {
        Shape shape = call.shape(0);
        shape.emplace_back(kBitsInByte / call.integer("bits"));
        return Type{DType::kInt32, shape};
      })
      .lower([](Element& e) {
        const int64_t bits = e.integer("bits");
        const loop::Value byte =
            cast(e.load(0, {e.index().begin(), e.index().end() - 1}), DType::kUInt32);
        const loop::Value shift = cast(e.builder().index(e.index().back() * bits), DType::kUInt32);
        // The mask shows the target that the shift is in range, which saves a test for each vector.
        const loop::Value shifted = byte >> (shift & shift.like(kBitsInByte - 1));
        return cast(shifted & byte.like((1 << bits) - 1), DType::kInt32);
      });
}

}  // namespace

void check_packed_block_size(const graph::Call& call) {
  constexpr int64_t kLeast = 16;
  const int64_t size = call.integer("block_size");
  if (size < 0 || size > sym::kMaxSize)
    call.invalid(fmt::format("has {} for its block_size", size));
  if (size < kLeast || !std::has_single_bit(static_cast<uint64_t>(size))) {
    call.invalid(
        fmt::format("needs a block_size that is a power of 2 from {} up, not {}", kLeast, size));
  }
}

void check_matrix_sizes(const graph::Call& call) {
  for (const std::string_view name : {"K", "N"}) {
    if (call.integer(name) < 0 || call.integer(name) > sym::kMaxSize) {
      call.invalid(fmt::format("has {} for its {}", call.integer(name), name));
    }
  }
}

Handle unpack_fields(Handle bytes, int64_t bits) {
  return call("frit.UnpackBits", {bytes}, {{"bits", bits}});
}

Handle reshaped_input(const Expansion& call, int operand, const Shape& shape) {
  call.env().require(sym::equal(sym::product(call.shape(operand)), sym::product(shape)),
                     fmt::format("the shape {} for its input {}", sym::to_string(shape),
                                 input_name(call, operand)));
  return reshape(call.input(operand), shape);
}

void add_microsoft_packed_weights(Registry& registry) {
  registry.add(unpack_bits());
  registry.add(
      unary("frit.Precompute", "X, which becomes a constant if it can.", DTypeSet{DType::kUInt8})
          .trait(Trait::kPrecomputed)
          .lower([](Element& e) { return e.input(0); }));
}

}  // namespace frit::ops
