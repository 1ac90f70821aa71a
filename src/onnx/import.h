// From an ONNX file to a draft.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "graph/draft.h"
#include "graph/registry.h"

namespace frit::onnx {

/// The draft refers to nothing in the file, and only its constants have estimates. Types and shapes
/// of inner values are ignored: files often have them wrong.
graph::Draft import_file(const std::filesystem::path& path, const graph::Registry& registry);

/// The same for a model that has no external data.
graph::Draft import_bytes(std::span<const std::byte> bytes, const graph::Registry& registry);

}  // namespace frit::onnx
