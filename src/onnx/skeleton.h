// Reads an ONNX file but for its weights, so that loading need not hold all the weights in memory.
#pragma once

#include <cstdint>
#include <string>

#include "os/input_file.h"

namespace frit::onnx {

/// In a skeleton's TensorProto, these two fields say where in the file the tensor's `raw_data`
/// lies. The two fields have the highest numbers that a field can have, which ONNX will never
/// reach.
inline constexpr uint32_t kRawOffsetField = (1U << 29) - 2, kRawBytesField = (1U << 29) - 1;

/// The file's ModelProto, with kRawOffsetField and kRawBytesField in the place of each large
/// `raw_data`.
std::string read_skeleton(const InputFile& file);

}  // namespace frit::onnx
