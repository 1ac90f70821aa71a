#include "runtime/device.h"

#include "base/ranges.h"
#include "frit/error.h"

namespace frit::runtime {

bool Device::is_present() const {
  try {
    expect_present();
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::vector<Memory> Device::hold(std::span<const PackedConstant> constants) {
  return map_to_vector(constants, [](const PackedConstant& constant) { return constant.memory; });
}

}  // namespace frit::runtime
