// Recognises what people pass in place of an ONNX file, so that the error can say what to do.
#pragma once

#include <optional>
#include <string_view>

namespace frit::onnx {

/// What a failed download leaves in place of any file. No weights start as these do.
std::optional<std::string_view> describe_failed_download(std::string_view bytes);

/// Such as "an HTML page: ...". It goes by the first bytes alone, so ask it only about a file that
/// has failed to load.
std::optional<std::string_view> describe_other_format(std::string_view bytes);

}  // namespace frit::onnx
