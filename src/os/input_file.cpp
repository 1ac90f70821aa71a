#include "os/input_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <tuple>
#include <utility>

#include "base/fail.h"
#include "base/running_digest.h"

namespace frit {
namespace {

namespace fs = std::filesystem;

// A piece of this size is still in the second-level cache when it is hashed.
constexpr int64_t kPieceBytes = int64_t{128} << 10;

// Without O_NONBLOCK, opening a pipe would wait for a writer.
constexpr int kOpenFlags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;

[[noreturn]] void cannot_read(const fs::path& path, int error) {
  if (error == ENOENT || error == ENOTDIR) {
    fail<FileNotFoundError>("there is no file '{}'", path.string());
  }
  fail<ModelError>("cannot read '{}': {}", path.string(), std::generic_category().message(error));
}

auto identity(const struct stat& status) { return std::tie(status.st_dev, status.st_ino); }

// A write moves the modification time, but `cp -p` then sets that time to the source file's, which
// may be the same as before. Nobody can set the change time, so a new change time counts as a write
// too, unless a new mode, owner or number of names explains the change.
bool was_written(const struct stat& before, const struct stat& after) {
  const auto contents = [](const struct stat& status) {
    return std::tie(status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
  };
  const auto change_time = [](const struct stat& status) {
    return std::tie(status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  };
  const auto attributes = [](const struct stat& status) {
    return std::tie(status.st_nlink, status.st_mode, status.st_uid, status.st_gid);
  };
  return contents(before) != contents(after) ||
         (change_time(before) != change_time(after) && attributes(before) == attributes(after));
}

}  // namespace

// The file's own descriptor. If the file has been closed, a new descriptor is open for as long as
// this object lives.
class InputFile::Descriptor {
 public:
  explicit Descriptor(const InputFile& file)
      : is_new_(file.descriptor_ < 0),
        number_(is_new_ ? open(file.path_.c_str(), kOpenFlags) : file.descriptor_) {
    if (!is_new_) return;
    if (number_ < 0 && errno != ENOENT) cannot_read(file.path_, errno);
    struct stat status{};
    if (fstat(number_, &status) == 0 && identity(status) == identity(file.status_)) return;
    ::close(number_);
    file.has_changed();
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (is_new_) ::close(number_);
  }

  int number() const { return number_; }

 private:
  bool is_new_;
  int number_;
};

InputFile::InputFile(fs::path path) : path_(std::move(path)) {
  // Opening a device can have effects, so the kind of file is checked before opening.
  if (stat(path_.c_str(), &status_) != 0) cannot_read(path_, errno);
  if (S_ISREG(status_.st_mode)) {
    descriptor_ = open(path_.c_str(), kOpenFlags);
    if (descriptor_ < 0) cannot_read(path_, errno);
    if (fstat(descriptor_, &status_) == 0 && S_ISREG(status_.st_mode)) return;
    close();
  }
  if (S_ISDIR(status_.st_mode)) fail<ModelError>("'{}' is a folder, not a file", path_.string());
  fail<ModelError>("'{}' is not a regular file", path_.string());
}

void InputFile::read(const Descriptor& descriptor, Range range, void* into) const {
  for (int64_t done = 0; done < range.bytes;) {
    const ssize_t count = pread(descriptor.number(), static_cast<char*>(into) + done,
                                range.bytes - done, range.offset + done);
    if (count == 0) has_changed();
    if (count < 0 && errno != EINTR) cannot_read(path_, errno);
    if (count > 0) done += count;
  }
}

void InputFile::read(Range range, void* into) const { read(Descriptor(*this), range, into); }

std::string InputFile::read(Range range) const {
  std::string bytes(range.bytes, '\0');
  read(range, bytes.data());
  return bytes;
}

Digest InputFile::digest(Range range,
                         const std::function<void(std::span<const std::byte>)>& inspect) const {
  const Descriptor descriptor(*this);
  const Memory piece = allocate(std::min(range.bytes, kPieceBytes));
  RunningDigest running;
  for (int64_t done = 0; done < range.bytes; done += kPieceBytes) {
    const int64_t bytes = std::min(range.bytes - done, kPieceBytes);
    read(descriptor, {range.offset + done, bytes}, piece.get());
    running.add(piece.get(), bytes);
    if (inspect) inspect({piece.get(), static_cast<size_t>(bytes)});
  }
  return running.digest();
}

void InputFile::read_again(Range range, Digest earlier, std::byte* into) const {
  const Descriptor descriptor(*this);
  RunningDigest running;
  for (int64_t done = 0; done < range.bytes; done += kPieceBytes) {
    const int64_t bytes = std::min(range.bytes - done, kPieceBytes);
    read(descriptor, {range.offset + done, bytes}, into + done);
    running.add(into + done, bytes);
  }
  if (running.digest() != earlier) has_changed();
}

void InputFile::expect_unchanged() const {
  struct stat now{};
  if (fstat(Descriptor(*this).number(), &now) != 0) cannot_read(path_, errno);
  if (was_written(status_, now)) has_changed();
}

Memory InputFile::map() const {
  const auto bytes = static_cast<size_t>(size());
  // Mapping all the pages at once is faster than a fault for every few.
  void* data =
      mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE | MAP_POPULATE, Descriptor(*this).number(), 0);
  if (data == MAP_FAILED) cannot_read(path_, errno);
  return {static_cast<std::byte*>(data), [bytes](std::byte* start) { munmap(start, bytes); }};
}

void InputFile::close() {
  if (descriptor_ >= 0) ::close(std::exchange(descriptor_, -1));
}

void InputFile::has_changed() const {
  fail<ModelError>("'{}' changed while it was being read", path_.string());
}

}  // namespace frit
