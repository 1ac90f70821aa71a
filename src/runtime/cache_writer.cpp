// Runs an `exec::WriteCache`. `CachePlacement` has chosen the buffers.
#include <algorithm>
#include <cstring>

#include "base/checked.h"
#include "base/fail.h"
#include "os/thread_pool.h"
#include "runtime/host_step.h"
#include "tensor/tensor.h"

namespace frit::runtime {
namespace {

using CacheMode = exec::WriteCache::Mode;

// A piece of a copy takes a few microseconds, which is enough to give it to another thread.
constexpr int64_t kPieceBytes = int64_t{64} << 10;

// Does the bytes from `begin` up to `end` of a copy, counted through all its rows. A copy from null
// writes zeros.
void copy_piece(const RowCopy& copy, int64_t begin, int64_t end) {
  int64_t offset = begin % copy.row_bytes;
  for (int64_t row = begin / copy.row_bytes; begin < end; ++row, offset = 0) {
    const int64_t bytes = std::min(copy.row_bytes - offset, end - begin);
    std::byte* to = copy.to + (row * copy.to_stride) + offset;
    copy.from == nullptr ? std::memset(to, 0, bytes)
                         : std::memcpy(to, copy.from + (row * copy.from_stride) + offset, bytes);
    begin += bytes;
  }
}

class CacheWriter : public Runner {
 public:
  CacheWriter(const exec::HostStep& step, Run& run)
      : step_(step), action_(std::get<exec::WriteCache>(step.action)), run_(run) {}

  void execute(const FrameView& frame, std::span<ResultBuffer* const> results) override {
    past_ = frame.arrays[step_.operands[0]];
    past_length_ = sym::evaluate(action_.past.length, frame.sizes);
    length_ = sym::evaluate(action_.present.length, frame.sizes);
    results[0]->resize_like(past_, action_.axis, frame.sizes[action_.present.capacity]);
    present_ = results[0]->view();
    if (present_.size() == 0) return;
    entry_bytes_ = byte_count(past_.dtype, past_.shape.subspan(action_.axis + 1));
    action_.mode == CacheMode::kAppend ? append(frame) : write_at_starts(frame, *results[0]);
    ++run_.launches;
  }

 private:
  // Some consecutive points of the axes before the cache's axis.
  struct Rows {
    int64_t first = 0;
    int64_t count = 0;
  };

  bool is_in_place() const { return present_.data == past_.data; }
  int64_t length_of(const View& tensor) const { return tensor.shape[action_.axis]; }
  int64_t row_count() const { return element_count(past_.shape.first(action_.axis)); }

  void append(const FrameView& frame) {
    const Rows all{0, row_count()};
    if (!is_in_place()) write(all, 0, past_length_, past_);
    int64_t end = past_length_;
    for (const int id : std::span(step_.operands).subspan(1)) {
      const View& entries = frame.arrays[id];
      write(all, end, length_of(entries), entries);
      end += length_of(entries);
    }
  }

  void write_at_starts(const FrameView& frame, ResultBuffer& result) {
    const View& given = frame.arrays[step_.operands[1]];
    const std::span starts(reinterpret_cast<const int64_t*>(given.data), given.size());
    const View& entries = frame.arrays[step_.operands[2]];
    const auto [lowest, highest] = std::ranges::minmax(starts);
    const bool wraps = action_.mode == CacheMode::kCircular;
    if (!wraps && (lowest < 0 || highest > length_ - length_of(entries))) {
      fail<InputError>("node {} writes outside its cache", step_.source);
    }
    // A cache grows in place only behind its past, which others may still read.
    if (is_in_place() && length_ > past_length_ && lowest < past_length_) {
      present_.data = result.decline_offer();
    }
    const int64_t end = is_in_place() ? sym::evaluate(action_.used_length, frame.sizes) : length_;
    Rows rows{0, row_count() / std::ssize(starts)};
    for (const int64_t start : starts) {
      write_item(rows, wraps ? floor_modulo(start, length_) : start, entries, end);
      rows.first += rows.count;
    }
  }

  // Writes one item of the batch. Any zeros stop at `end`.
  void write_item(Rows rows, int64_t start, const View& entries, int64_t end) {
    const bool truncates = action_.mode == CacheMode::kTruncating;
    if (!is_in_place())
      write(rows, 0, truncates ? std::min(start, past_length_) : past_length_, past_);
    const int64_t count = length_of(entries);
    const int64_t before_wrap = std::min(count, length_ - start);
    write(rows, start, before_wrap, entries);
    write(rows, 0, count - before_wrap, entries, before_wrap);
    if (truncates) write(rows, start + count, end - start - count, std::nullopt);
  }

  // Gives `count` entries of the present, from `position` on, the entries of `source` from
  // `skipped` on, or else zeros.
  void write(Rows rows, int64_t position, int64_t count, const std::optional<View>& source,
             int64_t skipped = 0) {
    if (count <= 0) return;
    const auto stride_of = [&](const View& tensor) { return length_of(tensor) * entry_bytes_; };
    const auto address = [&](const View& tensor, int64_t entry) {
      return tensor.data + (rows.first * stride_of(tensor)) + (entry * entry_bytes_);
    };
    run_copy({.from = source ? address(*source, skipped) : nullptr,
              .from_stride = source ? stride_of(*source) : 0,
              .to = address(present_, position),
              .to_stride = stride_of(present_),
              .row_bytes = count * entry_bytes_,
              .rows = rows.count});
  }

  void run_copy(const RowCopy& copy) {
    const int64_t bytes = copy.rows * copy.row_bytes;
    const auto do_pieces = [&](int64_t first, int64_t last, int /*worker*/) {
      for (int64_t piece = first; piece < last; ++piece) {
        run_.cancellation.check();
        copy_piece(copy, piece * kPieceBytes, std::min(bytes, (piece + 1) * kPieceBytes));
      }
    };
    const int64_t pieces = round_up(bytes, kPieceBytes) / kPieceBytes;
    const auto threads = static_cast<int>(std::min<int64_t>(pieces, run_.threads));
    threads == 1 ? do_pieces(0, pieces, 0)
                 : run_in_parallel(threads, pieces, do_pieces, &run_.cancellation);
  }

  const exec::HostStep& step_;
  const exec::WriteCache& action_;
  Run& run_;
  View past_;  // the two buffers
  View present_;
  int64_t past_length_ = 0;
  int64_t length_ = 0;
  int64_t entry_bytes_ = 0;  // in one row
};

}  // namespace

std::unique_ptr<Runner> make_cache_writer(const exec::HostStep& step, Run& run) {
  return std::make_unique<CacheWriter>(step, run);
}

}  // namespace frit::runtime
