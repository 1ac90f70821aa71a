// A call that is being decomposed.
#pragma once

#include <exception>
#include <string_view>
#include <vector>

#include "graph/builder.h"
#include "graph/call.h"

namespace frit::graph {

/// Thrown when an operand gives sizes, but only a kernel can compute the operand. The call has to
/// wait for a continuation, of which that operand is an input.
class NeedsCut : public std::exception {};

/// How one call runs its operator's native kernel.
struct NativeUse {
  std::vector<Handle> operands;
  /// A size that the kernel decides is an `Expansion::count()`. A result whose rank the kernel
  /// decides has no type.
  std::vector<std::optional<Type>> results;
  /// The kernel gets the node's attributes, and these attributes, which replace any of the same
  /// name.
  Attributes attributes;
  /// The bytes that the kernel finds in `NativeCall::scratch`, which a `frit::Plan` counts in its
  /// workspace. If no count is given, the kernel sizes the scratch itself.
  std::optional<Expr> scratch_bytes;
  /// Whether a result may take over the buffer of an operand, as in `exec::Native`.
  bool takes_buffers = false;
  exec::Moved moved;
  /// If set, this kernel runs in place of the operator's kernel. A plugin's kernel is a closure
  /// that is made for each use.
  std::shared_ptr<const exec::NativeOperator> own_kernel;
};

class Expansion : public Inference {
 public:
  Expansion(Builder& builder, const Node& node)
      : Inference(builder.graph(), node, builder.env()), builder_(&builder) {}

  Builder& builder() const { return *builder_; }
  Handle input(int operand) const { return {builder_, node().inputs[operand]}; }
  std::vector<Handle> inputs() const;
  /// An attribute that is a number, as a scalar of int64 or float64.
  Handle number(std::string_view name) const;
  int output_count() const { return static_cast<int>(node().outputs.size()); }
  bool wants_output(int output) const;

  // The next five functions give an operand's elements, for the compiler to work with. Each
  // function may throw NeedsCut.

  /// The elements of a small operand, if they follow from constants and sizes. Adds no guard.
  std::optional<std::vector<Expr>> known_contents(int operand) const;
  /// The elements as integers that are no further from 0 than a size can be.
  std::vector<Expr> contents(int operand) const;
  /// The elements as sizes, with a requirement that no element is negative.
  Shape sizes(int operand) const;
  /// The elements as integers of any magnitude. An element that is further from 0 than every size
  /// is clamped, but stays at least as far from 0 as any size.
  std::vector<Expr> positions(int operand) const;
  /// The elements as plain numbers, for axes. If the elements are not constants, each value needs a
  /// variant of its own.
  Integers integers(int operand) const;
  /// The elements as formulas of any dtype, for arithmetic that an Expr cannot do.
  std::vector<loop::Value> formulas(int operand) const;
  /// Requires that a formula, which is a bool, is true.
  void require(loop::Value condition, std::string_view need) const;

  /// Stands for a size that only the data decides.
  Expr count() const;
  /// The most threads that `NativeCall::parallel_for` uses for so many items.
  Expr workers(const Expr& items) const { return sym::min(env().thread_count(), items); }
  std::vector<Handle> add_native(NativeUse use) const;

 private:
  std::vector<loop::Value> int64_formulas(int operand) const;

  Builder* builder_;
};

/// The value of a bool or of a scalar int64 that is not negative, if it follows from constants,
/// sizes and inputs of one element.
std::optional<Expr> decided_by_inputs(Handle scalar);

}  // namespace frit::graph
