#include "driver/work.h"

#include <algorithm>

#include "driver/driver.h"

namespace emulator {
namespace {

// How long work runs before other threads, or a polling caller, get their turn.
constexpr std::chrono::milliseconds kSlice{5};

CUresult code_of(const Fault& fault) {
  switch (fault.kind) {
    case Fault::Kind::kAddress: return CUDA_ERROR_ILLEGAL_ADDRESS;
    case Fault::Kind::kMisaligned: return CUDA_ERROR_MISALIGNED_ADDRESS;
    default: return CUDA_ERROR_LAUNCH_FAILED;
  }
}

void run_copy(Memory& memory, const CopyWork& copy) {
  if (copy.destination_pinned) memory.at(copy.destination, copy.extent(copy.destination_pitch));
  if (copy.source_pinned) memory.at(copy.source, copy.extent(copy.source_pitch));
  for (uint64_t row = 0; row < copy.rows; ++row) {
    memory.copy(copy.destination + row * copy.destination_pitch,
                copy.source + row * copy.source_pitch, copy.row_bytes);
  }
}

// Returns whether the work ended before the deadline. Throws a Fault.
bool run_work(Operation& operation, Clock::time_point deadline) {
  Machine& machine = driver().machine;
  if (const auto* kernel = std::get_if<KernelWork>(&operation.work)) {
    if (!operation.launch) {
      machine.reports_races = setting("CUDA_EMULATOR_RACES", 1) != 0;
      operation.launch =
          std::make_unique<Launch>(machine, operation.device, *kernel->kernel, *kernel->arguments);
    }
    return operation.launch->advance(deadline);
  }
  if (const auto* copy = std::get_if<CopyWork>(&operation.work)) {
    run_copy(machine.memory, *copy);
  } else if (const auto* fill = std::get_if<FillWork>(&operation.work)) {
    machine.memory.fill(fill->destination, fill->value, fill->width, fill->count);
  } else if (const auto* made = std::get_if<AllocationWork>(&operation.work)) {
    if (Allocation* allocation = machine.memory.find(made->address)) allocation->ready = true;
  } else if (const auto* freed = std::get_if<FreeWork>(&operation.work)) {
    // A free that overtakes its allocation is a fault like any other use.
    machine.memory.free(machine.memory.at(freed->address, 1).address);
  }
  return true;
}

// After a fault, the device's remaining operations end without running.
bool advance_one(Operation& operation, Clock::time_point deadline) {
  Device& device = driver().devices[operation.device];
  if (device.error == CUDA_SUCCESS && device.generation == operation.generation) {
    try {
      if (!run_work(operation, deadline)) return false;
    } catch (const Fault& fault) {
      report(fault.message + (operation.launch ? "" : "; in a copy, a memset or a free"));
      ++driver().counters.faults;
      device.error = code_of(fault);
    }
  }
  operation.launch.reset();
  operation.work = {};
  operation.end = Clock::now();
  return operation.done = true;
}

// Works through a stack of operations, each of which depends on the one above it. Returns whether
// they all ended before the deadline.
bool advance_all(std::vector<OperationPointer>& stack, Clock::time_point deadline) {
  while (!stack.empty()) {
    Operation& operation = *stack.back();
    auto& dependencies = operation.dependencies;
    std::erase_if(dependencies, [](const OperationPointer& other) { return other->done; });
    if (!dependencies.empty()) {
      // Where the order is free, the latest goes first, so that a missing dependency shows.
      stack.push_back(*std::ranges::max_element(dependencies, {}, &Operation::number));
      continue;
    }
    if (!operation.done && !advance_one(operation, deadline)) return false;
    const bool late = operation.end >= deadline;
    stack.pop_back();
    if (late) break;
  }
  return stack.empty();
}

}  // namespace

void wait_for(const OperationPointer& operation) {
  std::vector<OperationPointer> stack;
  if (operation) stack.push_back(operation);
  while (!advance_all(stack, Clock::now() + kSlice)) {
    driver().lock.unlock();
    driver().lock.lock();
  }
}

bool poll(const OperationPointer& operation) {
  if (!operation || operation->done) return true;
  std::vector<OperationPointer> stack{operation};
  advance_all(stack, Clock::now() + kSlice);
  return false;
}

}  // namespace emulator
