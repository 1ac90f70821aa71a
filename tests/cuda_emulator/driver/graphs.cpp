// Graphs, whether captured from streams or built node by node.
#include <algorithm>
#include <queue>

#include "driver/driver.h"
#include "driver/modules.h"
#include "driver/streams.h"

namespace emulator {
namespace {

thread_local CUstreamCaptureMode thread_capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

// A node's handle is its graph's handle, followed by its index in this many bits.
constexpr int kNodeIndexBits = 24;

CUgraphNode node_handle(CUgraph graph, size_t index) {
  return reinterpret_cast<CUgraphNode>(reinterpret_cast<uintptr_t>(graph) << kNodeIndexBits |
                                       index);
}

// A node's handle is no longer valid when its graph has been destroyed.
size_t node_index(CUgraph graph, CUgraphNode node) {
  const size_t index =
      reinterpret_cast<uintptr_t>(node) - reinterpret_cast<uintptr_t>(node_handle(graph, 0));
  require(index < driver().graphs.at(graph)->nodes.size(), CUDA_ERROR_INVALID_VALUE,
          "the node is not in the graph");
  return index;
}

// Of the nodes that are ready, the last one runs first, so a missing dependency shows.
std::vector<size_t> launch_order(const std::vector<GraphNode>& nodes) {
  std::vector<std::vector<size_t>> dependents(nodes.size());
  std::vector<size_t> awaited(nodes.size());
  std::priority_queue<size_t> ready;
  for (size_t index = 0; index < nodes.size(); ++index) {
    for (const size_t earlier : nodes[index].dependencies) dependents[earlier].push_back(index);
    awaited[index] = nodes[index].dependencies.size();
    if (awaited[index] == 0) ready.push(index);
  }
  std::vector<size_t> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const size_t later : dependents[order.back()]) {
      if (--awaited[later] == 0) ready.push(later);
    }
  }
  return order;
}

// Whether the stream that began the capture has waited for every node.
bool is_joined(const Capture& capture) {
  const auto& nodes = capture.graph.nodes;
  std::vector<bool> reached(nodes.size());
  for (const size_t index : capture.streams.front()->nodes) reached[index] = true;
  for (size_t index = nodes.size(); index-- > 0;) {
    if (!reached[index]) return false;
    for (const size_t earlier : nodes[index].dependencies) reached[earlier] = true;
  }
  return true;
}

CUgraphExecUpdateResult check_update(const GraphNode& old, const GraphNode& next) {
  if (old.dependencies != next.dependencies) return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
  if (old.work.index() != next.work.index()) return CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
  bool allowed = true;
  if (const auto* kernel = std::get_if<KernelWork>(&old.work)) {
    allowed = kernel->module->device == std::get<KernelWork>(next.work).module->device;
  } else if (const auto* copy = std::get_if<CopyWork>(&old.work)) {
    // Only a copy of one row can change, and it must keep its kinds of memory.
    const auto& other = std::get<CopyWork>(next.work);
    allowed = *copy == other ||
              (copy->rows == 1 && other.rows == 1 &&
               is_device_address(copy->source) == is_device_address(other.source) &&
               is_device_address(copy->destination) == is_device_address(other.destination));
  }
  return allowed ? CU_GRAPH_EXEC_UPDATE_SUCCESS : CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED;
}

}  // namespace

void check_no_strict_capture() {
  if (thread_capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  for (const auto& capture : driver().captures) {
    const bool forbids = capture->thread == std::this_thread::get_id()
                             ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED
                             : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                                   thread_capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    if (forbids) {
      fail_capture(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                   "the call is not allowed during a capture in this mode");
    }
  }
}

}  // namespace emulator

