// How a lower layer runs work on several threads without knowing the thread pool.
#pragma once

#include <cstdint>
#include <functional>

namespace frit {

/// Does items [begin, end). No two threads of one job share a `worker`; worker numbers count up
/// from 0.
using RangeTask = std::function<void(int64_t begin, int64_t end, int worker)>;

/// Does all of items [0, count) and returns when they are done. Rethrows a task's exception.
using ParallelFor = std::function<void(int64_t count, const RangeTask& task)>;

inline void serial_for(int64_t count, const RangeTask& task) { task(0, count, 0); }

}  // namespace frit
