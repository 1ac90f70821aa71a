// A glance at a tensor's contents.
#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "frit/tensor.h"

namespace frit::cli {

/// Holds an element of any dtype exactly.
using Element = std::variant<bool, int64_t, uint64_t, float, double>;

/// Element `i` of a contiguous tensor, counted in row-major order.
Element element_at(const Tensor& tensor, int64_t i);

/// The first few elements of a contiguous tensor.
std::vector<Element> preview(const Tensor& tensor);

}  // namespace frit::cli
