#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/common/package_fixes.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

bool is_older_than_package(std::optional<Version> version, const Distribution& package) {
  const auto package_version = Version::parse_prefix(package.version);
  return version && package_version &&
         Version(version->get_major(), version->get_minor()) <
             Version(package_version->get_major(), package_version->get_minor());
}

// cuDNN's sublibraries dlopen each other individually, and must all have the same version.
bool has_mixed_component_versions(const Process& process, const LibraryInfo& library, const Distribution& package) {
  return contains_value(process.python->object_owners, &package) &&
         std::ranges::any_of(process.link_map.objects, [&](const LoadedObject& object) {
           const LibraryInfo* loaded_library = object.binary->library;
           return loaded_library != nullptr && loaded_library->display_name == library.display_name &&
                  loaded_library->appends_dlopen_version;
         });
}

RuleViolation make_shadowed_library_violation(const Scenario& scenario, const LibraryLookup& lookup,
                                              const InstalledLibrary& shadowed) {
  const Process& process = scenario.process;
  const Distribution& package = *shadowed.owner;
  const LibraryInfo& library = *find_library(lookup.name);
  const auto version = process.link_map.objects[lookup.object_index].binary->library_version;
  const std::string description =
      format("{}{} shadows the {} of {}", lookup.candidate.path, version ? format(" (version {})", version->str()) : "",
             library.display_name, package.format_label());
  RuleViolation violation{.message = description,
                          .path = lookup.candidate.path,
                          .discriminator = std::string(library.display_name),
                          .evidence = {format("ld.so resolves it from {}, instead of {}",
                                              lookup.candidate.describe_source(), shadowed.path)},
                          .is_target_independent = true,
                          .fix_candidates = propose_search_path_removals(scenario, lookup)};
  const UnresolvedSymbols* unresolved = find_first(process.unresolved_symbols, [&](const UnresolvedSymbols& symbols) {
    return symbols.provider_index == lookup.object_index || symbols.requester_index == lookup.object_index;
  });
  if (unresolved == nullptr) {
    violation.is_warning =
        is_older_than_package(version, package) || has_mixed_component_versions(process, library, package);
    return violation;
  }
  violation.verdict = Verdict::fails;
  set_failure_message(violation, scenario.get_display_name() + " will fail to load", description);
  violation.evidence.push_back(format("{} needs {}, which is undefined",
                                      process.link_map.objects[unresolved->requester_index].path,
                                      format_unresolved_symbols(*unresolved)));
  return violation;
}

RuleViolations find_shadowed_package_libraries(const Scenario& scenario) {
  if (find_installed_environment(scenario) == nullptr) {
    return {};
  }
  const PythonPackageUsage& python = *scenario.process.python;
  RuleViolations violations;
  for (const LibraryLookup& lookup : scenario.process.link_map.lookups) {
    const auto entry = python.installed_libraries.find(lookup.name);
    const bool is_from_variable = lookup.candidate.path_kind == SearchPathKind::library_path ||
                                  lookup.dependency_kind == DependencyKind::preloaded;
    if (lookup.outcome != LookupOutcome::found || !is_from_variable || entry == python.installed_libraries.end() ||
        python.object_owners[lookup.object_index] != nullptr || !entry->second.owner->is_nvidia()) {
      continue;
    }
    // Keep the most severe violation for each product.
    RuleViolation violation = make_shadowed_library_violation(scenario, lookup, entry->second);
    RuleViolation* existing = find_by_discriminator(violations, violation.discriminator);
    if (existing == nullptr) {
      violations.push_back(std::move(violation));
    } else if (violation.get_severity() < existing->get_severity()) {
      *existing = std::move(violation);
    }
  }
  return violations;
}

} // namespace

Rule make_package_library_hidden_rule() {
  return {.id = RuleId::package_library_hidden,
          .description = "Through `LD_LIBRARY_PATH` or `LD_PRELOAD`, a system library shadows the copy that is "
                         "installed as a wheel, most often nvJitLink, cuDNN or NCCL. Python's error message names the "
                         "library that depends on it instead. It is an error if a symbol is missing, a warning if the "
                         "system copy is older or mixes cuDNN sublibraries of two versions, and otherwise a note.",
          .find_violations = find_shadowed_package_libraries,
          .subsumed_rules = {RuleId::symbol_missing}};
}

} // namespace cuvet
