#include "plugin/callback.h"

#include <cxxabi.h>

#include <array>
#include <atomic>
#include <new>
#include <string>

namespace frit::op::detail {
namespace {

constexpr auto kRoleNames = std::to_array<std::string_view>(
    {"value check", "shape rule", "lowering", "decomposition", "native form", "kernel"});

// Throws an error of the same class as the error that is being handled, with another message.
[[noreturn]] void rethrow_with(const std::string& message) {
  try {
    throw;
  } catch (const UnsupportedError&) {
    throw UnsupportedError(message);
  } catch (const InputError&) {
    throw InputError(message);
  } catch (const ResourceError&) {
    throw ResourceError(message);
  } catch (const InternalError&) {
    throw InternalError(message);
  } catch (const Error&) {
    throw ModelError(message);
  }
}

}  // namespace

void run_guarded(Role role, std::string_view op, std::string_view origin,
                 const std::function<void()>& work) {
  const auto message = [&](std::string_view what, std::string_view detail) {
    return fmt::format("node {}: the {} of {} {}{}", origin,
                       kRoleNames.at(static_cast<size_t>(role)), op, what, detail);
  };
  // A kernel meets data, and the user's other functions meet only the model.
  const auto fail_with = [&](std::string_view detail) {
    if (role == Role::kKernel) throw InputError(message("failed: ", detail));
    throw ModelError(message("failed: ", detail));
  };
  try {
    work();
  } catch (const Mistake& mistake) {
    throw ModelError(message("", mistake.what()));
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(origin) != std::string_view::npos) throw;
    rethrow_with(message("failed: ", error.what()));
  } catch (const std::bad_alloc&) {
    throw ResourceError(message("ran out of memory", ""));
  } catch (const std::exception& error) {
    fail_with(error.what());
#ifdef __GLIBCXX__
  } catch (const abi::__forced_unwind&) {
    throw;  // the thread is ending, as Python's daemon threads do at exit
#endif
  } catch (...) {
    fail_with("it threw something that is no std::exception");
  }
}

Scope new_scope() {
  static std::atomic<Scope> last = kEveryScope;
  return ++last;
}

Scope common_scope(Scope a, Scope b) {
  if (a != kEveryScope && b != kEveryScope && a != b) {
    throw Mistake("uses a size or a scalar that was kept from another call");
  }
  return a == kEveryScope ? b : a;
}

}  // namespace frit::op::detail
