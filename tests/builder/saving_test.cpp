// A graph that is saved comes back whole, from this release and from every earlier release.
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <bit>
#include <cmath>
#include <fstream>

#include "base/ranges.h"
#include "base/text.h"
#include "support/built_graph.h"

namespace frit::testing {
namespace {

namespace fs = std::filesystem;
using enum DType;
using Carried = std::vector<Value>;

// This number needs 54 bits, so no float holds it.
constexpr int64_t kOddAlpha = (int64_t{1} << 53) + 1;

void tag_in_every_way(const Node& node) {
  node.set_tag("integer", INT64_MIN);
  node.set_tag("real", 0.1);
  node.set_tag("a text", std::string("50% \xc3\xa9\n\0\xff", 9));
  node.set_tag("empty text", "");
  node.set_tag("dtype", kBFloat16);
  node.set_tag("integers", std::vector<int64_t>{1, -2});
  node.set_tag("no integers", std::vector<int64_t>{});
  node.set_tag("reals", Reals{-0.0, 5e-324, -INFINITY, std::bit_cast<double>(~uint64_t{1})});
  node.set_tag("texts", Texts{"", "a b", ""});
  node.set_tag("no texts", Texts{});
  node.set_tag("tensor", tensor_of(kFloat16, {2, 1}, {0.5, -3}));
  node.set_tag("empty tensor", tensor_of(kBool, {0, 2}, {}));
}

// The graph of tests/data/graph_v1.onnx. Leave this graph as it is, and add to the graph of a later
// version.
Graph first_version() {
  Graph g;
  const Value x = g.input("x", kFloat32, Sizes{"batch", 3, "", 2});
  const Value count = g.input("count", kInt64, Sizes{});
  const Value any = g.input("any", kFloat64, std::nullopt);
  const Value filter = g.constant(wavy({2, 1, 2, 3})).with_layout("HWCN");
  const Value image = call("Conv2D", {x.with_layout("NHWC"), filter},
                           {{"pads", std::vector<int64_t>{1, 0, 0, 0}}}, {.name = "stem"})[0];
  tag_in_every_way(*image.node());
  const Value unused = call("Histc", {image}, {{"bins", 4}, {"min", -0.1}, {"max", 2}})[0];
  const Value clipped = call("Clip", {image, std::nullopt, 0.3})[0];
  clipped.node()->run_after(*unused.node());

  // The test and the body both have a square, which would round otherwise if they shared it.
  const auto test = [](const Carried& v) { return (v[0] * v[0]) - 2 > 1e-6; };
  const auto body = [&](const Carried& v) {
    const Value slope = v[0] * 2;  // names follow the order of evaluation
    const Value root = v[0] - (((v[0] * v[0]) - 2) / slope);
    root.node()->set_tag("inner", 1);
    root.node()->run_after(*unused.node());
    return Operands{root, v[1] * root};
  };
  const Carried looped = while_loop(test, body, {7.0, clipped});
  looped[0].node()->set_tag("method", "Newton");

  const Value scaled = call("Axpy", {any, any}, {{"alpha", 0.1}})[0];
  const Value ones = call("OnesLike", {count})[0];
  const auto keep = [&] { return Operands{count}; };
  const auto huge = [&] {
    return Operands{call("Axpy", {count, ones}, {{"alpha", kOddAlpha}})[0]};
  };
  g.output("image", looped[1]);
  g.output("root", looped[0]);
  g.output("root again", looped[0]);
  g.output("scaled", scaled);
  g.output("chosen", cond(any, huge, keep)[0]);
  g.output("halved", cond(count, [&] { return Operands{count / 2}; }, keep)[0]);
  g.output("count", count);
  g.output("constant", true);
  g.output("filled", g.call("ConstantOfShape", {2}, {{"value", tensor_of(kInt8, {1}, {3})}})[0]);
  return g;
}

struct Describer {
  std::string operator()(int64_t number) const { return std::to_string(number); }
  std::string operator()(double number) const {
    return fmt::format("{:x}", std::bit_cast<uint64_t>(number));
  }
  std::string operator()(const std::string& text) const { return in_quotes(text); }
  std::string operator()(DType dtype) const { return std::string(dtype_name(dtype)); }
  std::string operator()(const Tensor& tensor) const { return bits_of(tensor); }
  template <typename Item>
  std::string operator()(const std::vector<Item>& items) const {
    return join(items, ",", *this);
  }
};

std::string text_of(const Attributes& attributes) {
  return join(attributes, "; ", [](const auto& entry) {
    return fmt::format("{}={}:{}", entry.first, entry.second.index(),
                       std::visit(Describer{}, entry.second));
  });
}

std::string text_of(const std::optional<Sizes>& shape) {
  const auto size_text = [](const Dimension& size) { return std::visit(Describer{}, size); };
  return shape ? join(*shape, ",", size_text) : "?";
}

// All that a user can see of a graph, a line for each part.
Texts lines_of(const Graph& graph) {
  const auto operand_text = [](const std::optional<Value>& operand) {
    if (!operand) return std::string("none");
    return fmt::format("{} {} {}", operand->node() ? operand->node()->name() : "",
                       dtype_name(*operand->dtype()), operand->layout());
  };
  Texts lines = map_to_vector(graph.nodes(), [&](const Node& node) {
    return fmt::format("{} = {}({}) {} | {} | after {}", node.name(), node.op(),
                       join(node.operands(), ", ", operand_text), text_of(node.attributes()),
                       text_of(node.tags()), join(names_of(node.predecessors()), ","));
  });
  std::ranges::sort(lines);
  for (const std::vector<TensorInfo>& ports : {graph.inputs(), graph.outputs()}) {
    for (const auto& [name, dtype, shape] : ports) {
      lines.push_back(fmt::format("{}: {} {}", name, dtype_name(dtype), text_of(shape)));
    }
  }
  return lines;
}

std::vector<Output> run_first_version(const Model& model) {
  return model.run({{"x", wavy({2, 3, 5, 2})},
                    {"count", tensor_of(kInt64, {}, {6})},
                    {"any", tensor_of(kFloat64, {2}, {1, 0})}});
}

Texts bits_from(const Model& model) {
  return map_to_vector(run_first_version(model),
                       [](const Output& output) { return output.name + bits_of(output.tensor); });
}

TEST(Saving, KeepsAllOfAGraphAndGivesTheSameBits) {
  const Graph built = first_version();
  const std::vector<std::byte> bytes = built.to_bytes();
  const Graph loaded = load_graph(bytes);
  EXPECT_EQ(lines_of(loaded), lines_of(built));
  EXPECT_EQ(lines_of(load_graph(loaded.to_bytes())), lines_of(built));
  const Texts expected = bits_from(compile(built));
  EXPECT_EQ(bits_from(compile(loaded)), expected);
  EXPECT_EQ(bits_from(load(bytes)), expected);
}

TEST(Saving, OpensAFileOfTheFirstVersionWhole) {
  const fs::path path = fs::path(FRIT_TESTS_FOLDER) / "data" / "graph_v1.onnx";
  EXPECT_EQ(lines_of(load_graph(path)), lines_of(first_version()));
  const Model model = load(path);
  EXPECT_EQ(bits_from(model), bits_from(compile(first_version())));
  const std::vector<Output> outputs = run_first_version(model);
  EXPECT_NEAR(elements_of(outputs[1].tensor)[0], std::sqrt(2.0), 1e-6);
  EXPECT_EQ(elements_of(outputs[3].tensor), (Reals{1.1, 0}));
  EXPECT_EQ(*static_cast<int64_t*>(outputs[4].tensor.data()), 6 + kOddAlpha);
}

TEST(Saving, ALoadedGraphCanGrow) {
  Graph first;
  first.output("y", first.input("x", kFloat32, Sizes{"n"}) + 1);
  const Graph g = load_graph(first.to_bytes());
  const Value z = g.nodes()[0].results()[0] + 2;
  EXPECT_EQ(z.node()->name(), "Add_1");
  EXPECT_EQ(z.shape(), Sizes{"n"});
  EXPECT_EQ(evaluate(z, {{"x", tensor_of(kFloat32, {1}, {4})}}), Reals{7});
}

// `replacement` has the same length, so the message stays well formed.
std::vector<std::byte> edited(const Graph& graph, std::string_view old,
                              std::string_view replacement) {
  std::vector<std::byte> bytes = graph.to_bytes();
  const auto found = std::ranges::search(bytes, std::as_bytes(std::span(old)));
  if (!found.empty()) std::ranges::copy(std::as_bytes(std::span(replacement)), found.begin());
  return bytes;
}

TEST(Saving, RefusesANewerVersionOfItsDomain) {
  const std::vector<std::byte> newer = edited(first_version(), "frit\x10\x01", "frit\x10\x02");
  EXPECT_EQ(message_of<UnsupportedError>([&] { load_graph(newer); }),
            "the model uses version 2 of the domain 'frit', but this release reads up to version "
            "1: it needs a newer Frit");
  EXPECT_THROW(load(newer), UnsupportedError);
}

TEST(Saving, RefusesDamagedNotes) {
  const std::vector<std::pair<std::string, std::string>> damages{
      {"integers 1 -2", "integers 1 -x"}, {"integers 1 -2", "integer 1  -2"},
      {"float16 2 1", "float16 2 9"},     {"float16 2 1", "float17 2 1"},
      {"float16 2 1", "float16 -21"},     {"real 0.1", "real 0.%"},
      {"real 0.1", "reel 0.1"},           {"NHWC HWCN", "NHWC hwcn"},
  };
  const Graph graph = first_version();
  for (const auto& [old, replacement] : damages) {
    EXPECT_THROW(load_graph(edited(graph, old, replacement)), ModelError) << replacement;
  }
}

TEST(Saving, ReplacesAFileWholeOrNotAtAll) {
  const fs::path folder = fs::temp_directory_path() / fmt::format("frit-saving-{}", getpid());
  fs::create_directory(folder);
  std::ofstream(folder / "graph.onnx") << "older";
  fs::create_symlink("graph.onnx", folder / "link.onnx");
  std::ifstream reader(folder / "graph.onnx");

  const Graph graph = first_version();
  graph.save(folder / "link.onnx");
  EXPECT_EQ(lines_of(load_graph(folder / "graph.onnx")), lines_of(graph));
  std::string seen;
  reader >> seen;
  EXPECT_EQ(seen, "older");
  EXPECT_THROW(graph.save(folder / "missing" / "graph.onnx"), FileNotFoundError);
  EXPECT_THROW(graph.save(folder), InputError);
  EXPECT_EQ(fs::remove_all(folder), 3);
}

}  // namespace
}  // namespace frit::testing
