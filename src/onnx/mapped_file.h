// A file's contents, mapped read-only for as long as loading takes.
#pragma once

#include <filesystem>
#include <string_view>

namespace frit::onnx {

class MappedFile {
 public:
  /// Throws FileNotFoundError, or ModelError for anything else that cannot be read.
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return {static_cast<const char*>(data_), size_}; }

 private:
  void* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace frit::onnx
