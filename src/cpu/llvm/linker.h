// Loads object code into this process. The code stays for as long as the linker lives.
#pragma once

#include <memory>
#include <string>

namespace frit::cpu {

/// The name of a function `int(Cancellation*)` that generated code may call to poll the
/// cancellation. The function gives 0 if the pointer is null.
inline constexpr const char* kIsStoppedSymbol = "frit_is_stopped";

class Linker {
 public:
  Linker();
  Linker(const Linker&) = delete;
  Linker& operator=(const Linker&) = delete;
  ~Linker();

  /// Gives the address of `symbol`, which no earlier object defined. The object may call only
  /// earlier objects, and the C library's math and memory functions.
  void* load(const std::string& object, const std::string& symbol);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace frit::cpu
