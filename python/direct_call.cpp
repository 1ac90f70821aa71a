// Planning costs far more than a small kernel does, so plans are kept and run on new addresses.
// Whatever is large or unusual goes to `evaluate`.
#include "direct_call.h"

#include <fmt/core.h>

#include <memory>
#include <unordered_map>

#include "call_key.h"
#include "conversions.h"
#include "device_array.h"
#include "gil.h"
#include "numpy.h"

namespace frit::python {
namespace {

// A program has few distinct calls, unless a size or a number keeps changing. In that case caching
// is of no use, so the cache simply starts again when it is full.
constexpr size_t kMaxKeptCalls = 1024;
// Beyond this many bytes of results and workspace, `evaluate` costs little beside the kernel, and
// its recycled blocks save page faults.
constexpr size_t kMostFreshBytes = size_t{1} << 20;
// A call on so few elements takes less time than handing the GIL to another thread.
constexpr int64_t kMostElementsUnderGil = 4096;

struct CachedCall {
  struct Result {
    nb::object shape;
    TensorType type;
  };

  /// Empty if calls with this key are left to `evaluate`.
  std::optional<Plan> plan;
  Device device;
  size_t workspace_bytes = 0;
  /// The arrays to make, if the call has no `out`.
  std::vector<Result> results;
  bool is_tiny = false;
};

using KeptCalls = std::unordered_map<std::string, std::shared_ptr<const CachedCall>>;

// The GIL guards the cache. The cache is never destroyed, since it holds Python objects.
KeptCalls& cached_calls() {
  static auto* calls = new KeptCalls();
  return *calls;
}

std::vector<Tensor> borrow_out(const Parameters& parameters, Arguments& arguments) {
  if (!arguments.out.is_valid()) return {};
  const Role role{"argument", "out", parameters.op()};
  std::vector<Tensor> tensors;
  if (is_list_or_tuple(arguments.out)) {
    for (const nb::handle each : arguments.out) {
      tensors.push_back(arguments.borrowed.borrow_writable(role, each));
    }
    if (tensors.empty()) role.refuse("holds no array");
  } else {
    tensors.push_back(arguments.borrowed.borrow_writable(role, arguments.out));
  }
  return tensors;
}

// Counts in floating point, as the sizes may be absurd.
double bytes_of(const std::vector<TensorType>& types) {
  double total = 0;
  for (const auto& [dtype, shape] : types) {
    auto bytes = static_cast<double>(dtype_size(dtype));
    for (const int64_t size : shape) bytes *= static_cast<double>(size);
    total += bytes;
  }
  return total;
}

bool is_tiny(const std::vector<Operand>& operands, const std::vector<Tensor>& results) {
  int64_t left = kMostElementsUnderGil;
  const auto count = [&](const Tensor& tensor) { left -= std::min(tensor.size(), left); };
  for (const Operand& operand : operands) {
    if (const auto* tensor = std::get_if<Tensor>(&operand.content())) count(*tensor);
  }
  for (const Tensor& result : results) count(result);
  return left > 0;
}

Device device_of(const std::vector<Operand>& operands, const std::vector<Tensor>& results) {
  for (const Operand& operand : operands) {
    const auto* tensor = std::get_if<Tensor>(&operand.content());
    if (tensor != nullptr && !tensor->device().is_host()) return tensor->device();
  }
  return results.empty() ? Device() : results[0].device();
}

CachedCall plan_call(const std::string& op, const Arguments& arguments,
                     std::vector<Tensor> results) {
  const auto& operands = arguments.operands;
  CachedCall call{.device = device_of(operands, results)};
  // A GPU's memory is recycled in any case, and its kernels are short beside planning.
  const auto is_too_large = [&](double bytes) {
    return call.device.is_host() && bytes > kMostFreshBytes;
  };
  std::vector<TensorType> types;
  if (results.empty()) {
    types = without_gil(
        [&] { return result_types(op, operands, arguments.attributes, arguments.options); });
    if (is_too_large(bytes_of(types))) return {};
  }
  for (const auto& [dtype, shape] : types) {
    call.results.push_back({shape_to_python({{shape.begin(), shape.end()}}), {dtype, shape}});
  }
  call.plan = without_gil([&] {
    // Planning needs addresses that overlap nothing, but the plan must not keep that memory.
    std::vector<Tensor> placeholders;
    for (const auto& [dtype, shape] : types) {
      placeholders.push_back(Tensor::empty(dtype, shape, call.device));
      results.push_back(without_owner(placeholders.back()));
    }
    return plan(op, operands, arguments.attributes, results, arguments.options);
  });
  call.workspace_bytes = call.plan->workspace_bytes();
  call.is_tiny = is_tiny(operands, results);
  return is_too_large(static_cast<double>(call.workspace_bytes)) ? CachedCall{} : call;
}

nb::object results_to_python(const std::vector<Tensor>& results) {
  if (results.size() == 1) return tensor_to_python(results[0]);
  nb::list arrays;
  for (const Tensor& result : results) arrays.append(tensor_to_python(result));
  return nb::tuple(arrays);
}

nb::object evaluate_call(const std::string& op, const Arguments& arguments,
                         const std::vector<Tensor>& out) {
  const std::vector<Tensor> results = without_gil([&] {
    return evaluate(op, arguments.operands, arguments.attributes, out, arguments.options);
  });
  return out.empty() ? results_to_python(results) : nb::borrow(arguments.out);
}

nb::object new_array(const CachedCall::Result& result, std::vector<void*>& addresses) {
  nb::object array = empty_array(result.shape, result.type.dtype);
  addresses.push_back(Buffer(array).buf);
  return array;
}

nb::object new_results(const CachedCall& call, std::vector<void*>& addresses) {
  if (call.results.size() == 1) return new_array(call.results[0], addresses);
  nb::list arrays;
  for (const CachedCall::Result& result : call.results) arrays.append(new_array(result, addresses));
  return nb::tuple(arrays);
}

enum class Gil : uint8_t { kKept, kReleased };

// The addresses of the operands and of `out`, with room for those of the new results.
std::vector<void*> given_addresses(const CachedCall& call, const Arguments& arguments,
                                   const std::vector<Tensor>& out) {
  std::vector<void*> addresses;
  addresses.reserve(arguments.operands.size() + out.size() + call.results.size());
  for (const Operand& operand : arguments.operands) {
    const auto* tensor = std::get_if<Tensor>(&operand.content());
    addresses.push_back(tensor != nullptr ? tensor->data() : nullptr);
  }
  for (const Tensor& tensor : out) addresses.push_back(tensor.data());
  return addresses;
}

// Even a tiny call may wait for the GPU, so none keeps the GIL.
nb::object run_on_gpu(const CachedCall& call, const Arguments& arguments,
                      const std::vector<Tensor>& out) {
  std::vector<void*> addresses = given_addresses(call, arguments, out);
  std::vector<Tensor> results;
  without_gil([&] {
    for (const auto& [shape, type] : call.results) {
      addresses.push_back(
          results.emplace_back(Tensor::empty(type.dtype, type.shape, call.device)).data());
    }
    const auto bytes = static_cast<int64_t>(call.workspace_bytes);
    const std::span<void* const> all = addresses;
    const size_t operand_count = arguments.operands.size();
    call.plan->run({all.first(operand_count), all.subspan(operand_count)},
                   bytes == 0 ? nullptr : Tensor::empty(DType::kUInt8, {bytes}, call.device).data(),
                   bytes);
  });
  return out.empty() ? results_to_python(results) : nb::borrow(arguments.out);
}

nb::object run_call(const CachedCall& call, const Arguments& arguments,
                    const std::vector<Tensor>& out, Gil gil) {
  const size_t operand_count = arguments.operands.size();
  std::vector<void*> addresses = given_addresses(call, arguments, out);
  nb::object results = out.empty() ? new_results(call, addresses) : nb::borrow(arguments.out);

  const auto run = [&] {
    thread_local std::vector<std::byte> workspace;
    if (workspace.size() < call.workspace_bytes) workspace.resize(call.workspace_bytes);
    const std::span<void* const> all = addresses;
    call.plan->run({all.first(operand_count), all.subspan(operand_count)}, workspace.data(),
                   workspace.size());
  };
  gil == Gil::kKept ? run() : without_gil(run);
  return results;
}

std::shared_ptr<const CachedCall> keep_call(std::string key, const std::string& op,
                                            const Arguments& arguments,
                                            const std::vector<Tensor>& out) {
  auto call = std::make_shared<CachedCall>();
  try {
    *call = plan_call(op, arguments, out);
  } catch (const UnsupportedError&) {
    // Only planning finds out that a user's operator has sizes that depend on data. If something
    // else is unsupported, `evaluate` says so again.
    call->plan.reset();
  }
  if (cached_calls().size() >= kMaxKeptCalls) cached_calls().clear();
  cached_calls().insert_or_assign(std::move(key), call);
  return call;
}

nb::object compute(const Parameters& parameters, const Arguments& arguments,
                   const std::vector<Tensor>& out) {
  std::optional<std::string> key =
      parameters.info().can_plan ? key_of(parameters, arguments, out) : std::nullopt;
  if (!key) return evaluate_call(parameters.op(), arguments, out);

  const auto found = cached_calls().find(*key);
  const bool is_new = found == cached_calls().end();
  // Another thread may empty the cache while this thread runs the plan.
  const std::shared_ptr<const CachedCall> call =
      is_new ? keep_call(*std::move(key), parameters.op(), arguments, out) : found->second;
  if (!call->plan) return evaluate_call(parameters.op(), arguments, out);
  if (!call->device.is_host()) return run_on_gpu(*call, arguments, out);
  // A first run may compile the bodies of loops.
  return run_call(*call, arguments, out, call->is_tiny && !is_new ? Gil::kKept : Gil::kReleased);
}

}  // namespace

nb::object call_directly(const Parameters& parameters, Arguments& arguments) {
  nb::object results = compute(parameters, arguments, borrow_out(parameters, arguments));
  arguments.borrowed.write_back();
  return results;
}

}  // namespace frit::python
