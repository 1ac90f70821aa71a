// A kernel as a GPU runs it. One kernel becomes a module of PTX with a few *entries*, which share
// out the same work among threads in different ways. The sizes of a launch choose the entry.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "loop/ir.h"
#include "target/target.h"

namespace frit::cuda {

/// The oldest GPUs that the code runs on. The driver compiles the same PTX for any later GPU.
inline constexpr int kLeastComputeCapability = 80;
/// The most dynamic shared memory that a launch asks for. Every such GPU gives a block this much.
inline constexpr int64_t kMaxSharedBytes = int64_t{96} << 10;

/// Memory that the host and the kernels of a call both address.
struct Status {
  /// A failed check stores `Parameters::first_fault` plus the check's fault here, unless the word
  /// is already other than 0. The kernel goes on, and stays inside its buffers.
  int32_t fault = 0;
  /// The host sets this word to make a kernel that polls end early.
  int32_t is_stopped = 0;
};

/// An entry takes a device address for each buffer that is not scratch, then the kernel's sizes,
/// and then these members in order. Each parameter has 8 bytes.
struct Parameters {
  /// The device address of `Geometry::scratch_bytes` for each block, aligned to 16 bytes.
  uint64_t scratch = 0;
  /// The device address of a `Status`.
  uint64_t status = 0;
  int64_t first_fault = 1;
  /// Whether the kernel polls `Status::is_stopped`, which costs microseconds in each block. A
  /// kernel that stops leaves its results unwritten.
  int64_t polls = 0;
  /// `Geometry::team`.
  int64_t team = 1;
};

/// How to launch a kernel at some sizes. The grid and the blocks have one dimension.
struct Geometry {
  int entry = 0;
  int64_t blocks = 1;
  int threads = 1;
  int64_t shared_bytes = 0;
  /// The global memory that each block needs, if its scratch does not fit in shared memory.
  int64_t scratch_bytes = 0;
  /// How many threads work on one point of the outer axes.
  int64_t team = 1;
};

class Mapping;

/// The entries of one kernel. Making them is cheap, and any number of threads may use them at once.
class Entries {
 public:
  /// The kernel comes from `CudaScheduler`. Too many parameters are an UnsupportedError.
  explicit Entries(const loop::Kernel& kernel);
  Entries(const Entries&) = delete;
  Entries& operator=(const Entries&) = delete;
  ~Entries();

  int count() const;
  /// The entry's name in the module.
  std::string name(int entry) const;
  /// The geometry depends on the sizes alone, and so do the bits of the results.
  Geometry geometry(std::span<const int64_t> sizes) const;
  /// The module, which is PTX for `Listing::kAssembly`. The text depends on the kernel alone.
  std::string generate(target::Listing listing) const;

 private:
  loop::Kernel kernel_;
  std::vector<std::unique_ptr<Mapping>> mappings_;
};

}  // namespace frit::cuda
