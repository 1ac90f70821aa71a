// The process's one address space of device and pinned allocations.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <string>

#include "machine/buffer.h"
#include "machine/history.h"

namespace emulator {

// These addresses lie above the 48 bits that a host process gets, so the host cannot dereference
// them. The first three are the windows through which generic addresses reach other state spaces.
constexpr uint64_t kSharedWindow = 0x00e1'0000'0000'0000;
constexpr uint64_t kLocalWindow = 0x00e2'0000'0000'0000;
constexpr uint64_t kParameterWindow = 0x00e3'0000'0000'0000;
constexpr uint64_t kWindowBytes = uint64_t{1} << 32;
constexpr uint64_t kFirstDeviceAddress = 0x00f0'0000'0000'0000;

// What the host sees of uninitialised memory. It makes a NaN of every floating-point type.
constexpr int kPoison = 0xff;

struct Allocation {
  enum class Kind { kDevice, kStreamOrdered, kModuleVariable, kPinned };
  Kind kind = Kind::kDevice;
  int device = 0;
  uint64_t address = 0;
  uint64_t size = 0;
  std::byte* data = nullptr;
  // False until a stream-ordered allocation's stream has reached it.
  bool ready = true;
  // Whether a stream-ordered free has been submitted.
  bool being_freed = false;
  Buffer<std::byte> storage;
  // 1 for each byte that has been written. Pinned memory has none, as the host writes it unseen.
  Buffer<uint8_t> initialised;
  // Empty until a kernel writes to the allocation, so reading weights costs no race checks.
  History history;

  bool is_pinned() const { return kind == Kind::kPinned; }
  bool contains(uint64_t start, uint64_t bytes) const {
    return start - address < size && bytes <= size - (start - address);
  }
};

class Memory {
 public:
  Allocation& allocate(Allocation::Kind kind, int device, uint64_t size);
  void free(uint64_t address);
  void free_all(int device);

  // The allocation that holds the byte at `address`, if any does.
  Allocation* find(uint64_t address);
  // The allocation that device work may use for these bytes. Throws a Fault if there is none.
  Allocation& at(uint64_t address, uint64_t bytes);
  // The message of that fault.
  std::string why_invalid(uint64_t address, uint64_t bytes);

  // Either side may be pageable host memory. Bytes that are uninitialised stay so on the device.
  void copy(uint64_t destination, uint64_t source, uint64_t bytes);
  // Writes `count` times the low `width` bytes of `value`.
  void fill(uint64_t destination, uint32_t value, int width, uint64_t count);

 private:
  struct Range {
    uint64_t address;
    uint64_t size;
  };

  std::map<uint64_t, Allocation> allocations_;
  // The most recently freed allocations, which only serve to word a fault.
  std::deque<Range> freed_;
  uint64_t next_address_ = kFirstDeviceAddress;
};

inline bool is_device_address(uint64_t address) { return address >= kSharedWindow; }

}  // namespace emulator
