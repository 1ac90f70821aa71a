// Reads any bytes as a .npy file. A tensor that is read must lie within those bytes.
#include <cstdint>
#include <string>

#include "frit/error.h"
#include "npy.h"
#include "tensor/tensor.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer gives the name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    frit::dense_copy(frit::cli::parse_npy(std::string(data, data + size)));
  } catch (const frit::InputError&) {
    return 0;
  }
  return 0;
}
