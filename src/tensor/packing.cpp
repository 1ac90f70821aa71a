#include "tensor/packing.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "base/checked.h"

namespace frit {
namespace {

using Dimensions = std::vector<Packing::Dimension>;

// The offset of every position in `dimensions`, in row-major order.
std::vector<int64_t> offsets(const Dimensions& dimensions) {
  std::vector<int64_t> result{0};
  for (const auto& [extent, stride] : dimensions) {
    std::vector<int64_t> longer;
    for (const int64_t outer : result) {
      for (int64_t i = 0; i < extent; ++i) longer.push_back(outer + (i * stride));
    }
    result = std::move(longer);
  }
  return result;
}

// Calls `visit(original offset, packed offset, columns)` for each row of each panel.
template <typename Visit>
void for_each_row(const Packing& packing, const ParallelFor& parallel_for, const Visit& visit) {
  const std::vector<int64_t> batches = offsets(packing.batch);
  const std::vector<int64_t> rows = offsets(packing.depth);
  const int64_t panels = round_up(packing.columns.extent, packing.panel) / packing.panel;
  parallel_for(std::ssize(batches) * panels, [&](int64_t begin, int64_t end, int) {
    for (int64_t item = begin; item < end; ++item) {
      const int64_t column = item % panels * packing.panel;
      const int64_t width = std::min(packing.panel, packing.columns.extent - column);
      const int64_t first =
          packing.offset + batches[item / panels] + (column * packing.columns.stride);
      for (int64_t row = 0; row < std::ssize(rows); ++row) {
        visit(first + rows[row], ((item * std::ssize(rows)) + row) * packing.panel, width);
      }
    }
  });
}

// The size is a template argument so that each memcpy becomes one move. The strides count bytes.
template <int64_t kSize>
void copy_strided(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride,
                  int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(to + (i * to_stride), from + (i * from_stride), kSize);
}

auto strided_copier(int64_t element_size) {
  switch (element_size) {
    case 1: return copy_strided<1>;
    case 2: return copy_strided<2>;
    case 4: return copy_strided<4>;
    default: return copy_strided<8>;
  }
}

// Calls `copy(copier, original offset, packed offset)` for each run of a word's bytes.
template <typename Copy>
void for_each_run(const Packing::Dimension& word, int64_t element_size, const Copy& copy) {
  const int64_t run = word.stride == 1 ? word.extent : 1;
  for (int64_t i = 0; i < word.extent; i += run) {
    copy(strided_copier(run * element_size), i * word.stride, i);
  }
}

void flip_signs(std::byte* bytes, int64_t count) {
  for (std::byte& byte : std::span(bytes, count)) byte ^= std::byte{0x80};
}

}  // namespace

int64_t Packing::packed_elements() const {
  int64_t count = checked_multiply(round_up(columns.extent, panel), word.extent);
  for (const Dimension& dimension : batch) count = checked_multiply(count, dimension.extent);
  for (const Dimension& dimension : depth) count = checked_multiply(count, dimension.extent);
  return count;
}

bool Packing::is_reversible(int64_t elements) const {
  Dimensions all = batch;
  all.insert(all.end(), depth.begin(), depth.end());
  all.insert(all.end(), {columns, word});
  std::erase_if(all, [](const Dimension& dimension) { return dimension.extent == 1; });
  std::ranges::sort(all, {}, &Dimension::stride);
  int64_t covered = 1;
  for (const auto& [extent, stride] : all) {
    if (stride != covered) return false;
    covered *= extent;
  }
  return offset == 0 && covered == elements;
}

void Packing::pack(const std::byte* original, std::byte* packed, int64_t element_size,
                   const ParallelFor& parallel_for) const {
  const int64_t size = element_size * word.extent;
  for_each_row(*this, parallel_for, [&](int64_t from, int64_t to, int64_t width) {
    std::byte* row = packed + (to * size);
    if (width < panel) std::memset(row, 0, panel * size);
    for_each_run(word, element_size, [&](auto copy, int64_t in_original, int64_t in_word) {
      copy(original + ((from + in_original) * element_size), columns.stride * element_size,
           row + in_word, size, width);
    });
    if (flips_sign) flip_signs(row, width * size);
  });
}

void Packing::unpack(const std::byte* packed, std::byte* original, int64_t element_size) const {
  const int64_t size = element_size * word.extent;
  int64_t bytes = 0;
  for_each_row(*this, serial_for, [&](int64_t to, int64_t from, int64_t width) {
    for_each_run(word, element_size, [&](auto copy, int64_t in_original, int64_t in_word) {
      copy(packed + (from * size) + in_word, size, original + ((to + in_original) * element_size),
           columns.stride * element_size, width);
    });
    bytes += width * size;
  });
  if (flips_sign) flip_signs(original, bytes);
}

}  // namespace frit
