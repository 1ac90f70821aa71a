#include "provider_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <concepts>
#include <locale>
#include <sstream>

namespace frit::provider {
namespace {

std::string in_lower_case(std::string text) {
  for (char& letter : text) letter = std::tolower(letter, std::locale::classic());
  return text;
}

// Each of these functions is false if the text is malformed.

template <std::integral Integer>
bool parse(const std::string& text, Integer& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

// Python passes "True" and "False".
bool parse(const std::string& text, bool& flag) {
  const std::string word = in_lower_case(text);
  flag = word == "1" || word == "true";
  return flag || word == "0" || word == "false";
}

bool parse(const std::string& text, std::vector<std::string>& list) {
  std::istringstream stream(text);
  for (std::string item; std::getline(stream, item, ',');) list.push_back(item);
  return true;
}

template <std::constructible_from<std::string> Value>
bool parse(const std::string& text, Value& value) {
  value = Value(text);
  return true;
}

struct OptionReader {
  std::string_view name;
  bool (*read)(const std::string& text, Options& options);
};

template <auto kMember>
bool read_member(const std::string& text, Options& options) {
  return parse(text, options.*kMember);
}

constexpr auto kOptionReaders = std::to_array<OptionReader>({
    {"threads", read_member<&Options::threads>},
    {"max_variants", read_member<&Options::max_variants>},
    {"optimize", read_member<&Options::optimize>},
    {"disable_passes", read_member<&Options::disable_passes>},
    {"seed", read_member<&Options::seed>},
    {"memory_limit", read_member<&Options::memory_limit>},
    {"cache_dir", read_member<&Options::cache_dir>},
    {"cpu", read_member<&Options::cpu>},
    {"device", read_member<&Options::device>},
    {"skip_padding", read_member<&Options::skip_padding>},
    {"flush_subnormals", read_member<&Options::flush_subnormals>},
});

void read_option(const std::string& name, const std::string& text, Options& options) {
  const auto* reader = std::ranges::find(kOptionReaders, name, &OptionReader::name);
  if (reader == kOptionReaders.end()) {
    std::array<std::string_view, kOptionReaders.size()> names;
    std::ranges::transform(kOptionReaders, names.begin(), &OptionReader::name);
    throw InputError(
        fmt::format("there is no option '{}'; the options are {}", name, fmt::join(names, ", ")));
  }
  if (!reader->read(text, options)) {
    throw InputError(fmt::format("the option '{}' cannot be '{}'", name, text));
  }
}

}  // namespace

Options read_options(const OrtSessionOptions& session, std::string_view provider_name) {
  OrtKeyValuePairs* pairs = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(&session, &pairs));
  auto entries = Ort::KeyValuePairs(pairs).GetKeyValuePairs();
  if (entries["ep.context_enable"] == "1") {
    throw UnsupportedError("the provider writes no context model: use the option cache_dir");
  }
  Options options{.flush_subnormals = entries["session.set_denormal_as_zero"] == "1"};
  const std::string prefix = in_lower_case(fmt::format("ep.{}.", provider_name));
  for (const auto& [key, text] : entries) {
    if (key.starts_with(prefix)) read_option(key.substr(prefix.size()), text, options);
  }
  return options;
}

}  // namespace frit::provider
