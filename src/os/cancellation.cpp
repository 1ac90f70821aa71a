#include "os/cancellation.h"

#include <ctime>
#include <utility>

#include "base/fail.h"
#include "frit/interrupt.h"

namespace frit {
namespace {

// The interval is too short for a person to notice. Python's interrupt check may wait 5 ms for
// Python's lock, so a shorter interval would cost too much.
constexpr Seconds kPollInterval{0.1};

std::atomic<void (*)()> interrupt_check = nullptr;

Seconds read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

void set_interrupt_check(void (*check)()) { interrupt_check = check; }

// The coarse clock is the quicker to read, but lags by a few milliseconds. A timeout starts by the
// exact clock, so that the timeout never ends early.
Cancellation::Cancellation(std::optional<Seconds> timeout, std::stop_token token)
    : timeout_(timeout),
      token_(std::move(token)),
      start_(read_clock(timeout ? CLOCK_MONOTONIC : CLOCK_MONOTONIC_COARSE)),
      next_poll_(start_ + kPollInterval) {}

bool Cancellation::is_stopped() noexcept {
  if (is_stopped_) return true;
  const Seconds now = read_clock(CLOCK_MONOTONIC_COARSE);
  if (token_.stop_requested() || (timeout_ && now - start_ >= *timeout_)) stop(nullptr);
  if (std::this_thread::get_id() == caller_ && now >= next_poll_) poll_interrupt(now);
  return is_stopped_;
}

void Cancellation::check() {
  if (!is_stopped()) return;
  if (reason_) std::rethrow_exception(reason_);
  if (token_.stop_requested()) throw ResourceError("the call was cancelled");
  fail<ResourceError>("the call took longer than its timeout of {} s", timeout_->count());
}

void Cancellation::stop(std::exception_ptr reason) noexcept {
  if (has_reason_.test_and_set()) return;
  reason_ = std::move(reason);
  is_stopped_ = true;
}

void Cancellation::poll_interrupt(Seconds now) noexcept {
  next_poll_ = now + kPollInterval;
  try {
    if (void (*const users_check)() = interrupt_check) users_check();
  } catch (...) {
    stop(std::current_exception());
  }
}

}  // namespace frit
