// Plans on a GPU's memory and on the caller's stream, as a user's program has them.
#include <cuda.h>
#include <frit/model.h>
#include <frit/plan.h>
#include <frit/progress.h>
#include <gtest/gtest.h>

#include <array>
#include <optional>
#include <thread>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" uint64_t cuEmulatorCounter(const char* name);

namespace frit {
namespace {

using Floats = std::vector<float>;

template <typename Element>
Tensor on_gpu(std::vector<Element> elements) {
  const DType dtype = std::is_same_v<Element, float> ? DType::kFloat32 : DType::kInt64;
  return Tensor(dtype, {std::ssize(elements)}, elements.data()).copy_to("cuda");
}

Floats floats_of(const Tensor& tensor) {
  Floats elements(tensor.size());
  copy_tensor(tensor, Tensor(DType::kFloat32, tensor.shape(), elements.data()));
  return elements;
}

Tensor workspace_for(const Plan& plan) {
  return Tensor::empty(DType::kUInt8, {static_cast<int64_t>(plan.workspace_bytes())}, "cuda");
}

CUdeviceptr address_of(const Tensor& tensor) {
  return reinterpret_cast<CUdeviceptr>(tensor.data());
}

class CudaPlan : public ::testing::Test {
 protected:
  void SetUp() override {
    CUcontext context = nullptr;
    ASSERT_EQ(cuInit(0), CUDA_SUCCESS);
    ASSERT_EQ(cuDevicePrimaryCtxRetain(&context, 0), CUDA_SUCCESS);
    ASSERT_EQ(cuCtxSetCurrent(context), CUDA_SUCCESS);
    ASSERT_EQ(cuStreamCreate(&own_stream_, CU_STREAM_NON_BLOCKING), CUDA_SUCCESS);
  }
  void TearDown() override { EXPECT_EQ(cuEmulatorCounter("faults"), 0U); }

