// A glance at a tensor's contents.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "frit/tensor.h"

namespace frit::cli {

/// Holds an element of any dtype exactly.
using Element = std::variant<bool, int64_t, uint64_t, float, double, std::string>;

/// The elements of a contiguous tensor, counted in row-major order.
class Elements {
 public:
  explicit Elements(const Tensor& tensor);

  Element operator[](int64_t i) const;

 private:
  Tensor tensor_;  // a narrow tensor as float32
  std::vector<std::string_view> strings_;
};

/// A string is quoted, and cannot command a terminal.
std::string element_text(const Element& element);

/// The first few elements of a contiguous tensor.
std::vector<Element> preview(const Tensor& tensor);

}  // namespace frit::cli
