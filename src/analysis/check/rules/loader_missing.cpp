#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_missing_elf_interpreter(const Scenario& scenario) {
  const LinkMap& link_map = scenario.process.link_map;
  const LibraryLookup* lookup = find_first(link_map.lookups, [](const LibraryLookup& candidate) {
    return candidate.dependency_kind == DependencyKind::interpreter;
  });
  if (lookup == nullptr || !lookup->has_failed() || lookup->outcome == LookupOutcome::corrupt) {
    return {};
  }
  RuleViolation violation{
      .verdict = Verdict::fails,
      .path = scenario.get_path(),
      .evidence = {format("{} is missing or unusable", lookup->name)},
      .fix_candidates = {{link_map.platform.bitness == 32
                              ? "install the 32-bit C library, or use a 64-bit build"
                              : "use a build for this machine, or check it for another one with --target"}}};
  set_failure_message(violation, scenario.get_display_name() + " will not start",
                      format("this machine has no ELF interpreter for {} programs", link_map.platform.to_string()));
  return {violation};
}

RuleViolations find_cpu_mismatch(const Scenario& scenario) {
  const Host& host = scenario.host;
  const BinaryPlatform platform = scenario.process.get_binary().platform;
  const std::optional<CpuArch> file_cpu = convert_elf_machine(platform.elf_machine);
  if (!host.cpu || !file_cpu || file_cpu == host.cpu) {
    return {};
  }
  // A Linux machine stands in for a Windows one with the same GPU, so its CPU says nothing about a Windows file.
  const bool is_cpu_relevant = platform.is_elf() || (platform.os == OperatingSystem::windows && host.is_synthetic);
  // This machine may emulate another CPU, but an emulated process cannot load the CUDA driver.
  if (!is_cpu_relevant || (!host.is_remote && !scenario.process.uses_cuda)) {
    return {};
  }
  RuleViolation violation{.verdict = Verdict::fails,
                          .path = scenario.get_path(),
                          .discriminator = std::string(to_string(*host.cpu)),
                          .fix_candidates = {{format("use a build for {}", to_string(*host.cpu))}},
                          .is_driver_independent = true};
  set_failure_message(violation, scenario.get_display_name() + " will not load",
                      format("it is built for {}, and {} CPU is {}", platform.to_string(),
                             host.is_remote ? "the target's" : "this machine's", to_string(*host.cpu)));
  return {violation};
}

RuleViolations find_loader_missing(const Scenario& scenario) {
  RuleViolations violations = find_missing_elf_interpreter(scenario);
  if (violations.empty()) {
    violations = find_cpu_mismatch(scenario);
  }
  return violations;
}

} // namespace

Rule make_loader_missing_rule() {
  return {.id = RuleId::loader_missing,
          .description = "The program or library is for another CPU architecture than the target's, or the ELF "
                         "interpreter for its architecture or bitness (32/64-bit) is not installed. The shell then "
                         "reports an exec format error, or that the program itself does not exist.",
          .find_violations = find_loader_missing,
          .subsumed_rules = {RuleId::library_missing, RuleId::optional_library_missing}};
}

} // namespace cuvet
