// A file's contents, mapped read-only.
#pragma once

#include <filesystem>
#include <string_view>

namespace frit {

class MappedFile {
 public:
  /// Throws FileNotFoundError, or ModelError for anything else that cannot be read.
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return {static_cast<const char*>(data_), size_}; }

  /// If these bytes lie in the file, takes them out of the process's memory until they are read
  /// again.
  void release(std::string_view part) const;

 private:
  void* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace frit
