// Work that has been submitted to a stream. None of it runs until something waits for it, and a
// wait runs only what it depends on, so a missing wait or dependency shows as stale memory.
#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "driver/api.h"
#include "instructions/module.h"
#include "machine/launch.h"

namespace emulator {

struct LoadedModule {
  LoadedModule(std::string text, Memory& memory, int ordinal, int capability)
      : code(std::move(text), memory, ordinal, capability), device(ordinal) {}

  Module code;
  int device;
  bool unloaded = false;
  // The handles that have been given out, so that asking twice gives the same one.
  std::unordered_map<const Kernel*, CUfunction> functions;
};

struct KernelWork {
  std::shared_ptr<LoadedModule> module;
  const Kernel* kernel;
  std::shared_ptr<const LaunchArguments> arguments;
};

struct CopyWork {
  uint64_t destination;
  uint64_t source;
  uint64_t row_bytes;
  uint64_t rows = 1;
  uint64_t destination_pitch = 0;
  uint64_t source_pitch = 0;
  // Whether each host side was pinned at submission, and so must still be when the copy runs.
  bool destination_pinned = false;
  bool source_pinned = false;
  // Owns the source, if the driver has staged it.
  std::shared_ptr<std::vector<std::byte>> staging;

  uint64_t extent(uint64_t pitch) const { return (rows - 1) * pitch + row_bytes; }
  bool operator==(const CopyWork&) const = default;
};

struct FillWork {
  uint64_t destination;
  uint32_t value;
  int width;
  uint64_t count;
};

struct AllocationWork {
  uint64_t address;
};

struct FreeWork {
  uint64_t address;
};

// std::monostate only marks a place in a stream, as an event does.
using Work = std::variant<std::monostate, KernelWork, CopyWork, FillWork, AllocationWork, FreeWork>;

struct Operation {
  Work work;
  int device = 0;
  // The device's `generation` at submission. A reset abandons the operations before it.
  uint64_t generation = 0;
  // Operations are numbered in the order of their submission.
  uint64_t number = 0;
  std::vector<std::shared_ptr<Operation>> dependencies;
  // A kernel that has started and paused.
  std::unique_ptr<Launch> launch;
  bool done = false;
  Clock::time_point end;
};

using OperationPointer = std::shared_ptr<Operation>;

// Runs an operation and all that it depends on. Other threads get the driver's lock now and then
// meanwhile, so the caller must not keep what they could destroy.
void wait_for(const OperationPointer& operation);

// Returns whether the operation was done already. If it was not, work goes on for a moment, so a
// loop that polls comes to an end, and can cancel a kernel that would not end by itself.
bool poll(const OperationPointer& operation);

}  // namespace emulator
