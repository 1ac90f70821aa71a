// Frit's own declarations of the driver, against NVIDIA's header.
#include <cuda.h>
#include <gtest/gtest.h>

#include <cstddef>
#include <type_traits>

#include "cuda/driver/api.h"

namespace frit::cuda::api {
namespace {

// Frit's type for one of the header's. An enum is passed as an int.
template <typename T>
struct Ours : std::conditional<std::is_enum_v<T>, int, T> {};
template <typename T>
struct Ours<T*> : std::add_pointer<typename Ours<T>::type> {};
template <typename T>
struct Ours<const T> : std::add_const<typename Ours<T>::type> {};
template <typename... Parameters>
struct Ours<CUresult(Parameters...)>
    : std::type_identity<Result(typename Ours<Parameters>::type...)> {};

#define FRIT_MEANS(theirs, ours) \
  template <>                    \
  struct Ours<theirs> : std::type_identity<ours> {}
FRIT_MEANS(CUcontext, Context);
FRIT_MEANS(CUmodule, Module);
FRIT_MEANS(CUfunction, Function);
FRIT_MEANS(CUstream, Stream);
FRIT_MEANS(CUevent, Event);
FRIT_MEANS(CUgraph, Graph);
FRIT_MEANS(CUgraphNode, GraphNode);
FRIT_MEANS(CUgraphExec, GraphExec);
FRIT_MEANS(CUDA_KERNEL_NODE_PARAMS_v2, KernelNode);
FRIT_MEANS(CUDA_MEMCPY2D_v2, Copy2D);

TEST(DriverApi, FunctionsHaveTheHeadersTypes) {
#define FRIT_CHECK(name, symbol, ...)                                                     \
  EXPECT_TRUE((std::is_same_v<decltype(Functions::name), Ours<decltype(&symbol)>::type>)) \
      << #symbol;
  FRIT_CUDA_FUNCTIONS(FRIT_CHECK)
#undef FRIT_CHECK
}

TEST(DriverApi, ConstantsHaveTheHeadersValues) {
#define FRIT_CHECK(name, value, original) EXPECT_EQ(name, static_cast<int>(original)) << #original;
  FRIT_CUDA_CONSTANTS(FRIT_CHECK)
#undef FRIT_CHECK
  EXPECT_EQ(static_cast<void*>(legacy_stream()), CU_STREAM_LEGACY);
}

#define FRIT_CHECK(ours, theirs)                                          \
  EXPECT_EQ(offsetof(Mine, ours), offsetof(Original, theirs)) << #theirs; \
  EXPECT_EQ(sizeof(Mine().ours), sizeof(Original().theirs)) << #theirs

TEST(DriverApi, AKernelNodeHasTheHeadersLayout) {
  using Mine = KernelNode;
  using Original = CUDA_KERNEL_NODE_PARAMS_v2;
  EXPECT_EQ(sizeof(Mine), sizeof(Original));
  FRIT_CHECK(function, func);
  FRIT_CHECK(blocks_x, gridDimX);
  FRIT_CHECK(threads_x, blockDimX);
  FRIT_CHECK(shared_bytes, sharedMemBytes);
  FRIT_CHECK(arguments, kernelParams);
  FRIT_CHECK(context, ctx);
}

TEST(DriverApi, ACopyOfRowsHasTheHeadersLayout) {
  using Mine = Copy2D;
  using Original = CUDA_MEMCPY2D_v2;
  EXPECT_EQ(sizeof(Mine), sizeof(Original));
  FRIT_CHECK(from.memory_type, srcMemoryType);
  FRIT_CHECK(from.device, srcDevice);
  FRIT_CHECK(from.pitch, srcPitch);
  FRIT_CHECK(to.memory_type, dstMemoryType);
  FRIT_CHECK(to.device, dstDevice);
  FRIT_CHECK(to.pitch, dstPitch);
  FRIT_CHECK(row_bytes, WidthInBytes);
  FRIT_CHECK(rows, Height);
}

#undef FRIT_CHECK

}  // namespace
}  // namespace frit::cuda::api
