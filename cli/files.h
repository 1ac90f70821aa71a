// Tensors and text in files.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "frit/model.h"

namespace frit::cli {

/// Reads an ONNX tensor if the name ends in .pb, and a NumPy array otherwise. The array's raw bytes
/// get the dtype of the model's input `name`.
Tensor read_tensor(const std::filesystem::path& path, const Model& model, const std::string& name);
/// Reads the arrays of a .npz file, by their names.
Inputs read_archive(const std::filesystem::path& path, const Model& model);

void write_text(const std::filesystem::path& path, std::string_view text);

/// Writes each output to a .npy file of its own, directly in `directory` whatever the output's name
/// holds. Returns the files, in the outputs' order.
std::vector<std::filesystem::path> write_outputs(const std::filesystem::path& directory,
                                                 std::span<const Output> outputs);

}  // namespace frit::cli
