// An entry's text is a list of words, with one space between each two. In a word, "%" and two hex
// digits stand for a byte, so a word may hold any bytes or be empty, and the text is always ASCII.
#include "onnx/notes.h"

#include <bit>
#include <charconv>
#include <cmath>

#include "base/fail.h"
#include "base/ranges.h"
#include "base/text.h"
#include "graph/rows.h"
#include "tensor/tensor.h"

namespace frit::onnx {
namespace {

using Words = std::vector<std::string>;

constexpr std::string_view kTagPrefix = "frit.tag.";
constexpr std::string_view kRealPrefix = "frit.real.";
constexpr std::string_view kAfterKey = "frit.after";
constexpr std::string_view kLayoutsKey = "frit.layouts";
constexpr std::string_view kFormKey = "frit.form";
// This prefix comes before the bits of a NaN or an infinity.
constexpr std::string_view kHexPrefix = "0x";

std::string escaped(std::string_view word) {
  std::string text;
  for (const char letter : word) {
    if (letter > ' ' && letter <= '~' && letter != '%') {
      text += letter;
    } else {
      text += fmt::format("%{:02X}", static_cast<unsigned char>(letter));
    }
  }
  return text;
}

std::string to_word(const std::string& text) { return text; }
std::string to_word(int64_t number) { return std::to_string(number); }
std::string to_word(double number) {
  if (std::isfinite(number)) return fmt::format("{}", number);
  return fmt::format("{}{:016x}", kHexPrefix, std::bit_cast<uint64_t>(number));
}

template <typename Item>
Words listed(const std::string& type, const std::vector<Item>& items) {
  Words words{type};
  for (const Item& item : items) words.push_back(to_word(item));
  return words;
}

struct TagWriter {
  Words operator()(int64_t number) const { return {"integer", to_word(number)}; }
  Words operator()(double number) const { return {"real", to_word(number)}; }
  Words operator()(const std::string& text) const { return {"text", text}; }
  Words operator()(DType dtype) const { return {"dtype", std::string(dtype_name(dtype))}; }
  Words operator()(const std::vector<int64_t>& items) const { return listed("integers", items); }
  Words operator()(const std::vector<double>& items) const { return listed("reals", items); }
  Words operator()(const Words& items) const { return listed("texts", items); }
  Words operator()(const Tensor& dense) const {
    Words words = listed(std::string(dtype_name(dense.dtype())), dense.shape());
    words.insert(words.begin(), "tensor");
    words.emplace_back(static_cast<const char*>(dense.data()),
                       byte_count(dense.dtype(), dense.shape()));
    return words;
  }
};

class EntryReader {
 public:
  EntryReader(std::string_view origin, std::string_view key) : origin_(origin), key_(key) {}

  [[noreturn]] void malformed() const {
    fail<ModelError>("node {} has a malformed '{}' in its metadata", origin_, key_);
  }

  std::string unescaped(std::string_view text) const {
    std::string word;
    for (size_t i = 0; i < text.size(); ++i) {
      if (text[i] != '%') {
        word += text[i];
        continue;
      }
      if (i + 2 >= text.size()) malformed();
      word += static_cast<char>(parse<uint8_t>(text.substr(i + 1, 2), 16));
      i += 2;
    }
    return word;
  }

  Words words(std::string_view text) const {
    Words found;
    for (size_t begin = 0; begin <= text.size();) {
      const size_t end = std::min(text.find(' ', begin), text.size());
      found.push_back(unescaped(text.substr(begin, end - begin)));
      begin = end + 1;
    }
    return found;
  }

  double real(std::string_view word) const {
    if (!word.starts_with(kHexPrefix)) return parse<double>(word);
    return std::bit_cast<double>(parse<uint64_t>(word.substr(kHexPrefix.size()), 16));
  }

  AttributeValue tag(std::string_view text) const {
    Words rest = words(text);
    const std::string type = rest.front();
    rest.erase(rest.begin());
    if (type == "integers") return integers(rest);
    if (type == "reals") return map_to_vector(rest, [&](const auto& word) { return real(word); });
    if (type == "texts") return rest;
    if (type == "tensor") return tensor(rest);
    if (rest.size() != 1) malformed();
    if (type == "integer") return parse<int64_t>(rest[0]);
    if (type == "real") return real(rest[0]);
    if (type == "text") return rest[0];
    if (type == "dtype") return dtype(rest[0]);
    malformed();
  }

