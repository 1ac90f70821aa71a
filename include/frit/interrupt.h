// Stopping long calls from outside, as Ctrl-C does in Python.
#pragma once

#include "frit/export.h"

namespace frit {

/// From now on, a call that runs or compiles for long calls `check` about ten times a second, on
/// the thread that made the call. Loading also calls `check` while it compiles kernels. If `check`
/// throws, the call stops and passes the exception on. The process has one such check, and passing
/// null removes the check.
FRIT_API void set_interrupt_check(void (*check)());

}  // namespace frit
