// What `ShapeEnv::insist` throws when it has no call to take an answer from.
#pragma once

#include <string>

#include "frit/error.h"

namespace frit::sym {

class NeedsCall : public InputError {
 public:
  explicit NeedsCall(const std::string& asker)
      : InputError(asker + " needs the inputs of a call") {}
};

}  // namespace frit::sym
