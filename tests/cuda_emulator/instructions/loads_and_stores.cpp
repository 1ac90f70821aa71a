// ld, st and cp.async.
#include <algorithm>

#include "instructions/decoder.h"
#include "instructions/lanewise.h"
#include "machine/access.h"
#include "machine/launch.h"

namespace emulator {
namespace {

// Operand 0 is the address, and the kCount operands after it are the elements.
template <class T, int kCount>
void run_load(Warp& warp, const Instruction& instruction, Mask lanes) {
  alignas(64) T data[kWarpSize][kCount];
  load(warp, addresses_of(warp, instruction, 0, instruction.offset), lanes, sizeof data[0], data);
  alignas(64) Lane<T> rows[kCount][kWarpSize];
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int index = 0; index < kCount; ++index) rows[index][lane] = to_lane(data[lane][index]);
  }
  for (int index = 0; index < kCount; ++index) {
    write_lanes(warp.row<Lane<T>>(instruction.operands[1 + index]), rows[index], lanes);
  }
}

template <class T, int kCount>
void run_store(Warp& warp, const Instruction& instruction, Mask lanes) {
  alignas(64) T data[kWarpSize][kCount];
  for (int index = 0; index < kCount; ++index) {
    const Lane<T>* row = warp.row<Lane<T>>(instruction.operands[1 + index]);
    for (int lane = 0; lane < kWarpSize; ++lane) data[lane][index] = from_lane<T>(row[lane]);
  }
  store(warp, addresses_of(warp, instruction, 0, instruction.offset), lanes, sizeof data[0], data);
}

// Loads a parameter whose address was checked when it was decoded. Every block begins with these.
template <class T>
void run_parameter_load(Warp& warp, const Instruction& instruction, Mask lanes) {
  T value;
  std::memcpy(&value, &warp.launch.arguments.parameters[instruction.offset], sizeof value);
  alignas(64) T row[kWarpSize];
  std::fill_n(row, kWarpSize, value);
  write_lanes(warp.row<T>(instruction.operands[1]), row, lanes);
}

template <class T>
Handler access_handler(bool loads, int count) {
  using Unsigned = std::make_unsigned_t<T>;
  if (count == 1) return loads ? run_load<T, 1> : run_store<Unsigned, 1>;
  if (count == 2) return loads ? run_load<T, 2> : run_store<Unsigned, 2>;
  if constexpr (sizeof(T) < 8) return loads ? run_load<T, 4> : run_store<Unsigned, 4>;
  return nullptr;
}

Handler access_handler(bool loads, int count, Type type) {
  switch (type.bits) {
    case 8:
      return type.is_signed() ? access_handler<int8_t>(loads, count)
                              : access_handler<uint8_t>(loads, count);
    case 16:
      return type.is_signed() ? access_handler<int16_t>(loads, count)
                              : access_handler<uint16_t>(loads, count);
    case 32: return access_handler<uint32_t>(loads, count);
    case 64: return access_handler<uint64_t>(loads, count);
    default: return nullptr;
  }
}

template <bool kLoads>
void decode_access(Decoder& decoder) {
  const Type type = decoder.take_type();
  const int count = decoder.take("v2") ? 2 : decoder.take("v4") ? 4 : 1;
  Instruction instruction{.run = access_handler(kLoads, count, type),
                          .space = decoder.take_space(),
                          .strong = decoder.take_ordering()};
  if (!instruction.run || (!kLoads && instruction.space == Space::kConstant)) decoder.reject();
  instruction.non_coherent = kLoads && decoder.take("nc");
  decoder.take_cache_hints();
  const Operand& address = decoder.operand(kLoads ? 1 : 0);
  instruction.offset = decoder.bind_address(instruction, 0, address);
  int place = 1;
  for (const Operand& element : decoder.elements(kLoads ? 0 : 1, count)) {
    instruction.operands[place++] =
        kLoads ? decoder.destination(element, type) : decoder.source(element, type);
  }
  if (kLoads && instruction.space == Space::kParameter && count == 1 && type.bits >= 32 &&
      decoder.builder.find_symbol(address.name) && instruction.offset % type.bytes() == 0 &&
      instruction.offset / type.bytes() < decoder.builder.kernel.parameter_bytes / type.bytes()) {
    instruction.run = type.is_wide() ? run_parameter_load<uint64_t> : run_parameter_load<uint32_t>;
  }
  decoder.emit(instruction);
}

enum AsyncOperand { kAsyncDestination, kAsyncSource, kAsyncSourceBytes, kAsyncSourceOffset };

