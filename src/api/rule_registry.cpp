#include "api/rule_registry.hpp"

#include "analysis/build/rule.hpp"
#include "analysis/check/check_host.hpp"
#include "analysis/check/rules/rule.hpp"
#include "analysis/explain/explain.hpp"
#include "analysis/live/live_rules.hpp"
#include "analysis/migrate/rule_registry.hpp"
#include "util/algorithms.hpp"

namespace cuvet {

namespace {

std::vector<RuleInfo> build_rule_table() {
  std::vector<RuleInfo> table;
  for (const Rule& rule : get_check_rules()) {
    const Subcommand subcommand = rule.scope == RuleScope::host_only ? Subcommand::doctor : Subcommand::check;
    table.push_back({rule.id, rule.description, {subcommand}});
  }
  table.push_back(get_odd_machine_rule_info());
  for (const project::BuildRule& rule : project::get_build_rules()) {
    const Subcommand subcommand = rule.find_violations != nullptr ? Subcommand::build : Subcommand::flags;
    table.push_back({rule.id, rule.description, {subcommand}});
  }
  append_all(table, list_live_rules());
  for (const migration::MigrationRule& rule : migration::get_migration_rules()) {
    table.push_back({rule.id, rule.description, {Subcommand::migrate}});
  }
  // A cause in data/causes.csv may share its ID with a rule above, which then describes it.
  for (RuleInfo& rule : list_explain_rules()) {
    if (std::ranges::find(table, rule.id, &RuleInfo::id) == table.end()) {
      table.push_back(std::move(rule));
    }
  }
  return table;
}

} // namespace

RuleTable get_rule_table() {
  static const std::vector<RuleInfo> k_table = build_rule_table();
  return k_table;
}

} // namespace cuvet
