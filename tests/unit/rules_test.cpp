#include "analysis/check/rules/rule.hpp"
#include "analysis/explain/log_patterns.hpp"
#include "api/rule_registry.hpp"
#include "test_files.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

#include <gtest/gtest.h>
#include <re2/re2.h>

#include <cstdlib>
#include <fstream>
#include <ranges>

namespace cuvet {
namespace {

std::string generate_rule_reference() {
  std::string rule_rows;
  std::string cause_rows;
  for (const RuleInfo& rule : get_rule_table()) {
    std::vector<std::string> subcommands;
    for (const Subcommand subcommand : rule.subcommands) {
      subcommands.emplace_back(to_string(subcommand));
    }
    if (rule.subcommands[0] == Subcommand::explain && find_error_cause(rule.id) != nullptr) {
      cause_rows += format("- `{}`: {}\n", to_string(rule.id), rule.description);
    } else {
      rule_rows +=
          format("| `{}` | {} | {} |\n", to_string(rule.id), join_strings(subcommands, ", "), rule.description);
    }
  }
  return format("# Rules\n\n"
                "In the order in which a program meets them. `CUVET_UPDATE_DOCS=1 ./dev test` generates this page\n"
                "from the rule table.\n\n"
                "| Rule | From | What it means |\n|---|---|---|\n{}\n"
                "## Causes\n\n"
                "`explain`, `run` and `probe` also report these, from `data/causes.csv`.\n\n{}",
                rule_rows, cause_rows);
}

TEST(RuleTable, ReferencePageIsCurrent) {
  const std::string path = get_repository_path("docs/rules.md");
  if (std::getenv("CUVET_UPDATE_DOCS") != nullptr) {
    std::ofstream(path) << generate_rule_reference();
  }
  EXPECT_EQ(read_test_file(path), generate_rule_reference());
}

TEST(RuleTable, DescribesEachRuleIdOnce) {
  EXPECT_EQ(get_rule_table().size(), get_rule_id_count());
  for (size_t index = 0; index < get_rule_id_count(); ++index) {
    const std::string id_text = to_string(static_cast<RuleId>(index));
    const RuleInfo* rule = find_rule_info(get_rule_table(), id_text);
    ASSERT_NE(rule, nullptr) << id_text;
    EXPECT_FALSE(rule->description.empty()) << id_text;
  }
}

TEST(RuleId, ParsesOnlyTheReleasedSpelling) {
  EXPECT_EQ(parse_rule_id("no-code-for-gpu"), RuleId::no_code_for_gpu);
  EXPECT_EQ(parse_rule_id("no_code_for_gpu"), std::nullopt);
  EXPECT_EQ(parse_rule_id(""), std::nullopt);
}

TEST(CheckRules, SubsumeOnlyLaterRules) {
  std::vector<RuleId> later_rules;
  for (const Rule& rule : std::views::reverse(get_check_rules())) {
    for (const RuleId subsumed : rule.subsumed_rules) {
      EXPECT_TRUE(contains_value(later_rules, subsumed)) << to_string(rule.id) << " subsumes " << to_string(subsumed);
    }
    later_rules.push_back(rule.id);
  }
}

TEST(LogPatterns, ReferToExistingCausesAndCheckRules) {
  for (const LogPattern& pattern : get_log_patterns()) {
    const RE2 details(pattern.details_regex);
    EXPECT_TRUE(RE2(pattern.regex).ok() && details.ok() && details.NumberOfCapturingGroups() <= 2) << pattern.regex;
    EXPECT_LE(pattern.cause_ids.size(), 3) << pattern.regex;
    for (const RuleId id : pattern.cause_ids) {
      ASSERT_NE(find_error_cause(id), nullptr) << to_string(id);
      for (const RuleId rule : find_error_cause(id)->confirming_rule_ids) {
        EXPECT_NE(std::ranges::find(get_check_rules(), rule, &Rule::id), get_check_rules().end()) << to_string(rule);
      }
    }
  }
}

} // namespace
} // namespace cuvet
