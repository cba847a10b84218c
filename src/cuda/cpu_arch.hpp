#pragma once

#include "cuda/gpu.hpp"

#include <cstdint>
#include <optional>
#include <string_view>

namespace cuvet {

/// `x86_64` also runs 32-bit x86 programs. `other` is any CPU that CUDA does not support.
enum class CpuArch : uint8_t { x86_64, aarch64, arm, ppc64le, other };

/// Accepts the spellings of uname, Debian and Docker, in any case.
std::optional<CpuArch> parse_cpu_arch(std::string_view name);
std::string_view to_string(CpuArch cpu);
/// nullopt if `elf_machine` is 0 or denotes device code.
std::optional<CpuArch> convert_elf_machine(uint16_t elf_machine);
/// The CPU that `model` is integrated with. nullopt for a GPU that works with any CPU.
std::optional<CpuArch> find_required_cpu(const GpuModel& model);

} // namespace cuvet
