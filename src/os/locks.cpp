#include "os/locks.h"

#include <pthread.h>

#include <thread>
#include <vector>

#include "base/ranges.h"
#include "frit/error.h"

namespace frit {
namespace {

// The value of `delays` while a fork is under way.
constexpr int kForking = -1;

std::atomic<int> delays = 0;
std::atomic<uint32_t> depth = 0;
// The forking thread holds this mutex from when it starts to wait until the fork is done.
std::mutex turnstile;

thread_local std::vector<const ForkResetLock*> held_locks;

void before_fork() {
  turnstile.lock();
  for (int none = 0; !delays.compare_exchange_weak(none, kForking); none = 0) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
}

void after_fork() {
  delays = 0;
  turnstile.unlock();
}

void in_child() {
  ++depth;
  after_fork();
}

[[maybe_unused]] const int kRegistered = pthread_atfork(before_fork, after_fork, in_child);

}  // namespace

uint32_t fork_depth() { return depth; }

void ForkDelay::begin() {
  int seen = delays.load(std::memory_order_relaxed);
  while (seen == kForking || !delays.compare_exchange_weak(seen, seen + 1)) {
    if (seen != kForking) continue;
    give_way_to_fork();
    seen = 0;
  }
}

void ForkDelay::end() { --delays; }

void give_way_to_fork() { const std::scoped_lock wait(turnstile); }

bool ForkResetLock::try_lock() {
  if (contains(held_locks, this)) {
    throw InputError(
        "a signal handler or an operator called a model that its own thread is compiling");
  }
  const uint32_t here = fork_depth() + 1;
  if (holder_.exchange(here) == here) return false;
  held_locks.push_back(this);
  return true;
}

void ForkResetLock::unlock() {
  std::erase(held_locks, this);
  holder_ = 0;
}

}  // namespace frit
