// The errors that Frit throws. A failed call leaves its model usable.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "frit/export.h"

namespace frit {

/// Makes text safe to show on a terminal or in a log: control characters, marks that reorder text
/// and bytes that are not UTF-8 become escapes such as \x1b.
FRIT_API std::string printable(std::string_view text);

class FRIT_API Error : public std::runtime_error {
 public:
  /// The message is made printable, except for line breaks before an indented line.
  explicit Error(std::string_view message);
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

/// The arguments of the call that threw are wrong.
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
