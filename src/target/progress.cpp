#include "target/progress.h"

#include "frit/progress.h"

namespace frit::target {
namespace {

std::atomic<int64_t> kernels_wanted = 0;
std::atomic<int64_t> kernels_compiled = 0;

}  // namespace

ProgressCount::ProgressCount(int64_t tasks) : left_(tasks) { kernels_wanted += tasks; }

ProgressCount::~ProgressCount() { kernels_wanted -= left_; }

void ProgressCount::advance() {
  --left_;
  ++kernels_compiled;
}

}  // namespace frit::target

frit::Progress frit::progress() {
  const int64_t compiled = target::kernels_compiled;
  return {.kernels_wanted = target::kernels_wanted, .kernels_compiled = compiled};
}
