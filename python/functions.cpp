// frit._core.Function, the type of the functions in frit.ops. The type is written against CPython
// itself, because vectorcall passes keywords without building a dict.
#include <nanobind/nanobind.h>
#include <structmember.h>

#include <algorithm>
#include <array>
#include <vector>

#include "bindings.h"
#include "conversions.h"
#include "direct_call.h"
#include "errors.h"
#include "gil.h"

namespace frit::python {
namespace {

struct Function {
  PyObject base;
  vectorcallfunc vectorcall;
  /// Holds the function's name, the docstring and the signature.
  PyObject* dict;
  const Parameters* parameters;
};

// This reference is never dropped, since destructors of statics run after Python has gone.
nb::handle function_class;

Function& as_function(PyObject* object) { return *reinterpret_cast<Function*>(object); }

// The limited API does not show a tuple's own array. The references are borrowed.
std::vector<PyObject*> items_of(PyObject* tuple) {
  std::vector<PyObject*> items(tuple == nullptr ? 0 : PyTuple_Size(tuple));
  for (Py_ssize_t i = 0; i < std::ssize(items); ++i) items[i] = PyTuple_GetItem(tuple, i);
  return items;
}

nb::object add_node(Graph graph, const Parameters& parameters, const Arguments& arguments) {
  if (arguments.out.is_valid() || arguments.options.threads != 0) {
    throw InputError(parameters.op() + ": 'out' and 'threads' are for arrays, not for a graph");
  }
  const std::vector<Value> results =
      graph.call(parameters.op(), arguments.operands, arguments.attributes,
                 {.name = arguments.name, .results = arguments.options.results});
  if (results.size() == 1) return value_to_python(results[0]);
  return nb::tuple(values_to_python(results));
}

nb::object call_function(const Parameters& parameters, const RawArguments& raw) {
  Arguments arguments = parameters.bind(raw);
  for (const Operand& operand : arguments.operands) {
    if (const auto* value = std::get_if<Value>(&operand.content())) {
      return add_node(value->graph(), parameters, arguments);
    }
  }
  if (arguments.operands.empty() && !arguments.name.empty()) {
    throw InputError(parameters.op() + ": it has no operand to find a graph by, so use Graph.call");
  }
  return call_directly(parameters, arguments);
}

PyObject* vectorcall(PyObject* self, PyObject* const* values, size_t flagged_count,
                     PyObject* names) {
  try {
    const std::vector<PyObject*> keywords = items_of(names);
    const RawArguments raw{{values, PyVectorcall_NARGS(flagged_count) + keywords.size()}, keywords};
    return call_function(*as_function(self).parameters, raw).release().ptr();
  } catch (const std::exception&) {
    set_python_error(std::current_exception());
    return nullptr;
  }
}

nb::object call_in(const Graph& graph, nb::handle function, const nb::tuple& values,
                   const nb::tuple& keywords) {
  if (!function.type().is(function_class) || keywords.size() > values.size()) {
    throw nb::type_error("call_in needs a function of frit.ops, and a value for each keyword");
  }
  const Parameters& parameters = *as_function(function.ptr()).parameters;
  return add_node(graph, parameters,
                  parameters.bind({items_of(values.ptr()), items_of(keywords.ptr())}));
}

nb::object make_function(nb::handle op, const nb::list& names) {
  auto parameters = std::make_unique<Parameters>(find_operator(name_from_python(op)), names);
  nb::object object =
      nb::steal(PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(function_class.ptr()), 0));
  if (!object.is_valid()) throw nb::python_error();
  as_function(object.ptr()).vectorcall = vectorcall;
  as_function(object.ptr()).parameters = parameters.release();
  return object;
}

void destroy_function(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  Py_XDECREF(as_function(self).dict);
  delete as_function(self).parameters;
  reinterpret_cast<freefunc>(PyType_GetSlot(type, Py_tp_free))(self);
  Py_DECREF(reinterpret_cast<PyObject*>(type));
}

PyObject* represent_function(PyObject* self) {
  return PyUnicode_FromFormat("<frit operator %s>", as_function(self).parameters->op().c_str());
}

nb::object make_function_class() {
  static std::array<PyMemberDef, 3> members = {
      {{"__vectorcalloffset__", T_PYSSIZET, offsetof(Function, vectorcall), READONLY, nullptr},
       {"__dictoffset__", T_PYSSIZET, offsetof(Function, dict), READONLY, nullptr},
       {}}};
  static std::array<PyType_Slot, 5> slots = {
      {{Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
       {Py_tp_dealloc, reinterpret_cast<void*>(destroy_function)},
       {Py_tp_repr, reinterpret_cast<void*>(represent_function)},
       {Py_tp_members, members.data()},
       {}}};
  static PyType_Spec specification = {
      "frit._core.Function", sizeof(Function), 0,
      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_DISALLOW_INSTANTIATION,
      slots.data()};
  nb::object type = nb::steal(PyType_FromSpec(&specification));
  if (!type.is_valid()) throw nb::python_error();
  return type;
}

}  // namespace

void define_functions(nb::module_& extension) {
  function_class = make_function_class().release();
  extension.attr("Function") = function_class;
  extension.def("make_function", make_function);
  extension.def("call_in", call_in);
  extension.def("call_compilations", call_compilations, nb::call_guard<GilRelease>());
}

}  // namespace frit::python
