// Caches as a C++ program sees them. The sanitizers run these tests too.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <thread>

#include "support/built_graph.h"

namespace frit::testing {
namespace {

Model appending_model() {
  Graph graph;
  const Value past = graph.input("past", DType::kFloat32, Sizes{2, "n"});
  const Value entries = graph.input("entries", DType::kFloat32, Sizes{2, "m"});
  graph.output("present", call("Concat", {past, entries}, {{"axis", 1}})[0]);
  return compile(graph);
}

Tensor append_value(const Model& model, const Tensor& past, float value,
                    const RunOptions& options) {
  std::array entries{value, -value};
  const Tensor tensor(DType::kFloat32, {2, 1}, entries.data());
  return model.run({{"past", past}, {"entries", tensor}}, options)[0].tensor;
}

// The cache [[1, 2, 3], [-1, -2, -3]], after it has been fed back twice.
Tensor three_values(const Model& model, const RunOptions& options) {
  Tensor cache = Tensor::empty(DType::kFloat32, {2, 0});
  for (const float value : {1.0F, 2.0F, 3.0F}) cache = append_value(model, cache, value, options);
  return cache;
}

std::vector<float> cache_elements(const Tensor& cache) {
  const Tensor dense = cache.copy_to({});
  const auto* first = static_cast<const float*>(dense.data());
  return {first, first + dense.size()};
}

TEST(Caches, AreRowMajorAndWritableByDefault) {
  const Model model = appending_model();
  const Tensor cache = append_value(model, three_values(model, {.grow_caches = true}), 4, {});
  EXPECT_TRUE(cache.is_contiguous());
  EXPECT_FALSE(cache.is_read_only());
  EXPECT_EQ(cache_elements(cache), (std::vector<float>{1, 2, 3, 4, -1, -2, -3, -4}));
  EXPECT_TRUE(three_values(model, {}).is_contiguous());
}

TEST(Caches, AreNoDestinationOnceShared) {
  const Model model = appending_model();
  const Tensor cache = three_values(model, {.grow_caches = true});
  EXPECT_TRUE(cache.is_read_only());
  const Tensor past = Tensor::empty(DType::kFloat32, {2, 2});
  EXPECT_THROW(append_value(model, past, 0, {.out = {{"present", cache}}}), InputError);
}

TEST(Caches, GrowInPlaceForOneOfSeveralThreads) {
  const Model model = appending_model();
  for (int round = 0; round < 20; ++round) {
    const Tensor root = three_values(model, {.grow_caches = true});
    std::vector<Tensor> ends(3, root);
    {
      std::vector<std::jthread> threads;
      threads.reserve(ends.size());
      for (int i = 0; i < 3; ++i) {
        threads.emplace_back([&, i] {
          ends[i] = append_value(model, root, static_cast<float>(i), {.grow_caches = true});
        });
      }
    }
    EXPECT_EQ(std::ranges::count(ends, root.data(), &Tensor::data), 1);
    for (int i = 0; i < 3; ++i) {
      const auto last = static_cast<float>(i);
      EXPECT_EQ(cache_elements(ends[i]), (std::vector<float>{1, 2, 3, last, -1, -2, -3, -last}));
    }
  }
}

}  // namespace
}  // namespace frit::testing
