// The order of work in streams, and the capture of streams into graphs.
#pragma once

#include "driver/driver.h"

namespace emulator {

std::shared_ptr<Stream> add_stream(int device, bool blocking);
// The handles of the default streams need a current context.
std::shared_ptr<Stream> find_stream(CUstream handle);
// As `find_stream`, but the stream must belong to the current context.
std::shared_ptr<Stream> stream_for_work(CUstream handle);

// Adds the work to the stream, after `other` if that is given. If the stream is being captured, the
// work becomes a node of the graph, and the result is null.
OperationPointer submit(Stream& stream, Work work, const OperationPointer& other = nullptr);

// An operation that depends on all that has been submitted to the device.
OperationPointer all_work(int device);
// These wait, and then throw the device's error if it has one.
void synchronize(int device, const OperationPointer& operation);
void synchronize_device(int device);

// Invalidates the capture, and throws.
[[noreturn]] void fail_capture(Capture& capture, CUresult code, const std::string& message);
// Fails a capture that forbids this thread the calls that may wait, such as cuMemAlloc.
void check_no_strict_capture();

}  // namespace emulator