  CUstream own_stream_ = nullptr;
};

TEST_F(CudaPlan, RunsInTheOrderOfTheCallersStreamAndDoesNotWait) {
  const Tensor x = on_gpu<float>({0, 0, 0});
  const Tensor later = on_gpu<float>({2, 4, 6});
  const Tensor y = on_gpu<float>({0, 0, 0});
  Stream stream("cuda", own_stream_);
  {
    const Plan axpy = plan("Axpy", {x, x}, {{"alpha", 0.5}}, {y});
    EXPECT_EQ(axpy.device(), Device::cuda(0));
    const uint64_t waits = cuEmulatorCounter("synchronizations");
    ASSERT_EQ(cuMemcpyDtoDAsync(address_of(x), address_of(later), 12, own_stream_), CUDA_SUCCESS);
    axpy.run(nullptr, 0, &stream);
    EXPECT_EQ(cuEmulatorCounter("synchronizations"), waits);
  }
  // The plan has gone, and these tensors take the memory that held its number.
  const std::vector others{on_gpu<float>({9, 9}), on_gpu<float>({9, 9})};
  ASSERT_EQ(cuStreamSynchronize(own_stream_), CUDA_SUCCESS);
  EXPECT_EQ(floats_of(y), (Floats{3, 6, 9}));
}

TEST_F(CudaPlan, AnOverlappingResultGoesThroughTheWorkspaceWithNoWait) {
  const Tensor all = on_gpu<float>({1, 2, 3, 4});
  const Tensor square(DType::kFloat32, {2, 2}, all.data(), {}, nullptr, "cuda");
  const Plan transpose = plan("Transpose", {square}, {}, {square});
  const Tensor workspace = workspace_for(transpose);
  Stream stream("cuda", own_stream_);
  const uint64_t waits = cuEmulatorCounter("synchronizations");
  transpose.run(workspace.data(), transpose.workspace_bytes(), &stream);
  EXPECT_EQ(cuEmulatorCounter("synchronizations"), waits);
  stream.synchronize();
  EXPECT_EQ(floats_of(all), (Floats{1, 3, 2, 4}));
}

TEST_F(CudaPlan, AFaultSurfacesAtTheNextSynchronize) {
  const Tensor table = on_gpu<float>({10, 20});
  const Tensor bad = on_gpu<int64_t>({2});
  const Tensor good = on_gpu<int64_t>({1});
  const Tensor y = on_gpu<float>({0});
  const Plan gather = plan("Gather", {table, bad}, {}, {y});
  EXPECT_THROW(gather.run(nullptr, 0), InputError);
  Stream stream("cuda", own_stream_);
  gather.run(nullptr, 0, &stream);
  EXPECT_THROW(stream.synchronize(), InputError);
  gather.run({std::array{table.data(), good.data()}, std::array{y.data()}}, nullptr, 0, &stream);
  stream.synchronize();
  EXPECT_EQ(floats_of(y), Floats{20});
}

TEST_F(CudaPlan, CanBeCapturedIntoTheCallersGraph) {
  const Tensor x = on_gpu<float>({1, 2});
  const Plan twice = plan("Add", {x, x}, {}, {x});
  Stream stream("cuda", own_stream_);
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  ASSERT_EQ(cuStreamBeginCapture(own_stream_, CU_STREAM_CAPTURE_MODE_GLOBAL), CUDA_SUCCESS);
  twice.run(nullptr, 0, &stream);
  ASSERT_EQ(cuStreamEndCapture(own_stream_, &graph), CUDA_SUCCESS);
  ASSERT_EQ(cuGraphInstantiate(&executable, graph, 0), CUDA_SUCCESS);
  for (int i = 0; i < 3; ++i) ASSERT_EQ(cuGraphLaunch(executable, own_stream_), CUDA_SUCCESS);
  stream.synchronize();
  EXPECT_EQ(floats_of(x), (Floats{8, 16}));
}

TEST_F(CudaPlan, ANativeOperatorRunsOnEitherKindOfStream) {
  Stream on_thread;
  Stream wrapped("cuda", own_stream_);
  for (Stream* stream : {&on_thread, &wrapped}) {
    const Tensor values = on_gpu<float>({0, 0});
    const Plan top = plan("TopK", {on_gpu<float>({3, 7, 5}), integers({2})}, {},
                          {values, on_gpu<int64_t>({0, 0})});
    const Tensor workspace = workspace_for(top);
    top.run(workspace.data(), top.workspace_bytes(), stream);
    stream->synchronize();
    EXPECT_EQ(floats_of(values), (Floats{7, 5}));
  }
}

TEST_F(CudaPlan, RefusesMemoryAndStreamsOfAnotherDevice) {
  const Tensor x = on_gpu<float>({1, 2, 3, 4});
  const Tensor on_host = x.copy_to("cpu");
  EXPECT_THROW(plan("Neg", {on_host}, {}, {x}), InputError);
  EXPECT_THROW(plan("Neg", {x}, {}, {on_host}), InputError);

  const Tensor square(DType::kFloat32, {2, 2}, x.data(), {}, nullptr, "cuda");
  const Plan transpose = plan("Transpose", {square}, {}, {square});
  std::vector<std::byte> workspace(transpose.workspace_bytes());
  EXPECT_THROW(transpose.run(workspace.data(), workspace.size()), InputError);
  const Plan negate = plan("Neg", {x}, {}, {x});
  EXPECT_THROW(negate.run({std::array{on_host.data()}, std::array{x.data()}}, nullptr, 0),
               InputError);

  Stream stream("cuda", own_stream_);
  EXPECT_THROW(plan("Neg", {on_host}, {}, {on_host}).run(nullptr, 0, &stream), InputError);
  EXPECT_THROW(Stream("cpu", own_stream_), InputError);
}

TEST_F(CudaPlan, NoCallTouchesAnAddressThatTheGpuCannotReach) {
  Graph graph;
  graph.output(
      "y", graph.call("Neg", {graph.input("x", DType::kFloat32, std::vector<Dimension>{2})})[0]);
  const Model model = compile(graph, {.cache_dir = "", .device = "cuda"});
  const Tensor x = on_gpu<float>({1, 2});
  for (const Tensor& elsewhere : {x.copy_to("cpu"), x.copy_to("cuda:1")}) {
    const Tensor mislabelled(DType::kFloat32, {2}, elsewhere.data(), {}, nullptr, "cuda");
    EXPECT_THROW(plan("Neg", {mislabelled}, {}, {x}), InputError);
    EXPECT_THROW(evaluate("NonZero", {mislabelled}), InputError);
    EXPECT_THROW(copy_tensor(mislabelled, x), InputError);
    EXPECT_THROW(copy_tensor(x, mislabelled), InputError);
    EXPECT_THROW(model.run({{"x", mislabelled}}), InputError);
    EXPECT_THROW(model.run({{"x", x}}, {.out = {{"y", mislabelled}}}), InputError);
  }
  EXPECT_EQ(floats_of(model.run({{"x", x}})[0].tensor), (Floats{-1, -2}));
}

TEST_F(CudaPlan, KernelsAreUnloadedAfterOneWaitForTheCallersStreams) {
  const Tensor x = on_gpu<float>({1, 2});
  const Plan negate = plan("Neg", {x}, {}, {x});
  Graph graph;
  const Value input = graph.input("x", DType::kFloat32, std::vector<Dimension>{2});
  graph.output("y", graph.call("Abs", {graph.call("Neg", {input})[0]})[0]);
  std::optional model = compile(graph, {.optimize = false, .device = "cuda"});
  Stream stream("cuda", own_stream_);
  release_idle_memory("cuda");
  negate.run(nullptr, 0, &stream);
  const uint64_t waits = cuEmulatorCounter("cuCtxSynchronize");
  const uint64_t unloads = cuEmulatorCounter("cuModuleUnload");
  model.reset();
  EXPECT_EQ(cuEmulatorCounter("cuModuleUnload"), unloads + 2);
  EXPECT_EQ(cuEmulatorCounter("cuCtxSynchronize"), waits + 1);
}

TEST_F(CudaPlan, CopiesElementsThatAreNotAligned) {
  Floats elements{1, 2, 3};
  const Tensor bytes = Tensor::empty(DType::kUInt8, {32}, "cuda");
  const Tensor odd(DType::kFloat32, {3}, static_cast<std::byte*>(bytes.data()) + 1, {2}, nullptr,
                   "cuda");
  copy_tensor(Tensor(DType::kFloat32, {3}, elements.data()), odd);
  EXPECT_EQ(floats_of(evaluate("Neg", {odd})[0]), (Floats{-1, -2, -3}));
}

TEST_F(CudaPlan, AModelShowsItsProgressAndStopsForAToken) {
  Graph graph;
  const Value size = graph.input("size", DType::kInt64, std::vector<Dimension>{1});
  const Value ones =
      graph.call("Expand", {graph.constant(on_gpu<float>({1}).copy_to("cpu")), size})[0];
  graph.output("sum", graph.call("ReduceSum", {ones})[0]);
  const int64_t compiled = progress().kernels_compiled;
  const Model model = compile(graph, {.cache_dir = "", .device = "cuda"});
  const auto sum_of = [&](int64_t count, const std::stop_token& token) {
    return floats_of(model.run({{"size", integers({count})}}, {.stop_token = token})[0].tensor);
  };
  EXPECT_EQ(sum_of(5, {}), Floats{5});
  EXPECT_GT(progress().kernels_compiled, compiled);

  std::stop_source stop;
  const uint64_t launches = cuEmulatorCounter("launches");
  const std::jthread stopper([&] {
    while (cuEmulatorCounter("launches") == launches) std::this_thread::yield();
    stop.request_stop();
  });
  EXPECT_THROW(sum_of(int64_t{1} << 46, stop.get_token()), ResourceError);
  EXPECT_EQ(sum_of(7, {}), Floats{7});
}

}  // namespace
}  // namespace frit
