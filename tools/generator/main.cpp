// Writes all that comes from the registry. The build runs this program as soon as the library is
// linked.
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <stdexcept>

#include "generator.h"

namespace frit::generator {
namespace {

namespace fs = std::filesystem;

void write_if_changed(const fs::path& path, const std::string& text) {
  std::ifstream old(path, std::ios::binary);
  if (old && std::string(std::istreambuf_iterator<char>(old), {}) == text) return;
  fs::create_directories(path.parent_path());
  if (!(std::ofstream(path, std::ios::binary) << text << std::flush)) {
    throw std::runtime_error("cannot write " + path.string());
  }
}

void generate(const fs::path& folder, const fs::path& package) {
  Operators all = operators();
  write_if_changed(folder / "operators.md", reference(all));
  std::erase_if(all, [](const OperatorInfo& op) {
    return op.way == OperatorInfo::Way::kControlFlow || op.function.empty();
  });
  write_if_changed(folder / "include/frit/ops.h", cpp_wrappers(all));
  write_if_changed(folder / "include/frit/c_ops.h", c_wrappers(all));
  write_if_changed(package / "ops.pyi", python_stub(all));
}

}  // namespace
}  // namespace frit::generator

int main(int count, char** words) {
  if (count != 3) {
    std::fputs("usage: frit_generator FOLDER PYTHON_PACKAGE\n", stderr);
    return 2;
  }
  try {
    frit::generator::generate(words[1], words[2]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "frit_generator: %s\n", error.what());
    return 1;
  }
  return 0;
}