// Reads the first `bytes` of each lane's source. The rest need not exist, but must be aligned.
void load_partly(Warp& warp, Addresses sources, int lane, int bytes, int size, std::byte* data) {
  if (bytes > size) throw Fault{.message = "cp.async reads more than it copies", .lane = lane};
  if (bytes != 0 && sources.of_lane[lane] % size != 0) {
    throw Fault{Fault::Kind::kMisaligned,
                "misaligned cp.async from " + hexadecimal(sources.of_lane[lane]), lane};
  }
  std::byte one_byte[kWarpSize];
  for (int index = 0; index < bytes; ++index, ++sources.of_lane[lane]) {
    load(warp, sources, kLaneBit[lane], 1, one_byte);
    data[lane * size + index] = one_byte[lane];
  }
}

// The bytes move at once, but any access to them is a fault until their lane has waited.
void run_async_copy(Warp& warp, const Instruction& instruction, Mask lanes) {
  const uint8_t size = instruction.mode;
  Addresses sources = addresses_of(warp, instruction, kAsyncSource,
                                   warp.row<uint64_t>(instruction.operands[kAsyncSourceOffset])[0]);
  sources.space = Space::kGlobal;
  const uint32_t* source_bytes = warp.row(instruction.operands[kAsyncSourceBytes]);
  std::byte data[kWarpSize * 16] = {};
  Mask whole = 0;
  for_each_lane(lanes, [&](int lane) {
    if (source_bytes[lane] == size) {
      whole |= kLaneBit[lane];
    } else if (source_bytes[lane] != 0) {
      load_partly(warp, sources, lane, std::min(source_bytes[lane], 17U), size, data);
    }
  });
  load(warp, sources, whole, size, data);
  const Addresses targets = addresses_of(warp, instruction, kAsyncDestination, instruction.offset);
  store(warp, targets, lanes, size, data);
  for_each_lane(lanes, [&](int lane) {
    const auto address = static_cast<uint32_t>(targets.of_lane[lane]);
    warp.launch.storage().shared_history.set_write(address, size, kInFlight);
    warp.async_copies.push_back(
        {address, warp.committed_groups[lane], size, static_cast<uint8_t>(lane)});
  });
}

void run_commit(Warp& warp, const Instruction& /*instruction*/, Mask lanes) {
  for_each_lane(lanes, [&](int lane) { ++warp.committed_groups[lane]; });
}

// A finished copy counts as a write by its lane at this time, so other lanes still need a barrier.
void run_wait(Warp& warp, const Instruction& instruction, Mask lanes) {
  std::erase_if(warp.async_copies, [&](const Warp::AsyncCopy& copy) {
    const uint32_t age = warp.committed_groups[copy.lane] - copy.group;
    if (!(lanes & kLaneBit[copy.lane]) || age <= instruction.offset) return false;
    const Stamp now = warp.launch.now | (warp.index * kWarpSize + copy.lane);
    warp.launch.storage().shared_history.set_write(copy.address, copy.bytes, now);
    return true;
  });
}

void decode_cp(Decoder& decoder) {
  decoder.require_one_of({"async"});
  if (decoder.take("commit_group")) return decoder.emit({.run = run_commit});
  if (decoder.take("wait_group")) {
    return decoder.emit({.run = run_wait, .offset = decoder.operand(0).value});
  }
  if (decoder.take("wait_all")) {
    decoder.emit({.run = run_commit});
    return decoder.emit({.run = run_wait});
  }
  const bool only_in_l2 = decoder.require_one_of({"ca", "cg"}) == 1;
  const uint64_t size = decoder.operand(2).value;
  if (decoder.take_space() != Space::kShared || decoder.take_space() != Space::kGlobal ||
      (size != 16 && (only_in_l2 || (size != 4 && size != 8)))) {
    decoder.reject();
  }
  const bool has_policy = decoder.take("L2::cache_hint");
  decoder.take_cache_hints();
  Instruction copy{.run = run_async_copy, .mode = static_cast<uint8_t>(size)};
  copy.operands[kAsyncSourceOffset] =
      decoder.builder.constant(decoder.bind_address(copy, kAsyncSource, decoder.operand(1)), kB64);
  copy.offset = decoder.bind_address(copy, kAsyncDestination, decoder.operand(0));
  copy.space = Space::kShared;
  const bool has_source_bytes = decoder.operand_count() - has_policy > 3;
  copy.operands[kAsyncSourceBytes] =
      decoder.source(decoder.operand(has_source_bytes ? 3 : 2), kB32);
  decoder.emit(copy);
}

}  // namespace

void add_load_and_store_opcodes(OpcodeTable& table) {
  table["ld"] = table["ldu"] = decode_access<true>;
  table["st"] = decode_access<false>;
  table["cp"] = decode_cp;
  table["prefetch"] = [](Decoder& decoder) {
    decoder.take_space();
    decoder.take_one_of({"L1", "L2"});
    decoder.take_cache_hints();
  };
}

}  // namespace emulator
