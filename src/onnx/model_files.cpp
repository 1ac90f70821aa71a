#include "onnx/model_files.h"

#include <algorithm>

#include "base/fail.h"
#include "base/ranges.h"
#include "onnx/other_formats.h"

namespace frit::onnx {
namespace {

namespace fs = std::filesystem;

// Some exporters write a file for each tensor, and a process often may open only 1,024 in all.
constexpr size_t kMostOpenFiles = 32;

// Of the other formats' signatures, a tar archive's lies furthest in, within the first block.
constexpr int64_t kHeadBytes = 512;

bool lies_in(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

}  // namespace

// In the Hugging Face cache, a model and its data are both links into one folder of blobs.
ModelFiles::ModelFiles(const fs::path& path)
    : folder_(path.parent_path()), model_(std::make_shared<const InputFile>(path)) {
  // A path that does not resolve, such as the path of a file with no name left, allows no folder.
  std::error_code ignored;
  allowed_ = {fs::canonical(folder_ / ".", ignored), fs::canonical(path, ignored).parent_path()};
  std::erase(allowed_, fs::path());
}

ModelFiles::ModelFiles(const ExternalData& given) : folder_(given.folder), given_(&given) {
  std::error_code ignored;
  allowed_ = {fs::canonical(folder_, ignored)};
  std::erase(allowed_, fs::path());
}

std::optional<std::span<const std::byte>> ModelFiles::contents(std::string_view location) const {
  if (given_ == nullptr) return std::nullopt;
  const auto found = given_->files.find(location);
  return found == given_->files.end() ? std::nullopt : std::optional(found->second);
}

const ModelFiles::FilePtr& ModelFiles::data(std::string_view location, std::string_view tensor) {
  if (const auto known = data_.find(location); known != data_.end()) return known->second;
  const auto refuse = [&](const fs::path& place, std::string_view reason) {
    fail<ModelError>("tensor '{}' has its data in '{}', which {}", tensor, place.string(), reason);
  };
  const fs::path relative(location);
  if (!model_ && folder_.empty()) refuse(relative, "is not among the files that were given");
  if (location.empty() || contains(location, '\0') || relative.is_absolute() ||
      contains(relative, "..")) {
    refuse(relative, "is not inside the model's folder");
  }
  const fs::path path = folder_ / relative;
  std::error_code error;
  const fs::path resolved = fs::canonical(path, error);
  if (error == std::errc::no_such_file_or_directory || error == std::errc::not_a_directory) {
    refuse(path, "is missing");
  }
  if (error) refuse(path, "cannot be read: " + error.message());
  if (std::ranges::none_of(allowed_,
                           [&](const fs::path& each) { return lies_in(resolved, each); })) {
    refuse(path, "is not inside the model's folder: a link leads out of it");
  }

  const auto file = std::make_shared<InputFile>(resolved);
  if (const auto download = describe_failed_download(head_of(*file))) {
    refuse(path, fmt::format("is {}", *download));
  }
  if (data_.size() >= kMostOpenFiles) file->close();
  return data_.emplace(location, file).first->second;
}

void ModelFiles::expect_unchanged() const {
  if (model_) model_->expect_unchanged();
  for (const auto& [location, file] : data_) file->expect_unchanged();
}

std::string head_of(const InputFile& file) {
  return file.read({0, std::min(file.size(), kHeadBytes)});
}

}  // namespace frit::onnx
