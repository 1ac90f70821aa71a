#include "os/build_id.h"

#include <elf.h>

#include <cstring>
#include <span>

#include "base/checked.h"

// The linker defines this symbol at the start of each file that it makes.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::visibility("hidden")]] const Elf64_Ehdr __ehdr_start;

namespace frit {
namespace {

// A note is a header, a name and a description, and each of the three parts is padded.
std::string_view find_in_notes(std::string_view notes, int64_t alignment) {
  while (notes.size() >= sizeof(Elf64_Nhdr)) {
    Elf64_Nhdr note;
    std::memcpy(&note, notes.data(), sizeof note);
    const int64_t description = round_up(int64_t{sizeof note} + note.n_namesz, alignment);
    if (note.n_type == NT_GNU_BUILD_ID) return notes.substr(description, note.n_descsz);
    notes = notes.substr(round_up(description + note.n_descsz, alignment));
  }
  return {};
}

}  // namespace

// Notes lie in the first segment, where an offset in the file is also the offset in memory.
std::string_view build_id() {
  const char* start = reinterpret_cast<const char*>(&__ehdr_start);
  const auto* segments = reinterpret_cast<const Elf64_Phdr*>(start + __ehdr_start.e_phoff);
  for (const Elf64_Phdr& segment : std::span(segments, __ehdr_start.e_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    const std::string_view id = find_in_notes({start + segment.p_offset, segment.p_filesz},
                                              static_cast<int64_t>(segment.p_align));
    if (!id.empty()) return id;
  }
  return {};
}

}  // namespace frit
