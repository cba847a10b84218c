#pragma once

#include "util/version.hpp"

#include <optional>
#include <string_view>
#include <vector>

namespace cuvet {

/// The contents of data/`name`.csv, which the build embeds.
std::string_view get_embedded_csv(std::string_view name);

/// Iterates over the rows of a trusted CSV file without copying. Cells may be quoted, but contain no quote or newline.
class CsvReader {
public:
  explicit CsvReader(std::string_view text);

  bool read_next_row();

  std::string_view get_text(std::string_view column) const;
  bool get_bool(std::string_view column) const { return get_text(column) == "yes"; }
  int get_number(std::string_view column, int base = 10) const;
  Version get_version(std::string_view column) const;
  std::optional<Version> get_optional_version(std::string_view column) const {
    return Version::parse(get_text(column));
  }

private:
  std::string_view m_remaining;
  std::vector<std::string_view> m_columns;
  std::vector<std::string_view> m_cells;
};

template <typename ParseRow>
auto read_csv_table(std::string_view name, ParseRow parse_row) {
  CsvReader reader(get_embedded_csv(name));
  std::vector<decltype(parse_row(reader))> rows;
  while (reader.read_next_row()) {
    rows.push_back(parse_row(reader));
  }
  return rows;
}

} // namespace cuvet
