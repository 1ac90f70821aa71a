#include "cuda/runtime/fault_table.h"

#include "base/fail.h"

namespace frit::cuda {
namespace {

// Far more than the models in use at one time have.
constexpr size_t kMaxMessages = 16384;

}  // namespace

int64_t FaultTable::first_number(std::span<const std::string> faults) {
  if (faults.empty()) return 1;
  if (const auto found = first_numbers_.find(faults); found != first_numbers_.end()) {
    return found->second;
  }
  const int64_t first = std::ssize(messages_) + 1;
  messages_.insert(messages_.end(), faults.begin(), faults.end());
  first_numbers_.emplace(std::vector(faults.begin(), faults.end()), first);
  return first;
}

void FaultTable::raise(int64_t number) const {
  expect(number >= 1 && number <= std::ssize(messages_), "a kernel reports a fault that it has");
  throw InputError(messages_[number - 1]);
}

void FaultTable::trim() {
  if (messages_.size() <= kMaxMessages) return;
  first_numbers_.clear();
  messages_.clear();
}

}  // namespace frit::cuda
