#include "os/thread_pool.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <stdexcept>
#include <thread>
#include <vector>

namespace frit {
namespace {

// Whether each item is done once, with no two threads on one worker number at a time.
bool does_each_item_once(int threads, int64_t count) {
  std::vector<std::atomic<int>> visits(count);
  std::vector<std::atomic<int>> sitting(threads);
  std::atomic<bool> has_clash = false;
  run_in_parallel(threads, count, [&](int64_t begin, int64_t end, int worker) {
    if (++sitting.at(worker) != 1) has_clash = true;
    for (int64_t i = begin; i < end; ++i) ++visits[i];
    --sitting[worker];
  });
  return !has_clash && std::ranges::all_of(visits, [](const auto& visit) { return visit == 1; });
}

// Returns only once two threads have been in the job at the same time.
void meet_a_worker() {
  std::atomic<int> arrived = 0;
  run_in_parallel(2, 2, [&](int64_t, int64_t, int) {
    for (++arrived; arrived < 2;) std::this_thread::yield();
  });
}

TEST(ThreadPool, ServesSeveralCallersAtOnce) {
  std::atomic<int> failures = 0;
  {
    std::vector<std::jthread> callers;
    for (int threads = 1; threads <= 4; ++threads) {
      callers.emplace_back([&failures, threads] {
        for (int64_t count = 0; count < 300; ++count)
          failures += does_each_item_once(threads, count) ? 0 : 1;
      });
    }
  }
  EXPECT_EQ(failures, 0);
}

TEST(ThreadPool, PassesOnAFailureAndStaysUsable) {
  const auto failing = [](int64_t, int64_t end, int) {
    if (end == 100) throw std::range_error("the last item");
  };
  EXPECT_THROW(run_in_parallel(2, 100, failing), std::range_error);
  EXPECT_TRUE(does_each_item_once(2, 100));
}

TEST(ThreadPool, HasWorkersAgainAfterFork) {
  meet_a_worker();
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    meet_a_worker();
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace frit
