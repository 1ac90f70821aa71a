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

/// The inputs are as `Module::run` takes them.
std::string explain_as_html(Module& module, const std::vector<Tensor>& inputs);

}  // namespace frit::driver
