// Converts strings between C++ and Python. The strings come from a model's file, so they need not
// be UTF-8.
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>
#include <vector>

namespace frit::python {

namespace nb = nanobind;

/// What a message calls an argument: "input 'x'", or "Add: input 'a'".
struct Role {
  std::string_view kind;
  std::string_view name;
  std::string_view op;

  /// Throws an InputError. `problem` completes the sentence.
  [[noreturn]] void refuse(std::string_view problem) const;
};

/// Converts text for people. The result can always be printed.
nb::str message_to_python(std::string_view message);

/// A name that `name_from_python` turns back into the same bytes.
nb::str name_to_python(std::string_view name);

/// Anything but a string is an InputError.
std::string name_from_python(nb::handle name);

/// The names in an iterable. `argument` is what an error calls the iterable.
std::vector<std::string> names_from_python(nb::handle names, std::string_view argument);

/// The name of an object's class, for a message.
std::string class_name(nb::handle object);

}  // namespace frit::python
