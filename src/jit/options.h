// Checks the options that a user passes.
#pragma once

#include <string_view>

#include "frit/model.h"
#include "os/float_mode.h"

namespace frit::jit {

/// Fills in the thread count and the memory limit. An invalid option is an InputError.
Options checked_options(Options options);

/// Whether the options let an optional pass run.
bool is_enabled(const Options& options, std::string_view pass);

inline Subnormals subnormals_of(const Options& options) {
  return options.flush_subnormals && options.device.is_host() ? Subnormals::kFlushed
                                                              : Subnormals::kKept;
}

}  // namespace frit::jit
