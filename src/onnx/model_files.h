// The files of one model while it loads: the ONNX file, and the external data that the ONNX file
// may name.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "frit/model.h"
#include "os/input_file.h"

namespace frit::onnx {

class ModelFiles {
 public:
  using FilePtr = std::shared_ptr<const InputFile>;

  /// Opens the ONNX file.
  explicit ModelFiles(const std::filesystem::path& path);
  /// For a model that is given as bytes. `given` outlives this object.
  explicit ModelFiles(const ExternalData& given);

  /// Null if the model is given as bytes.
  const FilePtr& model() const { return model_; }
  /// The contents of the file at a `location`, if the caller has given them.
  std::optional<std::span<const std::byte>> contents(std::string_view location) const;
  /// The file at a `location` of external data, which is looked up beside the path that was given.
  /// With every link resolved, the data file must lie in that path's folder or in the folder of the
  /// resolved ONNX file. Anything else is a ModelError that names the tensor.
  const FilePtr& data(std::string_view location, std::string_view tensor);

  /// Throws if any of the files was written to since it was opened.
  void expect_unchanged() const;

 private:
  std::filesystem::path folder_;
  FilePtr model_;
  const ExternalData* given_ = nullptr;
  /// The folders that data may lie in, with their links resolved.
  std::vector<std::filesystem::path> allowed_;
  std::map<std::string, FilePtr, std::less<>> data_;  // by location
};

/// The first bytes of a file, as many as tell its format.
std::string head_of(const InputFile& file);

}  // namespace frit::onnx
