// What the compiler made of a model, for people.
#pragma once

#include <string>
#include <string_view>

#include "cpu/machine.h"
#include "driver/module.h"

namespace frit::driver {

/// As Model::explain.
std::string explain(const Function& function);

/// As Model::dump.
std::string dump(const Function& function, const cpu::Machine& machine, std::string_view stage);

/// As Model::explain_as_html.
std::string explain_as_html(Module& module, const Module::Call& call);

}  // namespace frit::driver
