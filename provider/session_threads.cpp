// ONNX Runtime lets a plugin run tasks on the session's pool, but does not tell the pool's size. So
// the threads are counted. A count that is too low costs only speed.
#include "session_threads.h"

#include <bit>
#include <chrono>
#include <thread>

namespace frit::provider {
namespace {

using Task = std::function<void(int)>;

void run_tasks(Ort::KernelContext context, int count, const Task& task) {
  const auto call = [](void* given, size_t number) {
    (*static_cast<const Task*>(given))(static_cast<int>(number));
  };
  context.ParallelFor(call, count, 0, const_cast<Task*>(&task));
}

// Each task holds its thread until `most` have begun, or until the deadline. So the tasks that
// begin in time are on different threads.
int count_threads(Ort::KernelContext context, int most) {
  // A sleeping thread wakes in about a tenth of this time.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(2);
  const auto is_in_time = [&] { return std::chrono::steady_clock::now() < deadline; };
  std::atomic<int> begun = 0;
  run_tasks(context, most, [&](int /*number*/) {
    if (is_in_time()) ++begun;
    while (begun < most && is_in_time()) std::this_thread::yield();
  });
  return begun;
}

// Some threads may be busy during a count, so calls 1, 8, 64 and so on count again.
bool is_time_to_count(uint64_t call) {
  return std::has_single_bit(call) && std::countr_zero(call) % 3 == 0;
}

}  // namespace

Executor SessionThreads::executor(Ort::KernelContext context) {
  if (is_time_to_count(++calls_)) {
    const auto most = static_cast<int>(std::thread::hardware_concurrency());
    if (threads_ < most) threads_ = std::max(count_threads(context, most), threads_.load());
  }
  return {threads_, [context](int count, const Task& task) { run_tasks(context, count, task); }};
}

}  // namespace frit::provider
