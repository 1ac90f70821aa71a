#include "eager/device_stream.h"

#include "base/fail.h"
#include "hardware/hardware.h"

namespace frit::eager {

DeviceStream::DeviceStream(Device place, void* handle)
    : device_(hardware::device_at(place)), handle_(handle), queue_(device_.open_queue(handle)) {}

void DeviceStream::run(const PlannedCall& call, const Addresses& addresses, void* workspace) {
  if (call.device() != device_.place()) {
    fail<InputError>("the plan is for {}, but the stream is for {}", call.device().name(),
                     device_.place().name());
  }
  const std::unique_lock held = lock();
  call.record_stream(handle_);
  call.enqueue(addresses, workspace, *queue_);
}

void DeviceStream::wait() {
  const std::unique_lock held = lock();
  queue_->wait();
}

// A forked process may find the lock shut for ever, so it is refused first.
std::unique_lock<std::mutex> DeviceStream::lock() {
  device_.expect_present();
  return std::unique_lock(mutex_);
}

}  // namespace frit::eager
