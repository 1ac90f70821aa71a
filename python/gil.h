// Letting other Python threads run.
#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

namespace frit::python {

/// Releases the GIL for this object's lifetime. Whatever may compile must run under a `GilRelease`.
/// Another thread may hold one of the compiler's locks while it waits for the GIL, to run an
/// operator that is defined in Python.
class GilRelease {
 public:
  GilRelease() = default;
  GilRelease(const GilRelease&) = delete;
  GilRelease& operator=(const GilRelease&) = delete;

  // While Python shuts down, it ends a daemon thread that asks for the GIL by unwinding its stack,
  // which would abort the process here. Such a thread waits for the process to end instead.
  ~GilRelease() {
    try {
      PyEval_RestoreThread(thread_);
    } catch (...) {
      while (true) pause();
    }
  }

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

template <typename Work>
auto without_gil(const Work& work) {
  const GilRelease released;
  return work();
}

}  // namespace frit::python
