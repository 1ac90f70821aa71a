// Models under many threads and under fork. ThreadSanitizer runs these tests too.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <thread>

#include "base/ranges.h"
#include "frit/interrupt.h"
#include "frit/plan.h"
#include "support/built_graph.h"

namespace frit::testing {
namespace {

using namespace std::chrono_literals;

// A model that takes any rank, and so compiles for each rank. The weights are packed, and shared by
// the variants.
Model classifier(const Options& options) {
  Graph graph;
  const Value x = graph.input("x", DType::kFloat32, std::nullopt);
  graph.output("y", call("Softmax", {call("MatMul", {x, wavy({64, 48})})[0]})[0]);
  return compile(graph, options);
}

std::string classify(const Model& model, int rank) {
  std::vector<int64_t> shape(rank - 1, 16);
  shape.push_back(64);
  return bits_of(model.run({{"x", wavy(shape)}})[0].tensor);
}

Model endless_loop() {
  Graph graph;
  const Value x = graph.input("x", DType::kFloat32, Sizes{"n"});
  graph.output("y", while_loop([](const auto& values) { return call("Size", {values[0]})[0]; },
                               [](const auto& values) { return Operands{values[0] + 1}; }, {x})[0]);
  return compile(graph, {.threads = 2});
}

void on_threads(int count, const std::function<void(int)>& work) {
  std::vector<std::jthread> threads;
  for (int i = 0; i < count; ++i) threads.emplace_back(work, i);
}

bool succeeds_in_a_fork(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    _exit(work() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

TEST(Concurrency, CallsAgreeWhileOthersCompileAndEvict) {
  const Model serial = classifier({.threads = 1});
  const Texts wanted =
      map_to_vector(std::array{1, 2, 3}, [&](int rank) { return classify(serial, rank); });
  const std::array models{classifier({.threads = 3, .max_variants = 2}),
                          classifier({.threads = 2})};
  on_threads(4, [&](int thread) {
    for (int i = thread; i < thread + 12; ++i) {
      EXPECT_EQ(classify(models.at(i % 2), 1 + (i % 3)), wanted[i % 3]);
      EXPECT_NE(models.at(i % 2).explain(), "");
    }
  });
}

TEST(Concurrency, SingleCallsShareTheirKernelsAndAStream) {
  Stream stream;
  const Tensor count = tensor_of(DType::kFloat32, {1}, {0});
  on_threads(4, [&](int thread) {
    const Tensor x = tensor_of(DType::kFloat32, {2}, {1.0 * thread, 2});
    for (int i = 0; i < 10; ++i) {
      EXPECT_EQ(elements_of(frit::evaluate("Mul", {x, 3})[0]), (Reals{3.0 * thread, 6}));
      plan("Add", {count, 1}, {}, {count}).run(nullptr, 0, &stream);
    }
  });
  stream.synchronize();
  EXPECT_EQ(elements_of(count), Reals{40});
}

TEST(Concurrency, EachCallHasItsOwnTimeout) {
  const Model model = endless_loop();
  on_threads(3, [&](int thread) {
    if (thread > 0) {
      EXPECT_THROW(model.run({{"x", wavy({200'000})}}, {.timeout = 20ms * thread}), ResourceError);
    }
    EXPECT_EQ(model.run({{"x", wavy({0})}})[0].tensor.size(), 0);
  });
}

TEST(Concurrency, OneStopSourceCancelsSeveralCalls) {
  const Model model = endless_loop();
  std::stop_source source;
  on_threads(3, [&](int thread) {
    if (thread == 0) {
      std::this_thread::sleep_for(20ms);
      source.request_stop();
      return;
    }
    const RunOptions options{.stop_token = source.get_token()};
    EXPECT_EQ(message_of<ResourceError>([&] { model.run({{"x", wavy({200'000})}}, options); }),
              "the call was cancelled");
  });
  EXPECT_EQ(model.run({{"x", wavy({0})}})[0].tensor.size(), 0);
}

TEST(Concurrency, TheInterruptCheckRunsOnTheCallingThread) {
  set_interrupt_check([] { throw std::domain_error(std::to_string(gettid())); });
  EXPECT_EQ(message_of<std::domain_error>([] { endless_loop().run({{"x", wavy({200'000})}}); }),
            std::to_string(gettid()));
  set_interrupt_check(nullptr);
}

TEST(Concurrency, AForkMayComeWhileOthersCallAndCompile) {
  const Model model = classifier({.threads = 2, .max_variants = 1});
  const std::string wanted = classify(model, 3);
  const auto keep_compiling = [&](const std::stop_token& stop) {
    for (int i = 0; !stop.stop_requested(); ++i) classify(model, 1 + (i % 3));
  };
  const auto keep_loading = [](const std::stop_token& stop) {
    while (!stop.stop_requested()) classify(classifier({.threads = 2}), 2);
  };
  const std::array others{std::jthread(keep_compiling), std::jthread(keep_loading)};
  for (int i = 0; i < 10; ++i) {
    EXPECT_TRUE(succeeds_in_a_fork([&] { return classify(model, 3) == wanted; }));
  }
}

TEST(Concurrency, AStreamWorksInTheChildOfAFork) {
  Stream stream;
  const Tensor count = tensor_of(DType::kFloat32, {1}, {0});
  const auto counts_to = [&](double wanted) {
    plan("Add", {count, 1}, {}, {count}).run(nullptr, 0, &stream);
    stream.synchronize();
    return elements_of(count) == Reals{wanted};
  };
  EXPECT_TRUE(counts_to(1));
  EXPECT_TRUE(succeeds_in_a_fork([&] { return counts_to(2); }));
  EXPECT_TRUE(counts_to(2));
}

TEST(FloatMode, OfTheCallerChangesNoResultAndIsLeftAlone) {
  const Inputs inputs{{"x", wavy({300, 64})}};
  const Tensor weights = wavy({64, 48});
  const auto result = [&] {
    Graph graph;
    const Value x = graph.input("x", DType::kFloat32, Sizes{"n", 64});
    graph.output("y", call("Tanh", {call("MatMul", {x, graph.constant(weights) / 30})[0]})[0]);
    const Model model = compile(graph, {.threads = 2});
    EXPECT_THROW(model.run({}), InputError);
    return bits_of(model.run(inputs)[0].tensor);
  };
  const std::string wanted = result();
  std::fesetround(FE_UPWARD);
  const std::string found = result();
  const volatile float one = 1;
  const volatile float sum = one + 1e-10F;
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(found, wanted);
  EXPECT_GT(sum, 1);
}

}  // namespace
}  // namespace frit::testing
