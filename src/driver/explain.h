// What the compiler made of a function, as text for people.
#pragma once

#include <string>
#include <string_view>

#include "cpu/machine.h"
#include "driver/function.h"

namespace frit::driver {

/// As Model::explain.
std::string explain(const Function& function);

/// As Model::dump.
std::string dump(const Function& function, const cpu::Machine& machine, std::string_view stage);

}  // namespace frit::driver
