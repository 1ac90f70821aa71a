// One run of a kernel. Its blocks run one after another, and it can pause between warps' turns.
#pragma once

#include <array>
#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "machine/history.h"
#include "machine/kernel.h"
#include "machine/memory.h"
#include "machine/warp.h"

namespace emulator {

using Clock = std::chrono::steady_clock;
using Extents = std::array<uint32_t, 3>;

// The limits of sm_80. A kernel must opt in to more shared memory than the default.
constexpr Extents kLargestGrid{INT32_MAX, 65535, 65535};
constexpr Extents kLargestBlock{1024, 1024, 64};
constexpr uint32_t kMostThreadsPerBlock = 1024;
constexpr uint64_t kDefaultSharedBytes = 48 << 10;
constexpr uint64_t kMostSharedBytes = 163 << 10;

struct LaunchArguments {
  Extents grid;
  Extents block;
  uint32_t dynamic_shared_bytes = 0;
  std::vector<std::byte> parameters;
};

// The storage of one block. Launches hand it on, so that starting one allocates nothing large.
struct BlockStorage {
  std::vector<std::byte> registers;
  std::vector<std::byte> local;
  std::vector<uint8_t> local_initialised;
  Buffer<std::byte> shared{kMostSharedBytes};
  History shared_history{kMostSharedBytes};
};

struct Machine {
  Memory memory;
  bool reports_races = true;
  uint64_t instructions_run = 0;
  std::vector<std::unique_ptr<BlockStorage>> spare_storage;
};

class Launch {
 public:
  // The machine, the kernel and the arguments must outlive the launch.
  Launch(Machine& host, int ordinal, const Kernel& code, const LaunchArguments& given);
  ~Launch();
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;

  // Returns whether the launch ended before the deadline. Throws a Fault.
  bool advance(Clock::time_point deadline);

  // The allocation that holds these bytes of global memory. Throws a Fault if none does.
  Allocation& allocation_at(uint64_t address, uint64_t bytes) {
    Allocation*& recent = recent_allocations_[address >> 25 & (recent_allocations_.size() - 1)];
    if (!recent || !recent->contains(address, bytes)) recent = &look_up(address, bytes);
    return *recent;
  }
  std::string describe_thread(int thread) const;
  BlockStorage& storage() const { return *storage_; }

  Machine& machine;
  const Kernel& kernel;
  const LaunchArguments& arguments;
  const uint64_t shared_bytes;

  uint64_t& instructions_run;
  // Times of the logical clock.
  const Stamp start = tick();
  Stamp block_start = 0;
  Stamp now = 0;
  // The threads that took part in the barrier that is being released, and those that voted true.
  int barrier_threads = 0;
  int barrier_votes = 0;

 private:
  Allocation& look_up(uint64_t address, uint64_t bytes);
  void initialise_registers(const Warp& warp) const;
  uint32_t special_value(const SpecialRegister& special, int thread) const;
  void start_block();
  void finish_block();
  // Returns false if every thread has exited.
  bool release_barrier();
  void check_waiting_lanes(const Warp& warp) const;
  bool release_if_complete(const Warp& leader);

  int device_;
  std::unique_ptr<BlockStorage> storage_;
  std::vector<Warp> warps_;
  Extents block_{};
  // Indexed by the address bits that tell neighbouring allocations apart.
  std::array<Allocation*, 64> recent_allocations_{};
};

}  // namespace emulator
