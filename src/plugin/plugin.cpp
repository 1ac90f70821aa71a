// The body of load_plugin. A file is read before it is loaded: a library that is not a plugin, or a
// plugin of another release, may need symbols that this release lacks, and none of its code should
// run.
#include <dlfcn.h>
#include <elf.h>

#include <cstring>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "base/fail.h"
#include "frit/op.h"
#include "os/input_file.h"

namespace frit {
namespace {

// The names that FRIT_PLUGIN uses. The names never change, so that any release can refuse another
// release's plugin.
constexpr std::string_view kReleaseSection = ".frit_release";
constexpr const char* kEntry = "frit_plugin_operators";

using Entry = void(std::vector<op::OpDef>&);
using Library = std::unique_ptr<void, decltype([](void* handle) { dlclose(handle); })>;

std::string_view part_of(std::string_view file, uint64_t offset, uint64_t bytes) {
  if (offset > file.size() || bytes > file.size() - offset) {
    throw ModelError("it is damaged or cut short");
  }
  return file.substr(offset, bytes);
}

template <typename Record>
Record record_at(std::string_view file, uint64_t offset) {
  Record record;
  std::memcpy(&record, part_of(file, offset, sizeof record).data(), sizeof record);
  return record;
}

std::string_view text_at(std::string_view texts, uint64_t offset) {
  part_of(texts, offset, 1);
  return texts.substr(offset, texts.find('\0', offset) - offset);
}

std::string release_of(std::string_view file) {
  const bool is_elf = file.starts_with(ELFMAG) && file.size() >= sizeof(Elf64_Ehdr);
  const auto header = is_elf ? record_at<Elf64_Ehdr>(file, 0) : Elf64_Ehdr{};
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_type != ET_DYN) {
    throw ModelError("it is not a 64-bit shared library");
  }
  const std::string_view table = part_of(file, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  const auto section = [&](int i) { return record_at<Elf64_Shdr>(table, i * sizeof(Elf64_Shdr)); };
  const auto contents = [&](int i) {
    return part_of(file, section(i).sh_offset, section(i).sh_size);
  };
  for (int i = 0; i < header.e_shnum; ++i) {
    if (text_at(contents(header.e_shstrndx), section(i).sh_name) == kReleaseSection) {
      return std::string(text_at(contents(i), 0));
    }
  }
  throw ModelError("it is a library, but has no FRIT_PLUGIN");
}

// What the plugin throws is destroyed here, while the plugin's code is still loaded.
void add_operators(const Library& library) {
  auto* entry = reinterpret_cast<Entry*>(dlsym(library.get(), kEntry));
  if (entry == nullptr) fail<ModelError>("it does not export {}", kEntry);
  std::vector<op::OpDef> definitions;
  try {
    entry(definitions);
  } catch (const std::exception& error) {
    fail<ModelError>("making its definitions failed: {}", error.what());
  } catch (...) {
    throw ModelError("making its definitions threw something that is no std::exception");
  }
  op::define(definitions);
}

void open_and_add(const std::filesystem::path& path) {
  // A plugin may load another plugin that it builds on.
  static std::recursive_mutex mutex;
  static std::set<void*> loaded;
  const std::scoped_lock lock(mutex);
  // Given a bare name, dlopen would search other folders for the library.
  Library library(dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL));
  if (!library) throw ModelError(dlerror());
  if (loaded.contains(library.get())) return;
  add_operators(library);
  loaded.insert(library.release());
}

}  // namespace

void load_plugin(const std::filesystem::path& path) {
  const InputFile file(path);
  try {
    const std::string release = release_of(file.read({0, file.size()}));
    if (release != version()) {
      fail<UnsupportedError>(
          "the plugin '{}' was built for Frit {}, but this is Frit {}: rebuild it", path.string(),
          release, version());
    }
    open_and_add(path);
  } catch (const ModelError& error) {
    fail<ModelError>("cannot load the plugin '{}': {}", path.string(), error.what());
  }
}

}  // namespace frit
