// NumPy's .npy format. The format has no bfloat16 and no narrow dtypes, so those are stored as
// ml_dtypes stores them: as "V2" and "V1", raw bytes.
#pragma once

#include <iosfwd>
#include <optional>
#include <string>

#include "frit/tensor.h"

namespace frit::cli {

/// Views the array in a file's contents, which the result then owns. Takes format versions 1 to 3,
/// either byte order and either axis order; anything malformed is an InputError. Raw single bytes
/// have the dtype `expected`, which has to be a narrow one.
Tensor parse_npy(std::string contents, std::optional<DType> expected = {});

/// Writes a contiguous tensor. A string that ends in a zero byte is an error, since NumPy would
/// drop that byte.
void write_npy(std::ostream& stream, const Tensor& tensor);

}  // namespace frit::cli
