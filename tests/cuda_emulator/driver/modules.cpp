// Modules, their functions, and launches.
#include "driver/modules.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "driver/streams.h"

namespace emulator {
namespace {

// Keeps a copy for tests that give every module to ptxas. The name is a hash of the text, and the
// file appears whole, so many processes can share the folder.
void save_module(std::string_view text) {
  const char* folder = std::getenv("CUDA_EMULATOR_PTX_DIR");
  if (!folder || !*folder) return;
  const std::string path =
      std::string(folder) + "/" + hexadecimal(std::hash<std::string_view>()(text)).substr(2);
  const std::string temporary = path + "." + std::to_string(getpid());
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  std::ofstream(temporary) << text;
  std::filesystem::rename(temporary, path + ".ptx", error);
  if (error) report("cannot write " + path + ".ptx: " + error.message());
}

struct JitOptions {
  unsigned count;
  CUjit_option* names;
  void** values;

  void** find(CUjit_option name) const {
    const auto* found = std::find(names, names + count, name);
    return found == names + count ? nullptr : &values[found - names];
  }

  // The size option is an input and an output.
  void write_log(CUjit_option buffer_name, CUjit_option size_name, std::string_view text) const {
    void** buffer = find(buffer_name);
    void** size = find(size_name);
    const size_t room = size ? static_cast<unsigned>(reinterpret_cast<uintptr_t>(*size)) : 0;
    if (!buffer || !*buffer || room == 0) return;
    auto* characters = static_cast<char*>(*buffer);
    const size_t length = text.copy(characters, room - 1);
    characters[length] = '\0';
    *size = reinterpret_cast<void*>(length);
  }
};

CUmodule load_module(const char* text, const JitOptions& options) {
  const int device = current_device();
  require(text && (options.count == 0 || (options.names && options.values)),
          CUDA_ERROR_INVALID_VALUE);
  save_module(text);
  options.write_log(CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, "");
  std::shared_ptr<LoadedModule> module;
  try {
    module =
        std::make_shared<LoadedModule>(text, driver().machine.memory, device, compute_capability());
  } catch (const InvalidPtx& error) {
    options.write_log(CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, error.what());
    throw Error{CUDA_ERROR_INVALID_PTX, error.what()};
  }
  options.write_log(CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, "");
  ++driver().counters.modules;
  return driver().modules.add(module);
}

uint64_t most_threads(const Kernel& kernel) {
  const auto& extents =
      kernel.required_threads.empty() ? kernel.most_threads : kernel.required_threads;
  if (extents.empty()) return kMostThreadsPerBlock;
  return std::min<uint64_t>(extents[0] * extents[1] * extents[2], kMostThreadsPerBlock);
}

void check_limits(const KernelFunction& function, const LaunchArguments& arguments) {
  const Kernel& kernel = *function.kernel;
  const auto check = [&](const char* what, uint64_t value, uint64_t least, uint64_t most) {
    if (value >= least && value <= most) return;
    throw Error{CUDA_ERROR_INVALID_VALUE, "launch of " + kernel.name + " past a limit: " + what +
                                              " is " + std::to_string(value) +
                                              ", and must be from " + std::to_string(least) +
                                              " to " + std::to_string(most)};
  };
  const Extents& block = arguments.block;
  for (int axis = 0; axis < 3; ++axis) {
    check("a size of the grid", arguments.grid[axis], 1, kLargestGrid[axis]);
    check("a size of the block", block[axis], 1, kLargestBlock[axis]);
    if (kernel.required_threads.empty()) continue;
    const uint64_t required = kernel.required_threads[axis];
    check("a size of the block, under .reqntid,", block[axis], required, required);
  }
  check("the number of threads", block[0] * block[1] * block[2], 1, most_threads(kernel));
  check("the dynamic shared memory", arguments.dynamic_shared_bytes, 0,
        function.most_dynamic_shared_bytes);
}

// The other way to give parameters is one buffer, which a list of keys and values describes.
void copy_parameter_buffer(void** extra, std::vector<std::byte>& parameters) {
  const void* buffer = nullptr;
  const size_t* size = nullptr;
  for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = extra[1];
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) size = static_cast<const size_t*>(extra[1]);
  }
  require(buffer && size && *size == parameters.size(), CUDA_ERROR_INVALID_VALUE,
          "the buffer does not have the size of the kernel's parameters");
  std::memcpy(parameters.data(), buffer, *size);
}

