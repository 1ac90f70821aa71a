// A folder of entries that save work. Each entry is written whole or not at all, and is sealed with
// its name and with this build of Frit. Whatever is wrong with an entry or the folder is only a
// miss.
#pragma once

#include <atomic>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "os/memory.h"

namespace frit {

/// Any number of threads and processes may use one folder at once.
class Cache {
 public:
  /// A cache that holds nothing.
  Cache() = default;
  /// `folder` has the meaning of `Options::cache_dir`.
  explicit Cache(const std::optional<std::filesystem::path>& folder);

  /// The name of the entry for `key` within a group of entries, such as "kernels".
  static std::string name(std::string_view group, std::string_view key);

  bool is_open() const { return !folder_.empty(); }
  /// The default folder is small, and so has no weights.
  bool holds_models() const { return is_open() && !is_default_; }
  /// A copy of an entry's bytes.
  std::optional<std::string> find(const std::string& name) const;
  /// An entry's bytes in memory that all processes share. The bytes start on a page. Null for a
  /// miss.
  Memory map(const std::string& name) const;
  /// The names of a group's entries, sorted.
  std::vector<std::string> list(const std::string& group) const;

  /// The entry's file is read-only, so that nothing writes over the file by accident while it is
  /// mapped.
  void store(const std::string& name, std::string_view bytes);
  /// Throws if an entry could not be stored.
  void expect_all_stored() const;

 private:
  std::filesystem::path folder_;
  bool is_default_ = false;
  std::atomic<int> error_ = 0;
};

}  // namespace frit
