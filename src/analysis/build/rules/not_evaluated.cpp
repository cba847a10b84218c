#include "analysis/build/registry.hpp"

namespace cuvet::project {
namespace {

BuildRuleViolation make_unknown_value_note(const CompileCommand& command, const TrackedString& text,
                                           std::string_view description) {
  const size_t marker_offset = text.str().find(k_unknown_marker);
  SourceOffset origin = text.get_origin(marker_offset == std::string::npos ? 0 : marker_offset);
  if (origin.position == 0) {
    origin = command.origin;
  }
  origin.is_conditional = 0;
  return {.severity = Severity::note, .origin = origin, .message = format("cannot evaluate {}", description)};
}

BuildRuleViolation make_unknown_flag_note(const CompileCommand& command, const Flag& flag) {
  if (!flag.is_architecture()) {
    const bool is_directory = flag.kind >= FlagKind::include_directory && flag.kind <= FlagKind::env_library_directory;
    return make_unknown_value_note(command, flag.value,
                                   is_directory ? "a search directory" : "part of the compiler's command");
  }
  const bool accepts_definitions =
      command.build_system == BuildSystem::make || command.build_system == BuildSystem::cmake;
  BuildRuleViolation violation = make_unknown_value_note(command, flag.value, "an architecture");
  violation.fix_candidates = {
      {format("give the variable's value with {} NAME=VALUE, or check the command that the build prints",
              accepts_definitions ? "-D" : "--env")}};
  violation.is_inconclusive = true;
  return violation;
}

BuildRuleViolations find_not_evaluated(const BuildScenario& scenario) {
  const CompileCommand& command = scenario.command;
  if (scenario.toolkit.lookup_error == ToolkitLookupError::version_unknown) {
    return {{.severity = Severity::note,
             .origin = command.program.empty() ? command.origin : command.program.get_origin(),
             .message = "cannot tell which toolkit builds this",
             .fix_candidates = {{"give --cuda VERSION"}},
             .is_inconclusive = true}};
  }
  BuildRuleViolations violations;
  if (!command.program.is_certain() && command.compiler_driver != CompilerDriver::host && scenario.toolkit.version &&
      !scenario.toolkit.is_requested()) {
    violations.push_back(make_unknown_value_note(
        command, command.program, format("where nvcc is, so {} is assumed", scenario.toolkit.format_name())));
  }
  for (const Flag& flag : command.flags) {
    if (flag.value.has_unknown() && flag.kind != FlagKind::toolkit_import && flag.kind != FlagKind::library &&
        flag.kind != FlagKind::option && flag.kind != FlagKind::rpath) {
      violations.push_back(make_unknown_flag_note(command, flag));
    }
  }
  if (command.compiler_driver == CompilerDriver::nvcc && command.has_device_code && scenario.toolkit.version &&
      !scenario.compiler && !command.is_windows && scenario.compiler_flag == nullptr) {
    violations.push_back({.severity = Severity::note,
                          .message = scenario.is_compiler_missing
                                         ? "there is no gcc on the PATH, so the host compiler is not checked"
                                         : "cannot tell the host compiler's version from its files"});
  }
  return violations;
}

} // namespace

BuildRule make_not_evaluated_rule() {
  return {.id = RuleId::not_evaluated,
          .description =
              "The value of a setting depends on a shell command, a module that is not read, or a macro from Windows, "
              "and cuvet executes nothing. If the toolkit or an architecture depends on it, the verdict is `unknown`.",
          .find_violations = find_not_evaluated,
          .runs_without_toolkit = true};
}

} // namespace cuvet::project
