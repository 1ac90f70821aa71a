#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "runtime/arena.h"
#include "runtime/constant_store.h"
#include "support/test_graph.h"
#include "tensor/block_pool.h"

namespace frit::runtime {
namespace {

TEST(ArenaLayout, ReusesTheLowestGapThatFits) {
  ArenaLayout arena;
  const ArenaLayout::Extent first = arena.place(100);
  EXPECT_EQ(first.begin, 0);
  EXPECT_EQ(arena.place(64).begin, 128);
  arena.release(first);
  EXPECT_EQ(arena.place(200).begin, 192);
  EXPECT_EQ(arena.place(0).begin, 0);
  EXPECT_EQ(arena.place(64).begin, 64);
  EXPECT_EQ(arena.peak(), 448);
}

TEST(ArenaLayout, JoinsNeighbouringGapsInAnyOrder) {
  std::array order{0, 1, 2, 3};
  do {
    ArenaLayout arena;
    const std::array places{arena.place(64), arena.place(64), arena.place(64), arena.place(64)};
    for (const int i : order) arena.release(places[i]);
    EXPECT_EQ(arena.place(320).begin, 0);
    EXPECT_EQ(arena.peak(), 320);
  } while (std::ranges::next_permutation(order).found);
}

TEST(BlockPool, RecyclesABlockAndFreesItAfterASpike) {
  constexpr int64_t kBytes = 1 << 20;
  BlockPool pool;
  const std::byte* first = pool.allocate(kBytes).get();
  EXPECT_EQ(pool.idle_bytes(), kBytes);
  {
    const Memory again = pool.allocate(kBytes - 100);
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
  const auto get = [&](const Constant& constant, const std::optional<Packing>& packing) {
    const exec::Array array{.home = exec::Array::Home::kConstant,
                            .constant = {ConstantPtr(), &constant},
                            .packing = packing};
    return store.get({&array, 1}, serial_for)[0];
  };
  const Memory packed = get(weights, two_by_three);
  EXPECT_EQ(testing::values_of(Tensor(DType::kFloat32, {8}, packed.get())),
            (std::vector<double>{1, 2, 4, 5, 3, 0, 6, 0}));
  EXPECT_TRUE(original.expired());
  EXPECT_EQ(get(twin, two_by_three), packed);
  const Memory restored = get(weights, std::nullopt);
  EXPECT_EQ(testing::values_of(Tensor(DType::kFloat32, {6}, restored.get())), values);
}

}  // namespace
}  // namespace frit::runtime
