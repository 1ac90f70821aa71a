#include "text.h"

#include <fmt/core.h>

#include "frit/error.h"

namespace frit::python {
namespace {

nb::str decode(std::string_view bytes, const char* on_error) {
  PyObject* text = PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), on_error);
  if (text == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(text);
}

}  // namespace

void Role::refuse(std::string_view problem) const {
  throw InputError(fmt::format("{}{}{}{} {}", op, op.empty() ? "" : ": ", kind,
                               name.empty() ? "" : fmt::format(" '{}'", name), problem));
}

nb::str message_to_python(std::string_view message) { return decode(message, "backslashreplace"); }

nb::str name_to_python(std::string_view name) { return decode(name, "surrogateescape"); }

std::string name_from_python(nb::handle name) {
  if (!nb::isinstance<nb::str>(name)) {
    throw InputError(fmt::format("a name must be a str, not {}", class_name(name)));
  }
  PyObject* encoded = PyUnicode_AsEncodedString(name.ptr(), "utf-8", "surrogateescape");
  if (encoded == nullptr) {
    PyErr_Clear();
    throw InputError(fmt::format("{} is not a valid name", nb::repr(name).c_str()));
  }
  const auto bytes = nb::steal<nb::bytes>(encoded);
  return {bytes.c_str(), bytes.size()};
}

std::vector<std::string> names_from_python(nb::handle names, std::string_view argument) {
  // A str is an iterable of str too, but is never meant as a list of names.
  if (nb::isinstance<nb::str>(names) || !nb::isinstance<nb::iterable>(names)) {
    throw InputError(
        fmt::format("{} must be a list of names, not {}", argument, class_name(names)));
  }
  std::vector<std::string> result;
  for (const nb::handle name : names) result.push_back(name_from_python(name));
  return result;
}

std::string class_name(nb::handle object) { return nb::inst_name(object).c_str(); }

}  // namespace frit::python
