// The cache folder of a user who names none. The folder is private, since it holds code, and its
// size is bounded.
#pragma once

#include <cstdint>
#include <filesystem>

namespace frit {

/// Makes the folder if need be. The path is empty if there is no such folder, or if anyone else
/// could use the folder.
std::filesystem::path open_default_cache();

void mark_as_used(const std::filesystem::path& entry);

/// Notes that so many bytes were written, and from time to time removes the entries that have gone
/// unused the longest.
void count_towards_limit(const std::filesystem::path& folder, int64_t bytes);

}  // namespace frit
