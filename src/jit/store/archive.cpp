#include "jit/store/archive.h"

#include "base/ranges.h"
#include "sym/intern.h"

namespace frit::jit {
namespace {

constexpr int kNewAtom = -1;

}  // namespace

void ArchiveWriter::write(const std::string& text) {
  write(text.size());
  bytes_ += text;
}

void ArchiveReader::read(std::string& text) { text = take(next<size_t>()); }

void ArchiveWriter::write(const Scalar& scalar) {
  write(scalar.dtype());
  write(scalar.bits());
}

void ArchiveReader::read(Scalar& scalar) {
  const auto dtype = next<DType>();
  scalar = Scalar::from_bits(dtype, next<int64_t>());
}

void ArchiveWriter::write(const sym::Expr& expr) {
  write(expr.offset());
  write(std::vector(expr.terms().begin(), expr.terms().end()));
}

void ArchiveReader::read(sym::Expr& expr) {
  const auto offset = next<int64_t>();
  expr = sym::Expr(next<std::vector<sym::Term>>(), offset);
}

void ArchiveWriter::write(const sym::Atom& atom) {
  if (const auto known = atoms_.find(atom); known != atoms_.end()) {
    write(known->second);
    return;
  }
  write(kNewAtom);
  write(atom->kind);
  write(atom->symbol);
  write(atom->left);
  write(atom->right);
  atoms_.emplace(atom, count_of(atoms_));
}

void ArchiveReader::read(sym::Atom& atom) {
  if (const int number = next<int>(); number != kNewAtom) {
    atom = atoms_.at(number);
    return;
  }
  const auto kind = next<sym::AtomKind>();
  const auto symbol = next<sym::Symbol>();
  const auto left = next<sym::Expr>();
  const auto right = next<sym::Expr>();
  atom = kind == sym::AtomKind::kSymbol ? sym::intern(symbol) : sym::intern(kind, left, right);
  atoms_.push_back(atom);
}

std::string_view ArchiveReader::take(size_t bytes) {
  if (bytes > rest_.size()) bug("an archive ends too soon");
  const std::string_view taken = rest_.substr(0, bytes);
  rest_.remove_prefix(bytes);
  return taken;
}

}  // namespace frit::jit
