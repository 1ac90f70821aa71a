// The bindings of frit/graph.h. Building keeps the GIL, as it takes none of the compiler's locks.
#include <fmt/core.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "conversions.h"
#include "gil.h"
#include "numpy.h"

namespace frit::python {
namespace {

constexpr Role kBodyResult{"the result of a body"};

std::optional<std::vector<Dimension>> shape_from_python(const Role& role, nb::handle shape) {
  if (shape.is_none()) return std::nullopt;
  if (!is_list_or_tuple(shape)) {
    role.refuse(fmt::format("needs a list of sizes for its shape, not {}", class_name(shape)));
  }
  std::vector<Dimension> dimensions;
  for (const nb::handle size : shape) {
    if (size.is_none()) {
      dimensions.emplace_back(std::string());
    } else if (nb::isinstance<nb::str>(size)) {
      dimensions.emplace_back(name_from_python(size));
    } else {
      dimensions.emplace_back(integer_from_python(role, size));
    }
  }
  return dimensions;
}

Value add_input(Graph& graph, nb::handle name, nb::handle dtype, nb::handle shape,
                nb::handle layout) {
  const std::string text = name_from_python(name);
  const Role role{"input", text};
  const DType element = dtype_from_python(role, dtype);
  const std::optional<std::vector<Dimension>> sizes = shape_from_python(role, shape);
  const std::string axes = name_from_python(layout);
  // A layout that is refused must not leave the input behind, so the layout is first tried on
  // another graph.
  if (!axes.empty()) Graph().input(text, element, sizes).with_layout(axes);
  const Value input = graph.input(text, element, sizes);
  return axes.empty() ? input : input.with_layout(axes);
}

Value add_constant(Graph& graph, nb::handle array) {
  BorrowedArrays borrowed;
  return graph.constant(borrowed.borrow({"a constant"}, array));
}

void add_output(Graph& graph, nb::handle name, nb::handle value) {
  const std::string text = name_from_python(name);
  BorrowedArrays borrowed;
  graph.output(text, operand_from_python({"output", text}, value, borrowed));
}

nb::bytes to_bytes(const Graph& graph) {
  const std::vector<std::byte> bytes = without_gil([&] { return graph.to_bytes(); });
  return nb::bytes(bytes.data(), bytes.size());
}

void set_tag(const Node& node, nb::handle name, nb::handle value) {
  const std::string text = name_from_python(name);
  BorrowedArrays borrowed;
  node.set_tag(text, attribute_from_python({"tag", text}, value, std::nullopt, borrowed));
}

std::vector<Operand> operands_from_python(const Role& role, nb::handle list,
                                          BorrowedArrays& borrowed) {
  std::vector<Operand> operands;
  for (const nb::handle each : list) operands.push_back(operand_from_python(role, each, borrowed));
  return operands;
}

Branch branch_from_python(nb::handle function, BorrowedArrays& borrowed) {
  return [function, &borrowed] { return operands_from_python(kBodyResult, function(), borrowed); };
}

nb::list add_cond(const Value& condition, nb::handle then, nb::handle otherwise) {
  BorrowedArrays borrowed;
  return values_to_python(
      cond(condition, branch_from_python(then, borrowed), branch_from_python(otherwise, borrowed)));
}

nb::list add_case(const Value& index, const nb::tuple& functions) {
  BorrowedArrays borrowed;
  std::vector<Branch> branches;
  for (const nb::handle each : functions) branches.push_back(branch_from_python(each, borrowed));
  return values_to_python(case_of(index, branches));
}

nb::list add_while(nb::handle condition, nb::handle body, const nb::tuple& initial) {
  BorrowedArrays borrowed;
  const auto test = [&](const std::vector<Value>& values) {
    return operand_from_python({"a loop's condition"}, condition(*values_to_python(values)),
                               borrowed);
  };
  const auto step = [&](const std::vector<Value>& values) {
    return operands_from_python(kBodyResult, body(*values_to_python(values)), borrowed);
  };
  return values_to_python(
      while_loop(test, step, operands_from_python({"a loop's value"}, initial, borrowed)));
}

Graph load_graph_file(const std::filesystem::path& path) {
  return without_gil([&] { return load_graph(path); });
}

Graph load_graph_bytes(const nb::bytes& contents) {
  const auto bytes = std::as_bytes(std::span(contents.c_str(), contents.size()));
  return without_gil([&] { return load_graph(bytes); });
}

void define_value(nb::module_& extension) {
  const auto dtype = [](const Value& value) {
    const std::optional<DType> known = value.dtype();
    return known ? nb::borrow(dtype_to_numpy(*known)) : nb::none();
  };
  const auto with_layout = [](const Value& value, nb::handle layout) {
    return value.with_layout(name_from_python(layout));
  };
  nb::class_<Value>(extension, "Value")
      .def("graph", &Value::graph)
      .def("node", &Value::node)
      .def("dtype", dtype)
      .def("shape", [](const Value& value) { return shape_to_python(value.shape()); })
      .def("layout", [](const Value& value) { return name_to_python(value.layout()); })
      .def("with_layout", with_layout, nb::arg().none());
}

void define_node(nb::module_& extension) {
  nb::class_<Node>(extension, "Node")
      .def("name", [](const Node& node) { return name_to_python(node.name()); })
      .def("op", [](const Node& node) { return name_to_python(node.op()); })
      .def("attributes", [](const Node& node) { return attributes_to_python(node.attributes()); })
      .def("operands", &Node::operands)
      .def("results", &Node::results)
      .def("tags", [](const Node& node) { return attributes_to_python(node.tags()); })
      .def("set_tag", set_tag, nb::arg().none(), nb::arg().none())
      .def("run_after", &Node::run_after)
      .def("predecessors", &Node::predecessors);
}

void define_graph(nb::module_& extension) {
  const auto any = nb::arg().none();
  nb::class_<Graph>(extension, "Graph")
      .def(nb::init<>())
      .def("input", add_input, any, any, any, any)
      .def("constant", add_constant, any)
      .def("output", add_output, any, any)
      .def("inputs", [](const Graph& graph) { return tensor_infos_to_python(graph.inputs()); })
      .def("outputs", [](const Graph& graph) { return tensor_infos_to_python(graph.outputs()); })
      .def("nodes", &Graph::nodes)
      .def("save", &Graph::save, nb::call_guard<GilRelease>())
      .def("to_bytes", to_bytes)
      .def("is_same", [](const Graph& graph, const Graph& other) { return graph == other; });
}

}  // namespace

void define_graphs(nb::module_& extension) {
  define_value(extension);
  define_node(extension);
  define_graph(extension);
  extension.def("cond", add_cond);
  extension.def("case", add_case);
  extension.def("while_loop", add_while);
  extension.def("dtype", [](nb::handle dtype) {
    return nb::borrow(dtype_to_numpy(dtype_from_python({"a constant"}, dtype)));
  });
  extension.def("load_graph_file", load_graph_file);
  extension.def("load_graph_bytes", load_graph_bytes);
  extension.def("compile", &compile, nb::call_guard<GilRelease>());
}

}  // namespace frit::python
