#pragma once

#include "analysis/migrate/file_patch.hpp"
#include "analysis/migrate/rule_registry.hpp"
#include "analysis/migrate/source/code_base.hpp"

#include <map>
#include <set>
#include <variant>

namespace cuvet::migration {

/// The report counts each primary edit as one rewrite. An auxiliary edit only completes a primary one.
enum class EditKind : uint8_t { primary, auxiliary };

/// Collects the edits and findings of the rules for one source file.
class SourceEditor {
public:
  SourceEditor(const CodeBase& code_base, const SourceFile& edited_file)
      : code(code_base), file(edited_file), source(*edited_file.source) {}

  const CodeBase& code;
  const SourceFile& file;
  const TokenizedSource& source;

  void apply(const MigrationRule& rule);
  bool is_target_at_least(Version toolkit) const { return code.get_toolkit_version() >= toolkit; }

  void replace(TokenRange range, std::string text, EditKind kind = EditKind::primary);
  void insert(size_t offset, std::string text, EditKind kind = EditKind::primary);
  /// Ensures that `header`, a support header or a system header, is included before the token at `use_index`.
  void require_header(std::string_view header, size_t use_index, EditKind kind = EditKind::auxiliary);
  /// Changes `include` to `header`, a support header or a system header.
  void replace_include(const IncludeDirective& include, std::string_view header);
  /// Reports the token at `index`. An error in conditionally compiled code is downgraded to a warning.
  void report(size_t index, Severity severity, std::string message, std::string fix);

  /// A token index, or a name that outlives this object.
  using OccurrenceKey = std::variant<size_t, std::string_view>;
  /// Returns true only the first time that the current rule passes `key`.
  bool mark_first_occurrence(OccurrenceKey key) { return m_seen_keys.emplace(m_current_rule, key).second; }

  std::vector<std::string_view> collect_support_headers() const;
  std::vector<Finding>& get_findings() { return m_findings; }
  bool has_edits() const { return !m_edits.empty() || !m_required_headers.empty() || !m_redirects.empty(); }
  /// Returns all edits, normalized. `support_directory` is where the support headers will be written.
  std::vector<TextEdit> finish(const std::string& support_directory);

private:
  struct RequiredHeader {
    std::vector<size_t> use_indexes;
    std::optional<RuleId> rule;
  };
  struct IncludeRedirect {
    const IncludeDirective* include;
    std::string_view header;
    RuleId rule;
  };

  std::optional<RuleId> get_counted_rule(EditKind kind) const {
    return kind == EditKind::primary ? std::optional(m_current_rule) : std::nullopt;
  }

  RuleId m_current_rule = {};
  std::vector<TextEdit> m_edits;
  std::map<std::string_view, RequiredHeader> m_required_headers;
  std::vector<IncludeRedirect> m_redirects;
  std::vector<Finding> m_findings;
  std::set<std::pair<RuleId, OccurrenceKey>> m_seen_keys;
};

} // namespace cuvet::migration
