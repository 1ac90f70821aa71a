#include "ops/linalg/equation.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <string>

#include "base/ranges.h"

namespace frit::ops {
namespace {

constexpr std::string_view kEllipsis = "...";
constexpr std::string_view kArrow = "->";

[[noreturn]] void refuse(const graph::Call& call, std::string_view problem) {
  call.invalid(
      fmt::format("has the equation '{}', {}", call.attribute<std::string>("equation"), problem));
}

// What the equation says of one operand, or of the result.
struct Subscripts {
  Subscripts(const graph::Call& call, std::string text) {
    if (const size_t found = text.find(kEllipsis); found != std::string::npos) {
      ellipsis = static_cast<int>(found);
      text.erase(found, kEllipsis.size());
    }
    for (const char letter : text) {
      if ((letter < 'a' || letter > 'z') && (letter < 'A' || letter > 'Z')) {
        refuse(call, "in which a term is not letters with at most one ellipsis");
      }
      letters.push_back(letter);
    }
  }

  Labels with_ellipsis_of(int count) const {
    Labels labels = letters;
    for (int label = -1; ellipsis && label >= -count; --label) {
      labels.insert(labels.begin() + *ellipsis, label);
    }
    return labels;
  }

  Labels letters;
  std::optional<int> ellipsis;  // how many letters come before the ellipsis
};

std::vector<Labels> read_operands(const graph::Call& call, std::string_view text) {
  if (std::ranges::count(text, ',') + 1 != call.operand_count()) {
    refuse(call, fmt::format("which needs a term for each of its {} inputs", call.operand_count()));
  }
  std::vector<Labels> operands;
  size_t begin = 0;
  for (int operand = 0; operand < call.operand_count(); ++operand) {
    const size_t end = std::min(text.find(',', begin), text.size());
    const Subscripts term(call, std::string(text.substr(begin, end - begin)));
    const int unnamed = call.rank(operand) - count_of(term.letters);
    if (unnamed < 0 || (unnamed > 0 && !term.ellipsis)) {
      refuse(call, fmt::format("which names {} axes of input {}, whose rank is {}",
                               term.letters.size(), operand, call.rank(operand)));
    }
    operands.push_back(term.with_ellipsis_of(unnamed));
    begin = end + 1;
  }
  return operands;
}

}  // namespace

Equation read_equation(const graph::Call& call) {
  std::string text = call.attribute<std::string>("equation");
  std::erase(text, ' ');
  const size_t arrow = text.find(kArrow);
  Equation equation{.operands = read_operands(call, std::string_view(text).substr(0, arrow))};
  std::map<int, int> uses;
  for (const Labels& labels : equation.operands) {
    for (const int label : labels) ++uses[label];
  }
  if (arrow == std::string::npos) {
    // With no arrow, the result has the ellipsis, and then the letters that appear once, in the
    // order of their codes.
    for (const auto& [label, count] : uses) {
      if (label < 0 || count == 1) equation.result.push_back(label);
    }
    return equation;
  }
  const int unnamed = uses.empty() ? 0 : std::max(0, -uses.begin()->first);
  equation.result = Subscripts(call, text.substr(arrow + kArrow.size())).with_ellipsis_of(unnamed);
  for (const int label : equation.result) {
    if (!uses.contains(label)) refuse(call, "whose result has a letter that no input has");
    if (std::ranges::count(equation.result, label) > 1)
      refuse(call, "whose result repeats a letter");
  }
  return equation;
}

}  // namespace frit::ops
