// Frit's options, read from a session's provider options.
#pragma once

#include <onnxruntime_cxx_api.h>

#include <string_view>

#include "frit/model.h"

namespace frit::provider {

/// An unknown option or a malformed value is an InputError.
Options read_options(const OrtSessionOptions& session, std::string_view provider_name);

}  // namespace frit::provider
