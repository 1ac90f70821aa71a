#include "machine/memory.h"

#include <cstring>

#include "machine/fault.h"

namespace emulator {
namespace {

// Addresses are never used again, and this many unused ones surround each allocation, so a stale
// or stray pointer seldom lands in another allocation.
constexpr uint64_t kGapBytes = 16 << 20;
// The driver promises this alignment, and device allocations get no more.
constexpr uint64_t kAllocationAlignment = 256;
constexpr size_t kRememberedFrees = 4096;

}  // namespace

Allocation& Memory::allocate(Allocation::Kind kind, int device, uint64_t size) {
  Allocation allocation{.kind = kind, .device = device, .size = size};
  allocation.storage = Buffer<std::byte>(size + kAllocationAlignment);
  const uint64_t host =
      round_up(reinterpret_cast<uint64_t>(allocation.storage.data()), kAllocationAlignment);
  allocation.data = reinterpret_cast<std::byte*>(host);
  if (allocation.is_pinned()) {
    allocation.address = host;
    std::memset(allocation.data, kPoison, size);
  } else {
    allocation.initialised = Buffer<uint8_t>(size);
    allocation.address = next_address_ + kGapBytes + kAllocationAlignment;
    next_address_ = round_up(allocation.address + size, kGapBytes) + kGapBytes;
  }
  const uint64_t address = allocation.address;
  return allocations_[address] = std::move(allocation);
}

void Memory::free(uint64_t address) {
  freed_.push_back({address, allocations_.at(address).size});
  if (freed_.size() > kRememberedFrees) freed_.pop_front();
  allocations_.erase(address);
}

void Memory::free_all(int device) {
  std::erase_if(allocations_, [&](const auto& entry) { return entry.second.device == device; });
}

Allocation* Memory::find(uint64_t address) {
  auto after = allocations_.upper_bound(address);
  if (after == allocations_.begin()) return nullptr;
  Allocation& allocation = (--after)->second;
  return allocation.contains(address, 1) ? &allocation : nullptr;
}

Allocation& Memory::at(uint64_t address, uint64_t bytes) {
  Allocation* allocation = find(address);
  if (allocation && allocation->ready && allocation->contains(address, bytes)) return *allocation;
  throw Fault{Fault::Kind::kAddress, why_invalid(address, bytes)};
}

std::string Memory::why_invalid(uint64_t address, uint64_t bytes) {
  const std::string access = std::to_string(bytes) + " bytes at " + hexadecimal(address);
  if (const Allocation* allocation = find(address); allocation && !allocation->ready) {
    return "use before its stream-ordered allocation of " + access;
  }
  for (const Range& range : freed_) {
    if (address - range.address < range.size) return "use after free of " + access;
  }
  for (const auto& [start, allocation] : allocations_) {
    // Pinned allocations lie among the host's own, so only a near miss is taken to mean one.
    const uint64_t reach = allocation.is_pinned() ? 16 : kGapBytes;
    if (address - (start - reach) < allocation.size + 2 * reach) {
      return "out-of-bounds access to " + access + ", offset " +
             std::to_string(static_cast<int64_t>(address - start)) + " of an allocation of " +
             std::to_string(allocation.size) + " bytes";
    }
  }
  return is_device_address(address) ? "out-of-bounds access to " + access + ", in no allocation"
                                    : "access to " + access + ", which is null or pageable memory";
}

void Memory::copy(uint64_t destination, uint64_t source, uint64_t bytes) {
  if (bytes == 0) return;
  struct Side {
    std::byte* data;
    uint8_t* initialised;
  };
  const auto side = [&](uint64_t address) {
    if (!is_device_address(address)) return Side{reinterpret_cast<std::byte*>(address), nullptr};
    const Allocation& allocation = at(address, bytes);
    const uint64_t offset = address - allocation.address;
    return Side{allocation.data + offset, &allocation.initialised[offset]};
  };
  const Side to = side(destination);
  const Side from = side(source);
  std::memmove(to.data, from.data, bytes);
  if (to.initialised && from.initialised) {
    std::memmove(to.initialised, from.initialised, bytes);
  } else if (to.initialised) {
    std::memset(to.initialised, 1, bytes);
  } else if (from.initialised && std::memchr(from.initialised, 0, bytes)) {
    for (uint64_t index = 0; index < bytes; ++index) {
      if (!from.initialised[index]) to.data[index] = std::byte{kPoison};
    }
  }
}

void Memory::fill(uint64_t destination, uint32_t value, int width, uint64_t count) {
  if (count == 0) return;
  const Allocation& allocation = at(destination, count * width);
  const uint64_t offset = destination - allocation.address;
  if (width == 1) {
    std::memset(allocation.data + offset, static_cast<uint8_t>(value), count);
  } else {
    for (uint64_t index = 0; index < count; ++index) {
      std::memcpy(allocation.data + offset + index * width, &value, width);
    }
  }
  if (allocation.initialised) std::memset(&allocation.initialised[offset], 1, count * width);
}

}  // namespace emulator
