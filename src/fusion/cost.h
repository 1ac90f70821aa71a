// What a group's kernel has to do.
#pragma once

#include "fusion/group.h"

namespace frit::fusion {

loop::Cost estimate_cost(const Network& network, const Group& group);

}  // namespace frit::fusion
