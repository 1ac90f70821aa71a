#include "os/cache.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>

#include "base/fail.h"
#include "base/hash.h"
#include "os/build_id.h"
#include "os/default_cache.h"
#include "os/input_file.h"
#include "os/replace_file.h"

namespace frit {
namespace {

namespace fs = std::filesystem;

// The seal follows an entry's bytes in the entry's file. `name` already depends on the build ID.
std::string seal(const std::string& name, const Digest& content) {
  return to_string(digest(name + to_string(content)));
}

constexpr int64_t kSealBytes = 32;

bool has_seal(const InputFile& file, const std::string& name, const Digest& content) {
  return file.read({file.size() - kSealBytes, kSealBytes}) == seal(name, content);
}

// Gives `read` the file and the range before its seal. A file that cannot be read gives nothing.
template <typename Read>
std::invoke_result_t<Read, const InputFile&, InputFile::Range> read_entry(const fs::path& path,
                                                                          const Read& read) {
  // Most misses end here, which is much cheaper than an exception.
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return {};
  try {
    const InputFile file(path);
    if (file.size() < kSealBytes) return {};
    return read(file, InputFile::Range{0, file.size() - kSealBytes});
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

Cache::Cache(const std::optional<fs::path>& folder) {
  if (build_id().empty()) return;
  const char* variable = secure_getenv("FRIT_CACHE_DIR");
  is_default_ = !folder && variable == nullptr;
  const fs::path chosen = is_default_ ? open_default_cache() : folder ? *folder : variable;
  // The process may change its working folder while a model lives.
  std::error_code ignored;
  if (!chosen.empty()) folder_ = fs::absolute(chosen, ignored);
}

std::string Cache::name(std::string_view group, std::string_view key) {
  return fmt::format("{}/{}", group, to_string(digest(std::string(build_id()).append(key))));
}

std::optional<std::string> Cache::find(const std::string& name) const {
  if (!is_open()) return std::nullopt;
  return read_entry(folder_ / name, [&](const InputFile& file, InputFile::Range range) {
    std::optional<std::string> content = file.read(range);
    if (!has_seal(file, name, digest(*content))) content.reset();
    if (content && is_default_) mark_as_used(folder_ / name);
    return content;
  });
}

// The seal is checked by reading, so a file that is being written over just now is only a miss.
Memory Cache::map(const std::string& name) const {
  if (!is_open()) return nullptr;
  return read_entry(folder_ / name, [&](const InputFile& file, InputFile::Range range) {
    return has_seal(file, name, file.digest(range)) ? file.map() : nullptr;
  });
}

std::vector<std::string> Cache::list(const std::string& group) const {
  std::vector<std::string> names;
  if (!is_open()) return names;
  std::error_code error;
  for (fs::directory_iterator next(folder_ / group, error), end; next != end;
       next.increment(error)) {
    names.push_back(group + "/" + next->path().filename().string());
  }
  std::ranges::sort(names);
  return names;
}

// Nothing waits for the disk: an entry that a power cut tears fails its seal.
void Cache::store(const std::string& name, std::string_view bytes) {
  if (!is_open()) return;
  const fs::path path = folder_ / name;
  std::error_code failure;
  fs::create_directories(path.parent_path(), failure);
  const std::string end = seal(name, digest(bytes));
  const int error = failure ? failure.value()
                            : write_and_rename(path, std::array{bytes, std::string_view(end)},
                                               Purpose::kCacheEntry);
  if (error != 0) error_ = error;
  if (is_default_) count_towards_limit(folder_, std::ssize(bytes));
}

void Cache::expect_all_stored() const {
  if (error_ != 0) cannot_write(folder_, error_);
}

}  // namespace frit
