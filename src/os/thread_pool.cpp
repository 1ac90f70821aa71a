#include "os/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "os/float_mode.h"
#include "os/locks.h"
#include "os/memory.h"

namespace frit {
namespace {

// The spin is longer than the gap between two kernels, or between two calls in a loop, and short
// enough that an idle model costs nothing.
constexpr std::chrono::microseconds kSpinTime{1000};

// Waits without the operating system's help. The thread waited for may need this very CPU, so after
// a few microseconds the spinner yields the CPU between looks.
class Spinner {
 public:
  void wait() {
    if (++spins_ > kBusySpins) {
      std::this_thread::yield();
      return;
    }
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    asm volatile("yield");
#endif
  }

 private:
  static constexpr int kBusySpins = 500;
  int64_t spins_ = 0;
};

// This lock is held for a few instructions at a time, far less than sleeping and waking would take.
class SpinLock {
 public:
  void lock() {
    for (Spinner spinner; flag_.test_and_set(std::memory_order_acquire);) spinner.wait();
  }
  void unlock() { flag_.clear(std::memory_order_release); }

 private:
  std::atomic_flag flag_;
};

// Each worker starts on its own share of the items, so that from one kernel to the next a thread
// tends to meet the data that is in its own cache. A worker that has finished its share helps with
// the other shares.
class Job {
 public:
  Job(int workers, int64_t count, const RangeTask& task) : task_(task), shares_(workers) {
    for (int worker = 0; worker < workers; ++worker) {
      shares_[worker].next =
          (count / workers * worker) + std::min<int64_t>(worker, count % workers);
      shares_[worker].end =
          shares_[worker].next + (count / workers) + (worker < count % workers ? 1 : 0);
    }
  }

  // Called under the pool's lock. Gives -1 if all worker numbers are taken.
  int take_worker_number() {
    if (taken_numbers_ == std::ssize(shares_)) return -1;
    ++active_helpers_;
    return taken_numbers_++;
  }
  // The helpers treat subnormal numbers as the caller does.
  Subnormals subnormals() const { return subnormals_; }
  // A worker's last touch of the job.
  void leave() { --active_helpers_; }

  void work(int worker) {
    try {
      for (size_t i = 0; i < shares_.size(); ++i)
        drain(shares_[(worker + i) % shares_.size()], worker);
    } catch (...) {
      if (!has_failed_.exchange(true)) failure_ = std::current_exception();
    }
  }

  // Waits for the helpers. Called once no more worker numbers can be taken.
  void finish(Cancellation* cancellation) const {
    for (Spinner spinner; active_helpers_ > 0; spinner.wait()) {
      if (cancellation != nullptr) cancellation->is_stopped();
    }
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  struct alignas(kAlignment) Share {
    std::atomic<int64_t> next = 0;
    int64_t end = 0;
  };

  // Taking a fraction of the remaining items gives long runs at first and short runs at the end.
  void drain(Share& share, int worker) {
    int64_t begin = share.next;
    while (begin < share.end && !has_failed_) {
      const int64_t end = begin + std::max<int64_t>((share.end - begin) / 3, 1);
      if (!share.next.compare_exchange_weak(begin, end)) continue;
      task_(begin, end, worker);
      begin = share.next;
    }
  }

  const RangeTask& task_;
  std::vector<Share> shares_;
  Subnormals subnormals_ = FloatMode::subnormals();
  int taken_numbers_ = 1;
  std::atomic<int> active_helpers_ = 0;
  std::atomic<bool> has_failed_ = false;
  std::exception_ptr failure_;
};

class Pool {
 public:
  // A pool is never destroyed, since its workers run until the process ends. The workers do not
  // exist in the child of a fork, so the child abandons the pool along with any lock that the
  // workers held.
  static Pool& instance() {
    static std::atomic<Pool*> current = nullptr;
    Pool* pool = current;
    if (pool != nullptr && pool->depth_ == fork_depth()) return *pool;
    auto fresh = std::make_unique<Pool>();
    return current.compare_exchange_strong(pool, fresh.get()) ? *fresh.release() : *pool;
  }

