// The calls that a program needs if it runs Frit inside another runtime.
#include <gtest/gtest.h>

#include <array>
#include <numeric>
#include <protozero/pbf_writer.hpp>

#include "onnx/fields.h"
#include "support/built_graph.h"

namespace frit::testing {
namespace {

using Numbers = std::vector<int64_t>;
using OutputShapeList = std::vector<std::optional<Numbers>>;

TEST(OutputShapes, AreKnownUnlessDataDecidesThem) {
  Graph graph;
  const Value past = graph.input("past", DType::kFloat32, Sizes{2, "n"});
  const Value entries = graph.input("entries", DType::kFloat32, Sizes{2, "m"});
  graph.output("present", call("Concat", {past, entries}, {{"axis", 1}})[0]);
  graph.output("where", call("NonZero", {entries})[0]);
  const Model model = compile(graph);
  const Inputs inputs{{"past", Tensor::empty(DType::kFloat32, {2, 5})},
                      {"entries", Tensor::empty(DType::kFloat32, {2, 3})}};
  EXPECT_EQ(model.output_shapes(inputs, {{"present"}}), (OutputShapeList{Numbers{2, 8}}));
  EXPECT_EQ(model.output_shapes(inputs, {{"where"}}), OutputShapeList{std::nullopt});
  EXPECT_EQ(model.call_count(), 0);
  EXPECT_THROW(model.output_shapes({}), InputError);
}

TEST(Executor, RunsTheTasksOfACallOnAtMostItsThreads) {
  Graph graph;
  graph.output("y", graph.input("x", DType::kFloat32, Sizes{"n"}) + 1);
  const Model model = compile(graph, {.threads = 4});
  std::vector<float> x(1 << 20);
  std::iota(x.begin(), x.end(), 0.0F);
  const Inputs inputs{{"x", Tensor(DType::kFloat32, {std::ssize(x)}, x.data())}};
  for (const auto& [threads, expected] :
       {std::pair(3, Numbers{3}), std::pair(9, Numbers{4}), std::pair(1, Numbers{})}) {
    Numbers counts;
    const auto backwards = [&](int count, const std::function<void(int)>& task) {
      counts.push_back(count);
      while (count > 0) task(--count);
    };
    const Tensor y = model.run(inputs, {.executor = Executor{threads, backwards}})[0].tensor;
    const std::span elements(static_cast<const float*>(y.data()), y.size());
    EXPECT_TRUE(std::ranges::equal(elements, x, {}, {}, [](float each) { return each + 1; }));
    EXPECT_EQ(counts, expected);
  }
  EXPECT_THROW(model.run(inputs, {.executor = Executor{}}), InputError);
}

// A model whose output is the initializer 'w', a vector of floats in the file 'weights'.
std::string external_vector(int64_t length) {
  namespace fields = onnx::fields;
  std::string bytes;
  protozero::pbf_writer model(bytes);
  model.add_int64(fields::model::kIrVersion, 9);
  protozero::pbf_writer(model, fields::model::kOpsetImport).add_int64(fields::opset::kVersion, 20);
  {
    protozero::pbf_writer graph(model, fields::model::kGraph);
    protozero::pbf_writer(graph, fields::graph::kOutput).add_string(fields::value_info::kName, "w");
    protozero::pbf_writer tensor(graph, fields::graph::kInitializer);
    tensor.add_string(fields::tensor::kName, "w");
    tensor.add_int64(fields::tensor::kDims, length);
    tensor.add_int32(fields::tensor::kDataType, 1);
    tensor.add_int32(fields::tensor::kDataLocation, 1);
    protozero::pbf_writer entry(tensor, fields::tensor::kExternalData);
    entry.add_string(fields::entry::kKey, "location");
    entry.add_string(fields::entry::kValue, "weights");
  }
  return bytes;
}

TEST(ExternalData, InMemoryNeedNotOutliveLoading) {
  for (const int64_t length : {3, 100'000}) {
    const std::string file = external_vector(length);
    const Model model = [&] {
      const std::vector<float> weights(length, 5);
      return load(std::as_bytes(std::span(file)), {},
                  {.files = {{"weights", std::as_bytes(std::span(weights))}}});
    }();
    const Tensor w = model.run({})[0].tensor;
    EXPECT_EQ(std::ranges::count(std::span(static_cast<const float*>(w.data()), w.size()), 5),
              length);
  }
}

TEST(WhyUnsupported, NamesWhatLoadingWouldRefuse) {
  const std::string file = external_vector(3);
  const auto bytes = std::as_bytes(std::span(file));
  const std::array<std::byte, 12> weights{};
  EXPECT_EQ(why_unsupported(bytes, {.files = {{"weights", weights}}}), std::nullopt);
  const auto says = [&](const ExternalData& data, std::string_view words) {
    return why_unsupported(bytes, data).value_or("").find(words) != std::string::npos;
  };
  EXPECT_TRUE(says({.files = {{"weights", std::span(weights).first(8)}}}, "has 8 bytes"));
  EXPECT_TRUE(says({.files = {{"other", weights}}}, "not among the files"));
}

}  // namespace
}  // namespace frit::testing
