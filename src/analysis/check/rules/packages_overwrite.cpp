#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/common/package_fixes.hpp"
#include "analysis/check/rules/registry.hpp"
#include "util/fs/path.hpp"

namespace cuvet {
namespace {

// In order of preference: built for torch's CUDA major version, required by another package, known to use CUDA.
const Distribution* select_package_to_keep(const PythonEnvironment& environment, const FileConflict& conflict) {
  const Distribution* torch = environment.find_by_name("torch");
  return *std::ranges::max_element(conflict.distributions, {}, [&](const Distribution* package) {
    const auto requires_package = [&](const Distribution& dependent) {
      const Requirement* requirement = dependent.find_requirement(package->name);
      return requirement != nullptr && !dependent.is_nvidia() && !requirement->is_optional;
    };
    return std::tuple(torch != nullptr && torch->cuda_version && package->cuda_version &&
                          torch->cuda_version->get_major() == package->cuda_version->get_major(),
                      std::ranges::any_of(environment.distributions, requires_package), package->info != nullptr,
                      package == conflict.effective_owner);
  });
}

const UnresolvedSymbols* find_unresolved_for_provider(const Process& process, FileId file_id) {
  return find_first(process.unresolved_symbols, [&](const UnresolvedSymbols& unresolved) {
    return unresolved.provider_index && process.python->object_file_ids[*unresolved.provider_index] == file_id;
  });
}

RuleViolations find_packages_overwrite(const Scenario& scenario) {
  const PythonEnvironment* environment = find_installed_environment(scenario);
  if (environment == nullptr) {
    return {};
  }
  const Process& process = scenario.process;
  RuleViolations violations;
  for (const FileConflict& conflict : environment->file_conflicts) {
    const UnresolvedSymbols* unresolved = find_unresolved_for_provider(process, conflict.file_id);
    const auto uses_cuda = [](const Distribution* package) { return package->is_nvidia() || package->info != nullptr; };
    if (unresolved == nullptr && (!process.is_metadata_only || process.python->distribution != nullptr ||
                                  std::ranges::none_of(conflict.distributions, uses_cuda))) {
      continue;
    }
    std::vector<std::string> labels;
    std::ranges::transform(conflict.distributions, std::back_inserter(labels), &Distribution::format_label);
    const std::string discriminator = join_strings(labels, "\n");
    if (find_by_discriminator(violations, discriminator) != nullptr) {
      continue;
    }

    const Distribution* kept_package = select_package_to_keep(*environment, conflict);
    std::vector<const Distribution*> removed_packages = conflict.distributions;
    std::erase(removed_packages, kept_package);
    const std::string description = format("{} install the same files", format_list(labels));
    RuleViolation violation{.is_warning = conflict.effective_owner != kept_package || !kept_package->is_nvidia(),
                            .message = description,
                            .path = conflict.path,
                            .discriminator = discriminator,
                            .is_target_independent = true};
    violation.evidence = {
        conflict.effective_owner != nullptr
            ? format("{} is currently the copy from {}", conflict.path, conflict.effective_owner->format_label())
            : format("{} is the copy from the package that was installed last", conflict.path)};
    if (unresolved != nullptr) {
      violation.verdict = Verdict::fails;
      set_failure_message(violation, scenario.get_display_name() + " will fail to load",
                          description + ", and the wrong copy overwrote the other");
      violation.evidence.push_back(format("it lacks {}, which {} needs", format_unresolved_symbols(*unresolved),
                                          process.link_map.objects[unresolved->requester_index].path));
    }
    violation.package = conflict.effective_owner != nullptr ? conflict.effective_owner->format_label() : labels[0];
    violation.fix_candidates = {{format("keep only {}, and reinstall it", kept_package->name),
                                 format_conflict_removal_command(*environment, *kept_package, removed_packages)}};
    violations.push_back(std::move(violation));
  }
  return violations;
}

} // namespace

Rule make_packages_overwrite_rule() {
  return {.id = RuleId::packages_overwrite,
          .description =
              "Two packages install a library at the same path, as NVIDIA's cu11 and cu12 wheels do, so both use the "
              "copy that was installed last. It is an error if that copy lacks a symbol, a warning if it is not the "
              "expected copy, and otherwise a note: uninstalling either package will break the other.",
          .find_violations = find_packages_overwrite,
          .subsumed_rules = {RuleId::symbol_missing},
          .scope = RuleScope::including_metadata};
}

} // namespace cuvet
