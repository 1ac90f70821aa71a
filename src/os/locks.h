// Locks that survive fork(). A child has only the thread that forked, so a lock that another thread
// held would stay shut for ever, and what it guarded would stay half changed.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

namespace frit {

/// How many forks lie between the first process and this one.
uint32_t fork_depth();

/// While one exists, a fork waits. So its scope must never wait for a user's code: the thread that
/// forks may hold Python's lock. Scopes may nest.
class ForkDelay {
 public:
  ForkDelay() { begin(); }
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay() { end(); }

 private:
  friend class Mutex;
  static void begin();
  static void end();
};

/// Lets a waiting fork go first. It comes before a long delay and outside any other, since threads
/// that take turns to compile could otherwise hold a fork up for good.
void give_way_to_fork();

/// The ordinary lock. It delays forks for as long as it is held.
class Mutex {
 public:
  void lock() {
    ForkDelay::begin();
    mutex_.lock();
  }
  void unlock() {
    mutex_.unlock();
    ForkDelay::end();
  }

 private:
  std::mutex mutex_;
};

/// Keeps threads from doing the same work twice, and may be held while a user's code runs. A child
/// finds it free, so the work must show only once it is complete, under a `Mutex`.
class ForkResetLock {
 public:
  /// There is no `lock`: a caller that waits has to poll its timeout meanwhile.
  bool try_lock();
  void unlock();

 private:
  std::atomic<uint32_t> holder_ = 0;  // 1 more than its process's depth
};

}  // namespace frit
