#include "machine/access.h"

#include <cstring>

#include "machine/launch.h"

namespace emulator {
namespace {

// A history takes up to 29 times the memory that it describes, so larger allocations have none.
constexpr uint64_t kLargestAllocationWithHistory = 8 << 20;

constexpr std::array<uint8_t, 16> kAllInitialised{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

const char* name_of(Space space) {
  switch (space) {
    case Space::kShared: return "shared";
    case Space::kLocal: return "local";
    case Space::kParameter: return "parameter";
    default: return "global";
  }
}

std::string describe_bytes(Space space, uint64_t address, int bytes) {
  return std::to_string(bytes) + " bytes of " + name_of(space) + " memory at " +
         hexadecimal(address);
}

[[noreturn]] void fail_misaligned(Space space, uint64_t address, int bytes) {
  throw Fault{Fault::Kind::kMisaligned,
              "misaligned access to " + describe_bytes(space, address, bytes)};
}

[[noreturn]] void fail_out_of_bounds(Space space, uint64_t address, int bytes, uint64_t size) {
  throw Fault{Fault::Kind::kAddress, "out-of-bounds access to " +
                                         describe_bytes(space, address, bytes) + ", which has " +
                                         std::to_string(size) + " bytes"};
}

std::string describe_hazard(const Hazard& hazard, Access access, const std::string& bytes) {
  const std::string action = (access == Access::kRead ? "read of " : "write of ") + bytes;
  const std::string earlier = hazard.earlier_access == Access::kRead ? "read" : "write";
  switch (hazard.kind) {
    case Hazard::Kind::kUninitialised: return "uninitialised " + action;
    case Hazard::Kind::kUnfinishedCopy: return action + " before the wait for its cp.async";
    case Hazard::Kind::kStaleCache: return "non-coherent " + action + ", which this launch wrote";
    case Hazard::Kind::kOtherBlock:
      return "race between this " + action + " and a " + earlier + " by another block";
    case Hazard::Kind::kOtherThread: break;
  }
  return "race between this " + action + " and a " + earlier +
         " by another thread, with no barrier between (the last was by thread " +
         std::to_string(hazard.earlier_thread) + ")";
}

// Moves kBytes for each lane between memory and the lane's part of a buffer.
template <int kBytes, Access kAccess>
class Transfer {
 public:
  using Data = std::conditional_t<kAccess == Access::kRead, std::byte, const std::byte>;

  static void run(Warp& warp, const Addresses& addresses, Mask lanes, Data* data) {
    switch (addresses.space) {
      case Space::kShared: return each<Space::kShared>(warp, addresses, lanes, data);
      case Space::kLocal: return each<Space::kLocal>(warp, addresses, lanes, data);
      case Space::kParameter: return each<Space::kParameter>(warp, addresses, lanes, data);
      case Space::kGeneric: return run_generic(warp, addresses, lanes, data);
      default: return each<Space::kGlobal>(warp, addresses, lanes, data);
    }
  }

 private:
  static void run_generic(Warp& warp, Addresses addresses, Mask lanes, Data* data) {
    for (const auto& [space, window] :
         {std::pair{Space::kShared, kSharedWindow}, std::pair{Space::kLocal, kLocalWindow},
          std::pair{Space::kParameter, kParameterWindow}}) {
      Mask inside = 0;
      for (int lane = 0; lane < kWarpSize; ++lane) {
        if (addresses.of_lane[lane] - window >= kWindowBytes) continue;
        addresses.of_lane[lane] -= window;
        inside |= lanes & Mask{1} << lane;
      }
      addresses.space = space;
      if (inside != 0) run(warp, addresses, inside, data);
      lanes &= ~inside;
    }
    each<Space::kGlobal>(warp, addresses, lanes, data);
  }

  template <Space kSpace>
  static void each(Warp& warp, const Addresses& addresses, Mask lanes, Data* data) {
    Launch& launch = warp.launch;
    const bool strong =
        addresses.strong || (kAccess == Access::kRead && launch.kernel.has_compare_and_swap);
    const Stamp first_thread = launch.now | (strong ? kStrong : 0) | warp.index * kWarpSize |
                               (addresses.shared_by_warp ? kLaneBits << kSpreadShift : 0);
    Accessor who{launch.start,          launch.block_start,
                 warp.barrier,          warp.warp_barriers.data(),
                 first_thread,          launch.machine.reports_races,
                 addresses.non_coherent};
    int lane = 0;
    try {
      for (; lanes != 0; lanes &= lanes - 1) {
        lane = std::countr_zero(lanes);
        who.now = first_thread | lane;
        const uint64_t address = addresses.of_lane[lane];
        if (address % kBytes != 0) fail_misaligned(kSpace, address, kBytes);
        Data* value = data + lane * kBytes;
        if constexpr (kSpace == Space::kGlobal) in_global(launch, who, address, value);
        if constexpr (kSpace == Space::kShared) in_shared(launch, who, address, value);
        if constexpr (kSpace == Space::kLocal) in_local(launch, who, address, value);
        if constexpr (kSpace == Space::kParameter) in_parameters(launch, address, value);
      }
    } catch (const Hazard& hazard) {
      const std::string bytes = describe_bytes(kSpace, addresses.of_lane[lane], kBytes);
      throw Fault{.message = describe_hazard(hazard, kAccess, bytes), .lane = lane};
    } catch (Fault& fault) {
      fault.lane = lane;
      throw;
    }
  }

  static void move(std::byte* memory, Data* value) {
    if constexpr (kAccess == Access::kRead) {
      std::memcpy(value, memory, kBytes);
    } else {
      std::memcpy(memory, value, kBytes);
    }
  }

  static bool is_initialised(const uint8_t* shadow) {
    return std::memcmp(shadow, kAllInitialised.data(), kBytes) == 0;
  }

  static void track_initialisation(uint8_t* shadow) {
    if (kAccess == Access::kWrite) {
      std::memset(shadow, 1, kBytes);
    } else if (!is_initialised(shadow)) {
      throw Hazard{Hazard::Kind::kUninitialised};
    }
  }

  static void check_bounds(Space space, uint64_t address, uint64_t size) {
    if (address >= size || address + kBytes > size) {
      fail_out_of_bounds(space, address, kBytes, size);
    }
  }

  [[gnu::always_inline]] static void in_global(Launch& launch, Accessor& who, uint64_t address,
                                               Data* value) {
    Allocation& allocation = launch.allocation_at(address, kBytes);
    const uint64_t offset = address - allocation.address;
    std::byte* memory = allocation.data + offset;
    if (allocation.is_pinned()) return move(memory, value);
    uint8_t* shadow = &allocation.initialised[offset];
    const bool checks_races = launch.machine.reports_races && !launch.kernel.has_fence;
    if (kAccess == Access::kWrite && checks_races) {
      if (!allocation.history && allocation.size <= kLargestAllocationWithHistory) {
        allocation.history = History(allocation.size);
      }
      // A store that changes nothing gives the same result in any order.
      who.reports_races = !is_initialised(shadow) || std::memcmp(memory, value, kBytes) != 0;
    }
    track_initialisation(shadow);
    if (allocation.history && checks_races) {
      allocation.history.record<kBytes, kAccess, Lifetime::kAllocation>(offset, who);
    }
    move(memory, value);
  }

  [[gnu::always_inline]] static void in_shared(Launch& launch, const Accessor& who,
                                               uint64_t address, Data* value) {
    check_bounds(Space::kShared, address, launch.shared_bytes);
    launch.storage().shared_history.record<kBytes, kAccess, Lifetime::kBlock>(address, who);
    move(&launch.storage().shared[address], value);
  }

  static void in_local(Launch& launch, const Accessor& who, uint64_t address, Data* value) {
    check_bounds(Space::kLocal, address, launch.kernel.local_bytes);
    const uint64_t offset = (who.now & kThreadBits) * launch.kernel.local_bytes + address;
    track_initialisation(&launch.storage().local_initialised[offset]);
    move(&launch.storage().local[offset], value);
  }

  static void in_parameters(Launch& launch, uint64_t address, Data* value) {
    check_bounds(Space::kParameter, address, launch.kernel.parameter_bytes);
    if constexpr (kAccess == Access::kRead) {
      std::memcpy(value, &launch.arguments.parameters[address], kBytes);
    } else {
      throw Fault{Fault::Kind::kAddress, "write to a kernel's parameter"};
    }
  }
};

template <Access kAccess, class Data>
void transfer(Warp& warp, const Addresses& addresses, Mask lanes, int bytes, Data* data) {
  switch (bytes) {
    case 1: return Transfer<1, kAccess>::run(warp, addresses, lanes, data);
    case 2: return Transfer<2, kAccess>::run(warp, addresses, lanes, data);
    case 4: return Transfer<4, kAccess>::run(warp, addresses, lanes, data);
    case 8: return Transfer<8, kAccess>::run(warp, addresses, lanes, data);
    default: return Transfer<16, kAccess>::run(warp, addresses, lanes, data);
  }
}

}  // namespace

Addresses addresses_of(const Warp& warp, const Instruction& instruction, int place,
                       uint64_t offset) {
  Addresses addresses;
  addresses.space = instruction.space;
  addresses.strong = instruction.strong;
  addresses.non_coherent = instruction.non_coherent;
  const Slot slot = instruction.operands[place];
  if (instruction.wide_operands >> place & 1) {
    const uint64_t* bases = warp.row<uint64_t>(slot);
    for (int lane = 0; lane < kWarpSize; ++lane) addresses.of_lane[lane] = bases[lane] + offset;
  } else {
    const uint32_t* bases = warp.row(slot);
    for (int lane = 0; lane < kWarpSize; ++lane) {
      addresses.of_lane[lane] = bases[lane] + static_cast<uint32_t>(offset);
    }
  }
  return addresses;
}

void load(Warp& warp, const Addresses& addresses, Mask lanes, int bytes, void* data) {
  transfer<Access::kRead>(warp, addresses, lanes, bytes, static_cast<std::byte*>(data));
}

void store(Warp& warp, const Addresses& addresses, Mask lanes, int bytes, const void* data) {
  transfer<Access::kWrite>(warp, addresses, lanes, bytes, static_cast<const std::byte*>(data));
}

}  // namespace emulator
