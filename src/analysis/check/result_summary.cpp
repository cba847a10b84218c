#include "analysis/check/result_summary.hpp"

#include "analysis/check/rules/registry.hpp"
#include "analysis/check/targets.hpp"
#include "facts/loader/dll_search.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

#include <array>
#include <set>

namespace cuvet {
namespace {

constexpr BinaryPlatform k_linux_x86_64{.elf_machine = 62, .bitness = 64};
constexpr std::array k_glibc_library_stems = {"libc", "libm", "libdl", "librt", "libpthread", "libutil"};

void update_max_version(std::string& version, std::string_view other) {
  if (Version::parse(other) > Version::parse(version)) {
    version = other;
  }
}

// What a target whose files are not available must provide.
void collect_target_requirements(const LinkMap& link_map, Result& result) {
  for (const LoadedObject& object : link_map.objects) {
    for (const VersionRequirement& requirement : object.binary->linkage.version_requirements) {
      // ld.so is part of glibc, so a loaded libc also satisfies its version requirements.
      const bool is_library_loaded =
          link_map.find_object(requirement.library.starts_with("ld-") ? "libc.so.6" : requirement.library) != nullptr;
      if (requirement.version.starts_with("GLIBC_") && !is_library_loaded) {
        update_max_version(result.min_glibc, get_text_after(requirement.version, "_"));
      }
    }
  }
  for (const LibraryLookup& lookup : link_map.lookups) {
    const LibraryInfo* library = find_library(lookup.name);
    const bool is_driver_library =
        is_libcuda(lookup.name) || (library != nullptr && library->role == LibraryRole::driver_component);
    const bool is_glibc_library = lookup.dependency_kind == DependencyKind::interpreter ||
                                  lookup.name.starts_with("ld-") ||
                                  contains_value(k_glibc_library_stems, get_library_stem(lookup.name));
    const bool is_system_library =
        !link_map.platform.is_elf() && (link_map.platform.os == OperatingSystem::macos || is_system_dll(lookup.name));
    if (lookup.outcome == LookupOutcome::assumed && !is_driver_library && !is_glibc_library && !is_system_library &&
        !lookup.is_declared_dependency && lookup.candidate.path_kind != SearchPathKind::injected) {
      result.required_libraries.push_back(lookup.name);
    }
  }
}

void add_driver_assumptions(const Scenario& scenario, std::vector<std::string>& assumptions) {
  if (scenario.host.is_driver_assumed) {
    assumptions.emplace_back("the target has the newest driver that supports its GPU");
  }
  const BinaryPlatform platform = scenario.process.get_binary().platform;
  const bool is_platform_checked = platform.is_elf() && platform.bitness == 64 && scenario.host.cpu;
  if ((scenario.host.is_synthetic || !platform.is_elf()) && platform.bitness != 0 && platform != k_linux_x86_64 &&
      !is_platform_checked) {
    assumptions.push_back(format("the target can run {} code", platform.to_string()));
  }
  if (scenario.libcuda.state == LibcudaState::forward_compatible) {
    assumptions.push_back(
        format("forward compatibility: {} is newer than the kernel module", scenario.libcuda.lookup->candidate.path));
  }
  if (scenario.gpu_selection.visible_devices && scenario.gpu_selection.visible_devices->is_indeterminate) {
    assumptions.emplace_back("CUDA_VISIBLE_DEVICES names a GPU or MIG instance that exists");
  }
  if (scenario.gpu_selection.is_order_assumed) {
    assumptions.emplace_back("CUDA counts the newest GPU first; CUDA_DEVICE_ORDER=PCI_BUS_ID would settle the order");
  }
}

std::vector<std::string> collect_assumptions(const Scenario& scenario) {
  const Process& process = scenario.process;
  std::vector<std::string> assumptions;
  if (process.needs_driver) {
    add_driver_assumptions(scenario, assumptions);
  }
  if (!scenario.host.is_remote && !process.has_glibc_loader && !process.link_map.lookups.empty() && process.uses_cuda) {
    assumptions.emplace_back("its loader searches as glibc's does");
  }
  if (process.link_map.is_secure_execution && process.uses_cuda) {
    assumptions.push_back(
        format("a user other than its owner runs {}, which is set-user-ID or set-group-ID", process.get_path()));
  }
  for (const LibraryLookup& lookup : process.link_map.lookups) {
    const bool is_preloaded =
        lookup.outcome == LookupOutcome::found && lookup.candidate.path_kind == SearchPathKind::sibling_library;
    const Distribution* owner = process.python ? process.python->distribution : nullptr;
    if (is_preloaded && owner == nullptr) {
      assumptions.push_back(format("whatever opens it has loaded {} first", lookup.candidate.path));
    } else if (is_preloaded && find_library(lookup.name) != nullptr &&
               process.find_owner(lookup.candidate.path) != owner) {
      append_unique(assumptions, format("{}, or the program, loads other packages' CUDA libraries first", owner->name));
    } else if (lookup.is_declared_dependency && !lookup.name.starts_with("libpython")) {
      append_unique(assumptions, "the packages that it depends on are installed with it");
    }
  }
  for (const DeviceCodeCoverage& coverage : scenario.coverages) {
    if (coverage.static_library != nullptr) {
      assumptions.push_back(format("the compressed modules in {} that are for other GPUs belong to its static {}",
                                   coverage.object->path, coverage.static_library->display_name));
    }
  }
  const auto loads_external_modules = [](const LoadedObject& object) {
    return object.binary->loads_modules && object.binary->modules.empty();
  };
  if (const LoadedObject* object = find_first(process.link_map.objects, loads_external_modules);
      object != nullptr && process.uses_cuda) {
    assumptions.push_back(format("any device code that {} makes or reads at run time fits the GPU",
                                 process.python ? "a package" : object->path));
  }
  return assumptions;
}

std::string describe_lookup_outcome(const LibraryLookup& lookup) {
  if (lookup.is_declared_dependency) {
    return "a declared dependency";
  }
  if (lookup.outcome == LookupOutcome::assumed && lookup.candidate.path.empty()) {
    return "required of the target";
  }
  return lookup.outcome == LookupOutcome::missing ? "not found" : lookup.candidate.describe_source();
}

std::vector<LoadedLibrary> collect_loaded_libraries(const Process& process) {
  const LinkMap& link_map = process.link_map;
  std::vector<LoadedLibrary> libraries;
  for (const LibraryLookup& lookup : link_map.lookups) {
    const LoadedObject& requester = link_map.objects[lookup.requester_index];
    LoadedLibrary& library = libraries.emplace_back(
        LoadedLibrary{.name = lookup.name,
                      .path = lookup.candidate.path,
                      .reason = describe_lookup_outcome(lookup),
                      .needed_by = requester.path,
                      .at_run_time = requester.is_dlopened || lookup.dependency_kind > DependencyKind::linked,
                      .is_cuda = find_library(lookup.name) != nullptr});
    if (const Distribution* owner = process.find_owner(lookup.candidate.path)) {
      library.package = owner->format_label();
    }
    std::ranges::transform(lookup.shadowed, std::back_inserter(library.hides), &LibraryCandidate::path);
  }
  return libraries;
}

std::vector<ChosenCode> collect_selected_code(const std::vector<DeviceCodeCoverage>& coverages) {
  std::vector<ChosenCode> code;
  for (const DeviceCodeCoverage& coverage : coverages) {
    for (const SelectedImage& selection : coverage.selected_images) {
      const ChosenCode entry{coverage.object->path, selection.image.get_arch_name()};
      ChosenCode* existing = find_first(
          code, [&](const ChosenCode& other) { return other.path == entry.path && other.image == entry.image; });
      if (existing == nullptr) {
        existing = &code.emplace_back(entry);
      }
      existing->modules += selection.module_count;
    }
  }
  return code;
}

} // namespace

TargetName make_target_name(const Host& host, const std::vector<Gpu>& gpus) {
  std::vector<std::string> names;
  std::ranges::transform(gpus, std::back_inserter(names), [](const Gpu& gpu) { return gpu.model.name; });
  if (names.empty()) {
    return {host.is_remote ? "no GPU" : "this machine"};
  }
  std::string driver = "no driver loaded";
  if (host.kernel_driver && host.kernel_driver->version) {
    driver = host.kernel_driver->get_display_name();
  } else if (host.kernel_driver) {
    driver = "CUDA " + host.kernel_driver->cuda_version.str();
  }
  return {join_strings(names, " + "), driver};
}

std::string format_target_name(const Host& host, const std::vector<Gpu>& gpus) {
  const TargetName name = make_target_name(host, gpus);
  return name.details.empty() ? name.gpus : format("{}, {}", name.gpus, name.details);
}

Result summarize_scenario(const Scenario& scenario, const RuleViolations& violations) {
  std::string target_name =
      format_target_name(scenario.host, scenario.gpu != nullptr ? std::vector{*scenario.gpu} : std::vector<Gpu>());
  if (!is_target_applicable(scenario)) {
    return {.path = scenario.get_path(),
            .target = std::move(target_name),
            .verdict = Verdict::no_cuda,
            .assumptions = {"files for another CPU architecture are not meant for this GPU, and are not evaluated"}};
  }
  Result result{.path = scenario.get_path(),
                .target = std::move(target_name),
                .verdict = scenario.process.uses_cuda ? Verdict::runs : Verdict::no_cuda,
                .min_driver = scenario.min_driver ? scenario.min_driver->str() : "",
                .assumptions = collect_assumptions(scenario),
                .code = collect_selected_code(scenario.coverages),
                .libraries = collect_loaded_libraries(scenario.process)};
  if (scenario.host.is_remote || !scenario.process.link_map.platform.is_elf()) {
    collect_target_requirements(scenario.process.link_map, result);
  }
  // Violations are in the order in which the program encounters them, so the first of the worst gives the error code.
  for (const RuleViolation& violation : violations) {
    if (violation.is_driver_independent) {
      result.min_driver.clear();
    }
    if (violation.verdict < std::min(result.verdict, Verdict::runs)) {
      result.verdict = violation.verdict;
      result.cuda_error = violation.status ? std::optional(violation.status->code) : std::nullopt;
    }
  }
  return result;
}

Result combine_results(std::string path, std::string target, std::vector<Result> parts) {
  Result combined{.path = std::move(path), .target = std::move(target)};
  bool has_min_driver = true;
  std::set<std::string> unique_assumptions;
  for (const Result& part : parts) {
    if (part.verdict < combined.verdict) {
      combined.verdict = part.verdict;
      combined.cuda_error = part.cuda_error;
      combined.chain = part.chain;
    }
    has_min_driver = has_min_driver && (!part.min_driver.empty() || part.verdict >= Verdict::runs);
    update_max_version(combined.min_driver, part.min_driver);
    update_max_version(combined.min_glibc, part.min_glibc);
    for (const std::string& name : part.required_libraries) {
      append_unique(combined.required_libraries, name);
    }
    for (const std::string& assumption : part.assumptions) {
      if (unique_assumptions.insert(assumption).second) {
        combined.assumptions.push_back(assumption);
      }
    }
  }
  if (!has_min_driver) {
    combined.min_driver.clear();
  }
  combined.parts = std::move(parts);
  return combined;
}

Finding make_finding(const RuleViolation& violation, const std::string& target) {
  return {.rule = to_string(violation.rule),
          .severity = violation.get_severity(),
          .cuda_error = violation.status ? std::optional(violation.status->code) : std::nullopt,
          .message = violation.message,
          .path = violation.path,
          .target = target,
          .evidence = violation.evidence,
          .package = violation.package,
          .undecided = violation.verdict == Verdict::unknown,
          .cause = violation.cause};
}

Finding make_unreadable_input_finding(const std::string& path, std::string_view cause) {
  return make_finding(make_unreadable_input_violation(path, cause), "");
}

void add_requirement_assumptions(Result& result) {
  std::vector<std::string> requirements = result.required_libraries;
  if (!result.min_glibc.empty()) {
    requirements.push_back(format("glibc {} or newer", result.min_glibc));
  }
  if (!requirements.empty()) {
    result.assumptions.push_back("the target has these: " + join_strings(requirements, ", "));
  }
  for (Result& part : result.parts) {
    add_requirement_assumptions(part);
  }
}

} // namespace cuvet
