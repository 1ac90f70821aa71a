// Moves tensors between the host and a run's device. Where the device is the host, nothing moves.
#pragma once

#include <span>
#include <vector>

#include "runtime/call.h"

namespace frit::runtime {

/// The host's tensor as the device's kernels read it. A copy goes to `place`, and has the tensor as
/// its mirror.
View upload(const View& tensor, ResultBuffer& place, Run& run);

/// Shows the host some of the device's tensors. A readback keeps its memory for the next time.
class Readback {
 public:
  explicit Readback(Run& run) : run_(run) {}

  /// The tensors as the host reads them, until the next `show` or `read`. A tensor that has to be
  /// copied has null data until `fetch` names it. `tensors` lasts as long as the result.
  std::span<const View> show(std::span<const View> tensors) {
    return run_.is_on_host ? tensors : show_mirrors(tensors);
  }
  /// Copies those of the shown tensors at these positions that lack data, with one wait for all.
  void fetch(std::span<const int> positions);

  /// Shows and fetches one tensor.
  View read(const View& tensor) { return run_.is_on_host ? tensor : read_from_device(tensor); }

 private:
  std::span<const View> show_mirrors(std::span<const View> tensors);
  View read_from_device(const View& tensor);

  Run& run_;
  std::span<const View> tensors_;
  std::vector<View> shown_;
  std::vector<Block> copies_;
  std::vector<Transfer> transfers_;
};

}  // namespace frit::runtime
