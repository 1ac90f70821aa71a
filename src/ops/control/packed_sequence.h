// A packed sequence holds any sequence as two tensors: a vector with the elements of each entry in
// turn, and an int64 table with a row for each entry. A row holds where the entry begins, its rank,
// and its sizes, followed by zeros. An empty sequence's dtype means nothing. Only the table has to
// be on the host: the elements move through the memory space of the result.
#pragma once

#include <cstdint>

#include <span>
#include <string>
#include <vector>

#include "tensor/result_buffer.h"

namespace frit::ops {

class PackedSequence {
 public:
  /// The number of the table's columns that come before the sizes: the start and the rank.
  static constexpr int kLeadingColumns = 2;

  /// The buffers for a new sequence, and the old sequence's buffers as donors. The donors may be
  /// null.
  struct Destination {
    ResultBuffer& elements;
    ResultBuffer& table;
    ResultBuffer* elements_donor;
    ResultBuffer* table_donor;
  };

  /// Errors blame the node `origin`.
  PackedSequence(const View& elements, const View& table, const std::string& origin)
      : elements_(elements), table_(table), origin_(&origin) {}

  int64_t length() const { return table_.shape[0]; }
  View entry(int64_t position) const;

  /// Writes the sequence that has `added` in the place of `removed` entries from `position` on.
  /// With donors, a change at the end takes amortised time in proportion to what is added, and this
  /// sequence is then gone.
  void splice(int64_t position, int64_t removed, std::span<const View> added,
              const Destination& destination) const;
  /// Joins the entries along an axis that they have, or along a new axis.
  void concatenate(int64_t axis, bool is_new_axis, ResultBuffer& result) const;

 private:
  const int64_t* row(int64_t position) const;
  int64_t start(int64_t position) const;
  void replace_end(int64_t position, std::span<const View> added, int64_t total,
                   const Destination& destination) const;

  View elements_;
  View table_;
  const std::string* origin_;
};

/// Makes the table of a sequence that a caller gives. Each row of `shapes` is a rank and then the
/// sizes, and the entries must have `total` elements together.
void write_table(const View& shapes, int64_t total, ResultBuffer& table, const std::string& origin);

/// Reads a position in a sequence of `length` entries, and refuses a position outside [-length,
/// end). A negative position counts from the sequence's end.
int64_t checked_position(const View& position, int64_t length, int64_t end,
                         const std::string& origin);

/// How SplitToSequence cuts a tensor.
class Parts {
 public:
  /// `split` holds int64s: one size for all the parts as a scalar, or a vector with each part's
  /// size.
  Parts(const View& data, const View& split, int axis, bool drops_axis, const std::string& origin);

  int64_t count() const { return count_; }
  /// Writes the part at `position`, with the axis kept.
  void take(int64_t position, ResultBuffer& part) const;
  /// Writes all the parts as a packed sequence.
  void pack(ResultBuffer& elements, ResultBuffer& table) const;

 private:
  int64_t size(int64_t position) const;
  std::vector<int64_t> shape_with(int64_t size) const;
  std::byte* copy(int64_t first, int64_t size, std::byte* to, MemorySpace& space) const;

  View data_;
  View split_;
  int axis_;
  bool drops_axis_;
  int64_t count_;
};

}  // namespace frit::ops
