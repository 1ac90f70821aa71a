#include "os/replace_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include "base/fail.h"

namespace frit {
namespace {

namespace fs = std::filesystem;

// The umask is taken off these modes, as for any new file.
constexpr mode_t kNewFileMode = 0666;
constexpr mode_t kReadOnlyMode = 0444;

// Writing past the process's limit would raise SIGXFSZ.
bool is_too_large(std::span<const std::string_view> parts) {
  size_t bytes = 0;
  for (const std::string_view part : parts) bytes += part.size();
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur;
}

// Returns errno's value, or 0.
int write_all(int descriptor, std::span<const std::string_view> parts, Purpose purpose) {
  for (std::string_view bytes : parts) {
    while (!bytes.empty()) {
      const ssize_t written = write(descriptor, bytes.data(), bytes.size());
      if (written < 0 && errno != EINTR) return errno;
      if (written > 0) bytes.remove_prefix(written);
    }
  }
  return purpose == Purpose::kCacheEntry || fsync(descriptor) == 0 ? 0 : errno;
}

}  // namespace

void replace_file(const fs::path& path, std::string_view bytes) {
  std::error_code ignored;
  const fs::file_status old = fs::status(path, ignored);
  if (fs::exists(old) && !fs::is_regular_file(old)) {
    fail<InputError>("cannot write '{}': it is not a regular file", path.string());
  }
  // A symbolic link stays a link, and the file that it points to is replaced.
  const fs::path target = fs::exists(old) ? fs::canonical(path, ignored) : path;
  const int error = write_and_rename(target, {&bytes, 1}, Purpose::kUsersFile);
  if (error != 0) cannot_write(path, error);
}

int write_and_rename(const fs::path& path, std::span<const std::string_view> parts,
                     Purpose purpose) {
  if (is_too_large(parts)) return EFBIG;
  const fs::path partial =
      path.parent_path() / fmt::format(".frit-{}-{:08x}", getpid(), std::random_device()());
  const bool is_users = purpose == Purpose::kUsersFile;
  const int descriptor = open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                              is_users ? kNewFileMode : kReadOnlyMode);
  if (descriptor < 0) return errno;
  std::error_code ignored;
  const fs::file_status old = fs::status(path, ignored);
  if (is_users && fs::is_regular_file(old)) fs::permissions(partial, old.permissions(), ignored);
  int error = write_all(descriptor, parts, purpose);
  if (close(descriptor) != 0 && error == 0) error = errno;
  if (error == 0 && rename(partial.c_str(), path.c_str()) != 0) error = errno;
  if (error != 0) unlink(partial.c_str());
  return error;
}

void cannot_write(const fs::path& path, int error) {
  const std::string message =
      fmt::format("cannot write '{}': {}", path.string(), std::generic_category().message(error));
  if (error == ENOENT || error == ENOTDIR) throw FileNotFoundError(message);
  if (error == ENOSPC || error == EDQUOT || error == EFBIG) throw ResourceError(message);
  throw InputError(message);
}

}  // namespace frit
