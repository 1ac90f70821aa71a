#include "ops/control/packed_sequence.h"

#include <algorithm>
#include <array>

#include "base/checked.h"
#include "base/fail.h"
#include "base/ranges.h"
#include "base/text.h"
#include "graph/graph.h"
#include "ops/native.h"
#include "tensor/tensor.h"

namespace frit::ops {
namespace {

constexpr int kLeadingColumns = PackedSequence::kLeadingColumns;

// Returns the end of the copy.
std::byte* append_bytes(MemorySpace& space, const std::byte* from, int64_t bytes, std::byte* to) {
  space.copy(from, to, bytes);
  return to + bytes;
}

// Fills the rows of a table in order.
class TableWriter {
 public:
  TableWriter(ResultBuffer& table, int64_t length, int64_t width)
      : next_(elements_at<int64_t>(table.resize(DType::kInt64, std::array{length, width}))),
        width_(width) {}
  /// Resumes writing at `row`, whose entry begins at element `start`.
  TableWriter(std::byte* row, int64_t width, int64_t start)
      : next_(elements_at<int64_t>(row)), width_(width), start_(start) {}

  void add(std::span<const int64_t> shape, int64_t element_count) {
    next_[0] = start_;
    next_[1] = std::ssize(shape);
    std::fill(std::ranges::copy(shape, next_ + kLeadingColumns).out, next_ + width_, 0);
    next_ += width_;
    start_ += element_count;
  }

 private:
  int64_t* next_;
  int64_t width_;
  int64_t start_ = 0;
};

}  // namespace

const int64_t* PackedSequence::row(int64_t position) const {
  return elements_at<int64_t>(table_.data) + (position * table_.shape[1]);
}

int64_t PackedSequence::start(int64_t position) const {
  return position == length() ? elements_.shape[0] : row(position)[0];
}

View PackedSequence::entry(int64_t position) const {
  return {elements_.dtype,
          {row(position) + kLeadingColumns, static_cast<size_t>(row(position)[1])},
          elements_.data + (start(position) * dtype_size(elements_.dtype))};
}

void PackedSequence::splice(int64_t position, int64_t removed, std::span<const View> added,
                            const Destination& destination) const {
  const DType dtype = added.empty() ? elements_.dtype : added[0].dtype;
  if (dtype != elements_.dtype && length() > 0) {
    fail<InputError>("node {} puts {} into a sequence of {}", *origin_, dtype_name(dtype),
                     dtype_name(elements_.dtype));
  }
  const int64_t rest = position + removed;
  const int64_t after = start(length()) - start(rest);
  int64_t total = start(position) + after;
  int64_t width = table_.shape[1];
  for (const View& each : added) {
    total += each.size();
    width = std::max(width, kLeadingColumns + std::ssize(each.shape));
  }

  if (rest == length() && width == table_.shape[1] && dtype == elements_.dtype) {
    replace_end(position, added, total, destination);
    return;
  }

  const int64_t bytes = dtype_size(dtype);
  std::byte* to = destination.elements.resize(dtype, std::array{total});
  MemorySpace& space = destination.elements.space();
  to = append_bytes(space, elements_.data, start(position) * bytes, to);
  for (const View& each : added) to = append_bytes(space, each.data, each.bytes(), to);
  append_bytes(space, elements_.data + (start(rest) * bytes), after * bytes, to);

  TableWriter rows(destination.table, length() - removed + std::ssize(added), width);
  const auto keep = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      rows.add({row(i) + kLeadingColumns, static_cast<size_t>(row(i)[1])}, start(i + 1) - start(i));
    }
  };
  keep(0, position);
  for (const View& each : added) rows.add(each.shape, each.size());
  keep(rest, length());
}

// The entries before `position` stay where they are. The new sequence has `total` elements.
void PackedSequence::replace_end(int64_t position, std::span<const View> added, int64_t total,
                                 const Destination& destination) const {
  const std::array kept_elements{start(position)};
  const std::array kept_rows{position, table_.shape[1]};
  std::byte* to = destination.elements.append_to({elements_.dtype, kept_elements, elements_.data},
                                                 total, destination.elements_donor);
  TableWriter rows(
      destination.table.append_to({table_.dtype, kept_rows, table_.data},
                                  position + std::ssize(added), destination.table_donor),
      kept_rows[1], kept_elements[0]);
  for (const View& each : added) {
    to = append_bytes(destination.elements.space(), each.data, each.bytes(), to);
    rows.add(each.shape, each.size());
  }
}

