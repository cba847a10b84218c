#include "analysis/check/stack_status.hpp"

#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

std::string format_libcuda_layer(const Libcuda& libcuda) {
  if (libcuda.state == LibcudaState::missing) {
    return "none that loads";
  }
  if (libcuda.state == LibcudaState::stub) {
    return "the toolkit's stub";
  }
  return libcuda.driver ? libcuda.driver->get_display_name() : "the driver's own";
}

std::string format_runtime_layer(const Scenario& scenario) {
  const auto newest = std::ranges::max_element(scenario.runtimes, {}, &RuntimeDependency::version);
  if (newest == scenario.runtimes.end() || !newest->version) {
    return "";
  }
  return "CUDA " + newest->version.value_or(Version()).str();
}

std::string format_device_code_layer(const Scenario& scenario) {
  std::vector<std::string> names;
  for (const DeviceCodeCoverage& coverage : scenario.coverages) {
    if (!coverage.unloadable_modules.empty() && coverage.selected_images.empty()) {
      names.clear();
      for (const FatbinEntry& image : coverage.unloadable_modules[0].images) {
        append_unique(names, image.get_arch_name());
      }
      break;
    }
    for (const SelectedImage& selection : coverage.selected_images) {
      append_unique(names, selection.image.get_arch_name());
    }
  }
  return format_list(names, 4);
}

} // namespace

std::vector<ChainLink> build_stack_status(const Scenario& scenario, const RuleViolations& violations) {
  if (!scenario.process.needs_driver || scenario.gpu == nullptr) {
    return {};
  }
  const auto arch = scenario.get_arch();
  std::vector<ChainLink> chain = {
      {"GPU", scenario.gpu->model.name + (arch ? format(" ({})", arch->to_string()) : "")},
      {"kernel module", scenario.host.kernel_driver ? scenario.host.kernel_driver->get_display_name() : ""},
      {"libcuda", format_libcuda_layer(scenario.libcuda)},
      {"runtime and libraries", format_runtime_layer(scenario)},
      {"device code", format_device_code_layer(scenario)}};
  for (const RuleViolation& violation : violations) {
    Verdict& verdict = chain.at(static_cast<size_t>(violation.layer)).verdict;
    verdict = std::min(verdict, violation.verdict);
  }
  return chain;
}

} // namespace cuvet
