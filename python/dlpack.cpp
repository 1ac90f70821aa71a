// nanobind's own importer does not serve. When `__dlpack__` refuses, that importer goes on to the
// framework's unchecked exports, and it checks neither the version nor whether it got a copy.
#include "dlpack.h"

#include <fmt/core.h>
#include <nanobind/ndarray.h>

#include <optional>
#include <vector>

#include "frit/error.h"

namespace frit::python {
namespace {

using Description = nb::dlpack::dltensor;

// Minor versions only add dtypes and devices, which are checked anyway.
constexpr uint32_t kMajorVersion = 1;
constexpr uint32_t kMinorVersion = 1;

constexpr uint64_t kIsReadOnly = 1;
constexpr uint64_t kIsCopied = 2;

// What a capsule points to, from DLPack 1.0 on. Later major versions keep the fields before
// `flags`, so that a consumer can still release a tensor that it cannot read.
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

// What a capsule points to before DLPack 1.0. With no flags, a producer has to refuse a tensor that
// it cannot share.
struct Unversioned {
  static constexpr const char* kName = "dltensor";
  static constexpr const char* kUsedName = "used_dltensor";

  Description description;
  void* context;
  void (*deleter)(Unversioned*);
};

// Takes over the capsule's tensor, or gives null if the capsule is of another kind. Renaming the
// capsule stops the capsule from calling the deleter itself.
template <typename Managed>
std::shared_ptr<Managed> take_from(nb::handle capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), Managed::kName) == 0) return nullptr;
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::kName));
  PyCapsule_SetName(capsule.ptr(), Managed::kUsedName);
  return {managed, [](Managed* taken) {
            if (taken->deleter != nullptr) taken->deleter(taken);
          }};
}

// A producer that is older than a keyword raises TypeError, so the keywords are dropped one by one,
// the newest first.
nb::object request_capsule(nb::handle producer, Access access) {
  nb::dict keywords;
  keywords["max_version"] = nb::make_tuple(kMajorVersion, kMinorVersion);
  if (access == Access::kWrite) keywords["copy"] = false;
  while (true) {
    try {
      return producer.attr("__dlpack__")(**keywords);
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_TypeError) || keywords.empty()) throw;
      keywords.attr("popitem")();
    }
  }
}

// PyTorch negates some views lazily, and exports their memory as if it had not negated them.
bool is_lazily_negated(nb::handle producer) {
  return nb::hasattr(producer, "is_neg") && producer.attr("is_neg")().is(Py_True);
}

nb::object capsule_of(const Role& role, nb::handle producer, Access access) {
  try {
    if (is_lazily_negated(producer)) {
      role.refuse("has its negative bit set, which DLPack cannot pass on: use resolve_neg()");
    }
    return request_capsule(producer, access);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    role.refuse(fmt::format("is a {} that refuses to share its memory by DLPack{}: {}",
                            class_name(producer), access == Access::kWrite ? " for writing" : "",
                            nb::repr(error.value()).c_str()));
  }
}

std::optional<DType> dtype_from_dlpack(nb::dlpack::dtype dtype) {
  using Code = nb::dlpack::dtype_code;
  const auto sized = [&](const char* kind) {
    return dtype_from_name(fmt::format("{}{}", kind, dtype.bits));
  };
  if (dtype.lanes != 1) return std::nullopt;
  switch (static_cast<Code>(dtype.code)) {
    case Code::Int: return sized("int");
    case Code::UInt: return sized("uint");
    case Code::Float: return sized("float");
    case Code::Bfloat: return sized("bfloat");
    case Code::Bool: return dtype.bits == 8 ? std::optional(DType::kBool) : std::nullopt;
    default: return std::nullopt;
  }
}

// Memory that is pinned for a GPU is still the CPU's memory.
bool is_host_memory(int32_t device) {
  return device == nb::device::cpu::value || device == nb::device::cuda_host::value ||
         device == nb::device::rocm_host::value;
}

Tensor tensor_of(const Role& role, const Description& description) {
  const auto& [data, device, rank, element, shape, strides, byte_offset] = description;
  if (!is_host_memory(device.device_type)) role.refuse("is not in the CPU's memory");
  const std::optional<DType> dtype = dtype_from_dlpack(element);
  if (!dtype) role.refuse("has a dtype which no tensor can have");
  if (rank < 0 || (rank > 0 && shape == nullptr)) role.refuse("has no valid shape");
  try {
    // Null strides mean row-major.
    return {*dtype,
            {shape, shape + rank},
            data == nullptr ? nullptr : static_cast<std::byte*>(data) + byte_offset,
            {strides, strides == nullptr ? nullptr : strides + rank}};
  } catch (const InputError& error) {
    role.refuse(fmt::format("is invalid: {}", error.what()));
  }
}

void check_header(const Role& role, const Versioned& managed, Access access) {
  if (managed.major_version != kMajorVersion) {
    role.refuse(fmt::format("comes in DLPack version {}.{}, but Frit reads only version {}",
                            managed.major_version, managed.minor_version, kMajorVersion));
  }
  if (access == Access::kRead) return;
  if ((managed.flags & kIsReadOnly) != 0) role.refuse("is read-only, so it is not for writing");
  if ((managed.flags & kIsCopied) != 0) {
    role.refuse("gives only a copy of its memory by DLPack, so it is not for writing");
  }
}

}  // namespace

DLPackView import_dlpack(const Role& role, nb::handle producer, Access access) {
  const nb::object capsule = capsule_of(role, producer, access);
  if (const auto managed = take_from<Versioned>(capsule)) {
    check_header(role, *managed, access);
    return {tensor_of(role, managed->description), managed};
  }
  if (const auto managed = take_from<Unversioned>(capsule)) {
    return {tensor_of(role, managed->description), managed};
  }
  role.refuse(
      fmt::format("is a {} whose __dlpack__ gives no unused DLPack capsule", class_name(producer)));
}

}  // namespace frit::python
