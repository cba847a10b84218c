#include "cuda/arch.hpp"

#include "util/algorithms.hpp"
#include "util/csv_table.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

namespace cuvet {

std::optional<Arch> Arch::parse(std::string_view text) {
  ArchSuffix suffix = ArchSuffix::none;
  if (text.ends_with('a') || text.ends_with('f')) {
    suffix = text.back() == 'a' ? ArchSuffix::exact : ArchSuffix::family;
    text.remove_suffix(1);
  }
  const auto number = parse_number(text);
  if (!number || *number < 10 || *number > 999) {
    return std::nullopt;
  }
  return Arch{static_cast<int>(*number), suffix};
}

std::string Arch::to_string(std::string_view prefix) const {
  switch (suffix) {
  case ArchSuffix::exact: return format("{}{}a", prefix, number);
  case ArchSuffix::family: return format("{}{}f", prefix, number);
  default: return format("{}{}", prefix, number);
  }
}

namespace {

KernelModuleFlavor parse_required_module_flavor(std::string_view name) {
  if (name == "open") {
    return KernelModuleFlavor::open;
  }
  return name == "proprietary" ? KernelModuleFlavor::proprietary : KernelModuleFlavor::unknown;
}

std::vector<ArchInfo> read_arch_table(bool with_suffix) {
  auto rows = read_csv_table("archs", [](const CsvReader& row) {
    const Arch arch = Arch::parse(get_text_after(row.get_text("sm"), "_")).value_or(Arch());
    return ArchInfo{.arch = arch,
                    .generation = row.get_text("name"),
                    .is_tegra = row.get_bool("tegra"),
                    .supports_32bit = row.get_bool("runs_32bit"),
                    .required_module_flavor = parse_required_module_flavor(row.get_text("kernel_module")),
                    .first_toolkit = row.get_version("first_toolkit"),
                    .last_toolkit = row.get_optional_version("last_toolkit"),
                    .last_driver = row.get_optional_version("last_driver"),
                    .family_cubins_min_cuda = row.get_optional_version("family_cubins_from"),
                    .renamed_from = Arch::parse(get_text_after(row.get_text("renamed_from"), "_")),
                    .is_renamed = !row.get_text("renamed_to").empty(),
                    .virtual_arch = Arch::parse(get_text_after(row.get_text("virtual"), "_")).value_or(arch)};
  });
  std::erase_if(rows, [&](const ArchInfo& info) { return (info.arch.suffix != ArchSuffix::none) != with_suffix; });
  return rows;
}

} // namespace

const std::vector<ArchInfo>& get_known_archs() {
  static const auto k_archs = read_arch_table(/*with_suffix=*/false);
  return k_archs;
}

const ArchInfo* find_exact_arch(Arch arch) {
  static const auto k_suffixed_archs = read_arch_table(/*with_suffix=*/true);
  return find_first(arch.suffix == ArchSuffix::none ? get_known_archs() : k_suffixed_archs,
                    [&](const ArchInfo& info) { return info.arch == arch; });
}

const ArchInfo* find_arch(Arch arch) {
  return find_first(get_known_archs(), [&](const ArchInfo& info) { return info.arch.number == arch.number; });
}

} // namespace cuvet