using namespace emulator;

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return call([&] { std::swap(output(mode), thread_capture_mode); });
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  return call([&] {
    const auto stream = stream_for_work(handle);
    require(stream != find_stream(CU_STREAM_LEGACY), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
            "the legacy stream cannot be captured");
    require(!stream->capture, CUDA_ERROR_ILLEGAL_STATE, "the stream is already being captured");
    stream->capture = std::make_shared<Capture>(
        Capture{.streams = {stream}, .mode = mode, .thread = std::this_thread::get_id()});
    driver().captures.push_back(stream->capture);
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  return call([&] {
    const auto stream = find_stream(handle);
    const auto capture = stream->capture;
    output(graph) = nullptr;
    require(capture != nullptr, CUDA_ERROR_ILLEGAL_STATE, "the stream is not being captured");
    require(capture->streams.front() == stream, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    require(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED ||
                capture->thread == std::this_thread::get_id(),
            CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
    const bool joined = is_joined(*capture);
    for (const auto& member : capture->streams) {
      member->capture = nullptr;
      member->nodes.clear();
    }
    capture->ended = true;
    std::erase(driver().captures, capture);
    require(!capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    require(joined, CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "a stream has not joined the first one");
    *graph = driver().graphs.add(std::make_shared<Graph>(std::move(capture->graph)));
  });
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  return call([&] {
    const auto stream = find_stream(handle);
    const auto& streams = driver().devices[stream->device].streams;
    const auto blocks_legacy = [](const auto& peer) { return peer->blocking && peer->capture; };
    require(stream != streams.front() || std::ranges::none_of(streams, blocks_legacy),
            CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    output(status) = !stream->capture               ? CU_STREAM_CAPTURE_STATUS_NONE
                     : stream->capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                                    : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  });
}

CUresult cuGraphCreate(CUgraph* graph, unsigned flags) {
  return call([&] {
    require(flags == 0, CUDA_ERROR_INVALID_VALUE);
    output(graph) = driver().graphs.add(std::make_shared<Graph>());
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return call([&] { driver().graphs.remove(graph); });
}

CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS* launch) {
  return call([&] {
    current_device();
    GraphNode added{prepare_launch(output(launch))};
    for (size_t index = 0; index < count; ++index) {
      added.dependencies.push_back(node_index(graph, (&output(dependencies))[index]));
    }
    auto& nodes = driver().graphs.at(graph)->nodes;
    output(node) = node_handle(graph, nodes.size());
    nodes.push_back(std::move(added));
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph,
                                     unsigned long long /*flags*/) {
  return call([&] {
    current_device();
    output(executable) = driver().executable_graphs.add(std::make_shared<ExecutableGraph>(
        ExecutableGraph{graph, driver().graphs.at(graph)->nodes}));
  });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return call([&] { driver().executable_graphs.remove(executable); });
}

// Like the next call, this one does not affect the launches that have been submitted.
CUresult cuGraphExecKernelNodeSetParams(CUgraphExec handle, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* launch) {
  return call([&] {
    const auto executable = driver().executable_graphs.at(handle);
    const size_t index = node_index(executable->source, node);
    require(index < executable->nodes.size(), CUDA_ERROR_INVALID_VALUE,
            "the node was added after the graph was instantiated");
    GraphNode& old = executable->nodes[index];
    GraphNode next{prepare_launch(output(launch)), old.dependencies};
    require(check_update(old, next) == CU_GRAPH_EXEC_UPDATE_SUCCESS, CUDA_ERROR_INVALID_VALUE,
            "the node is not a kernel of this context");
    old = std::move(next);
  });
}

CUresult cuGraphExecUpdate(CUgraphExec handle, CUgraph graph, CUgraphExecUpdateResultInfo* info) {
  return call([&] {
    auto& old = driver().executable_graphs.at(handle)->nodes;
    const auto& next = driver().graphs.at(graph)->nodes;
    output(info) = {CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED};
    require(old.size() == next.size(), CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    for (size_t index = 0; index < old.size(); ++index) {
      *info = {check_update(old[index], next[index]), node_handle(graph, index)};
      require(info->result == CU_GRAPH_EXEC_UPDATE_SUCCESS, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    }
    *info = {CU_GRAPH_EXEC_UPDATE_SUCCESS};
    old = next;
  });
}

// A launch comes after the earlier launches of the same graph, in whichever stream they were.
CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream_handle) {
  return call([&] {
    const auto executable = driver().executable_graphs.at(handle);
    const auto stream = stream_for_work(stream_handle);
    if (stream->capture) {
      fail_capture(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                   "a graph cannot be launched into a capture");
    }
    for (const GraphNode& node : executable->nodes) {
      const auto* kernel = std::get_if<KernelWork>(&node.work);
      require(!kernel || (!kernel->module->unloaded && kernel->module->device == stream->device),
              CUDA_ERROR_INVALID_VALUE, "a kernel's module is unloaded, or in another context");
    }
    submit(*stream, {}, executable->last_launch);
    for (const size_t index : launch_order(executable->nodes)) {
      submit(*stream, executable->nodes[index].work);
    }
    executable->last_launch = stream->last;
    ++driver().counters.graph_launches;
  });
}
