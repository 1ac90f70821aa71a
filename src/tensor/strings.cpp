#include "tensor/strings.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/hash.h"
#include "base/ranges.h"
#include "base/text.h"
#include "base/utf8.h"
#include "tensor/tensor.h"

namespace frit {
namespace {

// What a table takes for an entry beside its text: a node, a bucket and the allocator's headers.
constexpr int64_t kEntryBytes = 96;

std::vector<StringId> ids_of(const Tensor& tensor) {
  std::vector<StringId> ids(tensor.size());
  copy_elements(tensor, {DType::kString, tensor.shape(), ids.data()});
  return ids;
}

}  // namespace

std::string excerpt(std::string_view text) {
  constexpr size_t kMaxQuotedBytes = 80;
  return in_quotes(text.substr(0, kMaxQuotedBytes));
}

StringId string_id(std::string_view text) {
  return text.empty() ? 0 : std::max<StringId>(digest(text).low, 1);
}

StringId StringTable::add(std::string_view text) {
  const StringId id = string_id(text);
  if (id == 0) return id;
  if (const std::string* known = find(id)) {
    if (*known == text) return id;
    fail<ResourceError>("the strings {} and {} have the same 64-bit hash, so they cannot meet",
                        excerpt(*known), excerpt(text));
  }
  if (!is_utf8(text)) fail<InputError>("the string {} is not valid UTF-8", excerpt(text));
  if (budget_ != nullptr) budget_->claim(std::ssize(text) + kEntryBytes);
  texts_.emplace(id, text);
  return id;
}

void StringTable::add_all(const StringTable& other) {
  for (const auto& [id, text] : other.texts_) add(text);
}

std::string_view StringTable::text(StringId id) const {
  if (id == 0) return "";
  if (const std::string* known = find(id)) return *known;
  throw InputError("a tensor of strings was made of raw memory, and not of texts");
}

Tensor StringTable::attach(Tensor ids, std::shared_ptr<const StringTable> table) {
  ids.strings_ = std::move(table);
  return ids;
}

Tensor StringTable::resolve(const Tensor& ids) const {
  auto own = std::make_shared<StringTable>();
  for (const StringId id : ids_of(ids)) own->texts_.try_emplace(id, text(id));
  return attach(ids, std::move(own));
}

const std::string* StringTable::find(StringId id) const {
  if (const auto found = texts_.find(id); found != texts_.end()) return &found->second;
  return outer_ == nullptr ? nullptr : outer_->find(id);
}

Tensor Tensor::of_strings(std::vector<int64_t> shape, std::span<const std::string_view> strings) {
  if (element_count(shape) != std::ssize(strings)) {
    fail<InputError>("{} strings do not fill the shape {}", strings.size(), list_text(shape));
  }
  Tensor tensor = empty(DType::kString, std::move(shape));
  auto table = std::make_shared<StringTable>();
  std::ranges::transform(strings, static_cast<StringId*>(tensor.data()),
                         [&](std::string_view text) { return table->add(text); });
  return StringTable::attach(std::move(tensor), std::move(table));
}

std::vector<std::string_view> Tensor::strings() const {
  if (dtype_ != DType::kString)
    fail<InputError>("a tensor of {} has no strings", dtype_name(dtype_));
  const StringTable none;
  const StringTable& table = strings_ ? *strings_ : none;
  return map_to_vector(ids_of(*this), [&](StringId id) { return table.text(id); });
}

}  // namespace frit
