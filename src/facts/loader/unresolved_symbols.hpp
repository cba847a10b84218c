#pragma once

#include "facts/binary/binary_cache.hpp"
#include "facts/loader/library_search.hpp"

#include <optional>
#include <string>
#include <vector>

namespace cuvet {

/// The symbols and versions that one object requires and that its provider, or the whole process, does not define.
struct UnresolvedSymbols {
  size_t requester_index = 0;
  /// The library that should define them, if it is known.
  std::optional<size_t> provider_index;
  std::vector<std::string> versions;
  std::vector<std::string> symbols;
  /// Set if a symbol table is corrupt. `requester_index` is then the object that contains it.
  std::string parse_error;
};

/// GLIBC_2.34 is number 2.34 of the series "GLIBC_".
struct VersionSeries {
  std::string_view name;
  std::optional<Version> number;
};

VersionSeries parse_version_series(std::string_view version);

/// If some objects of the process are unknown, checks only the references whose library is known: from the symbol
/// version or, in a Python process, from the symbol prefix.
std::vector<UnresolvedSymbols> find_unresolved_symbols(BinaryCache& binary_cache, const LinkMap& link_map,
                                                       const std::optional<PythonHost>& python);

} // namespace cuvet
