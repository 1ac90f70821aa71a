// The layout in which a contraction reads its right operand: panels of a few columns. Each panel is
// stored as one run, so that the inner loop streams through the panel.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/parallel_for.h"

namespace frit {

/// Maps a strided view [batch..., depth..., columns] of a row-major array to the packed order
/// [batch..., panel, depth..., column in panel]. The last panel is padded with zeros.
struct Packing {
  struct Dimension {
    int64_t extent = 1;
    int64_t stride = 0;  // in elements of the original

    friend auto operator<=>(const Dimension&, const Dimension&) = default;
  };

  int64_t offset = 0;
  std::vector<Dimension> batch;
  std::vector<Dimension> depth;
  Dimension columns;
  int64_t panel = 1;
  /// Each position of the view may be a word of several bytes, which are packed side by side.
  Dimension word;
  /// Whether the top bit of each byte is flipped, which shifts uint8 to int8.
  bool flips_sign = false;

  /// The size of the packed array, in elements of the original.
  int64_t packed_elements() const;
  /// Whether the view holds each of the original's `elements` once, so that `unpack` can restore
  /// the original.
  bool is_reversible(int64_t elements) const;

  void pack(const std::byte* original, std::byte* packed, int64_t element_size,
            const ParallelFor& parallel_for) const;
  void unpack(const std::byte* packed, std::byte* original, int64_t element_size) const;

  friend auto operator<=>(const Packing&, const Packing&) = default;
};

}  // namespace frit
