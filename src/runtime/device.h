// What the runtime needs of the hardware that runs kernels. A call does its work through a `Queue`
// of the device.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "frit/device.h"
#include "runtime/queue.h"

namespace frit::runtime {

/// What a device needs to know to divide a launch.
struct Workload {
  const LoadedKernel* kernel = nullptr;
  std::span<const int64_t> sizes;
  /// At least 1.
  int64_t items = 1;
  /// Has the same meaning as in `exec::Cost`.
  int64_t work = 0;
  /// The value of `loop::Kernel::scratch_bytes`.
  int64_t scratch_bytes = 0;
  /// The model's option.
  int threads = 1;
};

/// A constant as the host has packed it.
struct PackedConstant {
  Memory memory;
  int64_t bytes = 0;
};

/// Any number of threads may use a device at once.
class Device {
 public:
  /// The default is the host. The host cannot address the memory of any other place.
  explicit Device(frit::Device place = {}) : place_(place) {}
  virtual ~Device() = default;

  frit::Device place() const { return place_; }

  /// Throws the reason if this process cannot use the device. Such a device still takes kernels, so
  /// that a model can be compiled and explained, but it holds no constants and opens no queue.
  virtual void expect_present() const {}
  bool is_present() const;

  virtual Partition partition(const Workload& workload) const = 0;
  /// A queue for one call. With a `stream`, which is a handle of the device's own driver, the queue
  /// puts its work there, and waits only where it is asked to.
  virtual QueuePtr open_queue(std::optional<void*> stream) = 0;
  /// The device's memory for each constant. Null memory stays null.
  virtual std::vector<Memory> hold(std::span<const PackedConstant> constants);

  /// False if the address is surely not the device's.
  virtual bool can_address(const void* /*address*/) const { return true; }
  /// These two have the meanings of the public functions of the same names.
  virtual void record_stream(const void* /*address*/, void* /*stream*/) {}
  virtual void release_idle_memory() {}

 private:
  frit::Device place_;
};

}  // namespace frit::runtime
