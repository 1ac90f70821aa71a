// What skl2onnx takes from ONNX Runtime's domain: distances and feature hashing.
#include <bit>
#include <cstring>

#include "ops/ml/vocabulary.h"
#include "ops/native.h"
#include "tensor/strings.h"

namespace frit::ops {
namespace {

Handle distances_between_rows(Expansion& x) {
  const auto& metric = x.attribute<std::string>("metric");
  if (metric != "sqeuclidean" && metric != "euclidean")
    x.unsupported("has the metric " + excerpt(metric));
  const Handle rows = ranked_input(x, 0, 2);
  const Handle others = shaped_input(x, 1, {ranked_input(x, 1, 2).shape()[0], rows.shape()[1]});
  const Handle squares = squared_distances(rows, others);
  return metric == "euclidean" ? call("Sqrt", {squares}) : squares;
}

// MurmurHash3's variant x86_32, whose constants define the hash.
uint32_t murmur_hash(std::string_view key, uint32_t hash) {
  for (size_t at = 0; at < key.size(); at += sizeof(uint32_t)) {
    const std::string_view bytes = key.substr(at, sizeof(uint32_t));
    uint32_t word = 0;
    std::memcpy(&word, bytes.data(), bytes.size());
    hash ^= std::rotl(word * 0xcc9e2d51U, 15) * 0x1b873593U;
    if (bytes.size() == sizeof word) hash = (std::rotl(hash, 13) * 5) + 0xe6546b64U;
  }
  hash ^= static_cast<uint32_t>(key.size());
  hash = (hash ^ (hash >> 16)) * 0x85ebca6bU;
  hash = (hash ^ (hash >> 13)) * 0xc2b2ae35U;
  return hash ^ (hash >> 16);
}

graph::NativeUse hashing(Expansion& x) {
  return {
      .operands = {x.input(0)},
      .results = {Type{x.integer("positive") == 1 ? DType::kUInt32 : DType::kInt32, x.shape(0)}}};
}

void hash_elements(const exec::NativeCall& call) {
  const View& keys = call.inputs[0];
  const int64_t width = dtype_size(keys.dtype);
  const auto seed = static_cast<uint32_t>(call.integer("seed"));
  const std::span<uint32_t> hashes = elements_of<uint32_t>(call.results[0]->view());
  Poller poller(call.cancellation);
  for (int64_t i = 0; i < std::ssize(hashes); ++i) {
    poller.count_step();
    const std::string_view key =
        keys.dtype == DType::kString
            ? call.strings.text(elements_at<StringId>(keys.data)[i])
            : std::string_view(elements_at<char>(keys.data) + (i * width), width);
    hashes[i] = murmur_hash(key, seed);
  }
}

}  // namespace

void add_microsoft_classical(Registry& registry) {
  registry.add(OpDef("com.microsoft.CDist", "The distance from each row of A to each row of B.")
                   .input("A")
                   .input("B")
                   .output("C")
                   .dtypes({DType::kFloat32, DType::kFloat64})
                   .attribute("metric", "sqeuclidean")
                   .decompose(distances_between_rows));
  registry.add(OpDef("com.microsoft.MurmurHash3", "A hash of 32 bits for each number or string.")
                   .input("X")
                   .output("Y")
                   .dtypes(kFeatureTypes | kStringType | DTypeSet{DType::kUInt32, DType::kUInt64})
                   .attribute("positive", 1)
                   .attribute("seed", 0)
                   .native(hashing, hash_elements));
}

}  // namespace frit::ops
