#include "util/csv_table.hpp"

#include "util/error.hpp"
#include "util/strings.hpp"

#include <algorithm>

namespace cuvet {

CsvReader::CsvReader(std::string_view text) : m_remaining(text) {
  read_next_row();
  m_columns = m_cells;
}

bool CsvReader::read_next_row() {
  std::string_view line = m_remaining.substr(0, m_remaining.find('\n'));
  m_remaining.remove_prefix(std::min(m_remaining.size(), line.size() + 1));
  m_cells.clear();
  if (line.empty()) {
    return false;
  }
  while (true) {
    const bool is_quoted = line.starts_with('"');
    const size_t closing_quote_index = is_quoted ? line.find('"', 1) : 0;
    const size_t comma_index = line.find(',', closing_quote_index);
    m_cells.push_back(is_quoted ? line.substr(1, closing_quote_index - 1) : line.substr(0, comma_index));
    if (comma_index == std::string_view::npos) {
      return true;
    }
    line.remove_prefix(comma_index + 1);
  }
}

std::string_view CsvReader::get_text(std::string_view column) const {
  const auto iterator = std::ranges::find(m_columns, column);
  if (iterator == m_columns.end() || m_cells.size() != m_columns.size()) {
    throw Error("built-in table: row '{}' has no cell for column '{}'", m_cells.front(), column);
  }
  return m_cells[static_cast<size_t>(iterator - m_columns.begin())];
}

int CsvReader::get_number(std::string_view column, int base) const {
  if (const auto value = parse_number(get_text(column), base)) {
    return static_cast<int>(*value);
  }
  throw Error("built-in table: row '{}' has no number in column '{}'", m_cells.front(), column);
}

Version CsvReader::get_version(std::string_view column) const {
  if (const auto value = get_optional_version(column)) {
    return *value;
  }
  throw Error("built-in table: row '{}' has no version in column '{}'", m_cells.front(), column);
}

} // namespace cuvet
