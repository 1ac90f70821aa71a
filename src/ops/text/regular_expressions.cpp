// Operators that match patterns. RE2 takes time in proportion to the text, and refuses whatever
// would need backtracking.
#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <memory>

#include "base/text.h"
#include "base/utf8.h"
#include "ops/text/pieces.h"

namespace frit::ops {
namespace {

using Pattern = std::shared_ptr<const RE2>;

// Few models have more patterns. A pattern's automaton may take 8 MB.
constexpr size_t kMaxKeptPatterns = 16;

// Each thread keeps its patterns, since RE2 builds its automata as it matches. Of two matches that
// start together the longer counts, as in ONNX Runtime's Tokenizer.
Pattern compiled(const std::string& pattern) {
  thread_local std::map<std::string, Pattern> kept;
  if (const auto found = kept.find(pattern); found != kept.end()) return found->second;
  if (kept.size() == kMaxKeptPatterns) kept.clear();
  RE2::Options options;
  options.set_log_errors(false);
  options.set_longest_match(true);
  return kept[pattern] = std::make_shared<const RE2>(pattern, options);
}

void check_pattern(const graph::Call& call, const std::string& pattern) {
  const Pattern found = compiled(pattern);
  if (found->ok()) return;
  call.invalid(fmt::format("has the pattern {}, which RE2 refuses: {}", excerpt(pattern),
                           excerpt(found->error())));
}

void match_whole_strings(const exec::NativeCall& call) {
  const Pattern pattern = compiled(call.attribute<std::string>("pattern"));
  auto* matches = elements_at<bool>(call.results[0]->view().data);
  Poller poller(call.cancellation);
  for (const std::string_view text : texts_of(call, 0)) {
    poller.count_step();
    *matches++ = RE2::FullMatch({text.data(), text.size()}, *pattern);
  }
}

class Tokenizer {
 public:
  using Tokens = std::vector<std::string_view>;

  explicit Tokenizer(const exec::NativeCall& call)
      : cancellation_(call.cancellation), least_(call.integer("mincharnum")) {
    if (!call.attribute<std::string>("tokenexp").empty()) {
      token_ = compiled(call.attribute<std::string>("tokenexp"));
    } else if (call.attribute<Texts>("separators") != Texts{""}) {
      separators_ = map_to_vector(call.attribute<Texts>("separators"), compiled);
    }
  }

  Tokens tokens_of(std::string_view text) const {
    if (token_) return matches_in(text);
    if (separators_.empty()) return characters_of(text);
    Tokens tokens{text};
    for (const Pattern& separator : separators_) {
      for (const std::string_view token : std::exchange(tokens, {}))
        split(token, *separator, tokens);
    }
    return tokens;
  }

 private:
  static Tokens characters_of(std::string_view text) {
    Tokens tokens;
    for (; !text.empty(); text.remove_prefix(tokens.back().size())) {
      tokens.push_back(text.substr(0, length_at(text, 0)));
    }
    return tokens;
  }

  // A pattern with \C can cut a character in two.
  static size_t length_at(std::string_view text, size_t position) {
    return position < text.size()
               ? std::max<size_t>(first_character(text.substr(position)).length, 1)
               : 1;
  }

  bool is_long_enough(std::string_view token) const {
    return std::ranges::count_if(token, [](char byte) { return (byte & 0xc0) != 0x80; }) >= least_;
  }

  // One search may read all the rest of the text, so each search of a long text polls.
  std::optional<std::string_view> search(const RE2& pattern, std::string_view text,
                                         size_t from) const {
    constexpr size_t kLongText = 4096;
    if (from == 0 || text.size() > kLongText) cancellation_.check();
    re2::StringPiece found;
    if (from >= text.size() ||
        !pattern.Match({text.data(), text.size()}, from, text.size(), RE2::UNANCHORED, &found, 1)) {
      return std::nullopt;
    }
    return std::string_view(found.data(), found.size());
  }

  Tokens matches_in(std::string_view text) const {
    Tokens tokens;
    size_t from = 0;
    while (const std::optional<std::string_view> found = search(*token_, text, from)) {
      from = found->data() - text.data();
      const bool is_kept = is_long_enough(*found);
      if (is_kept) tokens.push_back(*found);
      from += is_kept ? found->size() : length_at(text, from);
    }
    return tokens;
  }

  // A separator that matches nothing separates nothing.
  void split(std::string_view text, const RE2& separator, Tokens& tokens) const {
    size_t start = 0;
    size_t from = 0;
    const auto take_up_to = [&](size_t end) {
      const std::string_view token = text.substr(start, end - start);
      if (is_long_enough(token)) tokens.push_back(token);
    };
    while (const std::optional<std::string_view> found = search(separator, text, from)) {
      const size_t position = found->data() - text.data();
      from = position + (found->empty() ? length_at(text, position) : found->size());
      if (found->empty()) continue;
      take_up_to(position);
      start = from;
    }
    take_up_to(text.size());
  }

  Cancellation& cancellation_;
  int64_t least_;
  Pattern token_;
  std::vector<Pattern> separators_;
};

void tokenize(const exec::NativeCall& call) {
  const Tokenizer tokenizer(call);
  Pieces pieces(call);
  for (const std::string_view text : texts_of(call, 0)) {
    if (call.flag("mark")) pieces.add("\x02");
    for (const std::string_view token : tokenizer.tokens_of(text)) pieces.add(token);
    if (call.flag("mark")) pieces.add("\x03");
    pieces.end_string();
  }
  pieces.write(call.attribute<std::string>("pad_value"));
}

void check_tokenizer(const graph::Call& call) {
  const auto& separators = call.attribute<Texts>("separators");
  const auto& token = call.attribute<std::string>("tokenexp");
  if (separators.empty() == token.empty()) call.invalid("needs either separators or a tokenexp");
  if (call.integer("mincharnum") < 1) call.invalid("needs a positive mincharnum");
  if (separators == Texts{""} && call.integer("mincharnum") > 1) {
    call.invalid("needs a mincharnum of 1, since its tokens are single characters");
  }
  if (!is_utf8(call.attribute<std::string>("pad_value")))
    call.invalid("has a pad_value that is not valid UTF-8");
  check_pattern(call, token);
  for (const std::string& separator : separators) check_pattern(call, separator);
}

}  // namespace

void add_regular_expressions(Registry& registry) {
  registry.add(
      OpDef("RegexFullMatch", "Whether each whole string matches a pattern in RE2's syntax.")
          .input("X")
          .output("Y")
          .dtypes(kStringType)
          .required_attribute<std::string>("pattern")
          .check([](const graph::Call& call) {
            check_pattern(call, call.attribute<std::string>("pattern"));
          })
          .native(
              [](Expansion& x) -> graph::NativeUse {
                return {.operands = {x.input(0)}, .results = {Type{DType::kBool, x.shape(0)}}};
              },
              match_whole_strings));
  registry.add(
      OpDef("com.microsoft.Tokenizer", "Each string's matches, or its pieces between separators.")
          .input("X")
          .output("Y")
          .dtypes(kStringType)
          .required_attribute<int64_t>("mark")
          .required_attribute<int64_t>("mincharnum")
          .required_attribute<std::string>("pad_value")
          .attribute("separators", Texts())
          .attribute("tokenexp", "")
          .check(check_tokenizer)
          .trait(Trait::kCounts)
          .trait(Trait::kForFiles)
          .native(
              [](Expansion& x) -> graph::NativeUse {
                return {.operands = {x.input(0)}, .results = {Pieces::result_type(x)}};
              },
              tokenize));
}

}  // namespace frit::ops
