#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <functional>
#include <memory>
#include <system_error>

#include "base/errors.h"

namespace frit {
namespace {

[[noreturn]] void cannot_read(const std::filesystem::path& path, int error) {
  if (error == ENOENT || error == ENOTDIR) {
    fail<FileNotFoundError>("there is no file '{}'", path.string());
  }
  fail<ModelError>("cannot read '{}': {}", path.string(), std::generic_category().message(error));
}

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) cannot_read(path, errno);
  if (S_ISDIR(status.st_mode)) fail<ModelError>("'{}' is a folder, not a file", path.string());
  if (!S_ISREG(status.st_mode)) fail<ModelError>("'{}' is not a regular file", path.string());
  if (status.st_size == 0) return;

  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) cannot_read(path, errno);
  void* data = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  const int error = errno;
  close(descriptor);
  if (data == MAP_FAILED) cannot_read(path, error);
  data_ = data;
  size_ = status.st_size;
}

MappedFile::~MappedFile() {
  if (data_ != nullptr) munmap(data_, size_);
}

void MappedFile::release(std::string_view part) const {
  if (std::less()(part.begin(), bytes().begin()) || std::less()(bytes().end(), part.end())) return;
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  void* start = const_cast<char*>(part.data());
  size_t bytes = part.size();
  if (std::align(page, page, start, bytes) != nullptr)
    madvise(start, bytes / page * page, MADV_DONTNEED);
}

}  // namespace frit
