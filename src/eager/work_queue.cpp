#include "eager/work_queue.h"

#include <condition_variable>
#include <deque>
#include <exception>
#include <thread>
#include <tuple>
#include <utility>

#include "frit/error.h"

namespace frit::eager {

class WorkQueue::Worker {
 public:
  explicit Worker(std::exception_ptr error = nullptr) : error_(std::move(error)) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  ~Worker() {
    {
      const std::scoped_lock lock(mutex_);
      is_closing_ = true;
    }
    changed_.notify_all();
    thread_.join();
  }

  void push(std::function<void()> job) {
    {
      const std::scoped_lock lock(mutex_);
      jobs_.push_back(std::move(job));
      ++pushed_;
    }
    changed_.notify_all();
  }

  void wait() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this, wanted = pushed_] { return finished_ >= wanted; });
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  }

  // Whether the worker was made before a fork. The child lacks such a worker's thread, so the
  // worker can be neither used nor destroyed there.
  bool is_of_parent() const { return depth_ != fork_depth(); }

  // The error, if any, that a forked child has to report for this worker.
  std::exception_ptr error_for_child() const {
    const std::scoped_lock lock(mutex_);
    if (error_ || finished_ == pushed_) return error_;
    return std::make_exception_ptr(
        InputError("the process forked while the stream was at work, so only the parent did it"));
  }

 private:
  void serve() {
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
      job = nullptr;  // frees the job's captures before anyone is told that the job is done
      lock.lock();
      if (error) error_ = std::move(error);
      ++finished_;
      changed_.notify_all();
    }
  }

  uint32_t depth_ = fork_depth();
  mutable Mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::function<void()>> jobs_;
  int64_t pushed_ = 0;
  int64_t finished_ = 0;
  std::exception_ptr error_;
  bool is_closing_ = false;
  std::thread thread_{[this] { serve(); }};
};

WorkQueue::WorkQueue() : worker_(std::make_unique<Worker>()) {}

WorkQueue::~WorkQueue() {
  if (worker_->is_of_parent()) std::ignore = worker_.release();
}

void WorkQueue::push(std::function<void()> job) { worker().push(std::move(job)); }

void WorkQueue::wait() { worker().wait(); }

WorkQueue::Worker& WorkQueue::worker() {
  const std::scoped_lock lock(mutex_);
  if (worker_->is_of_parent()) {
    auto fresh = std::make_unique<Worker>(worker_->error_for_child());
    std::ignore = std::exchange(worker_, std::move(fresh)).release();
  }
  return *worker_;
}

}  // namespace frit::eager
