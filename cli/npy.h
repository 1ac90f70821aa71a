// NumPy's .npy format. The format has no bfloat16, so that dtype is stored as ml_dtypes stores it:
// as "V2", two raw bytes.
#pragma once

#include <iosfwd>
#include <string>

#include "frit/tensor.h"

namespace frit::cli {

/// Views the array in a file's contents, which the result then owns. Takes format versions 1 to 3,
/// either byte order and either axis order; anything malformed is an InputError.
Tensor parse_npy(std::string contents);

/// Writes a contiguous tensor.
void write_npy(std::ostream& stream, const Tensor& tensor);

}  // namespace frit::cli
