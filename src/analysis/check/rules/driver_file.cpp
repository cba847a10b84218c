#include "analysis/check/rules/common/fix_candidates.hpp"
#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

// -lcuda resolves to the unversioned name libcuda.so, and some Python packages dlopen it.
void check_libcuda_link_name(const Scenario& scenario, RuleViolations& violations) {
  const RecordedLibrary* library =
      scenario.recorded_system->find_recorded_library(k_libcuda_linker_name, scenario.recorded_system->platform);
  if (library == nullptr) {
    return;
  }
  const bool is_wsl = scenario.host.platform == HostPlatform::wsl;
  const RecordedFile* file = library->find_selected_file();
  if (file == nullptr) {
    if (is_wsl && !library->unsearched_directories.empty()) {
      violations.push_back({.message = "a program that opens libcuda.so, and not libcuda.so.1, will not find it",
                            .path = library->name,
                            .fix_candidates = {{format("add {} to LD_LIBRARY_PATH for such a program",
                                                       library->unsearched_directories[0])}}});
    }
    return;
  }
  // Another rule reports an unusable libcuda.so.1.
  if (scenario.libcuda.lookup != nullptr && !scenario.libcuda.is_usable()) {
    return;
  }
  const std::string& path = file->candidate.path;
  if (!file->binary.parse_error.empty()) {
    RuleViolation violation{.is_warning = true,
                            .path = path,
                            .fix_candidates = {{"delete that file, so that a usable one is found",
                                                "sudo rm " + quote_shell_argument(path)}}};
    set_failure_message(violation, format("linking with -lcuda or opening libcuda.so will fail at {}", path),
                        file->binary.parse_error);
    violations.push_back(std::move(violation));
  } else if (is_wsl && file->binary.library_version && !path.starts_with("/usr/lib/wsl/")) {
    RuleViolation violation{
        .verdict = Verdict::partial, .path = path, .fix_candidates = {propose_linux_driver_removal(scenario)}};
    set_failure_message(violation, "programs that open libcuda.so will fail",
                        format("{} is from a Linux driver, which cannot access the GPU under WSL", path));
    violations.push_back(std::move(violation));
  }
}

void check_ptx_jit_compiler(const Scenario& scenario, RuleViolations& violations) {
  const LoadError load_error = scenario.jit.compiler_error;
  if (load_error == LoadError::none) {
    return;
  }
  const LibraryLookup& lookup = *scenario.find_ptx_compiler_lookup();
  RuleViolation violation{.verdict = Verdict::partial,
                          .path = lookup.name,
                          .evidence = lookup.candidate.path.empty() ? lookup.search_steps
                                                                    : describe_search_result(scenario, lookup),
                          .fix_candidates = {propose_libcuda_install(scenario, "reinstall the driver's libraries")}};
  set_failure_message(
      violation, "programs that need PTX JIT compilation will fail",
      format("{} {}", lookup.name,
             load_error == LoadError::compiler_missing ? "cannot be loaded" : "does not match libcuda's version"));
  violations.push_back(std::move(violation));
}

// NVML and the 32-bit libcuda must have the version of the kernel module.
void check_driver_library_versions(const Scenario& scenario, RuleViolations& violations) {
  const Libcuda& libcuda = scenario.libcuda;
  const auto module_version = scenario.host.kernel_driver ? scenario.host.kernel_driver->version : std::nullopt;
  if (!libcuda.is_usable() || libcuda.binary == nullptr || !libcuda.binary->library_version || !module_version ||
      scenario.host.platform != HostPlatform::linux_pc) {
    return;
  }
  for (const RecordedLibrary& library : scenario.recorded_system->libraries) {
    const bool is_nvml = library.name == k_nvml_soname;
    const bool is_32bit_libcuda =
        library.name == k_libcuda_soname && library.bitness != scenario.recorded_system->platform.bitness;
    const RecordedFile* file = library.find_selected_file();
    if ((!is_nvml && !is_32bit_libcuda) || file == nullptr || !file->binary.library_version ||
        file->binary.library_version == module_version) {
      continue;
    }
    RuleViolation violation{
        .is_warning = true,
        .path = file->candidate.path,
        .fix_candidates = {{"finish the upgrade, so that all driver packages have the same version"}}};
    set_failure_message(violation, is_nvml ? "nvidia-smi will fail" : "32-bit CUDA programs will fail",
                        format("{} is from driver {}, but the loaded kernel module is {}", file->candidate.path,
                               file->binary.library_version->str(), module_version->str()));
    violations.push_back(std::move(violation));
  }
}

RuleViolations find_faulty_driver_files(const Scenario& scenario) {
  RuleViolations violations;
  check_libcuda_link_name(scenario, violations);
  check_ptx_jit_compiler(scenario, violations);
  check_driver_library_versions(scenario, violations);
  return violations;
}

} // namespace

Rule make_driver_file_rule() {
  return {.id = RuleId::driver_file,
          .description = "libcuda.so.1 works, but another part of the driver installation does not: the PTX JIT "
                         "compiler, NVML or the 32-bit libcuda is missing or has a different version, or libcuda.so "
                         "resolves to an empty file or, under WSL, to a Linux driver's library.",
          .find_violations = find_faulty_driver_files,
          .scope = RuleScope::host_only};
}

} // namespace cuvet