int function_attribute(const KernelFunction& function, CUfunction_attribute attribute) {
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return most_threads(*function.kernel);
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return function.kernel->static_shared_bytes;
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: return function.kernel->local_bytes;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return function.most_dynamic_shared_bytes;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: return compute_capability();
    // The emulator allocates no registers. With this many, a block of any size fits.
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return 64;
    default: throw Error{CUDA_ERROR_INVALID_VALUE, "the emulator lacks this attribute"};
  }
}

}  // namespace

KernelWork prepare_launch(const CUDA_KERNEL_NODE_PARAMS& launch) {
  const auto function = driver().functions.at(launch.func);
  const Kernel& kernel = *function->kernel;
  LaunchArguments arguments{{launch.gridDimX, launch.gridDimY, launch.gridDimZ},
                            {launch.blockDimX, launch.blockDimY, launch.blockDimZ},
                            launch.sharedMemBytes,
                            std::vector<std::byte>(kernel.parameter_bytes)};
  check_limits(*function, arguments);
  require(kernel.parameters.empty() || !launch.kernelParams != !launch.extra,
          CUDA_ERROR_INVALID_VALUE, "the parameters must be in one of kernelParams and extra");
  if (launch.extra) {
    copy_parameter_buffer(launch.extra, arguments.parameters);
  } else {
    void** next = launch.kernelParams;
    for (const auto& [offset, bytes] : kernel.parameters) {
      std::memcpy(&arguments.parameters[offset], &output(static_cast<char*>(*next++)), bytes);
    }
  }
  return {function->module, &kernel, std::make_shared<LaunchArguments>(std::move(arguments))};
}

}  // namespace emulator

using namespace emulator;

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count,
                            CUjit_option* names, void** values) {
  return call([&] {
    output(module) = load_module(static_cast<const char*>(image), {count, names, values});
  });
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return call([&] { output(module) = load_module(static_cast<const char*>(image), {}); });
}

// Launches that were submitted earlier still run, and they may need the module's variables.
CUresult cuModuleUnload(CUmodule handle) {
  return call([&] {
    const int device = current_device();
    require(driver().modules.at(handle)->device == device, CUDA_ERROR_INVALID_HANDLE,
            "the module belongs to another context");
    if (!driver().modules.at(handle)->code.variables.empty()) wait_for(all_work(device));
    const auto module = driver().modules.remove(handle);
    module->unloaded = true;
    module->code.free_variables(driver().machine.memory);
    std::erase_if(driver().functions.objects,
                  [&](const auto& entry) { return entry.second->module == module; });
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule handle, const char* name) {
  return call([&] {
    const auto module = driver().modules.at(handle);
    check_healthy(module->device);
    const auto& kernels = module->code.kernels;
    const auto kernel = std::ranges::find(kernels, std::string_view(&output(name)), &Kernel::name);
    require(kernel != kernels.end(), CUDA_ERROR_NOT_FOUND);
    CUfunction& known = module->functions[&*kernel];
    if (!known) {
      known = driver().functions.add(std::make_shared<KernelFunction>(
          KernelFunction{module, &*kernel, kDefaultSharedBytes - kernel->static_shared_bytes}));
    }
    output(function) = known;
  });
}

CUresult cuModuleGetGlobal(CUdeviceptr* pointer, size_t* bytes, CUmodule handle, const char* name) {
  return call([&] {
    const auto module = driver().modules.at(handle);
    const auto variable = module->code.variables.find(&output(name));
    require(variable != module->code.variables.end(), CUDA_ERROR_NOT_FOUND);
    if (pointer) *pointer = variable->second;
    if (bytes) *bytes = driver().machine.memory.find(variable->second)->size;
  });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction handle) {
  return call(
      [&] { output(value) = function_attribute(*driver().functions.at(handle), attribute); });
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
  return call([&] {
    const auto function = driver().functions.at(handle);
    if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) return;
    require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CUDA_ERROR_INVALID_VALUE);
    require(value >= 0 && value + function->kernel->static_shared_bytes <= kMostSharedBytes,
            CUDA_ERROR_INVALID_VALUE, "the shared memory is past the limit of 163 KB");
    function->most_dynamic_shared_bytes = value;
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream handle, void** parameters, void** extra) {
  return call([&] {
    const auto stream = stream_for_work(handle);
    KernelWork work = prepare_launch({function, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                                      shared_bytes, parameters, extra});
    require(work.module->device == stream->device, CUDA_ERROR_INVALID_HANDLE,
            "the function belongs to another context");
    if (submit(*stream, std::move(work))) ++driver().counters.launches;
  });
}
