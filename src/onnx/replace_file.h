// Writing a file so that no reader ever sees a part of it.
#pragma once

#include <filesystem>
#include <string_view>

namespace frit::onnx {

/// If it fails, a file that was there stays as it was. A missing folder is a FileNotFoundError, a
/// full disk a ResourceError, and any other place that cannot be written an InputError.
void replace_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace frit::onnx
