#include "cli/command.hpp"

#include "util/error.hpp"
#include "util/strings.hpp"

#include <array>
#include <utility>

namespace cuvet {
namespace {

constexpr std::array<std::pair<std::string_view, OutputFormat>, 5> k_output_formats = {{
    {"text", OutputFormat::text},
    {"json", OutputFormat::json},
    {"sarif", OutputFormat::sarif},
    {"markdown", OutputFormat::markdown},
    {"html", OutputFormat::html},
}};

} // namespace

std::vector<std::string> ParsedArguments::get_values(std::string_view name) const {
  const auto option = options.find(name);
  return option == options.end() ? std::vector<std::string>() : option->second;
}

std::optional<std::string> ParsedArguments::find_value(std::string_view name) const {
  const std::vector<std::string> values = get_values(name);
  return values.empty() ? std::nullopt : std::optional(values.back());
}

std::optional<size_t> ParsedArguments::find_number(std::string_view name) const {
  const auto text = find_value(name);
  if (!text) {
    return std::nullopt;
  }
  const auto number = parse_number(trim_whitespace(*text));
  if (!number) {
    throw Error("{} '{}': expected a non-negative integer", name, *text);
  }
  return number;
}

std::map<std::string, std::string> ParsedArguments::parse_assignments(std::string_view option_name) const {
  std::map<std::string, std::string> values_by_name;
  for (const std::string& assignment : get_values(option_name)) {
    const std::string name(trim_whitespace(assignment.substr(0, assignment.find('='))));
    if (name.empty() || !contains(assignment, "=") || contains(name, " ")) {
      throw Error("{} '{}': expected NAME=VALUE", option_name, assignment);
    }
    values_by_name[name] = get_text_after(assignment, "=");
  }
  return values_by_name;
}

MachineRequest ParsedArguments::make_machine_request() const {
  return {.targets = get_values("--target"),
          .root = find_value("--root"),
          .variables = parse_assignments("--env"),
          .job_variables = has_option("--job-env")};
}

OutputFormat ParsedArguments::get_output_format() const {
  const auto requested_name = find_value("--format");
  for (const auto& [name, output_format] : k_output_formats) {
    if (requested_name == name) {
      return output_format;
    }
  }
  return OutputFormat::text;
}

OptionSpec make_root_option() {
  return {.name = "--root", .value_name = "DIR", .help = "Treat DIR as /", .accepts_path = true};
}

OptionSpec make_env_option(const std::string& help) {
  return {.name = "--env", .value_name = "NAME=VALUE", .help = help + "; repeatable", .is_repeatable = true};
}

OptionSpec make_target_option(const std::string& help) {
  return {.name = "--target",
          .value_name = "SPEC",
          .help = help + "; repeatable",
          .is_repeatable = true,
          .accepts_path = true};
}

OptionSpec make_job_env_option() { return {"--job-env", "", "Apply a snapshot's CUDA_* variables too"}; }

OptionSpec make_format_option() {
  OptionSpec option{"--format", "FORMAT", "text (the default), json, sarif, markdown or html"};
  for (const auto& [name, output_format] : k_output_formats) {
    option.choices.emplace_back(name);
  }
  return option;
}

} // namespace cuvet
