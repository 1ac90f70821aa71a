// The codebooks that define ggml's IQ formats; NOTICE has their terms. An entry of a grid has the
// levels of neighbouring elements, lowest bits first: 4 levels of 4 bits in the IQ3 formats, and
// 8 levels of 2 bits in the others.
#pragma once

#include <array>
#include <cstdint>

namespace frit::ops {

extern const std::array<uint16_t, 2048> kIq1Grid;
extern const std::array<uint16_t, 256> kIq2XxsGrid;
extern const std::array<uint16_t, 512> kIq2XsGrid;
extern const std::array<uint16_t, 1024> kIq2SGrid;
extern const std::array<uint16_t, 256> kIq3XxsGrid;
extern const std::array<uint16_t, 512> kIq3SGrid;

}  // namespace frit::ops
