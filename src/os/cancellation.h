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

/// Tells one call to stop. Long loops poll it every few milliseconds, from any thread.
class Cancellation {
 public:
  /// The thread that makes the call constructs the cancellation. Only that thread runs the
  /// process's interrupt check.
  explicit Cancellation(std::optional<Seconds> timeout = std::nullopt, std::stop_token token = {});

  /// Takes a few nanoseconds. Once the result is true, it stays true.
  bool is_stopped() noexcept;
  /// Throws the reason if the call is stopped.
  void check();

 private:
  void stop(std::exception_ptr reason) noexcept;
  void poll_interrupt(Seconds now) noexcept;

  std::optional<Seconds> timeout_;
  std::stop_token token_;
  Seconds start_;
  std::thread::id caller_ = std::this_thread::get_id();
  Seconds next_poll_;
  std::atomic_flag has_reason_;
  std::exception_ptr reason_;
  std::atomic<bool> is_stopped_ = false;  // set once the reason can be read
};

/// Checks a cancellation once in many steps of an innermost loop. Each thread needs its own poller.
class Poller {
 public:
  explicit Poller(Cancellation& cancellation) : cancellation_(&cancellation) {}

  void count_step() {
    if (++steps_ % kStepsPerCheck == 0) cancellation_->check();
  }

 private:
  static constexpr uint32_t kStepsPerCheck = 4096;

  Cancellation* cancellation_;
  uint32_t steps_ = 0;
};

}  // namespace frit
