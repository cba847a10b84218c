#pragma once

#include "util/version.hpp"

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace cuvet::migration {

/// The `action` column. The tables write "-" for "_".
enum class RemovalAction : uint8_t {
  /// Report the use, with `replacement` as the fix. Valid in all three tables.
  manual,

  // For names.

  /// Write `replacement` instead.
  rename,
  /// Call the wrapper "cuvet_NAME", which `support_header` declares.
  wrap,
  /// Like `wrap`, but only in C files.
  wrap_in_c,
  /// Wrap the function `replacement` where the name is its first argument.
  wrap_caller,
  /// Include `support_header`, which declares the name again.
  supply,
  /// Include the header `replacement`, which used to be included transitively.
  include,
  /// The name is a field of cudaDeviceProp, which `support_header` queries from the device.
  property,

  // For headers.

  /// Include the toolkit header `replacement` instead.
  toolkit,
  /// Include the support header `replacement` instead.
  support,
  /// Like `support`, unless the project has a usable copy of the header.
  sdk,

  // For options.

  /// Write `replacement` instead.
  replace,
};

/// A row of data/removed_names.csv, removed_headers.csv or removed_options.csv.
struct Removal {
  /// In removed_names.csv, "?" matches a BLAS type letter. In removed_options.csv, this is an RE2 pattern.
  std::string_view name;
  /// The `removed` column: the first toolkit version known to lack it.
  Version removed_in;
  RemovalAction action = RemovalAction::manual;
  /// The `use` column.
  std::string_view replacement;
  /// The `support` column.
  std::string_view support_header;
  /// The `arguments` column. If not empty, the row applies only to calls with one of these argument counts.
  std::vector<size_t> argument_counts;
};

/// The rows for the unqualified `name`: "Sum" also finds the row "cub::Sum".
const std::vector<Removal>& find_name_removals(std::string_view name);
const Removal* find_header_removal(std::string_view name);
const std::vector<Removal>& get_removed_options();
/// The minimum value of a library's version `macro` in `toolkit`, from data/library_macros.csv.
std::optional<int64_t> find_library_macro_value(std::string_view macro, Version toolkit);

/// The content of data/support_headers/`name`; empty if there is no such header.
std::string_view get_support_header_content(std::string_view name);
inline bool is_support_header(std::string_view name) { return !get_support_header_content(name).empty(); }

} // namespace cuvet::migration
