#include "jit/store/archive.h"

#include "base/fail.h"
#include "base/ranges.h"
#include "ops/ops.h"
#include "sym/intern.h"

namespace frit::jit {
namespace {

constexpr int kNewAtom = -1;
constexpr int kNoConstant = -1;

const graph::OpDef& stored_operator(const std::string& name) {
  const graph::OpDef* op = ops::registry().find(name);
  expect(op != nullptr, "a stored operator is in the registry");
  return *op;
}

}  // namespace

std::string ArchiveWriter::finish() {
  atoms_.clear();
  return std::exchange(bytes_, {});
}

// The sign goes in the lowest bit, so that -1 is short too. Each byte then holds 7 bits, and says
// whether another byte follows.
void ArchiveWriter::write_integer(int64_t number) {
  uint64_t bits = (static_cast<uint64_t>(number) << 1) ^ static_cast<uint64_t>(number >> 63);
  for (; bits >= 0x80; bits >>= 7) bytes_ += static_cast<char>(bits | 0x80);
  bytes_ += static_cast<char>(bits);
}

int64_t ArchiveReader::read_integer() {
  uint64_t bits = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(take(1)[0]);
    bits |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) break;
  }
  return static_cast<int64_t>((bits >> 1) ^ -(bits & 1));
}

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

void ArchiveWriter::write(const loop::Formula& formula) { write(formula.body); }

void ArchiveReader::read(loop::Formula& formula) { read(formula.body); }

void ArchiveWriter::write(const exec::Attributes& attributes) {
  write(attributes.size());
  for (const auto& [name, value] : attributes) {
    write(name);
    write(value);
  }
}

void ArchiveReader::read(exec::Attributes& attributes) {
  for (auto left = next<size_t>(); left > 0; --left) read(attributes[next<std::string>()]);
}

void ArchiveWriter::write(const ConstantPtr& constant) {
  if (!constant) return write(kNoConstant);
  const auto [entry, is_new] = constant_positions_.try_emplace(constant, count_of(constants_));
  if (is_new) constants_.push_back(constant);
  write(entry->second);
}

void ArchiveReader::read(ConstantPtr& constant) {
  const int position = next<int>();
  if (position == kNoConstant) return;
  constant = constants_[position];
  if (!constant) lacks_constants_ = true;
}

void ArchiveWriter::write(const graph::OpDef* op) { write(op->name()); }

void ArchiveReader::read(const graph::OpDef*& op) { op = &stored_operator(next<std::string>()); }

void ArchiveWriter::write(const std::shared_ptr<const exec::NativeOperator>& op) {
  write(op->name);
}

void ArchiveReader::read(std::shared_ptr<const exec::NativeOperator>& op) {
  op = stored_operator(next<std::string>()).native_operator();
}

std::string_view ArchiveReader::take(size_t bytes) {
  if (bytes > rest_.size()) bug("an archive ends too soon");
  const std::string_view taken = rest_.substr(0, bytes);
  rest_.remove_prefix(bytes);
  return taken;
}

}  // namespace frit::jit
