// Joins and splits strings.
#include <cstring>

#include "base/utf8.h"
#include "ops/text/pieces.h"

namespace frit::ops {
namespace {

graph::NativeUse string_concat(Expansion& x) {
  const Shape shape = broadcast_shape(x);
  return {.operands = {expand(x.input(0), shape), expand(x.input(1), shape)},
          .results = {Type{DType::kString, shape}}};
}

void join_strings(const exec::NativeCall& call) {
  const std::span<const StringId> left = elements_of<StringId>(call.inputs[0]);
  const std::span<const StringId> right = elements_of<StringId>(call.inputs[1]);
  const std::span<StringId> joined = elements_of<StringId>(call.results[0]->view());
  Poller poller(call.cancellation);
  std::string text;
  for (size_t i = 0; i < joined.size(); ++i) {
    poller.count_step();
    joined[i] = call.strings.add(
        text.assign(call.strings.text(left[i])).append(call.strings.text(right[i])));
  }
}

// A negative `splits` never counts down to 0.
void split_at_whitespace(std::string_view text, int64_t splits, Pieces& pieces) {
  text = text.substr(0, text.find_last_not_of(kWhitespace) + 1);
  for (; !text.empty(); splits -= splits > 0 ? 1 : 0) {
    text.remove_prefix(text.find_first_not_of(kWhitespace));
    const std::string_view piece =
        splits == 0 ? text : text.substr(0, text.find_first_of(kWhitespace));
    pieces.add(piece);
    text.remove_prefix(piece.size());
  }
}

void split_at(std::string_view delimiter, std::string_view text, int64_t splits, Pieces& pieces) {
  if (text.empty()) return;
  for (; splits != 0; splits -= splits > 0 ? 1 : 0) {
    // Unlike `find`, memmem takes linear time whatever the delimiter is.
    const auto* found = static_cast<const char*>(
        memmem(text.data(), text.size(), delimiter.data(), delimiter.size()));
    if (found == nullptr) break;
    pieces.add({text.data(), found});
    text.remove_prefix(found - text.data() + delimiter.size());
  }
  pieces.add(text);
}

graph::NativeUse string_split(Expansion& x) {
  return {.operands = {x.input(0)},
          .results = {Pieces::result_type(x), Type{DType::kInt64, x.shape(0)}}};
}

void split_strings(const exec::NativeCall& call) {
  const std::string delimiter =
      call.has_attribute("delimiter") ? call.attribute<std::string>("delimiter") : "";
  const int64_t splits = call.has_attribute("maxsplit") ? call.integer("maxsplit") : -1;
  auto* count = elements_at<int64_t>(call.results[1]->resize(DType::kInt64, call.inputs[0].shape));
  Pieces pieces(call);
  for (const std::string_view text : texts_of(call, 0)) {
    if (delimiter.empty()) {
      split_at_whitespace(text, splits, pieces);
    } else {
      split_at(delimiter, text, splits, pieces);
    }
    *count++ = pieces.end_string();
  }
  pieces.write("");
}

}  // namespace

void add_strings(Registry& registry) {
  registry.add(OpDef("StringConcat", "Each string of X followed by that of Y, with broadcasting.")
                   .input("X")
                   .input("Y")
                   .output("Z")
                   .dtypes(kStringType)
                   .native(string_concat, join_strings));
  registry.add(
      OpDef("StringSplit", "The pieces between delimiters or whitespace, and their number.")
          .input("X")
          .output("Y")
          .output("Z")
          .dtypes(kStringType)
          .optional_attribute<std::string>("delimiter")
          .optional_attribute<int64_t>("maxsplit")
          .check([](const graph::Call& call) {
            if (call.has_attribute("delimiter") &&
                !is_utf8(call.attribute<std::string>("delimiter"))) {
              call.invalid("has a delimiter that is not valid UTF-8");
            }
          })
          .trait(Trait::kCounts)
          .native(string_split, split_strings));
}

}  // namespace frit::ops
