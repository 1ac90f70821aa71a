#include "driver/streams.h"

#include <algorithm>

namespace emulator {
namespace {

OperationPointer new_operation(int device, Work work) {
  static uint64_t submitted = 0;
  auto operation = std::make_shared<Operation>();
  operation->work = std::move(work);
  operation->device = device;
  operation->generation = driver().devices[device].generation;
  operation->number = ++submitted;
  return operation;
}

void add_dependency(Operation& operation, const OperationPointer& other) {
  if (other && !other->done) operation.dependencies.push_back(other);
}

void count(const Work& work) {
  Counters& counters = driver().counters;
  const auto* copy = std::get_if<CopyWork>(&work);
  if (!copy) return;
  if (is_device_address(copy->destination) && is_device_address(copy->source)) {
    ++counters.copies_on_device;
  } else if (is_device_address(copy->destination)) {
    ++counters.copies_to_device;
    counters.bytes_to_device += copy->rows * copy->row_bytes;
  } else if (is_device_address(copy->source)) {
    ++counters.copies_to_host;
    counters.bytes_to_host += copy->rows * copy->row_bytes;
  }
}

void add_captured_node(Stream& stream, Work work) {
  require(!stream.capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  auto& nodes = stream.capture->graph.nodes;
  nodes.push_back({std::move(work), stream.nodes});
  stream.nodes = {nodes.size() - 1};
}

// The operation that a wait for the stream, or a query of it, concerns.
OperationPointer end_of(Stream& stream) {
  if (stream.capture) {
    fail_capture(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                 "the stream is being captured");
  }
  return stream.last;
}

OperationPointer end_of(const Event& event) {
  if (event.capture && !event.capture->ended) {
    fail_capture(*event.capture, CUDA_ERROR_CAPTURED_EVENT, "the event is part of a capture");
  }
  require(!event.capture, CUDA_ERROR_CAPTURED_EVENT, "the event was recorded in a capture");
  return event.last;
}

void query(int device, const OperationPointer& operation) {
  const bool done = poll(operation);
  check_healthy(device);
  require(done, CUDA_ERROR_NOT_READY);
}

// A stream that waits for a captured event joins the capture.
void wait_in_capture(const std::shared_ptr<Stream>& stream, const Event& event) {
  if (!event.capture || event.capture->ended) {
    require(stream->capture != nullptr, CUDA_ERROR_INVALID_VALUE, "the event's capture has ended");
    fail_capture(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
                 "the event is not part of the capture");
  }
  if (!stream->capture) {
    stream->capture = event.capture;
    event.capture->streams.push_back(stream);
  } else if (stream->capture != event.capture) {
    fail_capture(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE, "the captures differ");
  }
  for (const size_t node : event.nodes) {
    if (std::ranges::count(stream->nodes, node) == 0) stream->nodes.push_back(node);
  }
}

}  // namespace

std::shared_ptr<Stream> add_stream(int device, bool blocking) {
  auto& streams = driver().devices[device].streams;
  std::erase_if(streams, [](const auto& stream) {
    return stream->destroyed && (!stream->last || stream->last->done);
  });
  const auto stream = std::make_shared<Stream>();
  stream->device = device;
  stream->blocking = blocking;
  return streams.emplace_back(stream);
}

std::shared_ptr<Stream> find_stream(CUstream handle) {
  if (handle == nullptr || handle == CU_STREAM_LEGACY) {
    return driver().devices[current_device()].streams.front();
  }
  if (handle != CU_STREAM_PER_THREAD) return driver().streams.at(handle);
  const int device = current_device();
  auto& stream = driver().devices[device].per_thread_streams[std::this_thread::get_id()];
  if (!stream) stream = add_stream(device, true);
  return stream;
}

std::shared_ptr<Stream> stream_for_work(CUstream handle) {
  auto stream = find_stream(handle);
  require(stream->device == current_device(), CUDA_ERROR_INVALID_HANDLE,
          "the stream belongs to another context");
  return stream;
}

OperationPointer submit(Stream& stream, Work work, const OperationPointer& other) {
  if (stream.capture) {
    add_captured_node(stream, std::move(work));
    return nullptr;
  }
  const auto& streams = driver().devices[stream.device].streams;
  const OperationPointer operation = new_operation(stream.device, std::move(work));
  if (&stream == streams.front().get()) {
    for (const auto& peer : streams) {
      if (!peer->blocking) continue;
      if (peer->capture) {
        fail_capture(*peer->capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                     "the legacy stream is used while a blocking stream is being captured");
      }
      add_dependency(*operation, peer->last);
    }
  } else {
    add_dependency(*operation, stream.last);
    if (stream.blocking) add_dependency(*operation, streams.front()->last);
  }
  add_dependency(*operation, other);
  count(operation->work);
  return stream.last = operation;
}

OperationPointer all_work(int device) {
  OperationPointer all = new_operation(device, {});
  for (const auto& stream : driver().devices[device].streams) add_dependency(*all, stream->last);
  return all;
}

void synchronize(int device, const OperationPointer& operation) {
  ++driver().counters.synchronizations;
  wait_for(operation);
  check_healthy(device);
}

void synchronize_device(int device) {
  // Whatever the capture's mode, its streams cannot be waited for.
  for (const auto& stream : driver().devices[device].streams) end_of(*stream);
  synchronize(device, all_work(device));
}

void fail_capture(Capture& capture, CUresult code, const std::string& message) {
  capture.invalidated = true;
  throw Error{code, message};
}

}  // namespace emulator

using namespace emulator;

CUresult cuStreamCreate(CUstream* handle, unsigned flags) {
  return call([&] {
    require(flags <= CU_STREAM_NON_BLOCKING, CUDA_ERROR_INVALID_VALUE);
    output(handle) = driver().streams.add(add_stream(current_device(), flags == CU_STREAM_DEFAULT));
  });
}

CUresult cuStreamDestroy(CUstream handle) {
  return call([&] { driver().streams.remove(handle)->destroyed = true; });
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext* context) {
  return call([&] { output(context) = context_of(find_stream(handle)->device); });
}

CUresult cuStreamSynchronize(CUstream handle) {
  return call([&] {
    const auto stream = find_stream(handle);
    // Like any other action in the legacy stream, this one waits for the blocking streams.
    if (stream == driver().devices[stream->device].streams.front()) submit(*stream, {});
    synchronize(stream->device, end_of(*stream));
  });
}

CUresult cuStreamQuery(CUstream handle) {
  return call([&] {
    const auto stream = find_stream(handle);
    query(stream->device, end_of(*stream));
  });
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event_handle, unsigned flags) {
  return call([&] {
    require(flags == CU_EVENT_WAIT_DEFAULT, CUDA_ERROR_NOT_SUPPORTED);
    const auto stream = find_stream(handle);
    const auto event = driver().events.at(event_handle);
    check_healthy(stream->device);
    if (!event->last && !event->capture) return;
    if (stream->capture || event->capture) return wait_in_capture(stream, *event);
    submit(*stream, {}, event->last);
  });
}

CUresult cuEventCreate(CUevent* handle, unsigned flags) {
  return call([&] {
    const auto event = std::make_shared<Event>();
    event->device = current_device();
    event->timed = (flags & CU_EVENT_DISABLE_TIMING) == 0;
    output(handle) = driver().events.add(event);
  });
}

CUresult cuEventDestroy(CUevent handle) {
  return call([&] { driver().events.remove(handle); });
}

CUresult cuEventRecord(CUevent handle, CUstream stream_handle) {
  return call([&] {
    const auto event = driver().events.at(handle);
    const auto stream = find_stream(stream_handle);
    require(event->device == stream->device, CUDA_ERROR_INVALID_HANDLE,
            "the event and the stream belong to different contexts");
    check_healthy(stream->device);
    if (!stream->capture) submit(*stream, {});
    static_cast<StreamPosition&>(*event) = *stream;
  });
}

CUresult cuEventQuery(CUevent handle) {
  return call([&] {
    const auto event = driver().events.at(handle);
    query(event->device, end_of(*event));
  });
}

CUresult cuEventSynchronize(CUevent handle) {
  return call([&] {
    const auto event = driver().events.at(handle);
    synchronize(event->device, end_of(*event));
  });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return call([&] {
    const auto time_of = [](CUevent handle) {
      const auto event = driver().events.at(handle);
      const OperationPointer operation = end_of(*event);
      check_healthy(event->device);
      require(event->timed && operation, CUDA_ERROR_INVALID_HANDLE,
              "the event has no timing, or was never recorded");
      require(operation->done, CUDA_ERROR_NOT_READY);
      return operation->end;
    };
    output(milliseconds) =
        std::chrono::duration<float, std::milli>(time_of(end) - time_of(start)).count();
  });
}

// CUDA 12.0 has only the name without a version, which this cuda.h maps to the one above.
#undef cuEventElapsedTime
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] CUresult cuEventElapsedTime(float* milliseconds,
                                                                      CUevent start, CUevent end) {
  return cuEventElapsedTime_v2(milliseconds, start, end);
}
