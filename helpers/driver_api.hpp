#pragma once

// Values of CUdevice_attribute, from NVIDIA's CUDA Driver API reference.

namespace cuvet {

constexpr int k_pci_bus_attribute = 33;
constexpr int k_pci_device_attribute = 34;
constexpr int k_pci_domain_attribute = 50;
constexpr int k_capability_major_attribute = 75;
constexpr int k_capability_minor_attribute = 76;
constexpr int k_managed_memory_attribute = 83;

} // namespace cuvet
