#include "analysis/check/rules/common/messages.hpp"

#include "facts/binary/module_content.hpp"

namespace cuvet {

void set_failure_message(RuleViolation& violation, std::string_view outcome, std::string_view cause) {
  violation.message = format("{}: {}", outcome, cause);
  violation.cause = cause;
}

RuleViolation make_failure_violation(const Scenario& scenario, std::optional<CudaStatus> status, std::string_view cause,
                                     Verdict verdict) {
  RuleViolation violation{.verdict = verdict, .path = scenario.get_path()};
  violation.message =
      format("{}{} will fail", verdict == Verdict::partial ? "some kernels of " : "", scenario.get_display_name());
  if (scenario.gpu != nullptr) {
    violation.message += " on " + scenario.gpu->model.name;
  }
  if (status) {
    const RuntimeDependency* runtime = find_first(
        scenario.runtimes, [](const RuntimeDependency& dependency) { return dependency.version.has_value(); });
    const ReportedStatus reported_status =
        to_reported_status(*status, runtime != nullptr ? runtime->version : std::nullopt);
    violation.status = reported_status;
    violation.message += format(" with error {} ({})", reported_status.code, reported_status.name);
  }
  if (!cause.empty()) {
    violation.message += format(": {}", cause);
    violation.cause = cause;
  }
  return violation;
}

RuleViolation make_inconclusive_violation(const Scenario& scenario, std::string_view missing_fact) {
  return {.verdict = Verdict::unknown,
          .message = format("cannot tell whether {} will run: {}", scenario.get_display_name(), missing_fact),
          .path = scenario.get_path()};
}

std::string format_active_driver(const Scenario& scenario) {
  const std::string driver = scenario.driver ? scenario.driver->get_display_name() : "the newest driver for this GPU";
  const LibraryLookup* lookup = scenario.libcuda.is_usable() ? scenario.libcuda.lookup : nullptr;
  return lookup != nullptr ? format("{} ({})", lookup->candidate.path, driver) : driver;
}

std::string format_runtime_use(const RuntimeDependency& runtime) {
  const Version version = runtime.version.value_or(Version());
  if (runtime.is_lower_bound) {
    return format("{} is from CUDA {} or later", runtime.path, version.str());
  }
  if (runtime.library != nullptr && runtime.library->role == LibraryRole::runtime) {
    return format("{} is CUDA runtime {}", runtime.path, version.str());
  }
  if (runtime.binary->contains_runtime) {
    return format("{} contains CUDA runtime {}", runtime.path, version.str());
  }
  return format("{} was built with CUDA {}", runtime.path, version.str());
}

const RuntimeDependency* find_incompatible_runtime(const Scenario& scenario, const std::optional<Driver>& driver) {
  return find_first(scenario.runtimes, [&](const RuntimeDependency& runtime) {
    return driver && runtime.version && driver->supports_runtime(*runtime.version) == Tristate::no;
  });
}

std::string format_unresolved_symbols(const UnresolvedSymbols& unresolved, size_t max_count) {
  if (!unresolved.versions.empty()) {
    return "version " + format_list(unresolved.versions, max_count);
  }
  std::vector<std::string> names;
  std::ranges::transform(unresolved.symbols, std::back_inserter(names), demangle_symbol);
  return format_list(names, max_count);
}

std::vector<std::string> describe_search_result(const Scenario& scenario, const LibraryLookup& lookup) {
  const std::string_view loader = scenario.process.link_map.platform.is_elf() ? "ld.so" : "the loader";
  std::vector<std::string> lines = {
      format("{} resolves {} from {}", loader, lookup.candidate.path, lookup.candidate.describe_source())};
  for (const LibraryCandidate& library : lookup.shadowed) {
    lines.push_back(format("it shadows {}, from {}", library.path, library.describe_source()));
  }
  return lines;
}

std::vector<std::string> describe_search_paths(const Scenario& scenario, const LibraryLookup& lookup) {
  std::vector<std::string> lines = lookup.search_steps;
  for (const SkippedCandidate& skipped : lookup.skipped) {
    append_unique(lines, format("skipped {}: it is for {}, but the program is for {}", skipped.candidate.path,
                                skipped.platform.to_string(), scenario.process.link_map.platform.to_string()));
  }
  if (!lookup.alternative_names.empty()) {
    lines.push_back(format("also not found as {}", join_strings(lookup.alternative_names, " or ")));
  }
  return lines;
}

} // namespace cuvet
