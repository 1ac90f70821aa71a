// ldmatrix and mma.sync.
//
// One register of a warp holds a matrix of 8 rows of 16 bytes, in which lane `4 * row + word` has
// that word of that row. The register's 32 lanes are thus the matrix in row-major order.
#include <algorithm>

#include "instructions/decoder.h"
#include "instructions/formats.h"
#include "instructions/lanewise.h"
#include "machine/access.h"

namespace emulator {
namespace {

// Lanes 8 * i to 8 * i + 7 give the addresses of the rows of matrix i. `mode` is the count.
template <bool kTransposes>
void run_matrix_load(Warp& warp, const Instruction& instruction, Mask /*lanes*/) {
  Addresses rows = addresses_of(warp, instruction, 0, instruction.offset);
  rows.shared_by_warp = true;
  alignas(64) uint16_t matrices[4][8][8];
  load(warp, rows, kAllLanes >> (kWarpSize - 8 * instruction.mode), 16, matrices);
  for (int index = 0; index < instruction.mode; ++index) {
    uint16_t matrix[8][8];
    for (int row = 0; row < 8; ++row) {
      for (int column = 0; column < 8; ++column) {
        matrix[row][column] =
            kTransposes ? matrices[index][column][row] : matrices[index][row][column];
      }
    }
    std::memcpy(warp.row(instruction.operands[1 + index]), matrix, sizeof matrix);
  }
}

Instruction whole_warp_instruction(Decoder& decoder) {
  decoder.require_one_of({"sync"});
  decoder.require_one_of({"aligned"});
  return {.flow = Flow::kCollective,
          .aligned = true,
          .members = decoder.builder.constant(kAllLanes, kB32)};
}

void decode_ldmatrix(Decoder& decoder) {
  Instruction instruction = whole_warp_instruction(decoder);
  decoder.require_one_of({"m8n8"});
  decoder.require_one_of({"b16"});
  instruction.run = decoder.take("trans") ? run_matrix_load<true> : run_matrix_load<false>;
  instruction.mode = 1 << decoder.require_one_of({"x1", "x2", "x4"});
  instruction.space = decoder.take_space();
  if (instruction.space != Space::kShared && instruction.space != Space::kGeneric) decoder.reject();
  instruction.offset = decoder.bind_address(instruction, 0, decoder.operand(1));
  int place = 1;
  for (const Operand& result : decoder.elements(0, instruction.mode)) {
    instruction.operands[place++] = decoder.destination(result, kB32);
  }
  decoder.emit(instruction);
}

// The first place of each matrix among the operands of mma.
enum MatrixOperand { kMatrixD = 0, kMatrixA = 4, kMatrixB = 8, kMatrixC = 10 };

// Reads a register as 8 rows of numbers.
template <class Sum, int kColumns>
void read_fragment(const uint32_t* row, Type type, Sum (&numbers)[8][kColumns]) {
  Sum* next = &numbers[0][0];
  if constexpr (std::is_same_v<Sum, float>) {
    uint16_t halves[8 * kColumns];
    std::memcpy(halves, row, sizeof halves);
    if (type == kF16) {
      for (const uint16_t half : halves) *next++ = from_f16(half);
    } else {
      for (const uint16_t half : halves) *next++ = from_bf16(half);
    }
  } else {
    uint8_t bytes[8 * kColumns];
    std::memcpy(bytes, row, sizeof bytes);
    const int sign = type.is_signed() ? 0x80 : 0;
    for (const uint8_t byte : bytes) *next++ = (byte ^ sign) - sign;
  }
}

// D = A * B + C, of 16 rows and 8 columns, in `mode` steps of kDepth along the shared axis. In each
// step, two registers hold the upper and the lower rows of A, and one holds the columns of B. Each
// lane has two neighbours of the upper half of C and D, and the same two of the lower half.
template <class Sum, int kDepth>
void run_matrix_product(Warp& warp, const Instruction& instruction, Mask /*lanes*/) {
  const auto& slots = instruction.operands;
  alignas(64) Sum products[2][8][8] = {};
  for (int step = 0; step < instruction.mode; ++step) {
    alignas(64) Sum columns[8][kDepth];
    read_fragment(warp.row(slots[kMatrixB + step]), instruction.source_type, columns);
    alignas(64) Sum b[kDepth][8];
    for (int column = 0; column < 8; ++column) {
      for (int k = 0; k < kDepth; ++k) b[k][column] = columns[column][k];
    }
    for (int half = 0; half < 2; ++half) {
      alignas(64) Sum a[8][kDepth];
      read_fragment(warp.row(slots[kMatrixA + 2 * step + half]), instruction.type, a);
      for (int k = 0; k < kDepth; ++k) {
#pragma GCC unroll 8
        for (int row = 0; row < 8; ++row) {
          for (int column = 0; column < 8; ++column) {
            products[half][row][column] += a[row][k] * b[k][column];
          }
        }
      }
    }
  }
  alignas(64) uint32_t results[4][kWarpSize];
  for (int index = 0; index < 4; ++index) {
    const uint32_t* c = warp.row(slots[kMatrixC + index]);
    const Sum* pairs = &products[index / 2][0][0];
    for (int lane = 0; lane < kWarpSize; ++lane) {
      results[index][lane] = to_lane<Sum>(from_lane<Sum>(c[lane]) + pairs[2 * lane + index % 2]);
    }
    if constexpr (std::is_integral_v<Sum>) {
      for (int lane = 0; instruction.saturates && lane < kWarpSize; ++lane) {
        const int64_t sum = int64_t{from_lane<Sum>(c[lane])} + pairs[2 * lane + index % 2];
        results[index][lane] = std::clamp<int64_t>(sum, INT32_MIN, INT32_MAX);
      }
    }
  }
  for (int index = 0; index < 4; ++index) {
    std::memcpy(warp.row(slots[kMatrixD + index]), results[index], kRowBytes);
  }
}

void decode_mma(Decoder& decoder) {
  Instruction instruction = whole_warp_instruction(decoder);
  const int depth = 8 << decoder.require_one_of({"m16n8k8", "m16n8k16", "m16n8k32"});
  if (decoder.require_one_of({"row", "col"}) != 0 || !decoder.take("col")) decoder.reject();
  const Type sum = decoder.take_type();
  const Type a = instruction.type = decoder.take_type();
  const Type b = instruction.source_type = decoder.take_type();
  if (sum == kF32 && a == b && (a == kF16 || a == kBf16)) {
    instruction.run = run_matrix_product<float, 8>;
  } else if (sum.is_signed() && sum.bits == 32 && a.bits == 8 && b.bits == 8) {
    instruction.run = run_matrix_product<int32_t, 16>;
    instruction.saturates = decoder.take("satfinite");
  }
  const size_t steps = instruction.mode = depth * a.bytes() / 16;
  if (!instruction.run || decoder.take_type() != sum || (steps != 1 && steps != 2))
    decoder.reject();
  const auto bind = [&](size_t index, int place, size_t count, Type type) {
    for (const Operand& element : decoder.elements(index, count)) {
      instruction.operands[place++] =
          index == 0 ? decoder.destination(element, type) : decoder.source(element, type);
    }
  };
  bind(0, kMatrixD, 4, sum);
  bind(1, kMatrixA, 2 * steps, kB32);
  bind(2, kMatrixB, steps, kB32);
  bind(3, kMatrixC, 4, sum);
  decoder.emit(instruction);
}

}  // namespace

void add_matrix_opcodes(OpcodeTable& table) {
  table["ldmatrix"] = decode_ldmatrix;
  table["mma"] = decode_mma;
}

}  // namespace emulator
