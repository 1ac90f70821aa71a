#include "support/test_graph.h"

#include <cstring>

#include "base/ranges.h"
#include "base/text.h"
#include "cpu/schedule/scheduler.h"
#include "graph/verifier.h"
#include "ops/ops.h"
#include "passes/passes.h"
#include "runtime/bound_plan.h"
#include "tensor/tensor.h"

namespace frit::testing {
namespace {

using Home = exec::Array::Home;

Memory fill_array(const exec::Array& array, const std::vector<Tensor>& inputs,
                  const sym::Bindings& sizes, Guard guard) {
  const int64_t element = dtype_size(array.dtype);
  const int64_t bytes = array.packing ? array.packing->packed_elements() * element
                                      : byte_count(array.dtype, sym::evaluate(array.shape, sizes));
  Memory memory = guarded_buffer(bytes, guard);
  if (array.packing) {
    array.packing->pack(array.constant->data().get(), memory.get(), element, serial_for);
  } else if (array.home == Home::kConstant) {
    std::memcpy(memory.get(), array.constant->data().get(), bytes);
  } else if (array.home == Home::kInput) {
    std::memcpy(memory.get(), inputs[array.position].data(), bytes);
  } else {
    std::memset(memory.get(), 0x7f, bytes);  // so that an element that is never written shows
  }
  return memory;
}

}  // namespace

TestGraph::TestGraph() : builder_(ops::registry(), env_) { builder_.set_origin("'test' (Test)"); }

Expr TestGraph::size(const std::string& name) {
  return env_.new_size({.tensor = name, .name = name}, std::nullopt);
}

Handle TestGraph::input(DType dtype, const Shape& shape) {
  return builder_.input({.dtype = dtype}, shape);
}

Handle TestGraph::weights(DType dtype, const Integers& shape) {
  return builder_.constant(std::make_shared<Constant>(random_tensor(dtype, shape, random_)));
}

Handle TestGraph::integers(const Integers& values) {
  return builder_.known(DType::kInt64, {count_of(values)}, graph::to_shape(values));
}

Handle TestGraph::scalar_integer(int64_t value) {
  return builder_.known(DType::kInt64, {}, {value});
}

graph::Graph& TestGraph::finish_operators(const std::vector<Handle>& outputs) {
  for (const Handle output : outputs) builder_.output({}, output);
  return graph_ = builder_.finish();
}

const graph::Graph& TestGraph::finish(const std::vector<Handle>& outputs,
                                      std::optional<graph::TargetInfo> target) {
  finish_operators(outputs);
  if (target) passes::choose_algorithms(graph_, context(*target));
  passes::decompose(graph_, context());
  passes::choose_layouts(graph_, context());
  graph::verify(graph_);
  return graph_;
}

graph::TargetInfo cpu_info(int64_t dot_terms) {
  graph::TargetInfo info = cpu::target_info(cpu::host_machine());
  info.dot_terms = dot_terms;
  info.dot_bytes = DType::kUInt8;
  info.has_block_dots = true;
  return info;
}

passes::Context TestGraph::context(graph::TargetInfo target) {
  const auto interpret = [](const graph::Graph& part) {
    sym::Facts facts;
    return map_to_vector(
        GuardedProgram(fusion::fuse(part, facts, {cpu::CpuScheduler()}).plan).run({}, {}),
        [](const Tensor& result) { return std::make_shared<const Constant>(result); });
  };
  return {ops::registry(), env_, target, interpret, rule_refusals};
}

fusion::Result TestGraph::fuse(const FuseOptions& options) {
  return fusion::fuse(graph_, env_.facts(),
                      {cpu::CpuScheduler(options.tuning), options.fuse, options.threads});
}

std::string operators_of(const graph::Graph& graph) {
  return join(graph.nodes, " ", [](const graph::Node& node) { return node.op->name(); });
}

sym::Bindings bind_sizes(const Integers& sizes) {
  sym::Bindings bindings;
  for (int id = 0; id < count_of(sizes); ++id)
    bindings.set({sym::Symbol::Kind::kSize, id}, sizes[id]);
  return bindings;
}

Tensor random_tensor(DType dtype, const Integers& shape, Random& random) {
  Tensor tensor = Tensor::empty(dtype, shape);
  const int64_t count = tensor.size();
  for (int64_t i = 0; i < count; ++i) {
    Scalar value = Scalar::from_real(dtype, random.real(-2, 2));
    if (dtype == DType::kBool) {
      value = Scalar::from_integer(dtype, random.between(0, 1));
    } else if (!is_float(dtype)) {
      value =
          Scalar::from_integer(dtype, static_cast<int64_t>(random.bits()) >> random.between(0, 62));
      if (value.integer() == 0)
        value =
            Scalar::lowest(dtype).integer() == 0 ? Scalar::highest(dtype) : Scalar::lowest(dtype);
    }
    value.store(tensor.data(), i);
  }
  return tensor;
}

Tensor tensor_of(DType dtype, const std::vector<double>& values) {
  Tensor tensor = Tensor::empty(dtype, {count_of(values)});
  for (int i = 0; i < count_of(values); ++i)
    Scalar::from_real(dtype, values[i]).store(tensor.data(), i);
  return tensor;
}

std::vector<double> values_of(const Tensor& tensor) {
  std::vector<double> values(tensor.size());
  for (int i = 0; i < count_of(values); ++i)
    values[i] = Scalar::load(tensor.dtype(), tensor.data(), i).real();
  return values;
}

GuardedProgram::GuardedProgram(exec::ExecutionPlan plan) : plan_(std::move(plan)) {
  for (const loop::Kernel* kernel : plan_.kernels()) kernels_.push_back(cpu::interpreted(*kernel));
}

GuardedProgram::GuardedProgram(exec::ExecutionPlan plan, target::Target& target)
    : plan_(std::move(plan)), kernels_(target.compile(plan_.kernels(), serial_for)) {}

std::vector<Tensor> GuardedProgram::run(const std::vector<Tensor>& inputs,
                                        const sym::Bindings& sizes, Guard guard) const {
  const cpu::CpuDevice device;
  runtime::BoundPlan bound_plan(plan_, kernels_, device, 1);
  bound_plan.set_sizes(sizes);
  const std::vector<Memory> arrays = map_to_vector(plan_.arrays, [&](const exec::Array& array) {
    return fill_array(array, inputs, sizes, guard);
  });
  for (int i = 0; i < count_of(plan_.launches); ++i) {
    const runtime::BoundLaunch& step = bound_plan.launch(i);
    const auto buffers =
        map_to_vector(plan_.launches[i].arrays, [&](int id) { return arrays[id].get(); });
    // The items run in two ranges, the later range first, each with fresh scratch, as on threads.
    for (const auto& [begin, end] : {std::pair(step.items / 2, step.items), {0, step.items / 2}}) {
      const Memory scratch = guarded_buffer(step.partition.scratch_bytes, guard);
      const int status = static_cast<const cpu::Callable&>(*kernels_[i])
                             .run({buffers.data(), step.sizes.data(), scratch.get(), begin, end});
      if (status != loop::kSuccess) throw InputError(plan_.launches[i].faults[status]);
    }
  }
  return map_to_vector(plan_.outputs, [&](int id) {
    const exec::Array& array = plan_.arrays[id];
    return Tensor(array.dtype, sym::evaluate(array.shape, sizes), arrays[id].get(), {}, arrays[id]);
  });
}

}  // namespace frit::testing
