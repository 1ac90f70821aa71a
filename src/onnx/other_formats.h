// Recognises what people pass in place of an ONNX file, so that the error can say what to do.
#pragma once

#include <optional>
#include <string_view>

namespace frit::onnx {

/// Describes the bytes if they are what a failed download leaves in place of any file. No weights
/// start as a failed download does.
std::optional<std::string_view> describe_failed_download(std::string_view bytes);

/// Describes the file's format, such as "an HTML page: ...". The answer rests on the first bytes
/// alone, so ask only about a file that has failed to load.
std::optional<std::string_view> describe_other_format(std::string_view bytes);

}  // namespace frit::onnx