 private:
  template <typename Number, typename... Base>
  Number parse(std::string_view word, Base... base) const {
    Number number{};
    const auto [end, error] = std::from_chars(word.begin(), word.end(), number, base...);
    if (error != std::errc() || end != word.end()) malformed();
    return number;
  }

  std::vector<int64_t> integers(std::span<const std::string> words) const {
    return map_to_vector(words, [&](const std::string& word) { return parse<int64_t>(word); });
  }

  DType dtype(std::string_view word) const {
    const std::optional<DType> found = dtype_from_name(word);
    if (!found) malformed();
    return *found;
  }

  Tensor tensor(const Words& words) const {
    if (words.size() < 2) malformed();
    const std::vector<int64_t> shape = integers(std::span(words).subspan(1, words.size() - 2));
    try {
      if (std::cmp_not_equal(byte_count(dtype(words[0]), shape), words.back().size())) malformed();
    } catch (const Error&) {
      malformed();
    }
    Tensor result = Tensor::empty(dtype(words[0]), shape);
    std::ranges::copy(words.back(), static_cast<char*>(result.data()));
    return result;
  }

  std::string_view origin_;
  std::string_view key_;
};

// Calls `visit` with each real of an attribute, and with the name that the real's note has.
template <typename Visit>
void for_each_real(const std::string& name, graph::Attribute& attribute, const Visit& visit) {
  if (auto* real = std::get_if<double>(&attribute)) visit(name, *real);
  auto* list = std::get_if<graph::Reals>(&attribute);
  for (size_t i = 0; list != nullptr && i < list->size(); ++i) {
    visit(fmt::format("{}[{}]", name, i), (*list)[i]);
  }
}

}  // namespace

void note_reals(Notes& notes, const std::string& name, graph::Attribute attribute) {
  for_each_real(name, attribute, [&](const std::string& key, double real) {
    const double rounded = static_cast<float>(real);
    if (std::bit_cast<uint64_t>(rounded) != std::bit_cast<uint64_t>(real)) notes.reals[key] = real;
  });
}

void restore_reals(const Notes& notes, graph::Attributes& attributes) {
  if (notes.reals.empty()) return;
  const auto restore = [&](const std::string& key, double& real) {
    const auto found = notes.reals.find(key);
    if (found == notes.reals.end()) return;
    // A note that does not round to the attribute is older than someone's edit.
    const double exact = found->second;
    if (real == static_cast<float>(exact) || (std::isnan(real) && std::isnan(exact))) real = exact;
  };
  for (auto& [name, attribute] : attributes) for_each_real(name, attribute, restore);
}

std::vector<std::pair<std::string, std::string>> encode_notes(const Notes& notes) {
  std::vector<std::pair<std::string, std::string>> entries;
  const auto add = [&](std::string_view key, std::string_view suffix, const Words& words) {
    entries.emplace_back(std::string(key) + escaped(suffix), join(words, " ", escaped));
  };
  if (!notes.form.empty()) add(kFormKey, "", {notes.form});
  if (!notes.after.empty()) add(kAfterKey, "", notes.after);
  if (!join(notes.layouts, "").empty()) add(kLayoutsKey, "", notes.layouts);
  for (const auto& [name, number] : notes.reals) add(kRealPrefix, name, {to_word(number)});
  for (const auto& [name, tag] : notes.tags) add(kTagPrefix, name, std::visit(TagWriter{}, tag));
  return entries;
}

bool is_note(std::string_view key) {
  return key == kFormKey || key == kAfterKey || key == kLayoutsKey ||
         key.starts_with(kRealPrefix) || key.starts_with(kTagPrefix);
}

Notes decode_notes(std::span<const std::pair<std::string_view, std::string_view>> entries,
                   std::string_view origin) {
  Notes notes;
  for (const auto& [key, text] : entries) {
    const EntryReader reader(origin, key);
    if (key == kFormKey) {
      notes.form = text;
    } else if (key == kAfterKey) {
      notes.after = reader.words(text);
    } else if (key == kLayoutsKey) {
      notes.layouts = reader.words(text);
      if (!std::ranges::all_of(notes.layouts, graph::is_layout)) reader.malformed();
    } else if (key.starts_with(kRealPrefix)) {
      notes.reals[reader.unescaped(key.substr(kRealPrefix.size()))] = reader.real(text);
    } else if (key.starts_with(kTagPrefix)) {
      notes.tags.insert_or_assign(reader.unescaped(key.substr(kTagPrefix.size())),
                                  reader.tag(text));
    }
  }
  return notes;
}

}  // namespace frit::onnx
