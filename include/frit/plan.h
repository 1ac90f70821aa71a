// Calling one operator on the caller's own memory, in two phases. frit/ops.h has a typed function
// for each operator.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "frit/graph.h"

namespace frit {

namespace eager {
class DeviceStream;
class PlannedCall;
class WorkQueue;
}  // namespace eager

/// A GPU's kernel may load elements of one byte as words. So a plan for a GPU may need the address
/// of such an operand to be a multiple of this.
inline constexpr size_t kGpuWordBytes = 4;

/// A stream runs its work in order. Any thread may add work or wait for the work.
class FRIT_API Stream {
 public:
  /// A stream with a thread of its own, for plans on any device.
  Stream();
  /// Puts the work of plans for a GPU on the caller's `CUstream`, which is of that GPU's primary
  /// context and outlives this object. Null is the legacy default stream. A run waits only if it
  /// has to read a tensor on the host, and then throws any error so far itself.
  Stream(Device device, void* cuda_stream);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  /// Waits for the stream's work, and drops any errors of that work.
  ~Stream();

  /// Waits for the work so far, and throws the first error since the last wait. A stream with a
  /// thread skips the work after a failure until the next wait.
  void synchronize();

 private:
  friend class Plan;
  std::unique_ptr<eager::WorkQueue> queue_;
  std::unique_ptr<eager::DeviceStream> device_stream_;
};

struct TensorType {
  DType dtype = DType::kFloat32;
  std::vector<int64_t> shape{};
};

/// Where the elements are in one run: an address for each operand and each result of the plan, with
/// the planned shapes and strides. An operand's address is not used if the operand is not a tensor
/// or gives sizes.
struct Addresses {
  std::span<void* const> operands{};
  std::span<void* const> results{};
};

struct CallOptions {
  /// The most threads that one run uses. 0 means as many as the process may use.
  int threads = 0;
  /// How many results to give, as in `NodeOptions`. Ignored where tensors are passed for the
  /// results.
  std::optional<int> results{};
};

/// Compiled kernels with one call's sizes and numbers. Copies share one plan, and any number of
/// runs may go on at once, each with a workspace of its own.
class FRIT_API Plan {
 public:
  /// Where the plan's tensors and its workspace are.
  Device device() const;
  size_t workspace_bytes() const;

  /// Runs on the tensors that were planned with. A run allocates no tensor memory. The workspace
  /// may have any alignment, and may be null if the plan needs no workspace. With a stream the call
  /// returns at once, and the tensors' memory and the workspace must last until the stream has done
  /// the work.
  void run(void* workspace, size_t bytes, Stream* stream = nullptr) const;
  /// Runs the plan on other memory, whose elements must be aligned. Results may overlap operands
  /// only if they overlapped when the plan was made, or if the overlap makes no difference.
  void run(const Addresses& addresses, void* workspace, size_t bytes,
           Stream* stream = nullptr) const;

 private:
  friend class eager::PlannedCall;
  explicit Plan(std::shared_ptr<const eager::PlannedCall> call) : call_(std::move(call)) {}

  std::shared_ptr<const eager::PlannedCall> call_;
};

/// Checks every argument, and finds or compiles the kernels. Planning writes nothing, and reads
/// only the elements of operands that give sizes. Operands are tensors and numbers; tensors have
/// any strides, and aligned elements. Dtypes are promoted, and results cast, as PyTorch does it.
/// Checks run in the order: missing operands, their dtypes, values, their shapes, the results. An
/// operator whose results' sizes depend on data is an UnsupportedError. All the tensors are on one
/// device, except that an operand that gives sizes may be anywhere.
FRIT_API Plan plan(std::string_view op, const std::vector<Operand>& operands,
                   const Attributes& attributes, const std::vector<Tensor>& results,
                   const CallOptions& options = {});

/// The types of the results that `plan` should be given for this call, so that no result needs a
/// cast. Compiles nothing.
FRIT_API std::vector<TensorType> result_types(std::string_view op,
                                              const std::vector<Operand>& operands,
                                              const Attributes& attributes = {},
                                              const CallOptions& options = {});

/// Plans and runs in one step. Writes into `results` if any are given, and otherwise into new
/// tensors. Unlike `plan`, also takes unaligned tensors, and operators that cannot be planned.
/// The call runs on a GPU if any tensor is there, and then copies the tensors that are on the host.
FRIT_API std::vector<Tensor> evaluate(std::string_view op, const std::vector<Operand>& operands,
                                      const Attributes& attributes = {},
                                      const std::vector<Tensor>& results = {},
                                      const CallOptions& options = {});

/// The number of variants that all single calls in this process have compiled.
FRIT_API int64_t call_compilations();

}  // namespace frit
