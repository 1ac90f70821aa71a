#include "cuda/runtime/graph_cache.h"

#include <algorithm>

namespace frit::cuda {
namespace {

// Starting a graph takes about as long as two or three launches.
constexpr int kLeastNodes = 4;
// An executable graph holds some kilobytes of the GPU's memory for each node.
constexpr int kMaxNodes = 8192;
constexpr size_t kMaxGraphs = 256;
// Making a graph costs several times as much as launching its kernels. So a full cache gives up
// only a graph that this many batches have not wanted, and more sizes than it holds do not churn
// it.
constexpr int64_t kStaleAfter = 4096;
constexpr size_t kMaxSeen = 4096;

}  // namespace

bool GraphCache::replay(LaunchBatch& batch, api::Stream stream) {
  if (batch.size() < kLeastNodes) return false;
  ++clock_;
  const auto found = entries_.find(batch.key());
  Entry* entry = found == entries_.end() ? nullptr : &found->second;
  if (entry == nullptr && has_seen(batch.key()) && makes_room(batch.size())) entry = add(batch);
  if (entry == nullptr || !batch.has_launches_of(entry->batch)) return false;

  const CurrentContext cuda(context_);
  for (int i = 0; i < batch.size(); ++i) {
    if (std::ranges::equal(batch.arguments(i), entry->batch.arguments(i))) continue;
    const api::KernelNode node = batch.node(i);
    api::check(cuda->update_kernel_node(entry->executable.get(), entry->nodes[i], &node),
               "update a graph");
    std::ranges::copy(batch.arguments(i), entry->batch.arguments(i).begin());
  }
  entry->last_use = clock_;
  const api::Result result = cuda->launch_graph(entry->executable.get(), stream);
  if (result == api::kOutOfMemory) return false;
  api::check(result, "launch a graph");
  return true;
}

// Many sizes come only once, so a batch gets its graph the second time.
bool GraphCache::has_seen(uint64_t key) {
  if (seen_.size() == kMaxSeen) seen_.clear();
  return !seen_.insert(key).second;
}

bool GraphCache::makes_room(int nodes) {
  std::erase_if(entries_, [&](const auto& each) {
    return each.second.kernel.expired() || clock_ - each.second.last_use > kStaleAfter;
  });
  for (const auto& [key, entry] : entries_) nodes += entry.batch.size();
  return nodes <= kMaxNodes && entries_.size() < kMaxGraphs;
}

// Gives null if the GPU has no memory for the graph.
GraphCache::Entry* GraphCache::add(LaunchBatch& batch) {
  const CurrentContext cuda(context_);
  api::Graph graph = nullptr;
  api::check(cuda->create_graph(&graph, 0), "make a graph");
  Entry entry{.batch = batch,
              .kernel = batch.first_kernel().weak_from_this(),
              .graph = {graph, {&context_}},
              .nodes = std::vector<api::GraphNode>(batch.size())};
  for (int i = 0; i < batch.size(); ++i) {
    const api::KernelNode node = batch.node(i);
    const api::GraphNode* earlier = i > 0 ? &entry.nodes[i - 1] : nullptr;
    api::check(cuda->add_kernel_node(&entry.nodes[i], graph, earlier, i > 0 ? 1 : 0, &node),
               "make a graph");
  }
  api::GraphExec executable = nullptr;
  const api::Result result = cuda->instantiate_graph(&executable, graph, 0);
  if (result == api::kOutOfMemory) return nullptr;
  api::check(result, "make a graph");
  entry.executable = {executable, {&context_}};
  return &entries_.emplace(batch.key(), std::move(entry)).first->second;
}

}  // namespace frit::cuda
