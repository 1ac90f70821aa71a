// What DLPack's capsules hold.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <array>
#include <cstdint>
#include <utility>

#include "frit/dtype.h"

namespace frit::python {

using Description = nanobind::dlpack::dltensor;

// Minor versions only add dtypes and devices, which are checked anyway.
inline constexpr uint32_t kMajorVersion = 1;
inline constexpr uint32_t kMinorVersion = 1;

inline constexpr uint64_t kIsReadOnly = 1;
inline constexpr uint64_t kIsCopied = 2;

/// The value of the keyword `stream` that means CUDA's legacy default stream.
inline constexpr int kLegacyStream = 1;

/// DLPack's codes for the 8-bit floats. DLPack packs the narrower dtypes, which Frit does not.
inline constexpr auto kFloat8Codes = std::to_array<std::pair<DType, uint8_t>>({
    {DType::kFloat8E4M3FN, 10},
    {DType::kFloat8E4M3FNUZ, 11},
    {DType::kFloat8E5M2, 12},
    {DType::kFloat8E5M2FNUZ, 13},
    {DType::kFloat8E8M0, 14},
});

/// What a capsule points to, from DLPack 1.0 on. Later major versions keep the fields before
/// `flags`, so that a consumer can still release a tensor that it cannot read.
struct Versioned {
  static constexpr const char* kName = "dltensor_versioned";
  static constexpr const char* kUsedName = "used_dltensor_versioned";

  uint32_t major_version;
  uint32_t minor_version;
  void* context;
  void (*deleter)(Versioned*);
  uint64_t flags;
  Description description;
};

/// What a capsule points to before DLPack 1.0. With no flags, a producer has to refuse a tensor
/// that it cannot share.
struct Unversioned {
  static constexpr const char* kName = "dltensor";
  static constexpr const char* kUsedName = "used_dltensor";

  Description description;
  void* context;
  void (*deleter)(Unversioned*);
};

}  // namespace frit::python
