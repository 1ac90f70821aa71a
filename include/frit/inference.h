// What a model's graph implies about its outputs, beyond what the file declares.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <vector>

#include "frit/export.h"
#include "frit/model.h"

namespace frit {

/// The outputs that are plain tensors, with the dtypes and shapes that follow from the declared
/// inputs. A size that is no number is an input's name for it, or else text for people. Nothing is
/// compiled, and an output whose dtype does not follow is left out.
FRIT_API std::vector<TensorInfo> infer_outputs(const std::filesystem::path& path);
FRIT_API std::vector<TensorInfo> infer_outputs(std::span<const std::byte> bytes);

}  // namespace frit
