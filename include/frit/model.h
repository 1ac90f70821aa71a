// Loading an ONNX model and running it at any size.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "frit/dtype.h"
#include "frit/error.h"
#include "frit/export.h"
#include "frit/profile.h"
#include "frit/tensor.h"

namespace frit {

/// Frit's version, such as "0.2.0".
FRIT_API std::string_view version();

struct Options {
  /// The most threads that one call uses. 0 means as many as the process may use.
  int threads = 0;
  /// How many compiled variants the model keeps. Each body that the model runs has the same limit.
  /// The last variant is general: it serves all inputs that have its ranks.
  int max_variants = 8;
  /// With false, no optional pass runs and nothing is fused.
  bool optimize = true;
  /// Optional passes to leave out, by name.
  std::vector<std::string> disable_passes{};
  /// The seed of the random operators. Each call draws fresh numbers, and two models with the same
  /// seed draw the same numbers in their n-th call.
  uint64_t seed = 0;
  /// The most bytes of tensors that one call may hold: its outputs, its intermediate values, and
  /// copies of its inputs. Weights do not count. 0 means the machine's memory, or the limit of the
  /// process's control group. On a GPU the limit holds for the GPU's memory and for the host's,
  /// each by itself.
  int64_t memory_limit = 0;
  /// The folder in which kernels are cached, and where `Model::store` writes. The folder holds
  /// code, so it has to be trusted. The default is the environment's FRIT_CACHE_DIR, or else a
  /// private folder in the user's cache folder. An empty path turns caching off.
  std::optional<std::filesystem::path> cache_dir{};
  /// The CPU to compile for: "native", or one of LLVM's names such as "x86-64-v3". The default is
  /// the best CPU for which the cache holds the model, or else this machine's CPU.
  std::string cpu{};
  /// Where the model runs, such as "cuda".
  Device device{};
  /// Whether loading fails if this machine lacks the device. With false, such a machine can still
  /// compile, explain and store the model, and only a call fails.
  bool require_device = true;
  /// With true, the rows of an output that belong to padding are zeros, and are not computed. A
  /// position is padding if the attention mask hides it from every query.
  bool skip_padding = false;
  /// With true, arithmetic on the CPU takes subnormal numbers for zeros, and gives zeros in their
  /// place. Many CPUs are very slow on such numbers.
  bool flush_subnormals = false;
};

/// What an ONNX file says of itself.
struct Metadata {
  std::string producer;
  std::string domain;
  int64_t version = 0;
  std::string description;
  std::string graph_name;
  std::string graph_description;
  std::map<std::string, std::string> properties;
};

/// A size as the file declares it: a number, or a name (empty if the file gives none).
using Dimension = std::variant<int64_t, std::string>;

/// An input or output as the file declares it.
struct TensorInfo {
  std::string name;
  DType dtype = DType::kFloat32;
  /// The declared shape. Empty if even the rank is unknown.
  std::optional<std::vector<Dimension>> shape{};
};

/// An input or output that is a sequence, a map or an optional. Such a value passes as several
/// tensors, its *parts*, which `Model::inputs` and `Model::outputs` list in the value's place.
///
///   a sequence          NAME:elements, the elements of each entry in turn; and NAME:shapes, a row
///                       of int64 for each entry, with its rank, its sizes, and then zeros
///   a map               NAME:keys and NAME:values, two vectors
///   a sequence of maps  NAME:keys, which all the maps have; and NAME:values, a row for each map
///   an optional         the parts of its element, or NAME for a tensor; and the scalar bool
///                       NAME:present. Where that bool is false, the other parts mean nothing
struct ContainerInfo {
  enum class Kind : uint8_t { kTensor, kSequence, kMap, kSequenceOfMaps };

  /// The value's name, with the dtype and shape of its tensors or the dtype of a map's values.
  TensorInfo element;
  Kind kind = Kind::kTensor;
  bool is_optional = false;
  DType key_dtype = DType::kInt64;
  /// The names of the parts, in the order above.
  std::vector<std::string> parts{};
};

struct Stats {
  /// Variants made so far: of the model, of the bodies that it runs, and of its continuations (the
  /// parts after a cut).
  int64_t compilations = 0;
  /// Kernel launches and copies in the last run.
  int64_t launches = 0;
};

using Inputs = std::map<std::string, Tensor, std::less<>>;

struct Output {
  std::string name;
  Tensor tensor;
};

/// The outputs that a call asks for. Without a list, the call asks for all the outputs.
using OutputNames = std::optional<std::vector<std::string>>;

/// A pool of the caller's threads. A program that has a pool lends it to Frit, so that the idle
/// threads of two pools do not spin against each other.
struct Executor {
  /// How many tasks can run at once, counting the calling thread.
  int threads = 1;
  /// Calls `task` for each number below `count`, on any threads, and returns when all are done. No
  /// task throws or waits for another.
  std::function<void(int count, const std::function<void(int)>& task)> run;
};

struct RunOptions {
  /// The outputs to return, in this order. The default is all the outputs, in the graph's order.
  /// The first call that asks for some set of outputs compiles the model for that set alone, so
  /// that the other outputs cost nothing.
  OutputNames outputs{};
  /// A call that takes longer than this stops with a ResourceError. A call that has to compile
  /// stops between two kernels, and the next call goes on compiling from there.
  std::optional<std::chrono::duration<double>> timeout{};
  /// Tensors to write some of the outputs into, by the outputs' names. Each tensor has its output's
  /// dtype and shape, may be strided, may be on the host or on the model's GPU, and may be an input
  /// too. After a failure, the tensors' contents are unspecified.
  std::map<std::string, Tensor, std::less<>> out{};
  /// Cancels the call from another thread, with the same effect as the timeout.
  std::stop_token stop_token{};
  /// With true, a cache that one call returns and the next call takes grows in place. A cache is an
  /// output that is an input followed by any new entries. Once a cache has been fed back, its
  /// outputs may be strided and read-only: see `Tensor::strides` and `Tensor::is_read_only`.
  bool grow_caches = false;
  /// The threads that the call uses in the place of Frit's own, up to `Options::threads` of them.
  std::optional<Executor> executor{};
};

/// Where a model that is given as bytes finds its external data.
struct ExternalData {
  /// The folder of the files, which must lie inside it.
  std::filesystem::path folder{};
  /// The contents of files, by their locations. These come before the folder's files, and need not
  /// outlive the call that they are given to.
  std::map<std::string, std::span<const std::byte>, std::less<>> files{};
};

class Graph;

/// A compiled model. Copies share one model, which any number of threads may call at once.
class FRIT_API Model {
 public:
  /// The inputs that every call must give.
  const std::vector<TensorInfo>& inputs() const;
  /// The inputs that have a default, which a call may replace. In an ONNX file these inputs are the
  /// initializers that are also inputs of the graph.
  const std::vector<TensorInfo>& overridable_initializers() const;
  const std::vector<TensorInfo>& outputs() const;
  /// The sequences, maps and optionals whose parts are among the inputs, and among the outputs.
  const std::vector<ContainerInfo>& input_containers() const;
  const std::vector<ContainerInfo>& output_containers() const;
  const Metadata& metadata() const;

