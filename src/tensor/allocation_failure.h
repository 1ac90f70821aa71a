// The error by which a device says that it has no block of a size.
#pragma once

#include "frit/error.h"

namespace frit {

/// Nothing else went wrong, so the caller may ask for less and go on.
class AllocationFailure : public ResourceError {
 public:
  using ResourceError::ResourceError;
};

}  // namespace frit
