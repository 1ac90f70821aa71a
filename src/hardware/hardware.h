// Chooses among the targets that Frit has. No other folder names one.
#pragma once

#include <memory>
#include <string>

#include "cpu/machine.h"
#include "frit/model.h"
#include "frit/profile.h"
#include "os/cache.h"
#include "target/target.h"

namespace frit::hardware {

/// What a target makes code for. It is plain data, which a compiled folder keeps.
struct Hardware {
  cpu::Machine machine;

  /// An unknown name in the options is an InputError.
  static Hardware wanted_by(const Options& options);

  /// Such as "x86-64-v3".
  const std::string& name() const { return machine.cpu; }
  /// Equal for hardware that shares its code.
  std::string key() const { return machine.cpu + " " + machine.features; }
  /// Whether a model with these options may use code for this hardware in place of its own.
  bool may_stand_in(const Options& options) const;
  bool is_faster_than(const Hardware& other) const;

  std::unique_ptr<target::Target> make_target(std::shared_ptr<Cache> cache) const;
};

/// As `frit::measure_limits`, for at least one thread.
Limits measure_host(int threads);

}  // namespace frit::hardware
