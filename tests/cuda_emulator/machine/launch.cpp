#include "machine/launch.h"

#include <algorithm>

namespace emulator {
namespace {

// Reading the time takes as long as several instructions, so it is read once in this many.
constexpr uint64_t kInstructionsPerClockReading = 4096;

Extents position_in(const Extents& extents, uint32_t index) {
  return {index % extents[0], index / extents[0] % extents[1], index / extents[0] / extents[1]};
}

std::string describe(const Extents& position) {
  return "(" + std::to_string(position[0]) + ", " + std::to_string(position[1]) + ", " +
         std::to_string(position[2]) + ")";
}

template <class T>
void grow(std::vector<T>& buffer, size_t size) {
  if (buffer.size() < size) buffer.resize(size);
}

}  // namespace

Launch::Launch(Machine& host, int ordinal, const Kernel& code, const LaunchArguments& given)
    : machine(host),
      kernel(code),
      arguments(given),
      shared_bytes(code.static_shared_bytes + given.dynamic_shared_bytes),
      instructions_run(host.instructions_run),
      device_(ordinal) {
  if (machine.spare_storage.empty()) {
    storage_ = std::make_unique<BlockStorage>();
  } else {
    storage_ = std::move(machine.spare_storage.back());
    machine.spare_storage.pop_back();
  }
  const int threads = given.block[0] * given.block[1] * given.block[2];
  const int warps = (threads + kWarpSize - 1) / kWarpSize;
  grow(storage_->registers, warps * kernel.register_bytes + kRowBytes);
  grow(storage_->local, threads * kernel.local_bytes);
  storage_->local_initialised.resize(threads * kernel.local_bytes);
  auto* registers = reinterpret_cast<std::byte*>(
      round_up(reinterpret_cast<uint64_t>(storage_->registers.data()), kRowBytes));
  warps_.reserve(warps);
  for (int index = 0; index < warps; ++index) {
    const Mask present = kAllLanes >> std::max(0, (index + 1) * kWarpSize - threads);
    initialise_registers(
        warps_.emplace_back(*this, index, present, registers + index * kernel.register_bytes));
  }
  start_block();
}

Launch::~Launch() {
  finish_block();
  machine.spare_storage.push_back(std::move(storage_));
}

void Launch::initialise_registers(const Warp& warp) const {
  warp.predicate(kAlways) = kAllLanes;
  for (const Kernel::Constant& constant : kernel.constants) {
    if (constant.wide) {
      std::fill_n(warp.row<uint64_t>(constant.slot), kWarpSize, constant.value);
    } else {
      std::fill_n(warp.row(constant.slot), kWarpSize, static_cast<uint32_t>(constant.value));
    }
  }
  for (const SpecialRegister& special : kernel.special_registers) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      warp.row(special.slot)[lane] = special_value(special, warp.index * kWarpSize + lane);
    }
  }
}

uint32_t Launch::special_value(const SpecialRegister& special, int thread) const {
  using enum SpecialRegister::Kind;
  const Mask own = Mask{1} << thread % kWarpSize;
  switch (special.kind) {
    case kThread: return position_in(arguments.block, thread)[special.axis];
    case kBlockSize: return arguments.block[special.axis];
    case kBlock: return block_[special.axis];
    case kGridSize: return arguments.grid[special.axis];
    case kLane: return thread % kWarpSize;
    case kWarp: return thread / kWarpSize;
    case kLanesEqual: return own;
    case kLanesBelow: return own - 1;
    case kLanesUpTo: return own | (own - 1);
    case kLanesAbove: return ~(own | (own - 1));
    case kLanesFrom: return ~(own - 1);
    case kDynamicSharedBytes: return arguments.dynamic_shared_bytes;
  }
  return 0;
}

void Launch::start_block() {
  now = block_start = tick();
  std::ranges::fill(storage_->local_initialised, 0);
  for (Warp& warp : warps_) {
    warp.start();
    for (const SpecialRegister& special : kernel.special_registers) {
      if (special.kind != SpecialRegister::Kind::kBlock) continue;
      std::fill_n(warp.row(special.slot), kWarpSize, block_[special.axis]);
    }
  }
}

// Forgets the copies that nothing waited for, which would otherwise trouble the next block.
void Launch::finish_block() {
  for (Warp& warp : warps_) {
    for (const Warp::AsyncCopy& copy : warp.async_copies) {
      storage_->shared_history.set_write(copy.address, copy.bytes, 0);
    }
    warp.async_copies.clear();
  }
}

bool Launch::advance(Clock::time_point deadline) {
  // Other threads may have freed memory during the pause.
  recent_allocations_.fill(nullptr);
  for (uint64_t last_reading = instructions_run;;) {
    bool running = false;
    for (Warp& warp : warps_) running |= warp.take_turn();
    if (!running && !release_barrier()) {
      finish_block();
      int axis = 0;
      while (axis < 3 && ++block_[axis] == arguments.grid[axis]) block_[axis++] = 0;
      if (axis == 3) return true;
      start_block();
    }
    if (instructions_run - last_reading < kInstructionsPerClockReading) continue;
    if (Clock::now() >= deadline) return false;
    last_reading = instructions_run;
  }
}

Allocation& Launch::look_up(uint64_t address, uint64_t bytes) {
  Allocation& allocation = machine.memory.at(address, bytes);
  if (allocation.device != device_ && !allocation.is_pinned()) {
    throw Fault{Fault::Kind::kAddress, "access to " + hexadecimal(address) +
                                           ", which is on device " +
                                           std::to_string(allocation.device)};
  }
  return allocation;
}

std::string Launch::describe_thread(int thread) const {
  return "kernel " + kernel.name + ", block " + describe(block_) + ", thread " +
         describe(position_in(arguments.block, thread));
}

}  // namespace emulator
