// Shows on a terminal that a long step is under way.
#pragma once

#include <string>
#include <thread>

namespace frit::cli {

/// While it exists, and once that has lasted half a second, it keeps one line of standard error up
/// to date. It leaves no trace, and writes nothing unless that is a terminal.
class ProgressLine {
 public:
  /// `activity` is such as "loading".
  explicit ProgressLine(std::string activity);

 private:
  std::jthread thread_;
};

}  // namespace frit::cli
