#include "sym/intern.h"

#include <mutex>
#include <unordered_map>

#include "base/fail.h"
#include "base/hash.h"
#include "os/locks.h"

namespace frit::sym {
namespace {

// Expressions are walked as trees, so this limit bounds the time and the stack that any walk takes.
// The sizes in real models weigh less than 100.
constexpr int64_t kMaxWeight = 5000;

class Table {
 public:
  // The table is never destroyed: atoms in other static objects may outlive any destructor.
  static Table& instance() {
    static auto* const table = new Table;
    return *table;
  }

  Atom find_or_add(const AtomNode& node) {
    const std::scoped_lock lock(mutex_);
    const auto [first, last] = entries_.equal_range(node.hash);
    for (auto entry = first; entry != last; ++entry) {
      const AtomNode& known = *entry->second.node;
      if (known.kind != node.kind || known.symbol != node.symbol) continue;
      if (known.left != node.left || known.right != node.right) continue;
      if (Atom atom = entry->second.atom.lock()) return atom;
    }
    Atom atom(new AtomNode(node), [this](const AtomNode* dead) { remove(dead); });
    entries_.emplace(node.hash, Entry{.node = atom.get(), .atom = atom});
    return atom;
  }

 private:
  struct Entry {
    const AtomNode* node;  // readable for as long as the entry exists
    std::weak_ptr<const AtomNode> atom;
  };

  void remove(const AtomNode* node) {
    // The node is deleted after unlocking, since deleting it may release other atoms.
    const std::unique_ptr<const AtomNode> owner(node);
    const std::scoped_lock lock(mutex_);
    auto [entry, last] = entries_.equal_range(node->hash);
    while (entry != last && entry->second.node != node) ++entry;
    if (entry != last) entries_.erase(entry);
  }

  Mutex mutex_;
  std::unordered_multimap<uint64_t, Entry> entries_;
};

}  // namespace

Atom intern(Symbol symbol) {
  const uint64_t hash = mix(static_cast<uint64_t>(symbol.kind), symbol.id);
  return Table::instance().find_or_add({.symbol = symbol, .hash = hash});
}

Atom intern(AtomKind kind, const Expr& left, const Expr& right) {
  const int64_t weight = 1 + left.weight() + right.weight();
  if (weight > kMaxWeight) {
    fail<ResourceError>("a size's formula has more than {} parts", kMaxWeight);
  }
  const uint64_t hash = mix(mix(static_cast<uint64_t>(kind), left.hash()), right.hash());
  return Table::instance().find_or_add(
      {.kind = kind, .left = left, .right = right, .hash = hash, .weight = weight});
}

}  // namespace frit::sym
