// Strings as elements of tensors. An element is an *id*, the hash of its text. So kernels and
// guards move and compare strings as they do integers, and a stored plan means the same in every
// process. Tables beside the tensors lead back from ids to texts.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

#include "frit/tensor.h"
#include "tensor/memory_budget.h"

namespace frit {

/// The empty string's id is 0, so zeros are empty strings, and a string's truth is its id's.
using StringId = uint64_t;

StringId string_id(std::string_view text);
/// The start of a user's text, in quotes, for a message.
std::string excerpt(std::string_view text);

/// Every string that may meet in a call passes through one table, which refuses two texts with one
/// id. So equal ids are equal texts.
class StringTable {
 public:
  /// `outer` has more strings, and new strings are claimed from `budget`. Both outlive the table.
  explicit StringTable(const StringTable* outer = nullptr, MemoryBudget* budget = nullptr)
      : outer_(outer), budget_(budget) {}

  /// Invalid UTF-8 is an InputError.
  StringId add(std::string_view text);
  void add_all(const StringTable& other);
  /// An id that the table lacks is an InputError. The text lasts as long as the table.
  std::string_view text(StringId id) const;

  /// The table of a tensor of strings. Null if the tensor has only ids, as a folded constant does.
  static const std::shared_ptr<const StringTable>& of(const Tensor& tensor) {
    return tensor.strings_;
  }
  static Tensor attach(Tensor ids, std::shared_ptr<const StringTable> table);
  /// The same tensor, with a table of its own for the strings that it holds.
  Tensor resolve(const Tensor& ids) const;

 private:
  const std::string* find(StringId id) const;

  const StringTable* outer_;
  MemoryBudget* budget_;
  std::unordered_map<StringId, std::string> texts_;
};

}  // namespace frit