void PackedSequence::concatenate(int64_t axis, bool is_new_axis, ResultBuffer& result) const {
  if (length() == 0) fail<InputError>("node {} needs a sequence that is not empty", *origin_);
  const View first = entry(0);
  const int64_t rank = std::ssize(first.shape) + (is_new_axis ? 1 : 0);
  if (axis < -rank || axis >= rank) {
    fail<InputError>("node {} names axis {} of a tensor of rank {}", *origin_, axis, rank);
  }
  const auto joined = static_cast<int>(axis < 0 ? axis + rank : axis);
  int64_t total = 0;
  for (int64_t i = 0; i < length(); ++i) {
    const std::span<const int64_t> shape = entry(i).shape;
    bool fits = shape.size() == first.shape.size();
    for (int other = 0; fits && other < count_of(shape); ++other) {
      fits = shape[other] == first.shape[other] || (other == joined && !is_new_axis);
    }
    if (!fits) {
      fail<InputError>("node {} cannot join entry 0, of shape {}, and entry {}, of shape {}",
                       *origin_, list_text(first.shape), i, list_text(shape));
    }
    total = checked_add(total, is_new_axis ? 1 : shape[joined]);
  }
  std::byte* to = is_new_axis ? result.resize_to_stack(first, joined, total)
                              : result.resize_like(first, joined, total);
  if (elements_.size() == 0) return;
  const int64_t outer = element_count(first.shape.first(joined));
  const int64_t bytes = dtype_size(first.dtype);
  if (outer == 1) return result.space().copy(elements_.data, to, elements_.bytes());
  for (int64_t i = 0; i < length(); ++i) {
    const int64_t run = (start(i + 1) - start(i)) / outer * bytes;
    result.space().copy_rows({.from = elements_.data + (start(i) * bytes),
                              .from_stride = run,
                              .to = to,
                              .to_stride = elements_.bytes() / outer,
                              .row_bytes = run,
                              .rows = outer});
    to += run;
  }
}

void write_table(const View& shapes, int64_t total, ResultBuffer& table,
                 const std::string& origin) {
  const int64_t width = shapes.shape[1];
  TableWriter rows(table, shapes.shape[0], std::max<int64_t>(width + 1, kLeadingColumns));
  int64_t needed = 0;
  for (int64_t i = 0; i < shapes.shape[0]; ++i) {
    const auto row = elements_of<const int64_t>(shapes).subspan(i * width, width);
    if (row.empty() || row[0] < 0 || row[0] >= width || row[0] > graph::kMaxRank) {
      fail<InputError>("{} has no valid rank for entry {}", origin, i);
    }
    const std::span<const int64_t> shape = row.subspan(1, row[0]);
    if (std::ranges::any_of(shape, [](int64_t size) { return size < 0 || size > sym::kMaxSize; })) {
      fail<InputError>("{} has the shape {} for entry {}", origin, list_text(shape), i);
    }
    needed = checked_add(needed, element_count(shape));
    rows.add(shape, element_count(shape));
  }
  if (needed != total) {
    fail<InputError>("{} has {} elements, but its shapes need {}", origin, total, needed);
  }
}

int64_t checked_position(const View& position, int64_t length, int64_t end,
                         const std::string& origin) {
  const int64_t given = position.element(0).integer();
  if (given < -length || given >= end) {
    fail<InputError>("node {} has the position {}, which is out of range for {} entries", origin,
                     given, length);
  }
  return given < 0 ? given + length : given;
}

Parts::Parts(const View& data, const View& split, int axis, bool drops_axis,
             const std::string& origin)
    : data_(data), split_(split), axis_(axis), drops_axis_(drops_axis), count_(split.size()) {
  const int64_t whole = data.shape[axis];
  const std::span<const int64_t> sizes(elements_at<int64_t>(split.data), count_);
  if (split.shape.empty()) {
    expect(sizes[0] > 0, "the size of all the parts is positive");
    count_ = whole == 0 ? 0 : 1 + ((whole - 1) / sizes[0]);
    return;
  }
  int64_t left = whole;
  const auto fits = [&](int64_t size) { return size >= 0 && (left -= size) >= 0; };
  if (!std::ranges::all_of(sizes, fits) || left != 0) {
    fail<InputError>("node {} needs parts that add up to {}, and none of negative size", origin,
                     whole);
  }
}

int64_t Parts::size(int64_t position) const {
  const int64_t* sizes = elements_at<int64_t>(split_.data);
  if (!split_.shape.empty()) return sizes[position];
  return std::min(sizes[0], data_.shape[axis_] - (position * sizes[0]));
}

std::vector<int64_t> Parts::shape_with(int64_t size) const {
  std::vector<int64_t> shape(data_.shape.begin(), data_.shape.end());
  shape[axis_] = size;
  if (drops_axis_) shape.erase(shape.begin() + axis_);
  return shape;
}

std::byte* Parts::copy(int64_t first, int64_t size, std::byte* to, MemorySpace& space) const {
  const AroundAxis around(data_, axis_);
  const int64_t bytes = dtype_size(data_.dtype);
  const int64_t run = size * around.inner * bytes;
  space.copy_rows({.from = data_.data + (around.offset(0, first, 0) * bytes),
                   .from_stride = around.length * around.inner * bytes,
                   .to = to,
                   .to_stride = run,
                   .row_bytes = run,
                   .rows = around.outer});
  return to + (run * around.outer);
}

void Parts::take(int64_t position, ResultBuffer& part) const {
  int64_t first = 0;
  for (int64_t i = 0; i < position; ++i) first += size(i);
  copy(first, size(position), part.resize_like(data_, axis_, size(position)), part.space());
}

void Parts::pack(ResultBuffer& elements, ResultBuffer& table) const {
  std::byte* to = elements.resize(data_.dtype, std::array{data_.size()});
  TableWriter rows(table, count_, kLeadingColumns + std::ssize(data_.shape));
  for (int64_t i = 0, first = 0; i < count_; first += size(i++)) {
    const std::vector<int64_t> shape = shape_with(size(i));
    rows.add(shape, element_count(shape));
    to = copy(first, size(i), to, elements.space());
  }
}

}  // namespace frit::ops
