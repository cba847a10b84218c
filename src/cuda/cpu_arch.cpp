#include "cuda/cpu_arch.hpp"

#include "util/csv_table.hpp"
#include "util/strings.hpp"

#include <array>
#include <utility>

namespace cuvet {

std::optional<CpuArch> parse_cpu_arch(std::string_view name) {
  constexpr auto k_spellings = std::to_array<std::pair<std::string_view, CpuArch>>({{"x86-64", CpuArch::x86_64},
                                                                                    {"x86_64", CpuArch::x86_64},
                                                                                    {"amd64", CpuArch::x86_64},
                                                                                    {"x64", CpuArch::x86_64},
                                                                                    {"aarch64", CpuArch::aarch64},
                                                                                    {"arm64", CpuArch::aarch64},
                                                                                    {"sbsa", CpuArch::aarch64},
                                                                                    {"armv7l", CpuArch::arm},
                                                                                    {"armhf", CpuArch::arm},
                                                                                    {"ppc64le", CpuArch::ppc64le},
                                                                                    {"ppc64el", CpuArch::ppc64le}});
  const std::string lowercase_name = to_lowercase(name);
  for (const auto& [spelling, cpu] : k_spellings) {
    if (spelling == lowercase_name) {
      return cpu;
    }
  }
  return std::nullopt;
}

std::string_view to_string(CpuArch cpu) {
  switch (cpu) {
  case CpuArch::x86_64: return "x86-64";
  case CpuArch::aarch64: return "aarch64";
  case CpuArch::arm: return "armv7l";
  case CpuArch::ppc64le: return "ppc64le";
  case CpuArch::other: break;
  }
  return "unsupported";
}

std::optional<CpuArch> convert_elf_machine(uint16_t elf_machine) {
  switch (elf_machine) {
  case 0:                            // EM_NONE
  case 190: return std::nullopt;     // EM_CUDA
  case 3:                            // EM_386
  case 62: return CpuArch::x86_64;   // EM_X86_64
  case 183: return CpuArch::aarch64; // EM_AARCH64
  case 40: return CpuArch::arm;      // EM_ARM
  case 21: return CpuArch::ppc64le;  // EM_PPC64
  default: return CpuArch::other;
  }
}

std::optional<CpuArch> find_required_cpu(const GpuModel& model) {
  for (CsvReader row(get_embedded_csv("gpus")); row.read_next_row();) {
    if (row.get_text("name") == model.name) {
      return parse_cpu_arch(row.get_text("cpu"));
    }
  }
  const std::string arch_name = model.arch.value_or(Arch()).to_string();
  for (CsvReader row(get_embedded_csv("archs")); row.read_next_row();) {
    if (row.get_text("sm") == arch_name) {
      return parse_cpu_arch(row.get_text("cpu"));
    }
  }
  return std::nullopt;
}

} // namespace cuvet
