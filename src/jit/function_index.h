// A model's functions and their variants at one moment, numbered as they are first met.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "jit/function.h"

namespace frit::jit {

class FunctionIndex {
 public:
  struct Entry {
    const Function* function;
    std::string role;
    std::vector<VariantPtr> variants;  // which keep their callees alive
  };

  explicit FunctionIndex(const Function& main);

  const std::vector<Entry>& entries() const { return entries_; }
  int number(const Function& function) const { return numbers_.at(&function); }
  /// The number of the function that a host step of `caller` runs.
  int number(const Variant& caller, const exec::HostStep::Body& body) const;

 private:
  void add(const Function& function, const std::string& role);

  std::vector<Entry> entries_;
  std::map<const Function*, int> numbers_;
};

}  // namespace frit::jit
