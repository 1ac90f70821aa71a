// The runtime on a device that does nothing until it is waited for, as a GPU's queue may.
#include <gtest/gtest.h>

#include "support/control_graphs.h"
#include "support/forwarding_target.h"

namespace frit::testing {
namespace {

class LazyDevice : public cpu::CpuDevice {
 public:
  Memory allocate(int64_t bytes) override {
    const Memory memory = CpuDevice::allocate(bytes);
    blocks_.emplace_back(memory.get(), bytes + 1);
    return {memory.get(), [memory, this](std::byte*) { EXPECT_TRUE(queue_.empty()); }};
  }

  void copy(const std::byte* from, std::byte* to, int64_t bytes) override {
    EXPECT_TRUE(queue_.empty());
    ++copies;
    CpuDevice::copy(from, to, bytes);
  }

  void launch(const Request& request, Cancellation& cancellation) override {
    EXPECT_TRUE(request.arena == nullptr || owns(request.arena));
    queue_.emplace_back([this, &kernel = request.kernel, bound = request.bound,
                         buffers = std::vector(request.buffers.begin(), request.buffers.end()),
                         arena = request.arena, faults = request.faults, &cancellation] {
      CpuDevice::launch({kernel, bound, buffers, arena, faults}, cancellation);
    });
    ++launches;
  }

  void wait() override {
    for (const auto& job : std::exchange(queue_, {})) job();
  }

  bool owns(const void* address) const {
    return std::ranges::any_of(blocks_, [&](std::span<std::byte> block) {
      return address >= block.data() && address < block.data() + block.size();
    });
  }
  bool is_idle() const { return queue_.empty(); }

  int launches = 0;
  int copies = 0;

 private:
  std::vector<std::function<void()>> queue_;
  std::vector<std::span<std::byte>> blocks_;
};

class LazyTarget : public ForwardingTarget {
 public:
  LazyTarget() : ForwardingTarget(cpu::host_machine()) {}
  std::shared_ptr<runtime::Device> device() const override { return lazy; }

  std::shared_ptr<LazyDevice> lazy = std::make_shared<LazyDevice>();
};

TEST(Device, IsWaitedForBeforeTheHostTouchesItsMemory) {
  const auto target = std::make_shared<LazyTarget>();
  SourceGraph g;
  const auto model = g.compile(every_kind_of_step(g), {}, target);
  EXPECT_EQ(run_every_kind(*model, 2, {1, 3, 1}), (std::vector<double>{144, 16}));
  EXPECT_EQ(run_every_kind(*model, 0, {-2, 1}), (std::vector<double>{4, 1}));
  EXPECT_GT(target->lazy->launches, 0);
  EXPECT_GT(target->lazy->copies, 0);
  const Tensor x = tensor_of(DType::kFloat32, {5});
  EXPECT_TRUE(target->lazy->owns(model->run({integer_tensor(1), x}).outputs[0].data()));
}

TEST(Device, ALateFaultIsAnInputErrorAndLeavesItIdle) {
  const auto target = std::make_shared<LazyTarget>();
  SourceGraph g;
  const ValueId table = g.constant(tensor_of(DType::kFloat32, {10, 20}));
  const auto model =
      g.compile({g.op("Gather", {table, g.input("i", DType::kInt64, {"n"})})}, {}, target);
  EXPECT_THROW(model->run({tensor_of(DType::kInt64, {0, 2})}), InputError);
  EXPECT_TRUE(target->lazy->is_idle());
  EXPECT_EQ(values_of(model->run({tensor_of(DType::kInt64, {1})}).outputs[0]), std::vector{20.0});
}

}  // namespace
}  // namespace frit::testing
