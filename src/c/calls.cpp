// Single calls: plans, streams and direct evaluation.
#include "c/handles.h"
#include "frit/plan.h"

struct frit_stream {
  frit::Stream stream;
};

struct frit_plan {
  frit::Plan plan;
  /// Whether a run uses the address of each operand, and of each result.
  std::vector<bool> used_operands;
  std::vector<bool> used_results;
};

namespace frit::c {
namespace {

CallOptions call_options(Call& call) {
  CallOptions options;
  call.options->read("threads", options.threads);
  call.options->finish();
  return options;
}

std::vector<Tensor> to_results(std::span<frit_tensor* const> handles) {
  std::vector<Tensor> tensors;
  tensors.reserve(result_count_of(handles.size()));
  for (const frit_tensor* handle : handles) tensors.push_back(tensor_of(*handle, "a result"));
  return tensors;
}

std::vector<bool> used_operands(const Call& call) {
  std::vector<bool> used;
  for (const Operand& operand : call.operands) {
    const OperandInfo& input = call.info.inputs[std::min(used.size(), call.info.inputs.size() - 1)];
    const Tensor* tensor = std::get_if<Tensor>(&operand.content());
    used.push_back(tensor != nullptr && tensor->size() > 0 && !input.gives_sizes);
  }
  return used;
}

std::span<void* const> addresses(void* const* data, size_t count, const std::vector<bool>& used,
                                 std::string_view what) {
  const std::span<void* const> all = list(data, count, what);
  for (size_t i = 0; i < std::min(count, used.size()); ++i) {
    if (used[i] && all[i] == nullptr) refuse_null(fmt::format("{}[{}]", what, i));
  }
  return all;
}

const Plan& runnable(const frit_plan* plan, const void* workspace) {
  require(plan, "the plan");
  if (plan->plan.workspace_bytes() > 0) require(workspace, "the workspace");
  return plan->plan;
}

Stream* stream_of(frit_stream* handle) { return handle == nullptr ? nullptr : &handle->stream; }

}  // namespace
}  // namespace frit::c

using namespace frit;
using namespace frit::c;

frit_status frit_stream_create(frit_stream** stream) {
  return giving(stream, [] { return new frit_stream; });
}

frit_status frit_stream_wrap(const char* device, void* cuda_stream, frit_stream** stream) {
  return giving(stream, [&] {
    require(device, "the device");
    return new frit_stream{Stream(device, cuda_stream)};
  });
}

frit_status frit_stream_synchronize(frit_stream* stream) {
  return guarded([&] {
    if (stream != nullptr) stream->stream.synchronize();
  });
}

void frit_stream_destroy(frit_stream* stream) { delete stream; }

frit_status frit_plan_create(const frit_call* call, frit_tensor* const* results,
                             size_t result_count, frit_plan** plan, size_t* workspace_bytes) {
  if (workspace_bytes != nullptr) *workspace_bytes = 0;
  return giving(plan, [&] {
    require(workspace_bytes, "the place for the workspace's size");
    const auto handles = full_list(results, result_count, "results");
    Call given(call);
    const std::vector<Tensor> tensors = to_results(handles);
    auto made = std::make_unique<frit_plan>(
        frit::plan(call->op, given.operands, given.attributes, tensors, call_options(given)));
    made->used_operands = used_operands(given);
    for (const Tensor& tensor : tensors) made->used_results.push_back(tensor.size() > 0);
    *workspace_bytes = made->plan.workspace_bytes();
    return made.release();
  });
}

frit_status frit_plan_run(const frit_plan* plan, void* workspace, size_t bytes,
                          frit_stream* stream) {
  return guarded([&] { runnable(plan, workspace).run(workspace, bytes, stream_of(stream)); });
}

frit_status frit_plan_run_at(const frit_plan* plan, void* const* operands, size_t operand_count,
                             void* const* results, size_t result_count, void* workspace,
                             size_t bytes, frit_stream* stream) {
  return guarded([&] {
    const Plan& found = runnable(plan, workspace);
    const Addresses places{addresses(operands, operand_count, plan->used_operands, "operands"),
                           addresses(results, result_count, plan->used_results, "results")};
    found.run(places, workspace, bytes, stream_of(stream));
  });
}

void frit_plan_destroy(frit_plan* plan) { delete plan; }

frit_status frit_evaluate(const frit_call* call, frit_tensor** results, size_t result_count) {
  return giving_all(results, result_count, [&] {
    const auto places = list(results, result_count, "the place for the results");
    Call given(call);
    CallOptions options = call_options(given);
    options.results = result_count_of(result_count);
    // The tensors are handed over together, so that a failure leaks no tensor.
    std::vector<std::unique_ptr<frit_tensor>> made;
    for (const Tensor& tensor : evaluate(call->op, given.operands, given.attributes, {}, options)) {
      made.push_back(std::make_unique<frit_tensor>(tensor));
    }
    for (size_t i = 0; i < places.size(); ++i) places[i] = made.at(i).release();
  });
}

frit_status frit_evaluate_into(const frit_call* call, frit_tensor* const* results,
                               size_t result_count) {
  return guarded([&] {
    const auto handles = full_list(results, result_count, "results");
    Call given(call);
    const std::vector<Tensor> tensors = to_results(handles);
    evaluate(call->op, given.operands, given.attributes, tensors, call_options(given));
  });
}
