// Runs a loop: see `exec::Repeat` for the order of the loop's operands and results.
#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/fail.h"
#include "base/ranges.h"
#include "base/text.h"
#include "runtime/host_step.h"
#include "runtime/transfers.h"
#include "tensor/tensor.h"

namespace frit::runtime {
namespace {

using exec::Repeat;

constexpr std::array<int64_t, 1> kOneElement{1};

// Holds the entries that the iterations give for one result, until the number of entries is known.
class Stack {
 public:
  Stack(Repeat::Order order, const std::string& source, Allocator allocator)
      : order_(order), source_(&source), block_(allocator) {}

  void push(const View& entry) {
    if (count_ == 0) {
      dtype_ = entry.dtype;
      shape_.assign(entry.shape.begin(), entry.shape.end());
      entry_bytes_ = entry.bytes();
    } else if (entry.dtype != dtype_ || !std::ranges::equal(entry.shape, shape_)) {
      fail<InputError>("node {} stacks {}{} at first, but {}{} in iteration {}", *source_,
                       dtype_name(dtype_), list_text(shape_), dtype_name(entry.dtype),
                       list_text(entry.shape), count_);
    }
    const int64_t used = count_++ * entry_bytes_;
    block_.space().copy(entry.data, block_.reserve(used + entry_bytes_, used) + used, entry_bytes_);
  }

  /// Leaves the stack empty.
  void move_to(ResultBuffer& result, const View& if_empty) {
    const int64_t count = std::exchange(count_, 0);
    if (count == 0) {
      result.assign(if_empty);
      return;
    }
    const int64_t rank = count_of(shape_) + 1;
    if (order_.axis < -rank || order_.axis >= rank) {
      fail<InputError>("node {} names axis {} of a tensor of rank {}", *source_, order_.axis, rank);
    }
    const auto axis = static_cast<int>(order_.axis < 0 ? order_.axis + rank : order_.axis);
    std::byte* to = result.resize_to_stack({dtype_, shape_}, axis, count);
    const int64_t run = byte_count(dtype_, std::span(shape_).subspan(axis));
    const std::byte* entries = block_.memory().get();
    if (run == entry_bytes_ && !order_.is_reversed) {
      return block_.space().copy(entries, to, count * run);
    }
    for (int64_t i = 0; i < count && entry_bytes_ > 0; ++i) {
      const int64_t entry = order_.is_reversed ? count - 1 - i : i;
      block_.space().copy_rows({.from = entries + (entry * entry_bytes_),
                                .from_stride = run,
                                .to = to + (i * run),
                                .to_stride = count * run,
                                .row_bytes = run,
                                .rows = entry_bytes_ / run});
    }
  }

 private:
  Repeat::Order order_;
  const std::string* source_;
  Block block_;
  DType dtype_ = DType::kFloat32;
  std::vector<int64_t> shape_;
  int64_t entry_bytes_ = 0;
  int64_t count_ = 0;
};

class Repeater : public Runner {
 public:
  Repeater(const exec::HostStep& step, std::span<const CalleePtr> callees, Run& run)
      : step_(step),
        repeat_(std::get<Repeat>(step.action)),
        run_(run),
        first_input_(repeat_.counter_rank ? 1 : 0),
        first_result_(repeat_.first_carried_result()),
        body_(step.bodies[0], first_input_ + repeat_.carried + count_of(repeat_.sequences), callees,
              run),
        verdict_(run.results()),
        counter_copy_(run.results()),
        readback_(run),
        poller_(run.cancellation) {
    if (step.bodies.size() > 1) test_.emplace(step.bodies[1], repeat_.carried, callees, run);
    if (repeat_.counter_rank) body_.input(0) = counter_view();
    for (auto& [buffers, addresses] : result_sets_) {
      buffers = make_result_buffers(first_result_ + step.results.size(), run.results());
      addresses = addresses_of(buffers);
    }
    for (const Repeat::Order& order : repeat_.stacks) {
      stacks_.emplace_back(order, step.source, run.arenas());
    }
  }

