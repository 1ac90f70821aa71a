#include "cuda/runtime/launch_batch.h"

#include "tensor/random_keys.h"

namespace frit::cuda {
namespace {

uint64_t hash_in(uint64_t key, uint64_t word) {
  return scramble((key ^ word) + kRandomStride, [](uint64_t literal) { return literal; });
}

}  // namespace

void LaunchBatch::add(const runtime::Queue::Request& request, const Parameters& parameters) {
  const auto& kernel = static_cast<const CudaKernel&>(request.kernel);
  const runtime::Partition& partition = request.bound.partition;
  if (launches_.empty()) first_kernel_ = &kernel;
  const size_t first = arguments_.size();
  key_ = hash_in(key_, kernel.number());
  for (const std::byte* buffer : request.buffers) arguments_.push_back(api::address_of(buffer));
  for (const int64_t size : request.bound.sizes) {
    arguments_.push_back(size);
    key_ = hash_in(key_, size);
  }
  const auto& [scratch, status, first_fault, polls, team] = parameters;
  arguments_.insert(arguments_.end(), {scratch, status});
  for (const int64_t number : {first_fault, polls, team}) arguments_.push_back(number);
  launches_.push_back({.kernel = kernel.number(),
                       .function = kernel.function(partition.block.entry),
                       .blocks = static_cast<unsigned>(partition.workers),
                       .threads = static_cast<unsigned>(partition.block.threads),
                       .shared_bytes = static_cast<unsigned>(partition.block.shared_bytes),
                       .first_argument = first,
                       .argument_count = arguments_.size() - first});
}

void LaunchBatch::clear() {
  launches_.clear();
  arguments_.clear();
  key_ = 0;
}

std::span<uint64_t> LaunchBatch::arguments(int launch) {
  const Record& record = launches_[launch];
  return std::span(arguments_).subspan(record.first_argument, record.argument_count);
}

api::KernelNode LaunchBatch::node(int launch) {
  pointers_.clear();
  for (uint64_t& argument : arguments(launch)) pointers_.push_back(&argument);
  const Record& record = launches_[launch];
  return {.function = record.function,
          .blocks_x = record.blocks,
          .threads_x = record.threads,
          .shared_bytes = record.shared_bytes,
          .arguments = pointers_.data()};
}

}  // namespace frit::cuda
