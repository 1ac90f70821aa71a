// Locks that survive fork(). A child has only the thread that forked, so a lock that another thread
// held would stay shut for ever, and the data that the lock guarded would stay half changed.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

namespace frit {

/// How many forks lie between the first process and this one.
uint32_t fork_depth();

/// While a ForkDelay exists, a fork waits. So the delay's scope must never wait for a user's code:
/// the thread that forks may hold Python's lock. Scopes may nest.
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

/// Lets a waiting fork go first. Call this before a long `ForkDelay` and outside any other, since
/// threads that take turns to compile could otherwise hold a fork up for good.
void give_way_to_fork();

/// The ordinary lock. Forks wait for as long as the lock is held.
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

/// Keeps threads from doing the same work twice, and may be held while a user's code runs. A fork's
/// child finds this lock free, so the work must show only once it is complete, under a `Mutex`.
class ForkResetLock {
 public:
  /// There is no `lock`: a caller that waits has to poll its timeout meanwhile.
  bool try_lock();
  void unlock();

 private:
  std::atomic<uint32_t> holder_ = 0;  // 1 more than the holder's `fork_depth`, or 0 if free
};

}  // namespace frit
