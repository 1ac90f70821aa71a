// What a `Stream` is: a thread that does jobs in order.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

namespace frit::driver {

class WorkQueue {
 public:
  WorkQueue() = default;
  WorkQueue(const WorkQueue&) = delete;
  WorkQueue& operator=(const WorkQueue&) = delete;
  /// Does the jobs that are left.
  ~WorkQueue();

  void push(std::function<void()> job);
  /// As `Stream::synchronize`.
  void wait();

 private:
  void serve();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> jobs_;
  int64_t pushed_ = 0;
  int64_t finished_ = 0;
  std::exception_ptr error_;
  bool is_closing_ = false;
  std::thread worker_{[this] { serve(); }};
};

}  // namespace frit::driver
