#include "analysis/migrate/removals.hpp"

#include "util/algorithms.hpp"
#include "util/csv_table.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <array>
#include <deque>
#include <string>
#include <unordered_map>

namespace cuvet::migration {
namespace {

RemovalAction parse_removal_action(std::string_view text) {
  static constexpr std::array<std::pair<std::string_view, RemovalAction>, 12> k_actions = {{
      {"manual", RemovalAction::manual},
      {"rename", RemovalAction::rename},
      {"wrap", RemovalAction::wrap},
      {"wrap-in-c", RemovalAction::wrap_in_c},
      {"wrap-caller", RemovalAction::wrap_caller},
      {"supply", RemovalAction::supply},
      {"include", RemovalAction::include},
      {"property", RemovalAction::property},
      {"toolkit", RemovalAction::toolkit},
      {"support", RemovalAction::support},
      {"sdk", RemovalAction::sdk},
      {"replace", RemovalAction::replace},
  }};
  for (const auto& [name, action] : k_actions) {
    if (name == text) {
      return action;
    }
  }
  throw Error("unknown action '{}' in a table of removals", text);
}

Removal parse_removal_row(const CsvReader& row) {
  return {row.get_text("name"), row.get_version("removed"), parse_removal_action(row.get_text("action")),
          row.get_text("use")};
}

struct LibraryMacro {
  std::string_view name;
  Version toolkit;
  int value = 0;
};

class RemovedNameIndex {
public:
  RemovedNameIndex() {
    for (CsvReader row(get_embedded_csv("removed_names")); row.read_next_row();) {
      Removal removal = parse_removal_row(row);
      removal.support_header = row.get_text("support");
      for (const std::string_view count : split_nonempty(row.get_text("arguments"))) {
        removal.argument_counts.push_back(parse_number(count).value_or(0));
      }
      const std::string_view name = split_nonempty(removal.name, ":").back();
      if (!contains(name, "?")) {
        m_removals_by_name[name].push_back(removal);
        continue;
      }
      for (const std::string_view type_letter : {"S", "D", "C", "Z", "X"}) {
        const std::string& expanded_name = m_expanded_names.emplace_back(replace_all(name, "?", type_letter));
        m_removals_by_name[expanded_name].push_back(removal);
      }
    }
  }

  const std::vector<Removal>& find(std::string_view name) const {
    const auto entry = m_removals_by_name.find(name);
    return entry != m_removals_by_name.end() ? entry->second : m_no_removals;
  }

private:
  /// Owns the keys that are not views of the table.
  std::deque<std::string> m_expanded_names;
  std::unordered_map<std::string_view, std::vector<Removal>> m_removals_by_name;
  std::vector<Removal> m_no_removals;
};

} // namespace

const std::vector<Removal>& find_name_removals(std::string_view name) {
  static const RemovedNameIndex k_index;
  return k_index.find(name);
}

const Removal* find_header_removal(std::string_view name) {
  static const auto k_headers = read_csv_table("removed_headers", parse_removal_row);
  return find_first(k_headers, [&](const Removal& row) { return row.name == name; });
}

const std::vector<Removal>& get_removed_options() {
  static const auto k_options = read_csv_table("removed_options", parse_removal_row);
  return k_options;
}

std::optional<int64_t> find_library_macro_value(std::string_view macro, Version toolkit) {
  static const auto k_macros = read_csv_table("library_macros", [](const CsvReader& row) {
    return LibraryMacro{row.get_text("name"), row.get_version("cuda"), row.get_number("value")};
  });
  const LibraryMacro* match =
      find_last(k_macros, [&](const LibraryMacro& row) { return row.name == macro && row.toolkit <= toolkit; });
  return match != nullptr ? std::optional<int64_t>(match->value) : std::nullopt;
}

std::string_view get_support_header_content(std::string_view name) {
  return name.ends_with(".h") ? get_embedded_csv(name) : "";
}

} // namespace cuvet::migration
