#include "dimensions.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <ranges>

#include "arguments.h"

namespace frit::cli {
namespace {

constexpr int64_t kColorChannels = 3;
// The side that most image models were trained on. 224 can be halved five times.
constexpr int64_t kImageSide = 224;
// A sequence this short fits in any model's table of positions.
constexpr int64_t kSequenceLength = 16;

std::vector<size_t> open_axes(const TensorInfo& input) {
  std::vector<size_t> axes;
  for (size_t axis = 0; input.shape && axis < input.shape->size(); ++axis) {
    if (std::holds_alternative<std::string>((*input.shape)[axis])) axes.push_back(axis);
  }
  return axes;
}

int64_t likely_size(const TensorInfo& input, size_t axis) {
  std::string name = std::get<std::string>((*input.shape)[axis]);
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  const auto mentions = [&](std::string_view word) { return name.find(word) != std::string::npos; };
  const std::vector<Dimension>& shape = *input.shape;

  if (mentions("batch")) return 1;
  if (mentions("channel")) return kColorChannels;
  if (mentions("height") || mentions("width")) return kImageSide;
  if (mentions("seq") || mentions("len")) return kSequenceLength;
  if (axis == 0 && shape.size() > 1) return 1;
  const bool is_image =
      shape.size() == 4 && std::ranges::count(shape, Dimension(kColorChannels)) > 0;
  return is_image ? kImageSide : kSequenceLength;
}

std::optional<int64_t> parse_size(std::string_view text) {
  int64_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  const bool valid = error == std::errc() && end == text.data() + text.size() && size >= 0;
  return valid ? std::optional(size) : std::nullopt;
}

std::pair<std::string, SizeRange> parse_request(std::string_view request) {
  // A name may hold anything, so the last '=' is the separator.
  if (const size_t equals = request.rfind('='); equals != std::string_view::npos) {
    const std::string_view value = request.substr(equals + 1);
    const size_t dots = value.find("..");
    const auto least = parse_size(value.substr(0, dots));
    const auto greatest =
        dots == std::string_view::npos ? least : parse_size(value.substr(dots + 2));
    if (least && greatest && *least <= *greatest) {
      return {std::string(request.substr(0, equals)), {*least, *greatest}};
    }
  }
  throw UsageError(fmt::format("--dim takes NAME=SIZE or NAME=LEAST..GREATEST, not '{}'", request));
}

[[noreturn]] void refuse_unknown(std::string_view name, const Dimensions& known) {
  std::vector<std::string> names;
  for (const auto& [other, size] : known) names.push_back(fmt::format("'{}'", other));
  if (names.empty()) names.emplace_back("none");
  throw UsageError(fmt::format("the inputs have no open dimension '{}'; they have {}", name,
                               fmt::join(names, ", ")));
}

std::optional<std::vector<int64_t>> parse_sizes(std::string_view text) {
  std::vector<int64_t> sizes;
  for (const auto& part : std::views::split(text, ',')) {
    const std::optional<int64_t> size = parse_size({part.begin(), part.end()});
    if (!size) return std::nullopt;
    sizes.push_back(*size);
  }
  return sizes;
}

void expect_fit(const TensorInfo& input, std::span<const int64_t> sizes, std::string_view request) {
  if (!input.shape) return;
  if (sizes.size() != input.shape->size()) {
    throw UsageError(fmt::format("--shape {} has {} sizes, but input '{}' has {} axes", request,
                                 sizes.size(), input.name, input.shape->size()));
  }
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const auto* fixed = std::get_if<int64_t>(&(*input.shape)[axis]);
    if (fixed == nullptr || *fixed == sizes[axis]) continue;
    throw UsageError(fmt::format("--shape {} contradicts the model, where axis {} of '{}' is {}",
                                 request, axis, input.name, *fixed));
  }
}

}  // namespace

Shapes parse_shapes(std::span<const TensorInfo> inputs, std::span<const std::string> requests) {
  Shapes shapes;
  for (const std::string_view request : requests) {
    const size_t equals = request.rfind('=');
    const auto sizes = parse_sizes(request.substr(equals + 1));
    if (equals == std::string_view::npos || !sizes) {
      throw UsageError(fmt::format("--shape takes NAME=SIZE,SIZE,..., not '{}'", request));
    }
    const std::string name(request.substr(0, equals));
    const auto input = std::ranges::find(inputs, name, &TensorInfo::name);
    if (input == inputs.end()) {
      throw UsageError(
          fmt::format("the model has no input '{}' to seed; its inputs are '{}'", name,
                      fmt::join(std::views::transform(inputs, &TensorInfo::name), "', '")));
    }
    expect_fit(*input, *sizes, request);
    if (!shapes.emplace(name, *sizes).second) {
      throw UsageError(fmt::format("--shape gives input '{}' twice", name));
    }
  }
  return shapes;
}

std::string SizeRange::text() const {
  return varies() ? fmt::format("{}..{}", least, greatest) : fmt::format("{}", least);
}

std::string dimension_name(const TensorInfo& input, size_t axis) {
  const auto& name = std::get<std::string>((*input.shape)[axis]);
  return name.empty() ? fmt::format("{}:{}", input.name, axis) : name;
}

Dimensions choose_dimensions(std::span<const TensorInfo> inputs, const Shapes& given,
                             std::span<const std::string> requests) {
  Dimensions chosen;
  Dimensions from_shapes;
  for (const TensorInfo& input : inputs) {
    const auto shape = given.find(input.name);
    for (const size_t axis : open_axes(input)) {
      const std::string name = dimension_name(input, axis);
      const int64_t guess = likely_size(input, axis);
      chosen.try_emplace(name, SizeRange{guess, guess});
      if (shape != given.end() && shape->second.size() == input.shape->size()) {
        const int64_t size = shape->second[axis];
        chosen[name] = from_shapes[name] = {size, size};
      }
    }
  }
  for (const std::string& request : requests) {
    const auto [name, range] = parse_request(request);
    if (!chosen.contains(name)) refuse_unknown(name, chosen);
    if (from_shapes.contains(name) && (range.varies() || range.least != from_shapes[name].least)) {
      throw UsageError(
          fmt::format("--dim {} contradicts an input file or --shape, where '{}' is {}", request,
                      name, from_shapes[name].least));
    }
    chosen[name] = range;
  }
  return chosen;
}

}  // namespace frit::cli
