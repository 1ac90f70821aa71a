// Writing a file so that no reader ever sees a part of it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

namespace frit {

/// Writes a file that a user keeps, and waits until the file is on the disk. If writing fails, a
/// file that was there stays as it was.
void replace_file(const std::filesystem::path& path, std::string_view bytes);

enum class Purpose : uint8_t {
  /// The file is on the disk afterwards, with the permissions of the file that it replaces.
  kUsersFile,
  /// The file is read-only, and nothing waits for the disk.
  kCacheEntry,
};

/// Writes the parts to a new file, which is then renamed to `path`. Returns errno's value, or 0.
int write_and_rename(const std::filesystem::path& path, std::span<const std::string_view> parts,
                     Purpose purpose);

/// A missing folder is a FileNotFoundError, a full disk a ResourceError, and any other place that
/// cannot be written an InputError.
[[noreturn]] void cannot_write(const std::filesystem::path& path, int error);

}  // namespace frit
