// From an ONNX file to a draft.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

#include "graph/draft.h"
#include "graph/registry.h"

namespace frit::onnx {

/// A borrowed weight is hashed now and read when it is needed. So one that is about to be packed is
/// never in memory twice, and one that a cache has is never copied.
enum class Weights : uint8_t { kCopied, kBorrowed };

/// Only the draft's constants have estimates. Types and shapes of inner values are ignored: files
/// often have them wrong.
graph::Draft import_file(const std::filesystem::path& path, const graph::Registry& registry,
                         Weights weights = Weights::kCopied);

/// The same for a model that has no external data.
graph::Draft import_bytes(std::span<const std::byte> bytes, const graph::Registry& registry);

}  // namespace frit::onnx
