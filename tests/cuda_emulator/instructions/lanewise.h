// Two ways to make a handler from a function of one lane. `lanewise` compiles a loop over all
// lanes, which the compiler vectorises. `run_scalar_function` calls through a pointer for each
// lane, and keeps the library small where speed matters less.
#pragma once

#include <bit>
#include <cstring>
#include <type_traits>
#include <utility>

#include "machine/warp.h"

namespace emulator {

// How a register holds a T.
template <class T>
using Lane = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <class T>
T from_lane(Lane<T> bits) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<T>(bits);
  } else {
    return static_cast<T>(bits);
  }
}

// A narrow integer is extended to 32 bits, as its type asks.
template <class T>
Lane<T> to_lane(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<Lane<T>>(value);
  } else {
    return static_cast<Lane<T>>(+value);
  }
}

// The bit of each lane. Loops vectorise better with a table than with a shift.
inline constexpr auto kLaneBit = [] {
  std::array<Mask, kWarpSize> bits{};
  for (int lane = 0; lane < kWarpSize; ++lane) bits[lane] = Mask{1} << lane;
  return bits;
}();

void write_some_lanes(uint32_t* row, const uint32_t* values, Mask lanes);
void write_some_lanes(uint64_t* row, const uint64_t* values, Mask lanes);

template <class T>
[[gnu::always_inline]] inline void write_lanes(T* row, const T* values, Mask lanes) {
  if (lanes != kAllLanes) return write_some_lanes(row, values, lanes);
  for (int lane = 0; lane < kWarpSize; ++lane) row[lane] = values[lane];
}

// The function also runs on what idle lanes hold, so no input may make it trap.
template <class Function, class Result, class... Source>
void run_lanewise(Warp& warp, const Instruction& instruction, Mask lanes) {
  alignas(64) Lane<Result> results[kWarpSize];
  const auto compute = [&](const Lane<Source>*... rows) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      results[lane] = to_lane(static_cast<Result>(Function()(from_lane<Source>(rows[lane])...)));
    }
  };
  [&]<size_t... kPlace>(std::index_sequence<kPlace...>) {
    compute(warp.row<Lane<Source>>(instruction.operands[kPlace + 1])...);
  }(std::index_sequence_for<Source...>());
  write_lanes(warp.row<Lane<Result>>(instruction.operands[0]), results, lanes);
}

template <class Result, class... Source, class Function>
Handler lanewise(Function /*function*/) {
  return run_lanewise<Function, Result, Source...>;
}

struct Identity {
  template <class T>
  T operator()(T value) const {
    return value;
  }
};

// Calls `Instruction::scalar` for each lane, under the instruction's rounding mode.
void run_scalar_function(Warp& warp, const Instruction& instruction, Mask lanes);

// Returns `choose(T())`, where T is the unsigned integer of the type's width. Arithmetic has no
// 8-bit types, for which the result is null.
template <class Choose>
Handler for_unsigned(Type type, Choose choose) {
  switch (type.bits) {
    case 16: return choose(uint16_t());
    case 32: return choose(uint32_t());
    case 64: return choose(uint64_t());
    default: return nullptr;
  }
}

// Like `for_unsigned`, but T is signed if the type is.
template <class Choose>
Handler for_integer(Type type, Choose choose) {
  return for_unsigned(type, [&]<class T>(T) {
    return type.is_signed() ? choose(std::make_signed_t<T>()) : choose(T());
  });
}

// The low bits of a value, extended as the type asks.
inline uint64_t extended(uint64_t value, Type type) {
  const int unused = 64 - type.bits;
  return type.is_signed() ? static_cast<int64_t>(value << unused) >> unused
                          : value << unused >> unused;
}

// Wide enough for the product of any two integers of PTX, but for the sign of the largest.
__extension__ using Int128 = __int128;

inline Int128 integer_value(uint64_t bits, Type type) {
  const uint64_t value = extended(bits, type);
  return type.is_signed() ? Int128{static_cast<int64_t>(value)} : Int128{value};
}

inline Int128 highest(Type type) { return (Int128{1} << (type.bits - type.is_signed())) - 1; }
inline Int128 lowest(Type type) { return type.is_signed() ? -highest(type) - 1 : 0; }

inline uint64_t saturated(Int128 value, Type type) {
  return value < lowest(type) ? lowest(type) : value > highest(type) ? highest(type) : value;
}

}  // namespace emulator
