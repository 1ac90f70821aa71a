// frit._core: the C++ API, with arrays for tensors. The frit package wraps this extension in the
// public interface.
#include <nanobind/stl/filesystem.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <stop_token>

#include "bindings.h"
#include "conversions.h"
#include "device_array.h"
#include "errors.h"
#include "frit/inference.h"
#include "frit/interrupt.h"
#include "frit/model.h"
#include "gil.h"
#include "numpy.h"
#include "text.h"

namespace frit::python {
namespace {

uint64_t seed_from_python(nb::handle seed) {
  const nb::object index = nb::steal(PyNumber_Index(seed.ptr()));
  const uint64_t value = index.is_valid() ? PyLong_AsUnsignedLongLong(index.ptr()) : 0;
  if (PyErr_Occurred() == nullptr) return value;
  PyErr_Clear();
  throw InputError(std::string("seed must be an int from 0 to 2**64 - 1, not ") +
                   nb::repr(seed).c_str());
}

int64_t memory_limit_from_python(nb::handle limit) {
  int64_t bytes = 0;
  if (limit.is_none() || (!nb::isinstance<nb::float_>(limit) && nb::try_cast(limit, bytes)))
    return bytes;
  throw InputError(std::string("memory_limit must be an int, a number of bytes, not ") +
                   nb::repr(limit).c_str());
}

std::optional<std::chrono::duration<double>> timeout_from_python(nb::handle timeout) {
  if (timeout.is_none()) return std::nullopt;
  if (double seconds = 0; nb::try_cast(timeout, seconds))
    return std::chrono::duration<double>(seconds);
  throw InputError("timeout must be a number of seconds, not " + class_name(timeout));
}

// Python runs signal handlers only on the main thread, so no other thread need wait for the GIL.
// glibc 2.28, which the wheels support, has no `gettid` function.
void run_signal_handlers() {
  if (syscall(SYS_gettid) != getpid() || Py_IsInitialized() == 0) return;
  const nb::gil_scoped_acquire acquired;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

std::optional<std::filesystem::path> cache_dir_from_python(nb::handle folder) {
  if (folder.is_none()) return std::nullopt;
  if (std::filesystem::path path; nb::try_cast(folder, path)) return path;
  throw InputError("cache_dir must be a path, or \"\" for no cache, not " + class_name(folder));
}

void construct_options(Options* options, int threads, int max_variants, bool optimize,
                       nb::handle disable_passes, nb::handle seed, nb::handle memory_limit,
                       nb::handle cache_dir, nb::handle device, bool require_device,
                       bool skip_padding, bool flush_subnormals) {
  new (options) Options{.threads = threads,
                        .max_variants = max_variants,
                        .optimize = optimize,
                        .disable_passes = names_from_python(disable_passes, "disable_passes"),
                        .seed = seed_from_python(seed),
                        .memory_limit = memory_limit_from_python(memory_limit),
                        .cache_dir = cache_dir_from_python(cache_dir),
                        .device = device_from_python(device),
                        .require_device = require_device,
                        .skip_padding = skip_padding,
                        .flush_subnormals = flush_subnormals};
}

Model load_file(const std::filesystem::path& path, const Options& options) {
  return without_gil([&] { return load(path, options); });
}

Model load_bytes(const nb::bytes& contents, const Options& options,
                 const std::filesystem::path& folder) {
  const auto bytes = std::as_bytes(std::span(contents.c_str(), contents.size()));
  return without_gil([&] { return load(bytes, options, {.folder = folder}); });
}

nb::list infer_file_outputs(const std::filesystem::path& path) {
  return tensor_infos_to_python(without_gil([&] { return infer_outputs(path); }));
}

nb::list infer_bytes_outputs(const nb::bytes& contents) {
  const auto bytes = std::as_bytes(std::span(contents.c_str(), contents.size()));
  return tensor_infos_to_python(without_gil([&] { return infer_outputs(bytes); }));
}

Inputs borrow_inputs(const nb::dict& arrays, BorrowedArrays& borrowed) {
  Inputs inputs;
  for (const auto [key, array] : arrays) {
    std::string name = name_from_python(key);
    Tensor tensor = borrowed.borrow({"input", name}, array);
    inputs.emplace(std::move(name), std::move(tensor));
  }
  return inputs;
}

OutputNames outputs_from_python(nb::handle wanted) {
  if (wanted.is_none()) return std::nullopt;
  return names_from_python(wanted, "outputs");
}

nb::dict run(const Model& model, const nb::dict& arrays, nb::handle wanted, nb::handle out,
             nb::handle timeout, const std::stop_source* stop) {
  BorrowedArrays borrowed;
  const Inputs inputs = borrow_inputs(arrays, borrowed);
  RunOptions options{.timeout = timeout_from_python(timeout), .grow_caches = true};
  if (stop != nullptr) options.stop_token = stop->get_token();
  options.outputs = outputs_from_python(wanted);
  if (!out.is_none()) {
    for (const auto [key, array] : nb::borrow<nb::dict>(out)) {
      const std::string name = name_from_python(key);
      options.out.emplace(name, borrowed.borrow_writable({"out", name}, array));
    }
  }
  const auto outputs = without_gil([&] { return model.run(inputs, options); });
  borrowed.write_back();

  nb::dict results;
  for (const auto& [name, tensor] : outputs) {
    const nb::str key = name_to_python(name);
    results[key] = options.out.contains(name) ? nb::object(out[key]) : tensor_to_python(tensor);
  }
  return results;
}

void prepare(const Model& model, const nb::dict& arrays, nb::handle wanted) {
  const OutputNames outputs = outputs_from_python(wanted);
  BorrowedArrays borrowed;
  const Inputs inputs = borrow_inputs(arrays, borrowed);
  without_gil([&] { model.prepare(inputs, outputs); });
}

nb::list profile(const Model& model, const nb::dict& arrays, nb::handle wanted) {
  const OutputNames outputs = outputs_from_python(wanted);
  BorrowedArrays borrowed;
  const Inputs inputs = borrow_inputs(arrays, borrowed);
  nb::list steps;
  for (const ProfiledStep& step : without_gil([&] { return model.profile(inputs, outputs); })) {
    nb::list nodes;
    for (const std::string& node : step.nodes) nodes.append(message_to_python(node));
    steps.append(nb::make_tuple(message_to_python(step.name), nb::tuple(nodes), step.start,
                                step.seconds, step.flops, step.bytes, step.threads,
                                step.byte_flops));
  }
  return steps;
}

nb::object limits(int threads) {
  const Limits found = without_gil([&] { return measure_limits(threads); });
  return nb::make_tuple(found.flops, found.bytes, found.byte_flops);
}

// `stats` and `explain` may have to wait for another thread's compilation.
nb::object stats(const Model& model) {
  const Stats counts = without_gil([&] { return model.stats(); });
  return nb::make_tuple(counts.compilations, counts.launches);
}

nb::str explain(const Model& model, nb::handle wanted) {
  const OutputNames outputs = outputs_from_python(wanted);
  return message_to_python(without_gil([&] { return model.explain(outputs); }));
}

nb::object metadata(const Model& model) {
  const auto& [producer, domain, version, description, graph, graph_description, properties] =
      model.metadata();
  nb::dict named;
  for (const auto& [key, value] : properties) named[name_to_python(key)] = name_to_python(value);
  return nb::make_tuple(name_to_python(producer), name_to_python(domain), version,
                        name_to_python(description), name_to_python(graph),
                        name_to_python(graph_description), named);
}

nb::bytes model_to_bytes(const Model& model) {
  const std::vector<std::byte> bytes = without_gil([&] { return model.to_bytes(); });
  return nb::bytes(bytes.data(), bytes.size());
}

nb::list overridable_initializers(const Model& model) {
  return tensor_infos_to_python(model.overridable_initializers());
}

nb::list containers_to_python(const std::vector<ContainerInfo>& containers) {
  nb::list rows;
  for (const auto& [element, kind, is_optional, key_dtype, parts] : containers) {
    nb::list names;
    for (const std::string& part : parts) names.append(name_to_python(part));
    rows.append(nb::make_tuple(tensor_infos_to_python({element})[0], static_cast<int>(kind),
                               is_optional, dtype_to_numpy(key_dtype), names));
  }
  return rows;
}

nb::object containers(const Model& model) {
  return nb::make_tuple(containers_to_python(model.input_containers()),
                        containers_to_python(model.output_containers()));
}

nb::str fingerprint(const Model& model) {
  return message_to_python(without_gil([&] { return model.fingerprint(); }));
}

nb::object copy_array(nb::handle array, nb::handle role) {
  const std::string text = name_from_python(role);
  BorrowedArrays borrowed;
  return copy_to_numpy(borrowed.borrow({text}, array));
}

nb::list checked_names(nb::handle names, nb::handle argument) {
  nb::list list;
  for (const std::string& name : names_from_python(names, name_from_python(argument)))
    list.append(name_to_python(name));
  return list;
}

void define(nb::module_& extension) {
  // A daemon thread, or an array in another extension's cache, may well outlive the interpreter.
  nb::set_leak_warnings(false);
  register_errors();
  set_interrupt_check(run_signal_handlers);
  initialize_numpy(extension);

  nb::class_<Options>(extension, "Options")
      .def("__init__", construct_options, nb::arg("threads"), nb::arg("max_variants"),
           nb::arg("optimize"), nb::arg("disable_passes").none(), nb::arg("seed").none(),
           nb::arg("memory_limit").none(), nb::arg("cache_dir").none(), nb::arg("device").none(),
           nb::arg("require_device"), nb::arg("skip_padding"), nb::arg("flush_subnormals"));
  nb::class_<std::stop_source>(extension, "StopSource")
      .def(nb::init<>())
      .def("request_stop", [](std::stop_source& source) { source.request_stop(); })
      .def("stop_requested",
           [](const std::stop_source& source) { return source.stop_requested(); });
  nb::class_<Model>(extension, "Model")
      .def("inputs", [](const Model& model) { return tensor_infos_to_python(model.inputs()); })
      .def("overridable_initializers", overridable_initializers)
      .def("outputs", [](const Model& model) { return tensor_infos_to_python(model.outputs()); })
      .def("containers", containers)
      .def("run", run, nb::arg("arrays"), nb::arg("outputs").none(), nb::arg("out").none(),
           nb::arg("timeout").none(), nb::arg("stop").none())
      .def("prepare", prepare, nb::arg("arrays"), nb::arg("outputs").none())
      .def("profile", profile, nb::arg("arrays"), nb::arg("outputs").none())
      .def("metadata", metadata)
      .def("to_bytes", model_to_bytes)
      .def("stats", stats)
      .def("call_count", &Model::call_count)
      .def("with_call_count", &Model::with_call_count)
      .def("fingerprint", fingerprint)
      .def("explain", explain, nb::arg("outputs").none());
  extension.def("load_file", load_file);
  extension.def("load_bytes", load_bytes);
  extension.def("infer_file_outputs", infer_file_outputs);
  extension.def("infer_bytes_outputs", infer_bytes_outputs);
  extension.def("copy_array", copy_array);
  extension.def("names", checked_names);
  extension.def("measure_limits", limits);
  define_devices(extension);
  define_raw_memory(extension);
  define_graphs(extension);
  define_registry(extension);
  define_functions(extension);
  define_user_operators(extension);
  extension.attr("version") = message_to_python(version());
}

}  // namespace
}  // namespace frit::python

NB_MODULE(_core, extension) { frit::python::define(extension); }
