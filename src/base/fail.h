// Throwing Frit's errors with formatted messages, and checking the compiler's own invariants.
#pragma once

#include <fmt/core.h>

#include <string_view>
#include <utility>

#include "frit/error.h"

namespace frit {

template <typename Kind, typename... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Kind(fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// Reports a bug in Frit: nothing that a user passes should lead here.
[[noreturn]] inline void bug(std::string_view what) {
  fail<InternalError>("internal error, please report it: {}", what);
}

/// Checks an invariant. `what` states the invariant.
inline void expect(bool holds, std::string_view what) {
  if (!holds) bug(fmt::format("expected that {}", what));
}

}  // namespace frit
