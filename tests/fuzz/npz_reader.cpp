// Reads any bytes as a .npz file.
#include <cstdint>
#include <string>

#include "frit/error.h"
#include "npy.h"
#include "npz.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer gives the name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    for (const auto& [name, contents] : frit::cli::unzip_arrays(std::string(data, data + size))) {
      frit::cli::parse_npy(contents, frit::DType::kInt4);
    }
  } catch (const frit::InputError&) {
    return 0;
  }
  return 0;
}
