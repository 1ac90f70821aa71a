#include "comparison.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace frit::cli {
namespace {

// A long double holds every int64 and uint64, so two integers that differ by 1 still differ. A
// string counts as 0.
long double number(const Element& element) {
  return std::visit(
      []<typename Held>(const Held& value) -> long double {
        if constexpr (std::is_arithmetic_v<Held>) return static_cast<long double>(value);
        return 0;
      },
      element);
}

double distance(const Element& ours, const Element& theirs) {
  if (std::holds_alternative<std::string>(ours)) return ours == theirs ? 0 : INFINITY;
  const long double a = number(ours);
  const long double b = number(theirs);
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isnan(a) || std::isnan(b) ? INFINITY : static_cast<double>(std::abs(a - b));
}

std::vector<int64_t> index_of(int64_t position, const std::vector<int64_t>& shape) {
  std::vector<int64_t> index(shape.size());
  for (auto axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    index[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return index;
}

}  // namespace

Comparison compare(const Tensor& found, const Tensor& expected, const Tolerance& tolerance) {
  const Elements found_elements(found);
  const Elements expected_elements(expected);
  Comparison comparison;
  std::pair<bool, double> worst_rank;
  for (int64_t i = 0, size = expected.size(); i < size; ++i) {
    const Element ours = found_elements[i];
    const Element theirs = expected_elements[i];
    const double error = distance(ours, theirs);
    if (error == 0) continue;
    const auto magnitude = static_cast<double>(std::abs(number(theirs)));
    const double allowed =
        tolerance.absolute + (std::isfinite(magnitude) ? tolerance.relative * magnitude : 0);
    const bool differs = error > allowed;
    comparison.count += differs ? 1 : 0;
    const std::pair rank(differs, differs ? error - allowed : error);
    if (rank <= worst_rank) continue;
    worst_rank = rank;
    comparison.worst = {index_of(i, expected.shape()), ours, theirs, error, allowed};
  }
  return comparison;
}

double typical_magnitude(const Tensor& tensor) {
  const Elements elements(tensor);
  std::vector<double> magnitudes;
  for (int64_t i = 0, size = tensor.size(); i < size; ++i) {
    const auto magnitude = static_cast<double>(std::abs(number(elements[i])));
    if (std::isfinite(magnitude) && magnitude != 0) magnitudes.push_back(magnitude);
  }
  if (magnitudes.empty()) return 0;
  const auto middle = magnitudes.begin() + (std::ssize(magnitudes) / 2);
  std::ranges::nth_element(magnitudes, middle);
  return *middle;
}

// Turns the passes on one at a time, since a later pass may hide what an earlier pass did.
std::string find_culprit(const std::vector<std::string>& passes, const Trial& is_wrong) {
  std::string newest = "fusion";
  for (auto next = passes.begin(); next != passes.end(); ++next) {
    if (is_wrong({next, passes.end()})) break;
    newest = *next;
  }
  return newest;
}

}  // namespace frit::cli
