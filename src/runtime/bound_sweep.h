// A sweep with one call's numbers filled in: which rows each launch computes in each band.
//
// The last launch's rows are divided into *parts*, each of which one thread takes band by band.
// From one band to the next, a passing array keeps the rows that windows will read again. So only
// the rows at the border between two parts are computed twice.
#pragma once

#include <span>
#include <vector>

#include "exec/execution_plan.h"
#include "runtime/bound_launch.h"

namespace frit::runtime {

struct BoundSweep {
  /// The rows of a passing array that a thread holds during one band.
  struct HeldRows {
    int64_t first_row = 0;
    /// So many rows from `first_row` on are left from the band before.
    int64_t kept_rows = 0;
  };
  struct Band {
    std::vector<BoundLaunch> launches;  // for each member
    std::vector<HeldRows> held;         // for each passing array
  };
  struct Buffer {
    int64_t offset = 0;  // in a thread's workspace
    int64_t row_bytes = 0;
  };

  /// Empty if the launches run one after the other, each over all its rows.
  std::vector<std::vector<Band>> parts;
  std::vector<Buffer> buffers;  // for each passing array
  int workers = 1;
  /// Each worker has a workspace in the arena, which starts with the launches' scratch.
  int64_t workspace_bytes = 0;
  int64_t workspace_offset = 0;

  bool has_bands() const { return !parts.empty(); }
};

/// What a call has worked out for its whole launches and arrays.
struct SweepSetting {
  const exec::ExecutionPlan& plan;
  const LoadedKernels& kernels;
  const sym::Bindings& sizes;
  std::span<const int64_t> array_bytes;
  std::span<const int64_t> launch_work;
  int threads = 1;
};

/// The result has no bands if bands would gain nothing at these sizes.
BoundSweep bind_sweep(const exec::Sweep& sweep, const SweepSetting& setting, LaunchBinder& binder);

}  // namespace frit::runtime
