#include <gtest/gtest.h>

#include "base/block_pool.h"
#include "runtime/arena.h"
#include "runtime/constant_store.h"
#include "support/test_graph.h"

namespace frit::runtime {
namespace {

TEST(ArenaLayout, ReusesTheLowestGapThatFits) {
  ArenaLayout arena;
  EXPECT_EQ(arena.place(100), 0);
  EXPECT_EQ(arena.place(64), 128);
  arena.release(0);
  EXPECT_EQ(arena.place(200), 192);
  EXPECT_EQ(arena.place(0), 0);
  EXPECT_EQ(arena.place(64), 64);
  EXPECT_EQ(arena.peak(), 448);
}

TEST(BlockPool, RecyclesABlockAndFreesItAfterASpike) {
  constexpr int64_t kBytes = 1 << 20;
  BlockPool pool;
  const std::byte* first = pool.take(kBytes).get();
  EXPECT_EQ(pool.idle_bytes(), kBytes);
  {
    const Memory again = pool.take(kBytes - 100);
    EXPECT_EQ(again.get(), first);
    EXPECT_EQ(pool.idle_bytes(), 0);
  }
  for (int call = 0; call < 100; ++call) pool.tick();
  EXPECT_EQ(pool.idle_bytes(), 0);
}

TEST(ConstantStore, KeepsOnePackedCopyAndCanGiveTheOriginalBack) {
  const std::vector<double> values{1, 2, 3, 4, 5, 6};
  const Constant weights(testing::tensor_of(DType::kFloat32, values));
  const Constant twin(testing::tensor_of(DType::kFloat32, values));
  const std::weak_ptr<std::byte> original = weights.data();
  const Packing two_by_three{.depth = {{2, 3}}, .columns = {3, 1}, .panel = 2};

  ConstantStore store;
  const Memory packed = store.get(weights, two_by_three, serial_for);
  EXPECT_EQ(testing::values_of(Tensor(DType::kFloat32, {8}, packed.get())),
            (std::vector<double>{1, 2, 4, 5, 3, 0, 6, 0}));
  EXPECT_TRUE(original.expired());
  EXPECT_EQ(store.get(twin, two_by_three, serial_for), packed);
  const Memory restored = store.get(weights, std::nullopt, serial_for);
  EXPECT_EQ(testing::values_of(Tensor(DType::kFloat32, {6}, restored.get())), values);
}

}  // namespace
}  // namespace frit::runtime
