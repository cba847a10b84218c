#pragma once

#include "diagnostics/rule_id.hpp"
#include "util/csv_table.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace cuvet {

/// A row of data/symptoms.csv. The comments start with the column's name.
struct LogPattern {
  /// `pattern`.
  std::string_view regex;
  /// `causes`, the most likely first.
  std::vector<RuleId> cause_ids;
  /// `note`: printed if `details_regex` matches, with its capture groups substituted for {1} and {2}. {1:cuda},
  /// {1:toolkits} and {1:library} describe group 1 as a driver's CUDA version, an architecture and a library name.
  std::string_view note_template;
  /// `details`.
  std::string_view details_regex;
  /// `weak`: reported only if no other kind of pattern matches.
  bool is_low_priority = false;
};

/// A row of data/causes.csv. The comments start with the column's name.
struct ErrorCause {
  RuleId id;
  /// `confirmed_by`: the rules of `doctor` that detect this cause. If empty, a host's findings cannot rule it out.
  std::vector<RuleId> confirming_rule_ids;
  /// `text`.
  std::string_view message;
  std::string_view fix;
  /// `fix_is_rebuild`: `fix` says to recompile the program, which a user of `probe` cannot do.
  bool is_fix_rebuild = false;
};

const std::vector<LogPattern>& get_log_patterns();
/// Makes each space in `regex` also match the no-break and repeated spaces of text copied from a web page.
std::string make_whitespace_tolerant_regex(std::string_view regex);
/// Fills in `pattern.note_template` from `log_text`, which starts at the matching line. Empty if there is no note.
std::string format_log_pattern_note(const LogPattern& pattern, std::string_view log_text);

const std::vector<ErrorCause>& get_error_causes();
/// Null for a rule that is not a row of data/causes.csv.
const ErrorCause* find_error_cause(RuleId id);

/// The space-separated IDs in a column of a built-in table. Throws Error on an unknown ID.
std::vector<RuleId> read_rule_ids(const CsvReader& row, std::string_view column);

} // namespace cuvet
