// Runs a native kernel, which is a function of the host.
#include "base/ranges.h"
#include "runtime/host_step.h"
#include "runtime/transfers.h"

namespace frit::runtime {
namespace {

// Gives the kernel the tensors where they are.
class NativeRunner : public Runner {
 public:
  NativeRunner(const exec::HostStep& step, Run& run)
      : step_(step),
        native_(std::get<exec::Native>(step.action)),
        run_(run),
        inputs_(step.operands.size()),
        donors_(step.operands.size()),
        scratch_(run.host_memory()) {}

  void execute(const FrameView& frame, std::span<ResultBuffer* const> results) override {
    take_operands(frame);
    if (native_.scratch_bytes) scratch_.fix(frame.scratch);
    call_kernel(results);
  }

 protected:
  void take_operands(const FrameView& frame) {
    for (int i = 0; i < count_of(inputs_); ++i) {
      inputs_[i] = frame.arrays[step_.operands[i]];
      donors_[i] = frame.donor(step_.operands[i]);
    }
  }

  void call_kernel(std::span<ResultBuffer* const> results) {
    const std::optional<FloatMode> mode = run_.kernel_mode();
    native_.op->kernel({.inputs = inputs_,
                        .donors = donors_,
                        .results = results,
                        .attributes = native_.attributes,
                        .origin = step_.source,
                        .scratch = scratch_,
                        .cancellation = run_.cancellation,
                        .random_keys = run_.random_keys,
                        .strings = run_.strings,
                        .threads = run_.threads});
    ++run_.launches;
  }

  const exec::HostStep& step_;
  const exec::Native& native_;
  Run& run_;
  std::vector<View> inputs_;
  std::vector<ResultBuffer*> donors_;
  ResultBuffer scratch_;
};

// Brings the operands that the kernel reads to the host, and takes the results that the kernel
// writes to the device.
class CopyingRunner : public NativeRunner {
 public:
  CopyingRunner(const exec::HostStep& step, Run& run)
      : NativeRunner(step, run),
        read_(native_.moved.other_operands(count_of(step.operands))),
        written_(native_.moved.other_results(count_of(step.results))),
        readback_(run),
        on_host_(make_result_buffers(step.results.size(), run.host_memory())) {}

  void execute(const FrameView& frame, std::span<ResultBuffer* const> results) override {
    take_operands(frame);
    const std::span<const View> shown = readback_.show(inputs_);
    readback_.fetch(read_);
    for (const int i : read_) {
      inputs_[i] = shown[i];
      donors_[i] = nullptr;
    }
    places_.assign(results.begin(), results.end());
    for (const int i : written_) {
      const View allocated = results[i]->view();
      if (allocated.data != nullptr) on_host_[i].resize(allocated.dtype, allocated.shape);
      places_[i] = &on_host_[i];
    }
    if (native_.scratch_bytes) scratch_.resize(frame.scratch.dtype, frame.scratch.shape);
    call_kernel(places_);
    for (const int i : written_) upload(on_host_[i].view(), *results[i], run_);
  }

 private:
  std::vector<int> read_;
  std::vector<int> written_;
  Readback readback_;
  std::vector<ResultBuffer> on_host_;
  std::vector<ResultBuffer*> places_;
};

}  // namespace

std::unique_ptr<Runner> make_native_runner(const exec::HostStep& step, Run& run) {
  if (run.is_on_host) return std::make_unique<NativeRunner>(step, run);
  return std::make_unique<CopyingRunner>(step, run);
}

}  // namespace frit::runtime
