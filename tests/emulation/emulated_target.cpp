#include "emulation/emulated_target.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>

#include "base/fail.h"
#include "base/ranges.h"
#include "base/text.h"
#include "cpu/codegen.h"
#include "cpu/cpu_device.h"
#include "support/forwarding_target.h"
#include "sym/substitute.h"

namespace frit::testing {
namespace {

namespace fs = std::filesystem;

void run_in(const fs::path& folder, const std::string& command) {
  // NOLINTNEXTLINE(bugprone-command-processor): the commands are this file's own.
  const int status = std::system(fmt::format("cd '{}' && {}", folder.string(), command).c_str());
  expect(status == 0, fmt::format("`{}` succeeds", command));
}

// The kernel's input and output files have the format that runner.c describes.
class EmulatedKernel : public cpu::Callable {
 public:
  EmulatedKernel(loop::Kernel kernel, fs::path folder)
      : kernel_(std::move(kernel)), folder_(std::move(folder)) {}

  int run(const loop::KernelArguments& arguments) const override {
    if (arguments.begin == arguments.end) return loop::kSuccess;
    const std::vector<std::span<char>> buffers = buffers_of(arguments);
    write_request(arguments, buffers);
    run_in(folder_, fmt::format("qemu-aarch64 {} <request >reply", cpu::symbol_name(kernel_)));
    std::ifstream reply(folder_ / "reply", std::ios::binary);
    int status = 0;
    reply.read(reinterpret_cast<char*>(&status), sizeof(status));
    for (const std::span<char> buffer : buffers) reply.read(buffer.data(), std::ssize(buffer));
    return status;
  }

 private:
  std::vector<std::span<char>> buffers_of(const loop::KernelArguments& arguments) const {
    sym::Bindings sizes;
    for (int id = 0; id < kernel_.size_count; ++id) {
      sizes.set({sym::Symbol::Kind::kSize, id}, arguments.sizes[id]);
    }
    std::vector<std::span<char>> buffers;
    const auto add = [&](std::byte* data, const sym::Expr& bytes) {
      buffers.emplace_back(reinterpret_cast<char*>(data), sym::evaluate(bytes, sizes));
    };
    for (const loop::Buffer& buffer : kernel_.buffers) {
      if (buffer.role == loop::Buffer::Role::kScratch) continue;
      add(arguments.buffers[buffers.size()], buffer.size * dtype_size(buffer.dtype));
    }
    add(arguments.scratch, kernel_.scratch_bytes);
    return buffers;
  }

  void write_request(const loop::KernelArguments& arguments,
                     const std::vector<std::span<char>>& buffers) const {
    std::ofstream request(folder_ / "request", std::ios::binary);
    const auto put = [&](int64_t number) {
      request.write(reinterpret_cast<const char*>(&number), sizeof(number));
    };
    put(arguments.begin);
    put(arguments.end);
    put(kernel_.size_count);
    put(count_of(buffers) - 1);
    for (int id = 0; id < kernel_.size_count; ++id) put(arguments.sizes[id]);
    for (const std::span<char> buffer : buffers) {
      put(std::ssize(buffer));
      request.write(buffer.data(), std::ssize(buffer));
    }
  }

  loop::Kernel kernel_;
  fs::path folder_;
};

class EmulatedTarget : public ForwardingTarget {
 public:
  explicit EmulatedTarget(const cpu::Machine& machine)
      : ForwardingTarget(machine), machine_(machine) {
    fs::create_directories(folder_);
    run_in(folder_,
           "aarch64-linux-gnu-gcc -c '" FRIT_TESTS_FOLDER "/emulation/runner.c' -o runner.o");
  }
  EmulatedTarget(const EmulatedTarget&) = delete;
  EmulatedTarget& operator=(const EmulatedTarget&) = delete;
  ~EmulatedTarget() override {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  runtime::LoadedKernels compile(target::Kernels kernels,
                                 const ParallelFor& /*parallel_for*/) override {
    return map_to_vector(
        kernels, [&](const loop::Kernel* kernel) -> std::shared_ptr<const runtime::LoadedKernel> {
          std::set objects{write_object(*kernel)};
          for (const cpu::Strip& called : strips_called_by(*kernel, machine_)) {
            objects.insert(write_object(called));
          }
          run_in(
              folder_,
              fmt::format(
                  "aarch64-linux-gnu-gcc -static runner.o {1} -lm -Wl,--defsym=kernel={0} -o {0}",
                  cpu::symbol_name(*kernel), join(objects, " ")));
          return std::make_shared<EmulatedKernel>(*kernel, folder_);
        });
  }

 private:
  std::string write_object(const auto& kernel) const {
    std::string name = cpu::symbol_name(kernel) + ".o";
    std::ofstream(folder_ / name, std::ios::binary)
        << generate(kernel, machine_, cpu::Format::kObject);
    return name;
  }

  cpu::Machine machine_;
  fs::path folder_ = fs::temp_directory_path() / fmt::format("frit-emulation-{}", getpid());
};

}  // namespace

cpu::Machine aarch64_machine(const std::string& features) {
  return {"aarch64-unknown-linux-gnu", "generic", features, cpu::kNeonBlocking};
}

std::unique_ptr<target::Target> make_emulated_target(const cpu::Machine& machine) {
  return std::make_unique<EmulatedTarget>(machine);
}

}  // namespace frit::testing
