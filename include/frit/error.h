// The errors that Frit throws. A failed call leaves its model usable.
#pragma once

#include <stdexcept>

#include "frit/export.h"

namespace frit {

class FRIT_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The graph or its file is invalid.
class FRIT_API ModelError : public Error {
 public:
  using Error::Error;
};

/// The model's file does not exist.
class FRIT_API FileNotFoundError : public Error {
 public:
  using Error::Error;
};

/// The model is valid, but needs something that Frit does not implement.
class FRIT_API UnsupportedError : public Error {
 public:
  using Error::Error;
};

/// The arguments of this call are wrong.
class FRIT_API InputError : public Error {
 public:
  using Error::Error;
};

/// Memory ran out, or a stated limit was reached.
class FRIT_API ResourceError : public Error {
 public:
  using Error::Error;
};

/// A bug in Frit.
class FRIT_API InternalError : public Error {
 public:
  using Error::Error;
};

}  // namespace frit
