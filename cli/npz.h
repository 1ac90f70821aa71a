// NumPy's .npz format: a ZIP archive with a .npy file for each array.
#pragma once

#include <map>
#include <string>

namespace frit::cli {

/// The contents of each .npy file in an archive, by its array's name. Anything malformed is an
/// InputError.
std::map<std::string, std::string> unzip_arrays(std::string archive);

}  // namespace frit::cli
