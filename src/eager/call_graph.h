// A single call as a graph of one node, between the casts that promotion and `out` need. The
// graph's sizes, strides and numbers are unknown, so that one compilation serves every call that
// differs in those alone.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "eager/checked_call.h"
#include "jit/module.h"

namespace frit::eager {

/// How results reach the caller's memory.
enum class Delivery : uint8_t {
  kDirect,
  kStaged,  // through the workspace, once every operand has been read
};

struct CallModule {
  std::shared_ptr<jit::Module> module;
  /// The arguments for the parameters of the module's graph: the magnitudes of the strides that the
  /// graph does not know.
  std::vector<int64_t> sizes;
};

/// Gives the call's module, from a cache that the whole process shares. With no `results`, the
/// graph allocates its own results.
CallModule module_for(const CheckedCall& call, std::span<const Tensor> results, Delivery delivery);

}  // namespace frit::eager
