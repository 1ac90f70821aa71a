// The border between C and C++: null checks on the way in, and statuses on the way out.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <span>
#include <stdexcept>
#include <string_view>
#include <utility>

// The wrappers are generated from the library, so it cannot depend on them.
#define FRIT_NO_WRAPPERS
#include "frit/error.h"
#include "frit/frit.h"

namespace frit::c {

/// A failure that has no class in C++.
class Failure : public std::runtime_error {
 public:
  Failure(frit_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}

  frit_status status() const { return status_; }

 private:
  frit_status status_;
};

[[noreturn]] void refuse_null(std::string_view what);

template <typename... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw InputError(fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <typename T>
void require(T* pointer, std::string_view what) {
  if (pointer == nullptr) refuse_null(what);
}

/// Views a C array. `data` may be null if the array is empty.
template <typename T>
std::span<T> list(T* data, size_t count, std::string_view what) {
  if (count > 0) require(data, what);
  return {data, count};
}

/// Views a C array of pointers, and refuses a null pointer in the array.
template <typename T>
std::span<T> full_list(T* data, size_t count, std::string_view what) {
  const std::span<T> all = list(data, count, what);
  for (size_t i = 0; i < count; ++i) {
    if (all[i] == nullptr) refuse_null(fmt::format("{}[{}]", what, i));
  }
  return all;
}

/// Keeps the message of the exception that is being handled, and gives the exception's status.
frit_status record_exception() noexcept;
/// How many failures this thread has recorded.
size_t failure_count();

/// Runs `body`, and turns an exception into a status. Every C function that can fail runs this way.
template <typename Body>
frit_status guarded(const Body& body) noexcept {
  try {
    body();
    return FRIT_OK;
  } catch (...) {
    return record_exception();
  }
}

/// As `guarded`, for a function that gives handles. The handles are cleared only after a failure,
/// since they may also be arguments.
template <typename T, typename Body>
frit_status giving_all(T** handles, size_t count, const Body& body) noexcept {
  const frit_status status = guarded(body);
  if (status != FRIT_OK && handles != nullptr) std::fill_n(handles, count, nullptr);
  return status;
}

/// As `giving_all`, for a function that gives one handle, which `body` returns.
template <typename T, typename Body>
frit_status giving(T** handle, const Body& body) noexcept {
  return giving_all(handle, 1, [&] {
    require(handle, "the place for the result");
    *handle = body();
  });
}

}  // namespace frit::c
