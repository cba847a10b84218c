#include "analysis/check/rules/common/dependency_checks.hpp"

#include "analysis/check/rules/common/messages.hpp"

namespace cuvet {

bool is_library_required(const LinkMap& link_map, const LibraryLookup& lookup) {
  if (lookup.dependency_kind != DependencyKind::probable_dlopen) {
    return lookup.dependency_kind == DependencyKind::linked || lookup.dependency_kind == DependencyKind::dlopen;
  }
  const Binary& requester = *link_map.objects[lookup.requester_index].binary;
  // libcuda is not an alternative to the runtime: a file that contains the runtime's soname calls the runtime API.
  const auto is_loaded_alternative = [&](const std::string& name) {
    const LibraryInfo* library = find_library(name);
    return library != nullptr && library->role != LibraryRole::driver_component &&
           link_map.find_object(name) != nullptr &&
           (!is_libcuda(name) || find_library(lookup.name)->role != LibraryRole::runtime);
  };
  return !requester.contains_runtime && std::ranges::none_of(requester.dlopen_names, is_loaded_alternative) &&
         std::ranges::none_of(requester.linkage.needed, is_loaded_alternative);
}

std::string describe_requester(const Scenario& scenario, const LibraryLookup& lookup) {
  const LoadedObject& requester = scenario.process.link_map.objects[lookup.requester_index];
  if (!requester.binary->is_loadable()) {
    return "the CUDA runtime opens it";
  }
  if (lookup.dependency_kind == DependencyKind::linked) {
    return format("{} is linked against it", requester.path);
  }
  if (lookup.dependency_kind == DependencyKind::dlopen) {
    return format("{} opens it at run time", requester.path);
  }
  return format("{} contains its name and calls dlopen, so it probably opens it", requester.path);
}

RuleViolation make_library_load_failure(const Scenario& scenario, const LibraryLookup& lookup, std::string_view cause) {
  const bool is_loaded_at_startup = lookup.dependency_kind == DependencyKind::linked &&
                                    !scenario.process.link_map.objects[lookup.requester_index].is_dlopened;
  std::string_view outcome = "will fail";
  if (is_loaded_at_startup) {
    outcome = scenario.process.get_binary().kind == FileKind::program ? "will not start" : "will not load";
  }
  RuleViolation violation{.verdict = Verdict::fails, .is_target_independent = true};
  set_failure_message(violation, format("{} {}", scenario.get_display_name(), outcome), cause);
  return violation;
}

std::optional<CudaStatus> predict_status_without_libcuda(const Scenario& scenario) {
  const bool is_opened_by_runtime = scenario.libcuda.lookup->dependency_kind != DependencyKind::linked &&
                                    (!scenario.runtimes.empty() || scenario.process.is_generic_program());
  return is_opened_by_runtime ? std::optional(CudaStatus::insufficient_driver) : std::nullopt;
}

RuleViolation make_unreachable_gpu_failure(const Scenario& scenario, std::string_view cause, CudaStatus status) {
  const Libcuda& libcuda = scenario.libcuda;
  std::optional<CudaStatus> first_status = status;
  if (libcuda.state == LibcudaState::missing) {
    first_status = predict_status_without_libcuda(scenario);
  } else if (libcuda.state == LibcudaState::stub) {
    first_status = CudaStatus::stub_library;
  } else if (find_incompatible_runtime(scenario, libcuda.driver) != nullptr) {
    first_status = CudaStatus::insufficient_driver;
  }
  RuleViolation violation = make_failure_violation(scenario, first_status, cause);
  violation.path.clear();
  return violation;
}

bool is_kernel_module_missing(const Scenario& scenario) {
  const Host& host = scenario.host;
  return scenario.process.needs_driver && scenario.gpu != nullptr && host.platform == HostPlatform::linux_pc &&
         !host.kernel_driver;
}

} // namespace cuvet