  void execute(const FrameView& frame, std::span<ResultBuffer* const> results) override {
    const auto operand = [&](int position) { return frame.arrays[step_.operands[position]]; };
    const int first_sequence = 2 + repeat_.carried;
    const int sequences = count_of(repeat_.sequences);
    const int64_t limit = sequences > 0 ? operand(first_sequence).shape[0]
                                        : readback_.read(operand(0)).element(0).integer();
    body_.capture(frame);
    if (test_) test_->capture(frame);
    for (int i = 0; i < repeat_.carried; ++i) {
      carried(i) = operand(2 + i);
      donor(i) = frame.donor(step_.operands[2 + i]);
    }

    ++run_.loop_depth;
    bool goes_on = is_true(operand(1));
    for (counter_ = 0; counter_ < limit && goes_on && passes_test(); ++counter_) {
      for (int i = 0; i < sequences; ++i) {
        const int64_t position = repeat_.sequences[i].is_reversed ? limit - 1 - counter_ : counter_;
        body_.input(first_input_ + repeat_.carried + i) =
            entry(operand(first_sequence + i), position);
      }
      goes_on = iterate();
      poller_.count_step();
    }
    --run_.loop_depth;

    for (int i = 0; i < repeat_.carried; ++i) results[i]->assign(carried(i), donor(i));
    for (int i = 0; i < count_of(stacks_); ++i) {
      stacks_[i].move_to(*results[repeat_.carried + i], operand(first_sequence + sequences + i));
    }
  }

 private:
  /// Two sets of results take turns: an iteration reads one set and writes the other.
  struct ResultSet {
    std::vector<ResultBuffer> buffers;
    std::vector<ResultBuffer*> addresses;
  };

  static View entry(const View& sequence, int64_t position) {
    View result{sequence.dtype, sequence.shape.subspan(1)};
    result.data = sequence.data + (position * result.bytes());
    return result;
  }

  View counter_view() {
    return {DType::kInt64, std::span(kOneElement).first(*repeat_.counter_rank),
            reinterpret_cast<std::byte*>(&counter_)};
  }

  View& carried(int position) { return body_.input(first_input_ + position); }

  // Nothing else reads a carried value, so the next iteration may take the value's buffer over.
  ResultBuffer*& donor(int position) { return body_.donor(first_input_ + position); }

  bool iterate() {
    const auto& [buffers, addresses] = result_sets_[counter_ & 1];
    if (repeat_.counter_rank && !run_.is_on_host) {
      body_.input(0) = upload(counter_view(), counter_copy_, run_);
    }
    body_.call(addresses);
    for (int i = 0; i < repeat_.carried; ++i) {
      donor(i) = addresses[first_result_ + i];
      carried(i) = donor(i)->view();
    }
    for (int i = 0; i < count_of(stacks_); ++i) {
      stacks_[i].push(buffers[first_result_ + repeat_.carried + i].view());
    }
    return !repeat_.yields_condition || is_true(buffers[0].view());
  }

  bool passes_test() {
    if (!test_) return true;
    for (int i = 0; i < repeat_.carried; ++i) test_->input(i) = carried(i);
    test_->call(std::array{&verdict_});
    return is_true(verdict_.view());
  }

  bool is_true(const View& condition) {
    if (condition.dtype != DType::kBool || (!condition.shape.empty() && condition.size() != 1)) {
      fail<InputError>("node {} needs one bool for its condition, but gets {}{}", step_.source,
                       dtype_name(condition.dtype), list_text(condition.shape));
    }
    return *readback_.read(condition).data != std::byte{0};
  }

  const exec::HostStep& step_;
  const Repeat& repeat_;
  Run& run_;
  int first_input_;   // the body's first input that is a carried value
  int first_result_;  // the body's first result that is a carried value
  CallSite body_;
  std::optional<CallSite> test_;
  ResultBuffer verdict_;
  ResultBuffer counter_copy_;
  Readback readback_;
  Poller poller_;
  int64_t counter_ = 0;
  std::array<ResultSet, 2> result_sets_;
  std::vector<Stack> stacks_;
};

}  // namespace

std::unique_ptr<Runner> make_repeater(const exec::HostStep& step,
                                      std::span<const CalleePtr> callees, Run& run) {
  return std::make_unique<Repeater>(step, callees, run);
}

}  // namespace frit::runtime
