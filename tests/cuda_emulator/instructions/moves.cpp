// mov, with its packing and unpacking of vectors, and cvta.
#include "instructions/decoder.h"
#include "instructions/lanewise.h"

namespace emulator {
namespace {

void move_predicate(Warp& warp, const Instruction& instruction, Mask lanes) {
  warp.set_predicate(instruction.operands[0], warp.predicate(instruction.operands[1]), lanes);
}

// Operand 0 is the whole, and the kCount operands after it are the parts, lowest first.
template <class Whole, int kCount>
struct Packing {
  static constexpr int kPartBits = 8 * sizeof(Whole) / kCount;
  static constexpr uint32_t kPartMask = ~uint32_t{0} >> (32 - kPartBits);

  static void pack(Warp& warp, const Instruction& instruction, Mask lanes) {
    Lane<Whole> whole[kWarpSize] = {};
    for (int index = 0; index < kCount; ++index) {
      const uint32_t* part = warp.row(instruction.operands[1 + index]);
      for (int lane = 0; lane < kWarpSize; ++lane) {
        whole[lane] |= Lane<Whole>{part[lane] & kPartMask} << index * kPartBits;
      }
    }
    write_lanes(warp.row<Lane<Whole>>(instruction.operands[0]), whole, lanes);
  }

  static void unpack(Warp& warp, const Instruction& instruction, Mask lanes) {
    Lane<Whole> whole[kWarpSize];
    std::memcpy(whole, warp.row(instruction.operands[0]), sizeof whole);
    for (int index = 0; index < kCount; ++index) {
      uint32_t part[kWarpSize];
      for (int lane = 0; lane < kWarpSize; ++lane) {
        part[lane] = whole[lane] >> index * kPartBits & kPartMask;
      }
      write_lanes(warp.row(instruction.operands[1 + index]), part, lanes);
    }
  }
};

void decode_vector_move(Decoder& decoder, Type type, bool packs) {
  const auto parts = decoder.elements(packs ? 1 : 0);
  Instruction instruction{.run = for_unsigned(type, [&]<class T>(T) -> Handler {
                            if (parts.size() == 2) {
                              return packs ? Packing<T, 2>::pack : Packing<T, 2>::unpack;
                            }
                            return packs ? Packing<T, 4>::pack : Packing<T, 4>::unpack;
                          })};
  if (!instruction.run || (parts.size() != 2 && parts.size() != 4)) decoder.reject();
  instruction.operands[0] = packs ? decoder.destination(decoder.operand(0), type)
                                  : decoder.source(decoder.operand(1), type);
  const Type part = type.with_bits(type.bits / parts.size());
  for (size_t index = 0; index < parts.size(); ++index) {
    instruction.operands[1 + index] =
        packs ? decoder.source(parts[index], part) : decoder.destination(parts[index], part);
  }
  decoder.emit(instruction);
}

void decode_mov(Decoder& decoder) {
  const Type type = decoder.take_type();
  if (decoder.elements(0).size() > 1) return decode_vector_move(decoder, type, false);
  if (decoder.elements(1).size() > 1) return decode_vector_move(decoder, type, true);
  const Handler run = type.is_predicate() ? move_predicate
                      : type.is_wide()    ? lanewise<uint64_t, uint64_t>(Identity())
                                          : lanewise<uint32_t, uint32_t>(Identity());
  decoder.emit({.run = run,
                .operands = {decoder.destination(decoder.elements(0)[0], type),
                             decoder.source(decoder.elements(1)[0], type)}});
}

// A global address is the same as its generic one.
void decode_cvta(Decoder& decoder) {
  const Space space = decoder.take_space();
  const uint64_t window = space == Space::kShared      ? kSharedWindow
                          : space == Space::kLocal     ? kLocalWindow
                          : space == Space::kParameter ? kParameterWindow
                                                       : 0;
  decoder.require_one_of({"u64"});
  decoder.emit(
      {.run = lanewise<uint64_t, uint64_t, uint64_t>([](uint64_t a, uint64_t b) { return a + b; }),
       .operands = {decoder.destination(decoder.operand(0), kB64),
                    decoder.source(decoder.operand(1), kB64),
                    decoder.builder.constant(decoder.take("to") ? -window : window, kB64)}});
}

}  // namespace

void add_move_opcodes(OpcodeTable& table) {
  table["mov"] = decode_mov;
  table["cvta"] = decode_cvta;
}

}  // namespace emulator
