// What a `Stream` is: a thread that does jobs in order.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "os/locks.h"

namespace frit::eager {

/// In the child of a fork the queue starts afresh. Jobs that were unfinished at the fork count as
/// failed in the child.
class WorkQueue {
 public:
  WorkQueue();
  WorkQueue(const WorkQueue&) = delete;
  WorkQueue& operator=(const WorkQueue&) = delete;
  /// Does the jobs that are left.
  ~WorkQueue();

  void push(std::function<void()> job);
  /// As `Stream::synchronize`.
  void wait();

 private:
  class Worker;
  Worker& worker();

  Mutex mutex_;
  std::unique_ptr<Worker> worker_;
};

}  // namespace frit::eager
