// Replays batches of launches as CUDA graphs, which start with one call of the driver.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "cuda/runtime/launch_batch.h"

namespace frit::cuda {

/// A graph serves the batches that have its kernels and sizes. Each replay compares every argument
/// and updates the nodes that differ, so a graph never runs with a stale address.
class GraphCache {
 public:
  explicit GraphCache(const GpuContext& context) : context_(context) {}

  /// Returns false, and launches nothing, if the batch is better launched kernel by kernel.
  bool replay(LaunchBatch& batch, api::Stream stream);

 private:
  struct Entry {
    /// What the executable graph holds now.
    LaunchBatch batch;
    /// Expires with the model.
    std::weak_ptr<const CudaKernel> kernel;
    /// An update names a node of the original graph, so the original stays.
    OwnedHandle<api::Graph, &api::Functions::destroy_graph> graph;
    std::vector<api::GraphNode> nodes;
    OwnedHandle<api::GraphExec, &api::Functions::destroy_graph_exec> executable;
    int64_t last_use = 0;
  };

  bool has_seen(uint64_t key);
  bool makes_room(int nodes);
  Entry* add(LaunchBatch& batch);

  const GpuContext& context_;
  std::map<uint64_t, Entry> entries_;
  std::set<uint64_t> seen_;
  int64_t clock_ = 0;
};

}  // namespace frit::cuda
