// nanobind's own importer does not serve. When `__dlpack__` refuses, that importer goes on to the
// framework's unchecked exports, and it checks neither the version nor whether it got a copy.
#include "dlpack.h"

#include <fmt/core.h>

#include <optional>
#include <vector>

#include "dlpack_format.h"
#include "frit/error.h"

namespace frit::python {
namespace {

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
nb::object request_capsule(nb::handle producer, Access access, std::optional<int> stream) {
  nb::dict keywords;
  if (stream) keywords["stream"] = *stream;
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

// PyTorch exports only the tensors of its current GPU. Gives the context manager that makes the
// GPU of a PyTorch tensor current, or None for any other producer.
nb::object torch_device_scope(nb::handle producer) {
  const nb::object torch = nb::module_::import_("sys").attr("modules").attr("get")("torch");
  const bool is_needed = nb::hasattr(torch, "Tensor") &&
                         nb::isinstance(producer, torch.attr("Tensor")) &&
                         producer.attr("is_cuda").is(Py_True);
  return is_needed ? torch.attr("cuda").attr("device")(producer.attr("device")) : nb::none();
}

nb::object request_from_any_gpu(nb::handle producer, Access access, std::optional<int> stream) {
  nb::object scope;
  try {
    return request_capsule(producer, access, stream);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_BufferError)) throw;
    scope = torch_device_scope(producer);
    if (scope.is_none()) throw;
  }
  const auto leave = [&] { scope.attr("__exit__")(nb::none(), nb::none(), nb::none()); };
  scope.attr("__enter__")();
  nb::object capsule;
  try {
    capsule = request_capsule(producer, access, stream);
  } catch (...) {
    leave();
    throw;
  }
  leave();
  return capsule;
}

// PyTorch negates some views lazily, and exports their memory as if it had not negated them.
bool is_lazily_negated(nb::handle producer) {
  return nb::hasattr(producer, "is_neg") && producer.attr("is_neg")().is(Py_True);
}

nb::object capsule_of(const Role& role, nb::handle producer, Access access,
                      std::optional<int> stream) {
  try {
    if (is_lazily_negated(producer)) {
      role.refuse("has its negative bit set, which DLPack cannot pass on: use resolve_neg()");
    }
    return request_from_any_gpu(producer, access, stream);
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
  if (dtype.lanes != 1 || dtype.bits < 8) return std::nullopt;
  for (const auto& [narrow, code] : kFloat8Codes) {
    if (dtype.code == code && dtype.bits == 8) return narrow;
  }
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
Device device_from_dlpack(const Role& role, nb::dlpack::device device) {
  switch (device.device_type) {
    case nb::device::cpu::value:
    case nb::device::cuda_host::value:
    case nb::device::rocm_host::value: return {};
    case nb::device::cuda::value:
    case nb::device::cuda_managed::value:
      if (device.device_id >= 0) return Device::cuda(device.device_id);
      break;
    default: break;
  }
  role.refuse("is not in the CPU's memory, nor in that of a CUDA device");
}

Tensor tensor_of(const Role& role, const Description& description) {
  const auto& [data, device, rank, element, shape, strides, byte_offset] = description;
  const Device place = device_from_dlpack(role, device);
  const std::optional<DType> dtype = dtype_from_dlpack(element);
  if (!dtype) role.refuse("has a dtype which no tensor can have");
  if (rank < 0 || (rank > 0 && shape == nullptr)) role.refuse("has no valid shape");
  try {
    // Null strides mean row-major.
    return {*dtype,
            {shape, shape + rank},
            data == nullptr ? nullptr : static_cast<std::byte*>(data) + byte_offset,
            {strides, strides == nullptr ? nullptr : strides + rank},
            nullptr,
            place};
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

// Empty unless the object is an unused DLPack capsule.
std::optional<DLPackView> view_in(const Role& role, nb::handle capsule, Access access) {
  if (const auto managed = take_from<Versioned>(capsule)) {
    check_header(role, *managed, access);
    return DLPackView{tensor_of(role, managed->description), managed};
  }
  if (const auto managed = take_from<Unversioned>(capsule)) {
    return DLPackView{tensor_of(role, managed->description), managed};
  }
  return std::nullopt;
}

DLPackView import_for(const Role& role, nb::handle producer, Access access,
                      std::optional<int> stream) {
  if (auto view = view_in(role, capsule_of(role, producer, access, stream), access))
    return std::move(*view);
  role.refuse(
      fmt::format("is a {} whose __dlpack__ gives no unused DLPack capsule", class_name(producer)));
}

}  // namespace

// The CPU's producers refuse any stream, and PyTorch orders nothing unless it is given one. Asking
// for the device first would slow every array of the CPU's, so an array on a GPU is asked twice.
DLPackView import_dlpack(const Role& role, nb::handle producer, Access access) {
  DLPackView view = import_for(role, producer, access, std::nullopt);
  if (view.tensor.device().is_host()) return view;
  return import_for(role, producer, access, kLegacyStream);
}

DLPackView import_capsule(const Role& role, nb::handle capsule) {
  if (auto view = view_in(role, capsule, Access::kRead)) return std::move(*view);
  role.refuse("is no unused DLPack capsule");
}

}  // namespace frit::python
