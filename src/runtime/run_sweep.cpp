#include "runtime/run_sweep.h"

#include <bit>
#include <cstring>
#include <utility>

#include "base/ranges.h"
#include "os/thread_pool.h"

namespace frit::runtime {
namespace {

// One thread's way through its parts.
class Sweeper {
 public:
  Sweeper(const Program& program, const exec::Sweep& sweep, const BoundSweep& bound,
          std::span<const View> arrays, std::byte* workspace, Run& run)
      : program_(program),
        sweep_(sweep),
        bound_(bound),
        arrays_(arrays),
        workspace_(workspace),
        run_(run),
        first_rows_(sweep.passing.size()) {}

  // `times` is empty, or has a time for each member to add to.
  void run_band(const BoundSweep::Band& band, std::span<Seconds> times) {
    for (int i = 0; i < count_of(first_rows_); ++i) move_rows(i, band.held[i]);
    const int first_launch = program_.plan().steps[sweep_.first_step].position;
    for (int i = 0; i < count_of(band.launches); ++i) {
      if (band.launches[i].items == 0) continue;
      const exec::Launch& planned = program_.plan().launches[first_launch + i];
      addresses_.clear();
      for (const int id : planned.arrays) addresses_.push_back(address_of(id));
      const Queue::Request request{program_.kernel(first_launch + i), band.launches[i], addresses_,
                                   workspace_, planned.faults};
      if (times.empty()) {
        run_.queue.launch(request, run_.cancellation);
      } else {
        times[i] += run_.queue.time(request, run_.cancellation) / bound_.workers;
      }
    }
  }

 private:
  void move_rows(int passing, const BoundSweep::HeldRows& held) {
    const auto [offset, row_bytes] = bound_.buffers[passing];
    const int64_t dropped = held.first_row - std::exchange(first_rows_[passing], held.first_row);
    if (held.kept_rows == 0 || dropped == 0) return;
    std::byte* start = workspace_ + offset;
    std::memmove(start, start + (dropped * row_bytes), held.kept_rows * row_bytes);
  }

  // A kernel counts the rows of the whole array, so it gets the address that row 0 would have. That
  // address lies outside the workspace, where a pointer may not be computed.
  std::byte* address_of(int array) const {
    const auto found = std::ranges::find(sweep_.passing, array, &exec::Sweep::Passing::array);
    if (found == sweep_.passing.end()) return arrays_[array].data;
    const auto passing = found - sweep_.passing.begin();
    const auto [offset, row_bytes] = bound_.buffers[passing];
    return std::bit_cast<std::byte*>(std::bit_cast<uintptr_t>(workspace_ + offset) -
                                     (first_rows_[passing] * row_bytes));
  }

  const Program& program_;
  const exec::Sweep& sweep_;
  const BoundSweep& bound_;
  std::span<const View> arrays_;
  std::byte* workspace_;
  Run& run_;
  std::vector<int64_t> first_rows_;
  std::vector<std::byte*> addresses_;
};

}  // namespace

std::vector<Seconds> run_sweep(const Program& program, const exec::Sweep& sweep,
                               const BoundSweep& bound, std::span<const View> arrays,
                               std::byte* arena, Run& run) {
  const size_t timed = run.profiler != nullptr ? sweep.members.size() : 0;
  std::vector<Seconds> times(timed * bound.workers);
  const auto run_parts = [&](int64_t begin, int64_t end, int worker) {
    Sweeper sweeper(program, sweep, bound, arrays,
                    arena + bound.workspace_offset + (worker * bound.workspace_bytes), run);
    for (const auto& part : std::span(bound.parts).subspan(begin, end - begin)) {
      for (const BoundSweep::Band& band : part) {
        sweeper.run_band(band, std::span(times).subspan(worker * timed, timed));
      }
    }
  };
  run_in_parallel(bound.workers, std::ssize(bound.parts), std::cref(run_parts), &run.cancellation);
  for (size_t i = timed; i < times.size(); ++i) times[i % timed] += times[i];
  times.resize(timed);
  return times;
}

}  // namespace frit::runtime
