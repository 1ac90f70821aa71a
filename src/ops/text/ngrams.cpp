// TfIdfVectorizer. The pool of n-grams becomes a trie as the operator is decomposed, and a native
// kernel follows the trie from each token. A string's id serves as its token.
#include <algorithm>
#include <map>

#include "ops/common.h"
#include "ops/native.h"

namespace frit::ops {
namespace {

constexpr int64_t kTrieRoot = 0;
constexpr int64_t kNoColumn = -1;

// The trie is a table of edges, in the order of their parents and then of their tokens.
struct TrieEdge {
  int64_t parent;
  int64_t token;
  int64_t child;
  int64_t column;  // of the n-gram that ends here

  std::pair<int64_t, int64_t> key() const { return {parent, token}; }
};

std::vector<TrieEdge> trie_of(const Expansion& x, const Integers& pool, const Integers& columns) {
  Integers starts = x.attribute<Integers>("ngram_counts");
  starts.push_back(std::ssize(pool));
  if (starts[0] < 0 || !std::ranges::is_sorted(starts))
    x.invalid("needs ngram_counts that rise within its pool");
  std::map<std::pair<int64_t, int64_t>, TrieEdge> edges;
  auto column = columns.begin();
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    if ((starts[length] - starts[length - 1]) % length != 0)
      x.invalid("has a part of an n-gram in its pool");
    for (int64_t first = starts[length - 1]; first < starts[length]; first += length) {
      TrieEdge start{.child = kTrieRoot};
      TrieEdge* last = &start;
      for (const int64_t token : std::span(pool).subspan(first, length)) {
        const TrieEdge edge{last->child, token, std::ssize(edges) + 1, kNoColumn};
        last = &edges.try_emplace(edge.key(), edge).first->second;
      }
      if (last->column != kNoColumn) x.invalid("has an n-gram twice in its pool");
      if (column == columns.end()) x.invalid("needs an entry in ngram_indexes for each n-gram");
      last->column = *column++;
    }
  }
  return map_to_vector(edges, [](const auto& entry) { return entry.second; });
}

void count_in_row(const exec::NativeCall& call, std::span<const int64_t> tokens, float* counts,
                  Poller& poller) {
  const std::span<const TrieEdge> trie(elements_at<TrieEdge>(call.inputs[1].data),
                                       call.inputs[1].bytes() / sizeof(TrieEdge));
  const int64_t size = std::ssize(tokens);
  const int64_t longest = call.integer("max_gram_length");
  const int64_t widest = longest == 1 ? 1 : 1 + std::min(call.integer("max_skip_count"), size);
  for (int64_t step = 1; step <= widest; ++step) {
    // A single token is the same n-gram at every step.
    const int64_t shortest = std::max<int64_t>(call.integer("min_gram_length"), step > 1 ? 2 : 1);
    for (int64_t first = 0; first < size; ++first) {
      int64_t node = kTrieRoot;
      for (int64_t at = first, length = 1; at < size && length <= longest; at += step, ++length) {
        poller.count_step();
        const auto edge =
            std::ranges::lower_bound(trie, std::pair(node, tokens[at]), {}, &TrieEdge::key);
        if (edge == trie.end() || edge->key() != std::pair(node, tokens[at])) break;
        if (length >= shortest && edge->column != kNoColumn) ++counts[edge->column];
        node = edge->child;
      }
    }
  }
}

void count_ngrams(const exec::NativeCall& call) {
  const View counts = call.results[0]->view();
  const int64_t length = call.inputs[0].shape[1];
  const int64_t width = counts.shape[1];
  constexpr double kNanosecondsForToken = 100;
  call.parallel_for(
      counts.shape[0], kNanosecondsForToken * static_cast<double>(length + 1),
      [&](int64_t begin, int64_t end, int /*worker*/) {
        Poller poller(call.cancellation);
        for (int64_t row = begin; row < end; ++row) {
          float* own = elements_at<float>(counts.data) + (row * width);
          std::fill_n(own, width, 0.0F);
          count_in_row(call, elements_of<int64_t>(call.inputs[0]).subspan(row * length, length),
                       own, poller);
        }
      });
}

// The attribute has the weights in the order of the pool.
Handle column_weights(const Expansion& x, const Integers& columns, int64_t width) {
  const ConstantPtr weights = elements_attribute(x, "weights");
  if (weights->size() != std::ssize(columns))
    x.invalid("needs a weight for each of its ngram_indexes");
  const Handle given = x.builder().constant(weights);
  const Handle places = x.builder().constant(Constant::of(DType::kInt64, columns));
  return call("ScatterElements", {expand(given.like(0), {width}), places, given});
}

Handle tf_idf(Expansion& x) {
  if (x.rank(0) < 1 || x.rank(0) > 2) x.invalid("needs a vector or a matrix");
  const bool has_strings = x.dtype(0) == DType::kString;
  const Integers pool =
      to_vector<int64_t>(one_of_attributes(x, {has_strings ? "pool_strings" : "pool_int64s"}));
  const Integers columns = to_vector<int64_t>(one_of_attributes(x, {"ngram_indexes"}));
  if (std::ranges::min(columns) < 0 || std::ranges::max(columns) >= sym::kMaxSize) {
    x.invalid("has ngram_indexes that are out of range");
  }
  const int64_t width = std::ranges::max(columns) + 1;
  Shape shape = x.shape(0);
  const Expr rows = x.rank(0) == 2 ? shape[0] : 1;
  const Handle tokens =
      reshape(has_strings ? x.input(0) : cast(x.input(0), DType::kInt64), {rows, shape.back()});
  const Handle trie = x.builder().constant(Constant::of(DType::kInt64, trie_of(x, pool, columns)));
  shape.back() = width;
  Handle counts = reshape(x.add_native({.operands = {tokens, trie},
                                        .results = {Type{DType::kFloat32, {rows, width}}}})[0],
                          shape);
  const std::string& mode = x.attribute<std::string>("mode");
  if (mode == "IDF") counts = call("Min", {counts, counts.like(1)});
  return mode == "TF" || !elements_attribute(x, "weights")
             ? counts
             : counts * column_weights(x, columns, width);
}

void check_ngrams(const graph::Call& call) {
  check_choice(call, "mode", {"TF", "IDF", "TFIDF"});
  if (call.integer("min_gram_length") < 1 ||
      call.integer("max_gram_length") < call.integer("min_gram_length")) {
    call.invalid("needs a min_gram_length from 1 to its max_gram_length");
  }
  if (call.integer("max_skip_count") < 0) call.invalid("has a negative max_skip_count");
}

}  // namespace

void add_ngrams(Registry& registry) {
  registry.add(OpDef("TfIdfVectorizer", "Counts and weighs the n-grams of a pool in each row.")
                   .input("X")
                   .output("Y")
                   .dtypes(kIndexTypes | kStringType)
                   .required_attribute<int64_t>("max_gram_length")
                   .required_attribute<int64_t>("max_skip_count")
                   .required_attribute<int64_t>("min_gram_length")
                   .required_attribute<std::string>("mode")
                   .required_attribute<Integers>("ngram_counts")
                   .elements<Integers>("ngram_indexes")
                   .elements<Integers>("pool_int64s")
                   .elements<Texts>("pool_strings")
                   .elements<Reals>("weights")
                   .check(check_ngrams)
                   .decompose(tf_idf)
                   .kernel(count_ngrams));
}

}  // namespace frit::ops
