// The exception with which the emulated machine reports that device work broke a rule.
#pragma once

#include <cstdint>
#include <cstdio>
#include <string>

namespace emulator {

struct Fault {
  // Decides the error code. Hardware does not notice a kUndefined fault at all.
  enum class Kind { kAddress, kMisaligned, kTrap, kUndefined };
  Kind kind = Kind::kUndefined;
  std::string message;
  // The lane at fault, until the warp has added the instruction and the thread to the message.
  int lane = 0;
};

inline std::string hexadecimal(uint64_t value) {
  char text[20];
  std::snprintf(text, sizeof text, "0x%llx", static_cast<unsigned long long>(value));
  return text;
}

}  // namespace emulator
