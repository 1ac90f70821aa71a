// A loaded PTX module: its variables in device memory, and its decoded kernels.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "machine/kernel.h"
#include "machine/memory.h"
#include "ptx/syntax.h"

namespace emulator {

struct Module {
  // Parses and decodes all of the text. Throws InvalidPtx, and then leaves nothing allocated.
  Module(std::string source, Memory& memory, int device, int capability);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  void free_variables(Memory& memory);

  // The kernels hold views of the text.
  const std::string text;
  // The device addresses of the .global and .const variables.
  std::unordered_map<std::string_view, uint64_t> variables;
  std::vector<Kernel> kernels;
};

}  // namespace emulator
