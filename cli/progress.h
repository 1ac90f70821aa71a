// Shows on a terminal that a long step is under way.
#pragma once

#include <string>
#include <thread>

namespace frit::cli {

/// Keeps one line of standard error up to date, from half a second after construction until
/// destruction. Erases the line at the end, and writes nothing unless standard error is a terminal.
class ProgressLine {
 public:
  /// `activity` is a word such as "loading".
  explicit ProgressLine(std::string activity);

 private:
  std::jthread thread_;
};

}  // namespace frit::cli
