// Copies and memsets. Each happens as late as NVIDIA's "API synchronization behavior" allows:
//
// - An asynchronous copy reads and writes host memory, pageable or not, when its stream reaches it.
// - A synchronous copy from pageable memory waits for the legacy stream and stages its source. It
//   returns before the device's memory is written.
// - A synchronous copy between device addresses, and a memset of one, do not wait at all.
// - Any other synchronous copy is complete when it returns.
#include <algorithm>

#include "driver/driver.h"
#include "driver/streams.h"

namespace emulator {
namespace {

enum class Side { kHost, kDevice, kEither };

uint64_t address_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

// Checks one side of a copy or memset, and returns whether it is pinned memory.
bool check_side(uint64_t address, uint64_t bytes, Side side) {
  Memory& memory = driver().machine.memory;
  const Allocation* allocation = memory.find(address);
  require(side != Side::kHost || !is_device_address(address), CUDA_ERROR_INVALID_VALUE,
          "a device address is given as a host address");
  if (!allocation && address != 0 && side != Side::kDevice && !is_device_address(address)) {
    return false;
  }
  if (!allocation || !allocation->contains(address, bytes)) {
    throw Error{CUDA_ERROR_INVALID_VALUE, memory.why_invalid(address, bytes)};
  }
  return allocation->is_pinned();
}

CopyWork checked(CopyWork copy, Side destination, Side source) {
  copy.destination_pinned =
      check_side(copy.destination, copy.extent(copy.destination_pitch), destination);
  copy.source_pinned = check_side(copy.source, copy.extent(copy.source_pitch), source);
  const uint64_t distance =
      std::max(copy.destination, copy.source) - std::min(copy.destination, copy.source);
  require(distance == 0 || distance >= copy.row_bytes, CUDA_ERROR_INVALID_VALUE,
          "the source and the destination overlap, which is undefined");
  return copy;
}

void copy_later(const CopyWork& copy, Side destination, Side source, CUstream handle) {
  const auto stream = stream_for_work(handle);
  if (copy.rows != 0 && copy.row_bytes != 0) submit(*stream, checked(copy, destination, source));
}

void copy_now(CopyWork copy, Side destination, Side source) {
  const auto stream = stream_for_work(CU_STREAM_LEGACY);
  if (copy.row_bytes == 0) return;
  copy = checked(copy, destination, source);
  const bool to_device = is_device_address(copy.destination);
  const bool from_device = is_device_address(copy.source);
  if (!to_device || copy.source_pinned) return synchronize(stream->device, submit(*stream, copy));
  if (!from_device) {
    synchronize(stream->device, submit(*stream, {}));
    const auto* bytes = reinterpret_cast<const std::byte*>(copy.source);
    copy.staging = std::make_shared<std::vector<std::byte>>(bytes, bytes + copy.row_bytes);
    copy.source = address_of(copy.staging->data());
  }
  submit(*stream, copy);
}

void fill_later(const FillWork& fill, CUstream handle) {
  const auto stream = stream_for_work(handle);
  if (fill.count == 0) return;
  require(fill.destination % fill.width == 0, CUDA_ERROR_INVALID_VALUE, "misaligned memset");
  check_side(fill.destination, fill.count * fill.width, Side::kDevice);
  submit(*stream, fill);
}

void fill_in_legacy_stream(const FillWork& fill) {
  fill_later(fill, CU_STREAM_LEGACY);
  const auto stream = find_stream(CU_STREAM_LEGACY);
  if (!is_device_address(fill.destination)) synchronize(stream->device, stream->last);
}

Side side_of(CUmemorytype type) {
  switch (type) {
    case CU_MEMORYTYPE_HOST: return Side::kHost;
    case CU_MEMORYTYPE_DEVICE: return Side::kDevice;
    case CU_MEMORYTYPE_UNIFIED: return Side::kEither;
    default: throw Error{CUDA_ERROR_INVALID_VALUE, "unknown type of memory"};
  }
}

void copy_rows_later(const CUDA_MEMCPY2D& rows, CUstream stream) {
  const Side to = side_of(rows.dstMemoryType);
  const Side from = side_of(rows.srcMemoryType);
  const auto fits = [&](uint64_t pitch, uint64_t first) {
    return pitch <= INT32_MAX && pitch >= first + rows.WidthInBytes;
  };
  require(fits(rows.dstPitch, rows.dstXInBytes) && fits(rows.srcPitch, rows.srcXInBytes),
          CUDA_ERROR_INVALID_VALUE, "a pitch is too large, or less than a row");
  const uint64_t destination = to == Side::kHost ? address_of(rows.dstHost) : rows.dstDevice;
  const uint64_t source = from == Side::kHost ? address_of(rows.srcHost) : rows.srcDevice;
  copy_later({.destination = destination + rows.dstY * rows.dstPitch + rows.dstXInBytes,
              .source = source + rows.srcY * rows.srcPitch + rows.srcXInBytes,
              .row_bytes = rows.WidthInBytes,
              .rows = rows.Height,
              .destination_pitch = rows.dstPitch,
              .source_pitch = rows.srcPitch},
             to, from, stream);
}

}  // namespace
}  // namespace emulator

using namespace emulator;

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return call([&] { copy_now({to, from, bytes}, Side::kEither, Side::kEither); });
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  return call([&] { copy_now({to, address_of(from), bytes}, Side::kDevice, Side::kHost); });
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  return call([&] { copy_now({address_of(to), from, bytes}, Side::kHost, Side::kDevice); });
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return call([&] { copy_now({to, from, bytes}, Side::kDevice, Side::kDevice); });
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return call([&] { copy_later({to, from, bytes}, Side::kEither, Side::kEither, stream); });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return call(
      [&] { copy_later({to, address_of(from), bytes}, Side::kDevice, Side::kHost, stream); });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return call(
      [&] { copy_later({address_of(to), from, bytes}, Side::kHost, Side::kDevice, stream); });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return call([&] { copy_later({to, from, bytes}, Side::kDevice, Side::kDevice, stream); });
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D* rows, CUstream stream) {
  return call([&] { copy_rows_later(output(rows), stream); });
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t count) {
  return call([&] { fill_in_legacy_stream({to, value, 1, count}); });
}

CUresult cuMemsetD32(CUdeviceptr to, unsigned value, size_t count) {
  return call([&] { fill_in_legacy_stream({to, value, 4, count}); });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
  return call([&] { fill_later({to, value, 1, count}, stream); });
}

CUresult cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count, CUstream stream) {
  return call([&] { fill_later({to, value, 2, count}, stream); });
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  return call([&] { fill_later({to, value, 4, count}, stream); });
}
