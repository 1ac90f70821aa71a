// The few container algorithms that C++20 lacks.
#pragma once

#include <algorithm>
#include <iterator>
#include <type_traits>
#include <vector>

namespace frit {

template <typename Range, typename Item>
bool contains(const Range& items, const Item& item) {
  return std::find(std::begin(items), std::end(items), item) != std::end(items);
}

template <typename Item>
void append_unique(std::vector<Item>& items, const Item& item) {
  if (!contains(items, item)) items.push_back(item);
}

/// The position of `item`, which is appended if it is new.
template <typename Item>
int position_or_append(std::vector<Item>& items, const Item& item) {
  append_unique(items, item);
  return static_cast<int>(std::ranges::find(items, item) - items.begin());
}

template <typename Range, typename Function>
auto map_to_vector(const Range& items, const Function& function) {
  std::vector<std::decay_t<decltype(function(*std::begin(items)))>> results;
  results.reserve(std::size(items));
  for (const auto& item : items) results.push_back(function(item));
  return results;
}

template <typename Item>
std::vector<Item*> addresses_of(std::vector<Item>& items) {
  std::vector<Item*> addresses(items.size());
  std::ranges::transform(items, addresses.begin(), [](Item& item) { return &item; });
  return addresses;
}

/// The size as an int, which is the type of ranks, operand positions and ids.
template <typename Range>
int count_of(const Range& items) {
  return static_cast<int>(std::size(items));
}

}  // namespace frit
