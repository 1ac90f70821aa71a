#include "runtime/bound_sweep.h"

#include <algorithm>
#include <cmath>

#include "base/checked.h"
#include "base/ranges.h"
#include "os/thread_pool.h"

namespace frit::runtime {
namespace {

using exec::Sweep;

// With several parts each, threads that are held up for a moment finish together anyway. That is
// worth only a little work that is done twice.
constexpr int64_t kPartsForBalance = 4;
constexpr double kMaxWorkForBalance = 1.03;
// Threads that keep their own rows save about this much in waiting and in moving rows between
// cores.
constexpr double kMaxWork = 1.12;

struct Rows {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t count() const { return end - begin; }
};

// One of `count` nearly equal shares.
Rows share_of(Rows rows, int64_t position, int64_t count) {
  const auto border = [&](int64_t at) {
    return rows.begin + (rows.count() / count * at) + std::min(at, rows.count() % count);
  };
  return {border(position), border(position + 1)};
}

class SweepBinder {
 public:
  SweepBinder(const Sweep& sweep, const SweepSetting& setting, LaunchBinder& binder)
      : sweep_(sweep),
        setting_(setting),
        binder_(binder),
        first_launch_(setting.plan.steps[sweep.first_step].position),
        sizes_(setting.sizes),
        images_(sym::evaluate(sweep.images, sizes_)),
        member_rows_(map_to_vector(sweep.members, [&](const auto& each) { return rows_of(each); })),
        passing_rows_(
            map_to_vector(sweep.passing, [&](const auto& each) { return rows_of(each); })),
        all_rows_{0, images_ * member_rows_.back()} {}

  BoundSweep run(int64_t bytes) {
    const auto works = setting_.launch_work.subspan(first_launch_, sweep_.members.size());
    if (contains(works, 0) || contains(member_rows_, 0) || contains(passing_rows_, 0)) return {};
    const int64_t parts = count_parts(bytes);
    if (parts == 0) return {};
    const int64_t row_bytes = std::max<int64_t>(bytes / all_rows_.count(), 1);
    const int64_t band_rows = std::max<int64_t>(sweep_.band_bytes / row_bytes, 1);
    for (int i = 0; i < count_of(sweep_.passing); ++i) {
      const int64_t whole = setting_.array_bytes[sweep_.passing[i].array];
      result_.buffers.push_back({.row_bytes = whole / (images_ * passing_rows_[i])});
    }
    capacities_.resize(sweep_.passing.size());
    for (int64_t part = 0; part < parts; ++part)
      add_part(share_of(all_rows_, part, parts), band_rows);
    for (int i = 0; i < count_of(result_.buffers); ++i) {
      BoundSweep::Buffer& buffer = result_.buffers[i];
      buffer.offset = result_.workspace_bytes;
      result_.workspace_bytes += round_up(capacities_[i] * buffer.row_bytes, kAlignment);
    }
    return std::move(result_);
  }

 private:
  // What a thread has done of its part so far, and what it holds.
  struct Progress {
    std::vector<Rows> computed;  // in the latest band, for each member
    std::vector<Rows> held;      // for each passing array
  };

  int64_t rows_of(const auto& each) const { return sym::evaluate(each.rows, sizes_); }
  int64_t work_of(int member) const { return setting_.launch_work[first_launch_ + member]; }
  Progress nothing_yet() const {
    return {std::vector<Rows>(sweep_.members.size()), std::vector<Rows>(sweep_.passing.size())};
  }

  // Gives 0 if the launches are better off whole.
  int64_t count_parts(int64_t bytes) {
    int64_t work = 0;
    for (int i = 0; i < count_of(sweep_.members); ++i) work = std::max(work, work_of(i));
    const int workers = useful_threads(INT64_MAX, work, setting_.threads);
    result_.workers = workers;
    if (workers == 1) return bytes > sweep_.band_bytes ? 1 : 0;
    // Each thread reads all the weights, where whole launches would share the weights out.
    if (bytes / workers < sweep_.weight_bytes) return 0;
    if (relative_time(workers * kPartsForBalance) <= kMaxWorkForBalance) {
      return workers * kPartsForBalance;
    }
    return relative_time(workers) <= kMaxWork ? workers : 0;
  }

  // The work of so many parts, if each took as long as the longest, over that of whole launches.
  double relative_time(int64_t parts) {
    if (parts > all_rows_.count()) return INFINITY;
    double longest = 0;
    double whole = 0;
    for (int i = 0; i < count_of(sweep_.members); ++i) whole += static_cast<double>(work_of(i));
    for (const int64_t part : {int64_t{0}, (parts - 1) / 2}) {
      Progress progress = nothing_yet();
      advance(progress, share_of(all_rows_, part, parts));
      double work = 0;
      for (int i = 0; i < count_of(sweep_.members); ++i) {
        work += static_cast<double>(work_for(i, progress.computed[i].count()));
      }
      longest = std::max(longest, work);
    }
    return longest * static_cast<double>(parts) / whole;
  }

  int64_t work_for(int member, int64_t rows) const {
    return std::max<int64_t>(work_of(member) / (images_ * member_rows_[member]), 1) * rows;
  }

