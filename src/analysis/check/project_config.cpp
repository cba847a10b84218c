#include "analysis/check/project_config.hpp"

#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/fs/file_system.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

#define TOML_ENABLE_FORMATTERS 0
#include <array>
#include <toml++/toml.h>

namespace cuvet {
namespace {

constexpr size_t k_max_config_size = size_t{1} << 20;
constexpr ptrdiff_t k_max_period_count = 10'000;

[[noreturn]] void throw_config_error(const toml::node& node, std::string_view problem) {
  throw Error("line {}: {}", node.source().begin.line, problem);
}

std::string_view describe_toml_type(const toml::node& node) {
  switch (node.type()) {
  case toml::node_type::table: return "a table";
  case toml::node_type::array: return "an array";
  case toml::node_type::string: return "a string";
  case toml::node_type::integer: return "an integer";
  case toml::node_type::floating_point: return "a float";
  case toml::node_type::boolean: return "a boolean";
  default: return "a date or time";
  }
}

std::string read_toml_string(const toml::node& node, std::string_view key) {
  const auto text = node.value_exact<std::string>();
  if (!text) {
    throw_config_error(node, format("'{}' must be a string, got {}", key, describe_toml_type(node)));
  }
  return std::string(trim_whitespace(*text));
}

// A misspelled key would otherwise silently drop a target, or widen a suppression.
const toml::table& require_toml_table(const toml::node& node, std::string_view keys) {
  if (!node.is_table()) {
    throw_config_error(node, format("expected a table with the keys {}, got {}", keys, describe_toml_type(node)));
  }
  for (const auto& [key, value] : *node.as_table()) {
    if (!contains_value(split_nonempty(keys, ", "), key.str())) {
      throw_config_error(value, format("'{}' is not a valid key; expected one of {}", key.str(), keys));
    }
  }
  return *node.as_table();
}

std::vector<const toml::node*> collect_toml_items(const toml::node* node) {
  std::vector<const toml::node*> items;
  if (node != nullptr && node->is_array()) {
    for (const toml::node& item : *node->as_array()) {
      items.push_back(&item);
    }
  } else if (node != nullptr) {
    items.push_back(node);
  }
  return items;
}

Acceptance parse_suppression(const toml::node& node, RuleTable rules) {
  const toml::table& table = require_toml_table(node, "rule, path, target, reason");
  const auto get_string = [&](std::string_view key) {
    return table.contains(key) ? read_toml_string(table.at(key), key) : "";
  };
  Acceptance suppression{to_lowercase(get_string("rule")), get_string("path"), get_string("target"),
                         get_string("reason")};
  const RuleInfo* rule = find_rule_info(rules, suppression.rule);
  if (rule == nullptr) {
    throw_config_error(node,
                       format("'{}' is not a rule ID; use the ID that a finding shows in brackets", suppression.rule));
  }
  constexpr std::array k_subcommands = {Subcommand::check, Subcommand::check_live, Subcommand::doctor};
  if (!contains_value(k_subcommands, rule->subcommands[0])) {
    throw_config_error(node, format("'{}' is a rule of cuvet {}; [[accept]] applies only to cuvet check",
                                    suppression.rule, to_string(rule->subcommands[0])));
  }
  return suppression;
}

ProjectConfig parse_config_table(const FileSystem& files, const std::string& path, const toml::node& node,
                                 RuleTable rules) {
  const toml::table& table = require_toml_table(node, "targets, accept");
  ProjectConfig config{.path = path};
  for (const toml::node* item : collect_toml_items(table.get("targets"))) {
    const std::string target = read_toml_string(*item, "targets");
    const bool is_relative_path = !target.starts_with('/') && (contains(target, "/") || target.ends_with(".json")) &&
                                  files.exists(join_path(get_parent_directory(path), target));
    config.targets.push_back(is_relative_path ? join_path(get_parent_directory(path), target) : target);
  }
  for (const toml::node* item : collect_toml_items(table.get("accept"))) {
    config.accepted.push_back(parse_suppression(*item, rules));
  }
  return config;
}

ProjectConfig parse_config_file(const FileSystem& files, const std::string& path, RuleTable rules) {
  try {
    const std::string text = files.read(path, k_max_config_size + 1);
    if (text.size() > k_max_config_size) {
      throw Error("it is larger than the limit of 1 MiB");
    }
    // toml++ recurses once for each part of a dotted key, and limits only the nesting of values.
    if (std::ranges::count(text, '.') > k_max_period_count) {
      throw Error("it has more than the limit of {} periods, which bounds the nesting of its keys", k_max_period_count);
    }
    const toml::table root = toml::parse(text);
    const toml::node* tool_table = root.at_path("tool.cuvet").node();
    return parse_config_table(files, path, tool_table != nullptr ? *tool_table : root, rules);
  } catch (const toml::parse_error& error) {
    throw Error("cannot read {}: line {}: {}", path, error.source().begin.line, error.description());
  } catch (const Error& error) {
    throw Error("cannot read {}: {}", path, error.what());
  }
}

ProjectConfig discover_config(const FileSystem& files, const std::string& start, RuleTable rules) {
  for (std::string directory = files.resolve_real_path(start).value_or("/");;
       directory = get_parent_directory(directory)) {
    const std::string config_path = join_path(directory, "cuvet.toml");
    const std::string pyproject_path = join_path(directory, "pyproject.toml");
    if (files.exists(config_path) || contains(files.read_or_empty(pyproject_path, k_max_config_size), "[tool.cuvet")) {
      return parse_config_file(files, files.exists(config_path) ? config_path : pyproject_path, rules);
    }
    if (directory == "/" || files.exists(join_path(directory, ".git"))) {
      return {};
    }
  }
}

} // namespace

ProjectConfig load_project_config(const std::string& path, RuleTable rules) {
  const auto files = make_real_file_system();
  return files->is_directory(path) ? discover_config(*files, path, rules) : parse_config_file(*files, path, rules);
}

} // namespace cuvet
