// From an ONNX file to a draft.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

#include "graph/draft.h"
#include "graph/registry.h"

namespace frit::onnx {

/// A borrowed weight is hashed during the import, and read when it is needed. So a weight that is
/// about to be packed is never in memory twice, and a weight that a cache has is never copied.
enum class Weights : uint8_t { kCopied, kBorrowed };

/// Reads an ONNX file. Of the draft's values, only the constants have types. The types and shapes
/// that the file declares for inner values are ignored, since they are often wrong.
graph::Draft import_file(const std::filesystem::path& path, const graph::Registry& registry,
                         Weights weights = Weights::kCopied);

/// Reads a model from memory, as `import_file` reads a file. Only external data is borrowed.
graph::Draft import_bytes(std::span<const std::byte> bytes, const graph::Registry& registry,
                          const ExternalData& external_data = {},
                          Weights weights = Weights::kCopied);

}  // namespace frit::onnx
