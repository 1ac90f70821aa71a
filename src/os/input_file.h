// A regular file that is open for reading. Another process may write over the file at any time, so
// the file is read with system calls: touching a mapping of a file that was cut short raises
// SIGBUS.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>

#include "base/hash.h"
#include "os/memory.h"

namespace frit {

/// Any number of threads may read an InputFile at once. A failed read is a ModelError.
class InputFile {
 public:
  struct Range {
    int64_t offset = 0;
    int64_t bytes = 0;
  };

  /// Throws FileNotFoundError, or ModelError for anything else that cannot be read.
  explicit InputFile(std::filesystem::path path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile() { close(); }

  /// The file's size when it was opened. Every range must lie within this size.
  int64_t size() const { return status_.st_size; }

  void read(Range range, void* into) const;
  std::string read(Range range) const;
  /// Hashes the range without holding it in memory. `inspect` sees each piece of the range in turn.
  /// Only the last piece may end inside an element.
  Digest digest(Range range,
                const std::function<void(std::span<const std::byte>)>& inspect = {}) const;
  /// Reads a range that was hashed earlier, and throws if the range's bytes have changed.
  void read_again(Range range, Digest earlier, std::byte* into) const;
  /// Throws if the file was written to since it was opened. So if this check returns, all the
  /// earlier reads saw one version of the file. Renaming another file over the path is no write.
  void expect_unchanged() const;

  /// The whole file, in memory that all processes share. The file must never be written to again.
  Memory map() const;

  /// Gives up the file descriptor. Each later read opens the path again, and throws unless the path
  /// still leads to the same file.
  void close();

 private:
  class Descriptor;

  [[noreturn]] void has_changed() const;
  void read(const Descriptor& descriptor, Range range, void* into) const;

  std::filesystem::path path_;
  int descriptor_ = -1;
  struct stat status_{};
};

}  // namespace frit
