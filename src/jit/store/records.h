// What a cache holds of a compiled model, beside its kernels and weights.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cpu/machine.h"
#include "fusion/fuse.h"
#include "loop/formula.h"
#include "sym/contract.h"

namespace frit::jit {

struct StoredConstant {
  DType dtype = DType::kFloat32;
  std::vector<int64_t> shape;
  Digest digest;
  /// A weight is an entry of its own, in this form.
  std::optional<Packing> packing;
  /// Of any other constant.
  std::string elements;
};

/// As exec::Array.
struct StoredArray {
  exec::Array::Home home = exec::Array::Home::kArena;
  int position = 0;
  DType dtype = DType::kFloat32;
  std::vector<sym::Expr> shape;
  std::optional<StoredConstant> constant;
  std::optional<Packing> packing;
};

/// The result of the passes and of fusion, for a plan whose steps are all launches.
struct StoredPlan {
  sym::Contract contract;
  std::vector<loop::Formula> formulas;
  std::vector<fusion::Refusal> refusals;
  std::vector<StoredArray> arrays;
  std::vector<exec::Launch> launches;
  std::vector<exec::Step> steps;
  std::vector<int> inputs;
  std::vector<int> outputs;
};

/// As specialize::ExampleInputs.
struct StoredCall {
  struct Input {
    DType dtype = DType::kFloat32;
    std::vector<int64_t> shape;
    std::string elements;
  };

  std::vector<Input> inputs;
  std::vector<int64_t> sizes;
};

struct StoredVariant {
  /// As `Function::identity`.
  Digest function;
  std::optional<StoredCall> call;
  bool is_general = false;
  std::string cause;
  /// Host steps and users' operators are code and not data. A variant with either has no plan here,
  /// and goes through the passes again, which leads to the same kernels and weights.
  std::optional<StoredPlan> plan;
};

/// The variants for calls that replace some of the model's defaults.
struct StoredOverride {
  std::vector<std::string> replaced;
  /// Of the graph in which those are inputs. The model's key does not cover their declarations.
  Digest source;
  std::vector<StoredVariant> variants;
};

struct StoredModel {
  cpu::Machine machine;
  std::vector<StoredVariant> variants;
  std::vector<StoredOverride> overrides;
};

std::string encode(const StoredModel& model);
StoredModel decode(std::string_view bytes);

}  // namespace frit::jit