  void run(int threads, int64_t count, const RangeTask& task, Cancellation* cancellation) {
    Job job(threads, count, task);
    if (helpers_ < threads - 1) start_helpers(threads - 1);
    post(job, threads - 1);
    job.work(0);
    {
      const std::scoped_lock lock(jobs_lock_);
      std::erase(jobs_, &job);
    }
    job.finish(cancellation);
  }

 private:
  void start_helpers(int wanted) {
    const std::scoped_lock lock(sleep_mutex_);
    try {
      for (; helpers_ < wanted; ++helpers_) std::thread([this] { serve(); }).detach();
    } catch (const std::system_error&) {
      return;  // the helpers that did start, and the caller, will do the work
    }
  }

  void post(Job& job, int helpers) {
    {
      const std::scoped_lock lock(jobs_lock_);
      jobs_.push_back(&job);
    }
    ++posted_;
    if (sleepers_ == 0) return;
    const std::scoped_lock lock(sleep_mutex_);
    for (int i = 0; i < helpers; ++i) wake_.notify_one();
  }

  [[noreturn]] void serve() {
    auto last_work = std::chrono::steady_clock::now();
    while (true) {
      const uint64_t seen = posted_;
      while (help()) last_work = std::chrono::steady_clock::now();
      // Timed from the last work, so that a worker that finds no worker number goes to sleep too.
      for (Spinner spinner; posted_ == seen; spinner.wait()) {
        if (std::chrono::steady_clock::now() - last_work < kSpinTime) continue;
        sleep_until_posted(seen);
        last_work = std::chrono::steady_clock::now();
      }
    }
  }

  bool help() {
    std::unique_lock lock(jobs_lock_);
    for (Job* job : jobs_) {
      const int worker = job->take_worker_number();
      if (worker < 0) continue;
      lock.unlock();
      const FloatMode mode(job->subnormals());
      job->work(worker);
      job->leave();
      return true;
    }
    return false;
  }

  void sleep_until_posted(uint64_t seen) {
    std::unique_lock lock(sleep_mutex_);
    ++sleepers_;
    wake_.wait(lock, [&] { return posted_ != seen; });
    --sleepers_;
  }

  uint32_t depth_ = fork_depth();
  SpinLock jobs_lock_;
  std::vector<Job*> jobs_;
  std::atomic<uint64_t> posted_ = 0;
  std::atomic<int> helpers_ = 0;
  std::atomic<int> sleepers_ = 0;
  std::mutex sleep_mutex_;
  std::condition_variable wake_;
};

thread_local const Executor* lent_executor = nullptr;

// An executor need not allow nesting, so a job that a task starts goes to the pool.
void run_on(const Executor& executor, int threads, int64_t count, const RangeTask& task) {
  const LentThreads none(std::nullopt);
  Job job(threads, count, task);
  executor.run(threads, [&job](int worker) {
    const FloatMode mode(job.subnormals());
    job.work(worker);
  });
  job.finish(nullptr);
}

}  // namespace

LentThreads::LentThreads(const std::optional<Executor>& executor) : outer_(lent_executor) {
  if (executor && (executor->threads < 1 || !executor->run)) {
    throw InputError("an executor needs a function, and at least 1 thread");
  }
  lent_executor = executor ? &*executor : nullptr;
}

LentThreads::~LentThreads() { lent_executor = outer_; }

int available_threads(int threads) {
  return lent_executor != nullptr ? std::min(threads, lent_executor->threads) : threads;
}

void run_in_parallel(int threads, int64_t count, const RangeTask& task,
                     Cancellation* cancellation) {
  if (count <= 0) return;
  const auto workers = static_cast<int>(std::min<int64_t>(available_threads(threads), count));
  if (workers <= 1) return task(0, count, 0);
  if (lent_executor != nullptr) return run_on(*lent_executor, workers, count, task);
  Pool::instance().run(workers, count, task, cancellation);
}

int useful_threads(int64_t items, int64_t work, int threads) {
  // About three microseconds of vector code: an estimate of what makes waking a thread pay.
  constexpr int64_t kWorkPerThread = 100'000;
  return static_cast<int>(std::clamp<int64_t>(std::min(work / kWorkPerThread, items), 1, threads));
}

ParallelFor parallel_for_on(int threads) {
  return [threads](int64_t count, const RangeTask& task) { run_in_parallel(threads, count, task); };
}

}  // namespace frit
