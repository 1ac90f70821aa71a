// Stops a call whose time is up, or that its user cancels or interrupts.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <optional>
#include <stop_token>
#include <thread>

namespace frit {

using Seconds = std::chrono::duration<double>;

/// One call's. Whatever may take long looks at it every few milliseconds, from any thread.
class Cancellation {
 public:
  /// It is made by the calling thread, which alone runs the process's interrupt check.
  explicit Cancellation(std::optional<Seconds> timeout = std::nullopt, std::stop_token token = {});

  /// Takes a few nanoseconds. Once it is true, it stays so.
  bool is_stopped() noexcept;
  /// Throws the reason if the call is stopped.
  void check();
  /// The same for the calling thread's innermost loops: it looks only now and then.
  void count_step() {
    if (++steps_ % kStepsPerLook == 0) check();
  }

 private:
  static constexpr uint32_t kStepsPerLook = 4096;

  void stop(std::exception_ptr reason) noexcept;
  void poll_interrupt(Seconds now) noexcept;

  std::optional<Seconds> timeout_;
  std::stop_token token_;
  Seconds start_;
  std::thread::id caller_ = std::this_thread::get_id();
  Seconds next_poll_;
  uint32_t steps_ = 0;
  std::atomic_flag has_reason_;
  std::exception_ptr reason_;
  std::atomic<bool> is_stopped_ = false;  // set once the reason can be read
};

}  // namespace frit
