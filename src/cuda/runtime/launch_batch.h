// Launches that follow one another with nothing in between, as plain data.
#pragma once

#include <span>
#include <vector>

#include "cuda/runtime/cuda_kernel.h"

namespace frit::cuda {

class LaunchBatch {
 public:
  void add(const runtime::Queue::Request& request, const Parameters& parameters);
  void clear();

  int size() const { return static_cast<int>(launches_.size()); }
  /// A hash of the kernels and their sizes, which leaves addresses out.
  uint64_t key() const { return key_; }
  const CudaKernel& first_kernel() const { return *first_kernel_; }
  /// Whether the batches differ at most in their arguments.
  bool has_launches_of(const LaunchBatch& other) const { return launches_ == other.launches_; }

  std::span<uint64_t> arguments(int launch);
  /// The launch as the driver takes it, until the batch is used again.
  api::KernelNode node(int launch);

 private:
  struct Record {
    uint64_t kernel = 0;
    api::Function function = nullptr;
    unsigned blocks = 0;
    unsigned threads = 0;
    unsigned shared_bytes = 0;
    size_t first_argument = 0;
    size_t argument_count = 0;

    friend bool operator==(const Record&, const Record&) = default;
  };

  std::vector<Record> launches_;
  std::vector<uint64_t> arguments_;
  uint64_t key_ = 0;
  const CudaKernel* first_kernel_ = nullptr;
  std::vector<void*> pointers_;  // to the arguments of one launch
};

}  // namespace frit::cuda
