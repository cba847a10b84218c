#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/common/package_fixes.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

// NVRTC's soname has only the major version, but the libnvrtc-builtins name that it opens has the minor version too.
std::optional<Version> detect_nvrtc_version(const Binary& nvrtc, const Distribution* owner) {
  auto version = owner != nullptr && owner->is_nvidia() ? Version::parse_prefix(owner->version) : nvrtc.library_version;
  for (const std::string& name : nvrtc.dlopen_names) {
    if (const auto builtins_version = parse_library_version(name)) {
      version = builtins_version;
    }
  }
  return version ? std::optional(Version(version->get_major(), version->get_minor())) : std::nullopt;
}

RuleViolations find_nvrtc_newer_than_driver(const Scenario& scenario) {
  const Process& process = scenario.process;
  const LoadedObject* nvrtc = find_first(process.link_map.objects, [](const LoadedObject& object) {
    return object.binary->library != nullptr && object.binary->library->name_pattern == "libnvrtc";
  });
  const auto& driver = scenario.driver ? scenario.driver : scenario.host.kernel_driver;
  if (nvrtc == nullptr || nvrtc == process.link_map.objects.data() || !driver || !driver->is_cuda_version_exact) {
    return {};
  }
  const Distribution* owner = process.find_owner(nvrtc->path);
  const auto version = detect_nvrtc_version(*nvrtc->binary, owner);
  if (!version || *version <= driver->cuda_version) {
    return {};
  }

  const LoadedObject* ptx_consumer = find_first(
      process.link_map.objects, [](const LoadedObject& object) { return object.binary->uses_only_nvrtc_ptx; });
  const bool is_newer_major = version->get_major() > driver->cuda_version.get_major();
  // Static cuBLAS also contains NVRTC's soname but works without it, so a newer major version alone is not a warning.
  const bool is_warning = ptx_consumer != nullptr || (is_newer_major && process.python);
  std::string_view consequence = "its cubins will load, but its PTX will not";
  if (is_newer_major) {
    consequence = "the driver cannot load any code that it compiles";
  } else if (ptx_consumer != nullptr) {
    consequence = "the driver will reject its PTX with error 222";
  }
  RuleViolation violation{.is_warning = is_warning,
                          .message = format("NVRTC {} is newer than {}, which is for CUDA {}: {}", version->str(),
                                            driver->get_display_name(), driver->cuda_version.str(), consequence),
                          .path = nvrtc->path};
  if (ptx_consumer != nullptr) {
    violation.evidence = {format("{} requests only PTX from it, never a cubin", ptx_consumer->path)};
  }
  if (const PythonEnvironment* environment = find_installed_environment(scenario);
      is_warning && environment != nullptr && owner != nullptr && owner->is_nvidia() && !is_newer_major) {
    violation.fix_candidates = {
        {format("install NVRTC {}", driver->cuda_version.str()),
         format_package_install_command(*environment, *owner,
                                        {format("{}=={}.*", owner->name, driver->cuda_version.str())})}};
  }
  if (is_warning) {
    append_all(violation.fix_candidates, propose_driver_install(scenario, find_min_driver_for_cuda(*version)));
  }
  return {violation};
}

} // namespace

Rule make_nvrtc_newer_than_driver_rule() {
  return {.id = RuleId::nvrtc_newer_than_driver,
          .description =
              "NVRTC generates PTX of its own version, which an older driver rejects. PyTorch, CuPy and others request "
              "a cubin instead, which works within one CUDA major version, so this is a note. It is a warning if a "
              "file requests only PTX, or if a package has an NVRTC of a later major version.",
          .find_violations = find_nvrtc_newer_than_driver};
}

} // namespace cuvet
