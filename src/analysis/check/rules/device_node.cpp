#include "analysis/check/rules/common/dependency_checks.hpp"
#include "analysis/check/rules/common/fix_candidates.hpp"
#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

std::string_view describe_device_node_state(DeviceNodeState state) {
  switch (state) {
  case DeviceNodeState::missing: return "missing";
  case DeviceNodeState::permission_denied: return "not accessible to this user";
  default: return "not the driver's character device";
  }
}

RuleViolations find_faulty_device_nodes(const Scenario& scenario) {
  const Host& host = scenario.host;
  if (!scenario.process.needs_driver || scenario.gpu == nullptr || !host.kernel_driver) {
    return {};
  }
  // Outside a container, libcuda creates missing device nodes through nvidia-modprobe, or directly when run as root.
  const bool is_created_on_demand =
      !host.is_container && (host.kernel.has_nvidia_modprobe || !scenario.process.is_generic_program());
  const auto is_faulty = [&](const DeviceNode& node) {
    return node.state == DeviceNodeState::permission_denied ||
           (node.state != DeviceNodeState::usable && !is_created_on_demand);
  };
  const DeviceNode* faulty_node = find_first(host.device_nodes, is_faulty);
  if (faulty_node == nullptr) {
    return {};
  }
  std::vector<std::string> paths;
  for (const DeviceNode& node : host.device_nodes) {
    if (node.state == faulty_node->state) {
      paths.push_back(node.path);
    }
  }

  RuleViolation violation = make_unreachable_gpu_failure(
      scenario,
      format("{} {} {}", format_list(paths, 4), paths.size() == 1 ? "is" : "are",
             describe_device_node_state(faulty_node->state)),
      faulty_node->path == "/dev/nvidia-uvm" ? CudaStatus::unknown : CudaStatus::no_device);
  violation.path = faulty_node->path;
  if (faulty_node->state == DeviceNodeState::permission_denied) {
    violation.fix_candidates = {
        {format("join the group that owns {}{}, or set NVreg_DeviceFileMode=0666 in /etc/modprobe.d", faulty_node->path,
                host.is_container ? " (podman: --group-add keep-groups)" : "")}};
  } else if (host.is_container) {
    violation.fix_candidates = {
        {format("make sure that the host has {}, and restart the container with it", format_list(paths, 4))}};
  } else {
    violation.fix_candidates = {{"install nvidia-modprobe, which creates the device nodes on demand",
                                 find_system_install_command(scenario, "modprobe-helper")}};
  }
  return {violation};
}

} // namespace

Rule make_device_node_rule() {
  return {.id = RuleId::device_node,
          .description = "A device node that CUDA opens is missing, has the wrong device numbers, or is not accessible "
                         "to this user. Without /dev/nvidia-uvm, nvidia-smi works and CUDA does not. On a host with "
                         "nvidia-modprobe, missing nodes are created on first use.",
          .find_violations = find_faulty_device_nodes};
}

} // namespace cuvet
