// How the arguments of a function in frit.ops become an operator's operands and attributes.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "borrowed_arrays.h"
#include "frit/plan.h"

namespace frit::python {

/// A call's arguments as vectorcall passes them: the last `values` belong to the `keywords`.
struct RawArguments {
  std::span<PyObject* const> values;
  std::span<PyObject* const> keywords;
};

struct Arguments {
  BorrowedArrays borrowed;
  std::vector<Operand> operands;
  Attributes attributes;
  std::string name;
  CallOptions options;
  /// The argument `out`, or an invalid handle if the call has no `out`.
  nb::handle out;
};

class Parameters {
 public:
  /// `names` has a parameter name for each input and each attribute, followed by `name`, `results`,
  /// `out` and `threads`.
  Parameters(OperatorInfo info, const nb::list& names);

  const OperatorInfo& info() const { return info_; }
  const std::string& op() const { return op_; }
  /// The input that takes the operand at `position`.
  const OperandInfo& input_at(size_t position) const;

  /// None stands for an argument that is left out.
  Arguments bind(const RawArguments& raw) const;

 private:
  bool has_variadic_input() const;
  size_t position_of(nb::handle keyword) const;
  void bind_one(size_t position, nb::handle value, Arguments& bound) const;
  void bind_all(const RawArguments& raw, Arguments& bound) const;

  OperatorInfo info_;
  std::string op_;
  std::vector<std::string> names_;
  std::vector<nb::object> keywords_;
};

}  // namespace frit::python
