#include "os/default_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <vector>

#include "base/checked.h"

namespace frit {
namespace {

namespace fs = std::filesystem;

// The limit holds the kernels and plans of about a hundred models. Looking through all those files
// takes tens of milliseconds, so a process looks at its first write, and then each time that it has
// written a small part of the limit.
constexpr int64_t kMostBytes = int64_t{128} << 20;
constexpr int64_t kBytesBetweenLooks = kMostBytes / 32;

// The least space that a file takes on most disks.
constexpr int64_t kBlockBytes = 4096;

// The XDG specification says to ignore a relative path.
fs::path absolute_path_in(const char* variable) {
  const char* value = secure_getenv(variable);
  return value != nullptr && *value == '/' ? value : "";
}

void remove_least_used(const fs::path& folder) {
  struct File {
    time_t used;
    int64_t bytes;
    fs::path path;
  };
  std::vector<File> files;
  std::error_code error;
  for (fs::recursive_directory_iterator next(folder, error), end; next != end;
       next.increment(error)) {
    struct stat status{};
    if (lstat(next->path().c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    files.push_back({status.st_mtime, round_up(status.st_size, kBlockBytes), next->path()});
  }
  std::ranges::sort(files, std::greater(), &File::used);
  int64_t kept = 0;
  for (const File& file : files) {
    if (kept + file.bytes <= kMostBytes - kBytesBetweenLooks) {
      kept += file.bytes;
    } else {
      unlink(file.path.c_str());
    }
  }
}

}  // namespace

fs::path open_default_cache() {
  fs::path caches = absolute_path_in("XDG_CACHE_HOME");
  const fs::path home = absolute_path_in("HOME");
  if (caches.empty() && !home.empty()) caches = home / ".cache";
  if (caches.empty()) return {};

  fs::path folder = caches / "frit" / "compiled";
  std::error_code ignored;
  fs::create_directories(folder.parent_path(), ignored);
  mkdir(folder.c_str(), S_IRWXU);
  struct stat status{};
  const bool is_private = lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
                          status.st_uid == geteuid() && (status.st_mode & (S_IRWXG | S_IRWXO)) == 0;
  if (!is_private) folder.clear();
  return folder;
}

void mark_as_used(const fs::path& entry) { utimensat(AT_FDCWD, entry.c_str(), nullptr, 0); }

void count_towards_limit(const fs::path& folder, int64_t bytes) {
  static std::atomic<int64_t> unseen = kBytesBetweenLooks;
  unseen += round_up(bytes, kBlockBytes);
  if (unseen < kBytesBetweenLooks) return;
  unseen = 0;
  remove_least_used(folder);
}

}  // namespace frit
