#include "npz.h"

#include <fmt/core.h>
#include <minizip/unzip.h>

#include <array>
#include <cstdio>
#include <memory>
#include <utility>

#include "frit/error.h"

namespace frit::cli {
namespace {

// Deflate packs at most 1,032 bytes into one. An archive that holds more uses its bytes for several
// files, which no writer does but one that means to fill the memory.
constexpr size_t kMaxExpansion = 1032;

using Archive = std::unique_ptr<void, decltype(&unzClose)>;

Archive open_in_memory(std::string& contents) {
  zlib_filefunc64_def functions;
  fill_fopen64_filefunc(&functions);
  functions.opaque = &contents;
  functions.zopen64_file = [](void* opaque, const void* /*name*/, int /*mode*/) -> void* {
    auto& bytes = *static_cast<std::string*>(opaque);
    return fmemopen(bytes.data(), bytes.size(), "rb");
  };
  return {unzOpen2_64("", &functions), unzClose};
}

[[noreturn]] void refuse_as_damaged() { throw InputError("its ZIP archive is damaged"); }

std::string current_name(const Archive& archive) {
  unz_file_info64 info;
  std::string name(UINT16_MAX, '\0');
  if (unzGetCurrentFileInfo64(archive.get(), &info, name.data(), name.size(), nullptr, 0, nullptr,
                              0) != UNZ_OK)
    refuse_as_damaged();
  name.resize(info.size_filename);
  return name;
}

// The sizes that the archive states are not trusted. Closing the file compares its checksum.
std::string current_contents(const Archive& archive, size_t& room) {
  if (unzOpenCurrentFile(archive.get()) != UNZ_OK) refuse_as_damaged();
  std::string contents;
  std::array<char, 1 << 16> block;
  while (const int count = unzReadCurrentFile(archive.get(), block.data(), block.size())) {
    if (count < 0 || std::cmp_greater(count, room)) refuse_as_damaged();
    contents.append(block.data(), count);
    room -= count;
  }
  if (unzCloseCurrentFile(archive.get()) != UNZ_OK) refuse_as_damaged();
  return contents;
}

}  // namespace

std::map<std::string, std::string> unzip_arrays(std::string archive) {
  const Archive opened = open_in_memory(archive);
  if (!opened) throw InputError("it is not a .npz file with any array, or it is cut short");
  std::map<std::string, std::string> arrays;
  size_t room = archive.size() * kMaxExpansion;
  for (int status = unzGoToFirstFile(opened.get()); status != UNZ_END_OF_LIST_OF_FILE;
       status = unzGoToNextFile(opened.get())) {
    if (status != UNZ_OK) refuse_as_damaged();
    std::string name = current_name(opened);
    if (!name.ends_with(".npy"))
      throw InputError(fmt::format("it holds '{}', which is no .npy file", name));
    name.resize(name.rfind('.'));
    if (!arrays.emplace(name, current_contents(opened, room)).second)
      throw InputError(fmt::format("it holds '{}' twice", name));
  }
  return arrays;
}

}  // namespace frit::cli
