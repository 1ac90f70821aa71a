// The ways to share out a kernel's work among a GPU's threads. Each mapping is one entry.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "cuda/kernels/entries.h"
#include "cuda/llvm/emitter.h"
#include "sym/substitute.h"

namespace frit::cuda {

class Mapping {
 public:
  virtual ~Mapping() = default;

  virtual Emitter::Bounds bounds() const = 0;
  /// How to launch the entry, or nothing if the sizes are better left to a later mapping. The
  /// caller fills in `entry` and `threads`.
  virtual std::optional<Geometry> geometry(const sym::Bindings& sizes) const = 0;
  /// Emits the entry's body.
  virtual void emit(Emitter& emitter) const = 0;
};

using MappingPtr = std::unique_ptr<Mapping>;

/// Where a block loops over its work, a grid has at most this many blocks. That is still a thousand
/// times what a GPU runs at once.
inline constexpr int64_t kMaxLoopingBlocks = int64_t{1} << 20;

/// Each thread takes a run of outer points through all the stages by itself. Null unless the stages
/// have no axes of their own, and are maps, windows or an update.
MappingPtr map_to_threads(const loop::Kernel& kernel);

/// A *team* of threads takes each outer point. Any kernel without an update can run so.
MappingPtr map_to_teams(loop::Kernel kernel);

/// Each block takes a tile of a contraction. The largest tile comes first, and none suits all
/// sizes.
std::vector<MappingPtr> map_to_tiles(const loop::Kernel& kernel);

/// Each block takes a tile of queries past all the keys, with a running softmax.
MappingPtr map_attention(const loop::Kernel& kernel);

}  // namespace frit::cuda