  // Where `formula` leads from a member's row, among all the rows of a passing array.
  int64_t reached(int member, int64_t row, int passing, const sym::Expr& formula, int64_t shift) {
    const int64_t height = passing_rows_[passing];
    const int64_t image = row / member_rows_[member];
    if (image == images_) return images_ * height;
    sizes_.set(Sweep::kRow, row % member_rows_[member]);
    return (image * height) +
           std::clamp<int64_t>(sym::evaluate(formula, sizes_) + shift, 0, height);
  }

  // The first row of a passing array that a member's row writes.
  int64_t first_written(int member, int64_t row, const Sweep::Write& write) const {
    const int64_t height = passing_rows_[write.passing];
    return (row / member_rows_[member] * height) +
           std::min(row % member_rows_[member] * write.rows, height);
  }

  // The member's row that writes a row of a passing array.
  int64_t writer_of(int member, int64_t row, const Sweep::Write& write) const {
    const int64_t height = passing_rows_[write.passing];
    return (row / height * member_rows_[member]) + (row % height / write.rows);
  }

  // Goes from the last member backwards. A member that has nothing to do in this band still says
  // where it will go on, so that the rows that it will need are kept.
  void advance(Progress& progress, Rows last_rows) {
    std::vector<Rows> needed(sweep_.passing.size(), {INT64_MAX, 0});
    for (int i = count_of(sweep_.members) - 1; i >= 0; --i) {
      const Sweep::Member& member = sweep_.members[i];
      Rows wanted = member.writes.empty() ? last_rows : Rows{INT64_MAX, 0};
      for (const Sweep::Write& write : member.writes) {
        const auto [begin, end] = needed[write.passing];
        wanted.begin = std::min(wanted.begin, writer_of(i, begin, write));
        if (end > begin) wanted.end = std::max(wanted.end, writer_of(i, end - 1, write) + 1);
      }
      Rows& rows = progress.computed[i];
      rows.begin = std::max(wanted.begin, rows.end);
      rows.end = std::max(wanted.end, rows.begin);
      for (const Sweep::Write& write : member.writes) {
        progress.held[write.passing] = {
            std::min(needed[write.passing].begin, first_written(i, rows.begin, write)),
            first_written(i, rows.end, write)};
      }
      for (const auto& [passing, first, last] : member.reads) {
        Rows& read = needed[passing];
        read.begin = std::min(read.begin, reached(i, rows.begin, passing, first, 0));
        if (rows.count() == 0) continue;
        read.end = std::max(read.end, reached(i, rows.end - 1, passing, last, 1));
      }
    }
  }

  void add_part(Rows rows, int64_t band_rows) {
    std::vector<BoundSweep::Band>& bands = result_.parts.emplace_back();
    Progress progress = nothing_yet();
    const int64_t count = ((rows.count() - 1) / band_rows) + 1;
    for (int64_t position = 0; position < count; ++position) {
      const Progress before = progress;
      advance(progress, share_of(rows, position, count));
      BoundSweep::Band band;
      for (int i = 0; i < count_of(sweep_.passing); ++i) {
        const Rows held = progress.held[i];
        band.held.push_back({held.begin, std::max<int64_t>(before.held[i].end - held.begin, 0)});
        capacities_[i] = std::max(capacities_[i], held.count());
      }
      for (int i = 0; i < count_of(sweep_.members); ++i) {
        const bool is_as_before =
            position > 0 && progress.computed[i].count() == before.computed[i].count();
        band.launches.push_back(is_as_before ? bands.back().launches[i]
                                             : launch_of(i, progress.computed[i].count()));
        for (int id = 0; id < count_of(band.launches[i].sizes); ++id) {
          if (sweep_.members[i].sizes[id].symbol() != Sweep::kRow) continue;
          band.launches[i].sizes[id] = progress.computed[i].begin;
        }
      }
      bands.push_back(std::move(band));
    }
  }

  // The launch of so many rows, wherever they start.
  BoundLaunch launch_of(int member, int64_t rows) {
    if (rows == 0) return {};
    sizes_.set(Sweep::kRow, 0);
    sizes_.set(Sweep::kRowCount, rows);
    BoundLaunch launch{.sizes = sym::evaluate(sweep_.members[member].sizes, sizes_)};
    const int position = first_launch_ + member;
    binder_.bind(launch, setting_.plan.launches[position].kernel, *setting_.kernels[position],
                 work_for(member, rows), 1);
    result_.workspace_bytes = std::max(result_.workspace_bytes, launch.partition.scratch_bytes);
    return launch;
  }

  const Sweep& sweep_;
  const SweepSetting& setting_;
  LaunchBinder& binder_;
  int first_launch_;
  sym::Bindings sizes_;
  int64_t images_;
  // The rows of one image.
  std::vector<int64_t> member_rows_;
  std::vector<int64_t> passing_rows_;
  Rows all_rows_;                    // of the last member
  std::vector<int64_t> capacities_;  // the most rows that each passing array holds at once
  BoundSweep result_;
};

}  // namespace

BoundSweep bind_sweep(const Sweep& sweep, const SweepSetting& setting, LaunchBinder& binder) {
  int64_t bytes = 0;
  for (const Sweep::Passing& passing : sweep.passing) {
    bytes = checked_add(bytes, setting.array_bytes[passing.array]);
  }
  // Arrays that fit a part of the nearest cache gain nothing from any order.
  constexpr int64_t kLeastBytes = int64_t{64} << 10;
  if (bytes < std::min(kLeastBytes, sweep.band_bytes)) return {};
  return SweepBinder(sweep, setting, binder).run(bytes);
}

}  // namespace frit::runtime
