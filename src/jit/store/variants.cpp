#include "jit/store/variants.h"

#include <algorithm>

#include "base/ranges.h"
#include "graph/op_def.h"
#include "jit/function_index.h"
#include "tensor/tensor.h"

namespace frit::jit {
namespace {

using runtime::ConstantStore;

std::string as_text(const std::byte* data, int64_t bytes) {
  return data == nullptr ? "" : std::string(reinterpret_cast<const char*>(data), bytes);
}

std::byte* as_bytes(std::string& text) {
  return text.empty() ? nullptr : reinterpret_cast<std::byte*>(text.data());
}

bool has_users_operator(const graph::Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const graph::Node& node) {
    return node.op->has(graph::Trait::kFromUser) ||
           std::ranges::any_of(node.bodies, [](const graph::Body& body) {
             return has_users_operator(*body.graph);
           });
  });
}

// A folder is shipped, and the call may have held someone's data. Planning reads elements through
// the variant's formulas alone, so every other element is stored as zero.
StoredCall record(const specialize::ExampleInputs& call, std::span<const loop::Formula> formulas) {
  const auto blank_input = [](const View& input) {
    return StoredCall::Input{input.dtype,
                             {input.shape.begin(), input.shape.end()},
                             std::string(input.data == nullptr ? 0 : input.bytes(), '\0')};
  };
  StoredCall stored{map_to_vector(call.inputs(), blank_input),
                    {call.sizes().begin(), call.sizes().end()}};
  for (const loop::Formula& formula : formulas) {
    for (const loop::Instruction& load : formula.body) {
      if (load.op != loop::Op::kLoad) continue;
      const int64_t size = dtype_size(load.dtype);
      const int64_t start = load.index[0].offset() * size;
      std::copy_n(call.inputs()[load.ref].data + start, size,
                  as_bytes(stored.inputs[load.ref].elements) + start);
    }
  }
  return stored;
}

StoredConstant record(const Constant& constant) {
  StoredConstant stored{constant.dtype(), constant.shape(), constant.digest()};
  const int64_t bytes = byte_count(constant.dtype(), constant.shape());
  if (bytes >= kWeightBytes) {
    stored.packing = constant.storage().packing;
  } else {
    stored.elements = as_text(constant.data().get(), bytes);
  }
  return stored;
}

StoredPlan record_plan(const Variant& variant, ConstantStore& store) {
  const auto& [arrays, launches, host_steps, steps, inputs, outputs] = variant.program.plan();
  const auto record_array = [&](const exec::Array& array) {
    const auto& [home, position, dtype, shape, constant, packing, is_dynamically_typed] = array;
    if (constant) store.adopt({&constant, 1}, serial_for);
    return StoredArray{
        home,   position, dtype, shape, constant ? std::optional(record(*constant)) : std::nullopt,
        packing};
  };
  return {.contract = variant.contract,
          .formulas = variant.formulas,
          .refusals = variant.refusals,
          .arrays = map_to_vector(arrays, record_array),
          .launches = launches,
          .steps = steps,
          .inputs = inputs,
          .outputs = outputs};
}

std::shared_ptr<const specialize::ExampleInputs> recall(StoredCall& call) {
  std::vector<View> inputs;
  inputs.reserve(call.inputs.size());
  for (auto& [dtype, shape, elements] : call.inputs) {
    inputs.push_back({dtype, shape, as_bytes(elements)});
  }
  return std::make_shared<const specialize::ExampleInputs>(inputs, call.sizes);
}

class PlanRecaller {
 public:
  PlanRecaller(std::span<const ConstantPtr> own, ConstantStore& store) : store_(store) {
    for (const ConstantPtr& constant : own) {
      known_.try_emplace({constant->digest(), constant->dtype(), constant->shape()}, constant);
    }
  }

  std::optional<CompiledGraph> recall(StoredPlan& stored) {
    exec::ExecutionPlan plan{.launches = std::move(stored.launches),
                             .steps = std::move(stored.steps),
                             .inputs = std::move(stored.inputs),
                             .outputs = std::move(stored.outputs)};
    for (auto& [home, position, dtype, shape, constant, packing] : stored.arrays) {
      const ConstantPtr found = constant ? recall(*constant) : nullptr;
      if (constant && !found) return std::nullopt;
      plan.arrays.push_back({home, position, dtype, std::move(shape), found, packing});
    }
    return CompiledGraph{
        .contract = std::move(stored.contract),
        .formulas = std::move(stored.formulas),
        .fused = {.plan = std::move(plan), .refusals = std::move(stored.refusals)}};
  }

 private:
  ConstantPtr recall(StoredConstant& stored) {
    auto& [dtype, shape, digest, packing, elements] = stored;
    ConstantPtr& known = known_[{digest, dtype, shape}];
    if (known) return known;
    if (byte_count(dtype, shape) < kWeightBytes) {
      known = std::make_shared<const Constant>(dense_copy({dtype, shape, as_bytes(elements)}));
    } else if (Memory memory = store_.find(ConstantStore::Key::of(digest, dtype, shape, packing))) {
      known = std::make_shared<const Constant>(dtype, shape, digest,
                                               Constant::Storage{std::move(memory), packing});
    }
    return known;
  }

  ConstantStore& store_;
  std::map<std::tuple<Digest, DType, std::vector<int64_t>>, ConstantPtr> known_;
};

}  // namespace

std::vector<StoredVariant> record_variants(const Function& function, ConstantStore& store) {
  std::vector<StoredVariant> records;
  const FunctionIndex index(function);
  for (const FunctionIndex::Entry& entry : index.entries()) {
    for (const VariantPtr& variant : entry.variants) {
      StoredVariant& stored = records.emplace_back();
      stored.function = entry.function->identity();
      stored.is_general = variant->request.is_general;
      stored.cause = variant->history.cause;
      if (variant->request.call) stored.call = record(*variant->request.call, variant->formulas);
      if (variant->program.plan().host_steps.empty() &&
          !has_users_operator(entry.function->source())) {
        stored.plan = record_plan(*variant, store);
      }
    }
  }
  return records;
}

RecalledVariants recall_variants(std::vector<StoredVariant> records,
                                 std::span<const ConstantPtr> own, ConstantStore& store) {
  RecalledVariants recalled;
  if (records.empty()) return recalled;
  PlanRecaller plans(own, store);
  for (auto& [function, call, is_general, cause, plan] : records) {
    recalled[function].push_back({.call = call ? recall(*call) : nullptr,
                                  .is_general = is_general,
                                  .cause = std::move(cause),
                                  .planned = plan ? plans.recall(*plan) : std::nullopt});
  }
  return recalled;
}

}  // namespace frit::jit
