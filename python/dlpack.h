// The consumer's side of the DLPack protocol, as the Python array API standard defines it.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <memory>

#include "frit/tensor.h"
#include "text.h"

namespace frit::python {

enum class Access : uint8_t { kRead, kWrite };

struct DLPackView {
  Tensor tensor;
  /// Keeps the tensor's memory alive. Releasing the owner calls the producer's deleter, so the
  /// owner must be released under the GIL.
  std::shared_ptr<void> owner;
};

/// Asks `producer.__dlpack__` for its memory. Whatever the producer refuses is an InputError, and
/// so is memory that no tensor can view, or whose changes the producer would not see. Memory on a
/// GPU is ready for work on the legacy default stream, which Frit's calls follow.
DLPackView import_dlpack(const Role& role, nb::handle producer, Access access);

/// Takes over a capsule that its producer has given already, for reading.
DLPackView import_capsule(const Role& role, nb::handle capsule);

}  // namespace frit::python
