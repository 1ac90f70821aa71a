// A queue's launches and waits.
#include "cuda/runtime/cuda_queue.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

namespace frit::cuda {
namespace {

// A launch of this depth takes some milliseconds at least, beside which polling costs nothing.
constexpr int64_t kPollingDepth = int64_t{1} << 23;
// Nothing can stop the launches that do not poll, so the host runs no further ahead of the GPU than
// this, which is a fraction of a second.
constexpr int64_t kMaxBacklog = int64_t{1} << 25;
// Even an empty launch takes the GPU a microsecond or two.
constexpr int64_t kLaunchDepth = 1024;
// Short beside a launch that polls.
constexpr std::chrono::microseconds kQueryInterval{50};

}  // namespace

CudaQueue::CudaQueue(Gpu& gpu)
    : gpu_(gpu),
      pinned_(gpu),
      followed_(make_event(api::kEventWithoutTiming)),
      started_(make_event(api::kEventDefault)),
      finished_(make_event(api::kEventDefault)),
      graphs_(gpu.context()) {
  const CurrentContext cuda(gpu_.context());
  api::Stream stream = nullptr;
  api::check(gpu_.with_room([&] { return cuda->create_stream(&stream, api::kStreamNonBlocking); }),
             "make a stream");
  own_stream_ = {stream, {&gpu_.context()}};
}

CudaQueue::OwnedEvent CudaQueue::make_event(unsigned flags) {
  api::Event event = nullptr;
  api::check(CurrentContext(gpu_.context())->create_event(&event, flags), "make an event");
  return {event, {&gpu_.context()}};
}

void CudaQueue::open(std::optional<void*> stream) {
  stream_ = stream ? static_cast<api::Stream>(*stream) : own_stream_.get();
}

void CudaQueue::close() noexcept {
  batch_.clear();
  // A fork does not inherit pinned memory, and a driver that has shut down may have unmapped it. So
  // a queue that cannot wait is abandoned.
  if (api::is_forked()) return;
  try {
    synchronize();
  } catch (const std::exception&) {
    return;
  }
  pinned_.take_fault();
  pinned_.set_stopped(false);
  faults_.trim();
  ++calls_;
  gpu_.give_back(*this);
}

void CudaQueue::launch(const Request& request, Cancellation& cancellation) {
  cancellation.check();
  hold_back(request);
  if (!is_on_own_stream()) return;
  backlog_ += kLaunchDepth + std::min(request.bound.partition.block.depth, kMaxBacklog);
  if (must_poll(request) || backlog_ > kMaxBacklog) wait_or_stop(cancellation);
}

Seconds CudaQueue::time(const Request& request, Cancellation& cancellation) {
  cancellation.check();
  {
    const CurrentContext cuda(gpu_.context());
    api::check(cuda->record_event(started_.get(), next_in_stream(cuda)), "time a kernel");
    hold_back(request);
    api::check(cuda->record_event(finished_.get(), next_in_stream(cuda)), "time a kernel");
  }
  must_poll(request) ? wait_or_stop(cancellation) : wait();
  float milliseconds = 0;
  api::check(CurrentContext(gpu_.context())
                 ->elapsed_milliseconds(&milliseconds, started_.get(), finished_.get()),
             "time a kernel");
  return std::chrono::duration<double, std::milli>(milliseconds);
}

void CudaQueue::submit() {
  if (batch_.size() > 0) next_in_stream(CurrentContext(gpu_.context()));
}

void CudaQueue::wait() {
  submit();
  synchronize();
  if (const int32_t fault = pinned_.take_fault(); fault != 0) faults_.raise(fault);
}

// Nobody waits on a caller's stream, so nobody could stop a kernel there.
bool CudaQueue::must_poll(const Request& request) const {
  return is_on_own_stream() && request.bound.partition.block.depth >= kPollingDepth;
}

void CudaQueue::hold_back(const Request& request) {
  const runtime::BoundLaunch& bound = request.bound;
  // An address that a kernel does not use should not make a graph's node differ.
  const bool has_scratch = bound.partition.scratch_bytes > 0;
  batch_.add(request,
             {.scratch = has_scratch ? api::address_of(request.arena + bound.scratch_offset) : 0,
              .status = pinned_.status_address(),
              .first_fault = faults_.first_number(request.faults),
              .polls = must_poll(request) ? 1 : 0,
              .team = bound.partition.block.team});
}

api::Stream CudaQueue::next_in_stream(const CurrentContext& cuda) {
  is_busy_ = true;
  if (std::exchange(must_follow_, false)) {
    api::check(cuda->record_event(followed_.get(), api::legacy_stream()), "order two streams");
    api::check(cuda->order_after_event(stream_, followed_.get(), 0), "order two streams");
  }
  try {
    launch_batch(cuda);
  } catch (...) {
    batch_.clear();
    throw;
  }
  batch_.clear();
  return stream_;
}

// The caller may be capturing its stream into a graph of its own, which takes only plain launches.
void CudaQueue::launch_batch(const CurrentContext& cuda) {
  if (is_on_own_stream() && graphs_.replay(batch_, stream_)) return;
  for (int i = 0; i < batch_.size(); ++i) {
    const api::KernelNode node = batch_.node(i);
    // A kernel's first launch may allocate the stacks of its threads.
    const auto start = [&] {
      return cuda->launch(node.function, node.blocks_x, 1, 1, node.threads_x, 1, 1,
                          node.shared_bytes, stream_, node.arguments, nullptr);
    };
    api::check(gpu_.with_room(start), "launch a kernel");
    count_work();
  }
}

void CudaQueue::count_work() {
  if (!is_on_own_stream()) gpu_.count_work_for_caller();
}

// The interrupt check runs a user's code, so the context is not current meanwhile.
void CudaQueue::wait_or_stop(Cancellation& cancellation) {
  submit();
  while (CurrentContext(gpu_.context())->query_stream(stream_) == api::kNotReady) {
    if (cancellation.is_stopped()) {
      pinned_.set_stopped(true);
      synchronize();
      pinned_.take_fault();  // a stopped kernel may have read what it left unwritten
      cancellation.check();
    }
    std::this_thread::sleep_for(kQueryInterval);
  }
  wait();
}

// A caller's stream may have work that this queue does not know of, such as a captured graph.
void CudaQueue::synchronize() {
  const bool has_work = is_busy_ || !is_on_own_stream();
  if (!has_work && !must_follow_) return;
  const CurrentContext cuda(gpu_.context());
  if (has_work) api::check(cuda->wait_for_stream(stream_), "run a kernel or a copy");
  if (must_follow_) {
    api::check(cuda->wait_for_stream(api::legacy_stream()), "wait for the default stream");
  }
  is_busy_ = must_follow_ = false;
  backlog_ = 0;
  pinned_.clear();
}

}  // namespace frit::cuda
