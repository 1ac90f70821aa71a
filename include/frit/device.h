// Where memory lies, and where kernels run.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "frit/export.h"

namespace frit {

/// The host, or one of its GPUs. A `Device` is only a name: making one opens no driver.
class FRIT_API Device {
 public:
  enum class Kind : uint8_t { kCpu, kCuda };

  /// The host.
  Device() = default;
  /// "cpu", "cuda:1", or "cuda" for "cuda:0". Any other name is an InputError.
  Device(std::string_view name);
  Device(const char* name) : Device(std::string_view(name)) {}
  /// `index` counts the GPUs as CUDA's driver does. A negative index is an InputError.
  static Device cuda(int index = 0);

  Kind kind() const { return kind_; }
  int index() const { return index_; }
  bool is_host() const { return kind_ == Kind::kCpu; }
  /// "cpu", or a name such as "cuda:0".
  std::string name() const;
  /// "cpu" or "cuda", which is what an operator's row names.
  std::string_view target() const { return is_host() ? "cpu" : "cuda"; }

  friend auto operator<=>(const Device&, const Device&) = default;

 private:
  Kind kind_ = Kind::kCpu;
  int index_ = 0;
};

/// Gives back to the driver the memory that Frit keeps on a GPU for later calls. Does nothing for
/// the host.
FRIT_API void release_idle_memory(Device device);

}  // namespace frit
