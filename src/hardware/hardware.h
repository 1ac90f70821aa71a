// Chooses among the targets that Frit has. No other folder names a target.
#pragma once

#include <memory>
#include <string>

#include "cpu/machine.h"
#include "frit/model.h"
#include "frit/profile.h"
#include "os/cache.h"
#include "target/target.h"

namespace frit::hardware {

/// The hardware that a target makes code for, as plain data that a compiled folder keeps.
struct Hardware {
  Device::Kind kind = Device::Kind::kCpu;
  /// All GPUs share their code, so only a CPU has a machine.
  cpu::Machine machine;

  /// An unknown name in the options is an InputError.
  static Hardware wanted_by(const Options& options);

  /// The hardware's name, such as "x86-64-v3".
  std::string name() const { return kind == Device::Kind::kCpu ? machine.cpu : "cuda"; }
  /// A key that is equal for all hardware that shares the same code.
  std::string key() const { return name() + " " + machine.features; }
  /// Whether a model with these options may use code for this hardware in place of code for the
  /// hardware that the options ask for.
  bool may_stand_in(const Options& options) const;
  bool is_faster_than(const Hardware& other) const;

  /// `device` is of the hardware's kind.
  std::unique_ptr<target::Target> make_target(Device device, std::shared_ptr<Cache> cache) const;
};

/// A device for the memory and the copies that belong to no model. It lasts as long as the process.
runtime::Device& device_at(Device place);

/// Refuses a tensor whose memory the GPU that it names cannot address. A kernel that touched such
/// memory would break the GPU's context for the whole process.
void check_memory(const Tensor& tensor, std::string_view name);

/// Measures the host's limits for `frit::measure_limits`. `threads` is at least 1.
Limits measure_host(int threads);

}  // namespace frit::hardware
