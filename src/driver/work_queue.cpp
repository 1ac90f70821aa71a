#include "driver/work_queue.h"

#include <utility>

namespace frit::driver {

WorkQueue::~WorkQueue() {
  {
    const std::scoped_lock lock(mutex_);
    is_closing_ = true;
  }
  changed_.notify_all();
  worker_.join();
}

void WorkQueue::push(std::function<void()> job) {
  {
    const std::scoped_lock lock(mutex_);
    jobs_.push_back(std::move(job));
    ++pushed_;
  }
  changed_.notify_all();
}

void WorkQueue::wait() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this, wanted = pushed_] { return finished_ >= wanted; });
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void WorkQueue::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return is_closing_ || !jobs_.empty(); });
    if (jobs_.empty()) return;
    std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    const bool is_skipped = error_ != nullptr;
    lock.unlock();
    std::exception_ptr error;
    try {
      if (!is_skipped) job();
    } catch (...) {
      error = std::current_exception();
    }
    job = nullptr;  // what it holds goes before anyone is told that it is done
    lock.lock();
    if (error) error_ = std::move(error);
    ++finished_;
    changed_.notify_all();
  }
}

}  // namespace frit::driver