  /// Runs the model, compiling a variant first if none fits these inputs. Inputs are never written
  /// to. The results that `out` does not give own their memory and outlive the model, and are
  /// row-major unless `grow_caches` is set. They are on the model's GPU if any input is there, and
  /// otherwise on the host. The call comes after the work on CUDA's legacy default stream, and is
  /// done when it returns.
  std::vector<Output> run(const Inputs& inputs, const RunOptions& options = {}) const;

  /// Compiles whatever a call with such inputs and outputs needs. Preparing runs the call if the
  /// model has loops, branches that its inputs alone do not decide, or sizes that depend on data.
  /// Without the device, those parts stay uncompiled.
  void prepare(const Inputs& inputs, const OutputNames& outputs = {}) const;

  /// The shape of each output of such a call, so that the caller can allocate `RunOptions::out`. A
  /// shape is empty if only running the call can tell it. Compiles as `run` does, and runs nothing.
  std::vector<std::optional<std::vector<int64_t>>> output_shapes(
      const Inputs& inputs, const OutputNames& outputs = {}) const;

  /// Writes the variants made so far, with the packed weights, to `Options::cache_dir`. Loading the
  /// same model with that folder then finds the variants and the weights.
  void store() const;

  /// The model as ONNX, as `Graph::to_bytes` gives it.
  std::vector<std::byte> to_bytes() const;

  /// Runs the model once, and gives its kernels in the order in which they ran. The run does not
  /// count as a call for random operators.
  std::vector<ProfiledStep> profile(const Inputs& inputs, const OutputNames& outputs = {}) const;

  Stats stats() const;

  /// The number of calls so far. The count and the seed decide what random operators draw next.
  uint64_t call_count() const;
  /// A model that shares all that this model compiles, but counts its own calls, from `count` on.
  Model with_call_count(uint64_t count) const;

  /// A hash of the graph, its weights and its metadata. The options do not change the hash, but
  /// another version of Frit may.
  std::string fingerprint() const;

  /// A report of each variant's guards, hits and cause, the variant's kernels with their source
  /// nodes and scratch, and what did not fuse and why. The text is for people, and its format may
  /// change. Given `outputs`, the report covers only the calls that ask for those outputs, and
  /// their likely variant is compiled first if they have none.
  std::string explain(const OutputNames& outputs = {}) const;
  /// The report of `explain`, as a web page that needs no other file. Runs the model a few times,
  /// to show each kernel's share of the time and the arena. Without the device, the page has
  /// neither.
  std::string explain_as_html(const Inputs& inputs, const OutputNames& outputs = {}) const;

  /// The IR of each function's newest variant at one stage of the compiler. An unknown stage is an
  /// InputError that lists the stages. The text is for people, and its format may change.
  /// `outputs` has the same meaning as for `explain`.
  std::string dump(std::string_view stage, const OutputNames& outputs = {}) const;

 private:
  struct State;
  explicit Model(std::shared_ptr<State> state);
  friend Model compile(const Graph& graph, const Options& options);
  friend Model load(const std::filesystem::path& path, const Options& options);
  friend Model load(std::span<const std::byte> bytes, const Options& options,
                    const ExternalData& external_data);

  std::shared_ptr<State> state_;
};

/// Reads an ONNX file and compiles it for the likely sizes. The file is not read afterwards.
FRIT_API Model load(const std::filesystem::path& path, const Options& options = {});

/// Loads an ONNX model from a file's contents. The bytes need not outlive the call.
FRIT_API Model load(std::span<const std::byte> bytes, const Options& options = {},
                    const ExternalData& external_data = {});

/// Why Frit would refuse this model, which may be a single node. Empty if the model is supported,
/// as far as its declared inputs tell. Nothing is compiled.
FRIT_API std::optional<std::string> why_unsupported(std::span<const std::byte> bytes,
                                                    const ExternalData& external_data = {});

/// Reads a serialised ONNX TensorProto, as found in the `.pb` files of ONNX test data.
FRIT_API Tensor read_onnx_tensor(std::span<const std::byte> bytes);

}  // namespace frit
