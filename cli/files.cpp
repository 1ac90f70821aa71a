#include "files.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <fstream>
#include <optional>
#include <set>
#include <system_error>
#include <utility>

#include "npy.h"
#include "npz.h"

namespace frit::cli {
namespace {

// File systems allow 255 bytes, and the name still needs room for a counter and ".npy".
constexpr size_t kLongestStem = 200;

[[noreturn]] void fail_to(std::string_view action, const std::filesystem::path& path) {
  const int code = errno;
  throw std::system_error(code, std::generic_category(),
                          fmt::format("cannot {} '{}'", action, path.string()));
}

// A regular file's modification time and size, which a write changes. Empty for any other file,
// since a pipe's time moves as the pipe is filled.
std::optional<std::pair<std::filesystem::file_time_type, uintmax_t>> version_of(
    const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return std::nullopt;
  return std::pair(std::filesystem::last_write_time(path, ignored),
                   std::filesystem::file_size(path, ignored));
}

// Reads to the end without asking for the size, which a pipe does not have.
std::string read_file(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string contents;
  std::array<char, 1 << 16> block;
  while (file) {
    file.read(block.data(), block.size());
    contents.append(block.data(), file.gcount());
  }
  if (!file.eof()) fail_to("read", path);
  return contents;
}

std::string safe_stem(std::string_view name) {
  std::string stem(name.substr(0, kLongestStem));
  for (char& c : stem) {
    if (std::isalnum(static_cast<unsigned char>(c)) == 0 && c != '.' && c != '-') c = '_';
  }
  // A file whose name starts with '.' would be hidden, and a leading '-' looks like an option.
  if (stem.empty() || stem.front() == '.' || stem.front() == '-') stem.insert(0, 1, '_');
  return stem;
}

template <typename Parse>
auto parse_file(const std::filesystem::path& path, const Parse& parse) {
  const auto version = version_of(path);
  std::string contents = read_file(path);
  try {
    if (version_of(path) != version) throw InputError("it changed while it was being read");
    return parse(std::move(contents));
  } catch (const Error& error) {
    throw InputError(fmt::format("cannot read '{}': {}", path.string(), error.what()));
  }
}

std::optional<DType> input_dtype(const Model& model, const std::string& name) {
  for (const auto* inputs : {&model.inputs(), &model.overridable_initializers()}) {
    const auto found = std::ranges::find(*inputs, name, &TensorInfo::name);
    if (found != inputs->end()) return found->dtype;
  }
  for (const ContainerInfo& container : model.input_containers()) {
    if (container.element.name == name) return container.element.dtype;
  }
  return std::nullopt;
}

}  // namespace

Tensor read_tensor(const std::filesystem::path& path, const Model& model, const std::string& name) {
  return parse_file(path, [&](std::string contents) {
    if (path.extension() == ".pb") return read_onnx_tensor(std::as_bytes(std::span(contents)));
    if (path.extension() == ".npz")
      throw InputError("a .npz file names its inputs, so give it without NAME=");
    return parse_npy(std::move(contents), input_dtype(model, name));
  });
}

Inputs read_archive(const std::filesystem::path& path, const Model& model) {
  return parse_file(path, [&](std::string archive) {
    Inputs inputs;
    for (auto& [name, contents] : unzip_arrays(std::move(archive))) {
      try {
        inputs.emplace(name, parse_npy(std::move(contents), input_dtype(model, name)));
      } catch (const Error& error) {
        throw InputError(fmt::format("as to its array '{}', {}", name, error.what()));
      }
    }
    return inputs;
  });
}

std::vector<std::filesystem::path> write_outputs(const std::filesystem::path& directory,
                                                 std::span<const Output> outputs) {
  std::error_code failure;
  std::filesystem::create_directories(directory, failure);
  if (failure)
    throw std::system_error(failure, fmt::format("cannot make '{}'", directory.string()));

  // A name that is safe as it stands keeps its file, even if another name becomes the same when
  // cleaned.
  std::set<std::string> taken;
  for (const Output& output : outputs) taken.insert(output.name);

  std::vector<std::filesystem::path> paths;
  for (const auto& [name, tensor] : outputs) {
    std::string stem = safe_stem(name);
    for (int copy = 2; stem != name && !taken.insert(stem).second; ++copy) {
      stem = fmt::format("{}-{}", safe_stem(name), copy);
    }
    paths.push_back(directory / (stem + ".npy"));
    std::ofstream file(paths.back(), std::ios::binary);
    write_npy(file, tensor);
    file.close();
    if (!file) fail_to("write", paths.back());
  }
  return paths;
}

void write_text(const std::filesystem::path& path, std::string_view text) {
  std::ofstream file(path);
  file << text << std::flush;
  if (!file) {
    throw std::system_error(errno, std::generic_category(),
                            fmt::format("cannot write '{}'", path.string()));
  }
}

}  // namespace frit::cli
