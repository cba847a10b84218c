#include "analysis/build/code_plan.hpp"

#include "cuda/image_selector.hpp"
#include "cuda/toolkit.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <array>

namespace cuvet::project {
namespace {

struct CodeTarget {
  ImageKind kind = ImageKind::cubin;
  Arch arch;
};

std::optional<CodeTarget> parse_code_target(std::string_view text) {
  for (const auto& [prefix, kind] : {std::pair<std::string_view, ImageKind>("sm_", ImageKind::cubin),
                                     {"compute_", ImageKind::ptx},
                                     {"lto_", ImageKind::lto}}) {
    if (const auto arch = text.starts_with(prefix) ? Arch::parse(text.substr(prefix.size())) : std::nullopt) {
      return CodeTarget{kind, *arch};
    }
  }
  return std::nullopt;
}

std::string describe_invalid_code_target(const std::string& text) {
  if (text.empty()) {
    return "a -gencode needs arch= and code=";
  }
  // The command parser keeps the comma of a second code= value that is not in brackets.
  if (text.starts_with(',')) {
    return "several codes need brackets, as in code=[sm_80,compute_80]";
  }
  return format("{} is not the name of an architecture", text);
}

bool can_compile_to(Arch source, CodeTarget code) {
  if (code.kind != ImageKind::cubin || source.suffix == ArchSuffix::exact) {
    return code.arch == source || (code.kind == ImageKind::lto && code.arch.number == source.number);
  }
  return code.arch.number >= source.number &&
         (source.suffix == ArchSuffix::none || code.arch.get_major() == source.get_major());
}

class CodePlanner {
public:
  CodePlanner(const CompileCommand& command, Version cuda, const std::vector<Arch>& local_archs)
      : m_command(command), m_cuda_version(to_major_minor(cuda)), m_local_archs(local_archs) {}

  CodePlan plan() && {
    const Flag* arch_flag = m_command.find_last_flag(FlagKind::architecture);
    std::vector<const Flag*> codes;
    for (size_t i = 0; i < m_command.flags.size(); ++i) {
      const Flag& flag = m_command.flags[i];
      m_plan.is_complete = m_plan.is_complete && (!flag.is_architecture() || flag.full_text.is_certain());
      if (flag.kind == FlagKind::gencode_architecture) {
        add_gencode_entries(flag, list_gencode_codes(i));
      } else if (flag.kind == FlagKind::code) {
        codes.push_back(&flag);
      } else if (flag.kind == FlagKind::architecture && &flag != arch_flag && !is_keyword(flag) &&
                 (arch_flag->full_text.is_conditional() ||
                  !has_nvcc_feature("checks only the last -arch", m_cuda_version))) {
        validate_arch(flag);
      }
    }
    if (arch_flag == nullptr && !codes.empty()) {
      reject_flag(*codes[0], "-code needs an -arch");
    } else if (arch_flag != nullptr && !codes.empty()) {
      add_gencode_entries(*arch_flag, codes);
    } else if (arch_flag != nullptr && is_keyword(*arch_flag)) {
      add_keyword_entries(*arch_flag);
    } else if (arch_flag != nullptr) {
      add_shorthand_entries(*arch_flag);
    } else if (m_plan.first_flag == nullptr) {
      add_default_entries();
      m_plan.is_complete = m_plan.is_complete && m_command.find_last_flag(FlagKind::unknown) == nullptr &&
                           m_command.compiler_driver == CompilerDriver::nvcc;
    }
    return std::move(m_plan);
  }

private:
  static bool is_keyword(const Flag& flag) {
    const std::string& value = flag.value.str();
    return value == "native" || value == "all" || value == "all-major";
  }

  // "rdc=true" for both -rdc=true and --rdc=true. Empty if `flag` is not a FlagKind::option.
  static std::string_view get_option_text(const Flag& flag) {
    if (flag.kind != FlagKind::option || flag.value.empty()) {
      return {};
    }
    return std::string_view(flag.value.str()).substr(flag.value[1] == '-' ? 2 : 1);
  }

  bool has_exact_option(std::string_view option) const {
    return std::ranges::any_of(m_command.flags, [&](const Flag& flag) { return get_option_text(flag) == option; });
  }

  bool uses_relocatable_device_code() const {
    const Flag* rdc_flag = find_last(m_command.flags, [](const Flag& flag) {
      return get_option_text(flag).starts_with("rdc") || get_option_text(flag).starts_with("relocatable-device-code");
    });
    return has_exact_option("dc") || has_exact_option("device-c") ||
           (rdc_flag != nullptr && !rdc_flag->value.str().ends_with("=false"));
  }

  // The code= values of the -gencode whose arch= is the flag at `arch_index`.
  std::vector<const Flag*> list_gencode_codes(size_t arch_index) const {
    const std::vector<Flag>& flags = m_command.flags;
    std::vector<const Flag*> codes;
    for (size_t i = arch_index + 1; i < flags.size() && flags[i].kind == FlagKind::gencode_code; ++i) {
      codes.push_back(&flags[i]);
    }
    return codes;
  }

  void record_first_flag(const Flag& flag) {
    if (m_plan.first_flag == nullptr) {
      m_plan.first_flag = &flag;
    }
  }

  bool uses_device_lto() const { return has_exact_option("dlto") || has_exact_option("dlink-time-opt"); }

  void reject_flag(const Flag& flag, std::string reason) {
    m_plan.rejected_archs.push_back({&flag, ArchErrorKind::malformed, {}, std::move(reason)});
  }

  bool validate_arch(const Flag& flag, Arch arch) {
    const ArchInfo* info = find_exact_arch(arch);
    append_unique(m_plan.requested_archs, arch);
    if (can_toolkit_build(m_cuda_version, arch)) {
      return true;
    }
    if (info == nullptr && arch.number <= get_known_archs().back().arch.number) {
      reject_flag(flag, format("there is no architecture {}", flag.value.str()));
    } else {
      m_plan.rejected_archs.push_back(
          {&flag,
           info != nullptr && m_cuda_version > info->first_toolkit ? ArchErrorKind::dropped : ArchErrorKind::too_new,
           arch});
    }
    return false;
  }

  std::optional<CodeTarget> validate_arch(const Flag& flag) {
    record_first_flag(flag);
    const auto name = parse_code_target(flag.value.str());
    if (!name && !flag.value.has_unknown()) {
      reject_flag(flag, describe_invalid_code_target(flag.value.str()));
    }
    return name && validate_arch(flag, name->arch) ? name : std::nullopt;
  }

  void add_entry(const Flag* flag, ImageKind kind, Arch arch) {
    const bool is_omitted = kind == ImageKind::cubin ? has_exact_option("ptx") : has_exact_option("cubin");
    const bool is_zstd = has_exact_option("compress-mode=size") ||
                         (kind == ImageKind::ptx && (has_exact_option("compress-mode=balance") ||
                                                     has_nvcc_feature("compresses PTX with zstd", m_cuda_version)));
    auto& images = m_plan.module.images;
    const auto conflicts_with_family_arch = [&](const FatbinEntry& image) {
      return image.kind == kind && image.arch.number == arch.number && image.arch != arch &&
             std::max(image.arch.suffix, arch.suffix) == ArchSuffix::family;
    };
    if (flag != nullptr && kind == ImageKind::cubin && std::ranges::any_of(images, conflicts_with_family_arch)) {
      reject_flag(*flag, format("sm_{0} and sm_{0}f cannot be built together", arch.number));
    } else if (!is_omitted && (flag == nullptr || !flag->full_text.is_conditional()) &&
               std::ranges::none_of(
                   images, [&](const FatbinEntry& image) { return image.kind == kind && image.arch == arch; })) {
      images.push_back({kind, is_zstd ? Compression::zstd : Compression::none, arch,
                        get_nearest_toolkit(m_cuda_version).ptx_version});
    }
  }

  void add_gencode_entries(const Flag& source, const std::vector<const Flag*>& codes) {
    const auto source_target = validate_arch(source);
    if (source_target && source_target->kind == ImageKind::cubin) {
      reject_flag(source, format("code is compiled from a virtual architecture, so this must be {}",
                                 get_virtual_arch(source_target->arch).to_string("compute_")));
    } else if (source_target && codes.empty() && !source.full_text.has_unknown()) {
      reject_flag(source, "it has no code= value, such as " + source_target->arch.to_string());
    } else if (source_target && uses_device_lto() && m_command.compiles &&
               m_command.compiler_driver == CompilerDriver::nvcc) {
      reject_flag(source, format("-dlto conflicts with it; remove -dlto and use code={}",
                                 source_target->arch.to_string("lto_")));
    }
    for (const Flag* flag : codes) {
      const auto code = validate_arch(*flag);
      if (source_target && code && !can_compile_to(source_target->arch, *code)) {
        reject_flag(*flag, format("{} cannot be compiled from {}", flag->value.str(), source.value.str()));
      } else if (source_target && code) {
        add_entry(flag, code->kind,
                  {code->arch.number,
                   code->arch.suffix == ArchSuffix::none ? source_target->arch.suffix : code->arch.suffix});
      }
    }
  }

  void add_default_entries() {
    const Arch arch = get_nearest_toolkit(m_cuda_version).default_arch;
    add_entry(nullptr, uses_device_lto() ? ImageKind::lto : ImageKind::cubin, arch);
    add_entry(nullptr, ImageKind::ptx, arch);
  }

  void add_keyword_entries(const Flag& flag) {
    const std::string& keyword = flag.value.str();
    record_first_flag(flag);
    const bool is_expanded_by_nvcc = m_command.build_system != BuildSystem::cmake &&
                                     m_command.build_system != BuildSystem::torch &&
                                     m_command.compiler_driver == CompilerDriver::nvcc;
    if (is_expanded_by_nvcc &&
        !has_nvcc_feature(keyword == "native" ? "takes -arch=native" : "takes -arch=all", m_cuda_version)) {
      reject_flag(flag, format("this nvcc does not support -arch={}", keyword));
    } else if (keyword == "native") {
      add_native_entries(flag);
    } else {
      add_all_entries(flag);
    }
  }

  void add_native_entries(const Flag& flag) {
    m_plan.native_flag = &flag;
    for (const Arch arch : m_local_archs) {
      if (validate_arch(flag, arch)) {
        add_entry(&flag, ImageKind::cubin, arch);
      }
    }
    if (m_local_archs.empty()) {
      add_default_entries();
    } else if (m_command.build_system == BuildSystem::torch && m_plan.rejected_archs.empty()) {
      add_entry(&flag, ImageKind::ptx, std::ranges::max(m_local_archs));
    }
  }

  // For "all" and "all-major".
  void add_all_entries(const Flag& flag) {
    Arch newest_major;
    for (const ArchInfo& info : get_known_archs()) {
      if (!info.is_supported_by(m_cuda_version)) {
        continue;
      }
      const bool is_major = info.arch.number % 10 == 0 || info.arch == get_nearest_toolkit(m_cuda_version).min_arch;
      if (is_major) {
        newest_major = info.arch;
      }
      if (is_major || flag.value.str() == "all") {
        add_entry(&flag, ImageKind::cubin, info.arch);
      }
    }
    add_entry(&flag, ImageKind::ptx, newest_major);
  }

  void add_shorthand_entries(const Flag& flag) {
    const auto name = validate_arch(flag);
    if (name && name->kind == ImageKind::lto) {
      if (uses_relocatable_device_code() || has_nvcc_feature("takes -arch=lto without -dc", m_cuda_version)) {
        add_entry(&flag, name->kind, name->arch);
      } else {
        reject_flag(flag, "this nvcc accepts an lto_ architecture only with -dc");
      }
    } else if (name) {
      if (name->kind == ImageKind::cubin) {
        add_entry(&flag, uses_device_lto() && !m_command.links ? ImageKind::lto : ImageKind::cubin, name->arch);
      }
      add_entry(&flag, ImageKind::ptx, get_virtual_arch(name->arch));
      add_entry(&flag, ImageKind::ptx, get_virtual_arch({name->arch.number}));
    }
  }

  const CompileCommand& m_command;
  Version m_cuda_version;
  const std::vector<Arch>& m_local_archs;
  CodePlan m_plan;
};

bool can_sass_run_on(Arch sass_arch, Arch gpu_arch) {
  // The result for the oldest driver also holds for every newer one.
  const Driver driver = Driver::make_for_version(find_min_driver_for_gpu(gpu_arch).value_or(get_newest_known_driver()));
  return ImageSelector(gpu_arch, driver, {}).select_image({{{.arch = sass_arch}}}).load_error == LoadError::none;
}

} // namespace

CodePlan plan_code(const CompileCommand& command, Version cuda, const std::vector<Arch>& local_archs) {
  return CodePlanner(command, cuda, local_archs).plan();
}

Arch get_virtual_arch(Arch arch) {
  const ArchInfo* info = find_exact_arch(arch);
  return info != nullptr ? info->virtual_arch : arch;
}

bool can_toolkit_build(Version cuda, Arch arch) {
  const ArchInfo* info = find_exact_arch(arch);
  return info != nullptr ? info->is_supported_by(to_major_minor(cuda)) : is_cuda_newer_than_tables(cuda);
}

std::vector<Arch> select_minimal_architectures(std::vector<Arch> gpu_archs, std::optional<Version> cuda) {
  std::ranges::sort(gpu_archs);
  std::vector<Arch> selected_archs;
  for (const Arch gpu_arch : gpu_archs) {
    if (std::ranges::none_of(selected_archs, [&](Arch sass_arch) { return can_sass_run_on(sass_arch, gpu_arch); })) {
      const auto* compatible_info = find_last(get_known_archs(), [&](const ArchInfo& info) {
        return cuda && info.is_supported_by(to_major_minor(*cuda)) && can_sass_run_on(info.arch, gpu_arch);
      });
      append_unique(selected_archs, compatible_info != nullptr ? compatible_info->arch : gpu_arch);
    }
  }
  return selected_archs;
}

std::string_view to_string(FlagSyntax syntax) {
  constexpr std::array k_names = {"nvcc", "cmake", "torch", "msbuild", "clang"};
  return k_names.at(static_cast<size_t>(syntax));
}

FlagSyntax parse_flag_syntax(std::string_view name) {
  for (const FlagSyntax syntax :
       {FlagSyntax::nvcc, FlagSyntax::cmake, FlagSyntax::torch, FlagSyntax::msbuild, FlagSyntax::clang}) {
    if (to_string(syntax) == to_lowercase(name)) {
      return syntax;
    }
  }
  throw Error("--for '{}': expected nvcc, cmake, torch, msbuild or clang", name);
}

FlagSyntax get_flag_syntax(const CompileCommand& command) {
  switch (command.build_system) {
  case BuildSystem::cmake: return FlagSyntax::cmake;
  case BuildSystem::torch: return FlagSyntax::torch;
  case BuildSystem::msbuild: return FlagSyntax::msbuild;
  default: return command.compiler_driver == CompilerDriver::clang ? FlagSyntax::clang : FlagSyntax::nvcc;
  }
}

std::string format_architecture_flags(const std::vector<Arch>& archs, FlagSyntax syntax) {
  std::vector<std::string> items;
  for (const Arch& arch : archs) {
    const bool is_last = &arch == &archs.back();
    const std::string source = get_virtual_arch(arch).to_string("compute_");
    switch (syntax) {
    case FlagSyntax::nvcc:
      items.push_back(format("-gencode=arch={},code={}", source, arch.to_string()) +
                      (is_last ? format(" -gencode=arch={0},code={0}", source) : ""));
      break;
    case FlagSyntax::cmake: items.push_back(arch.to_string("") + (is_last ? "" : "-real")); break;
    case FlagSyntax::torch:
      items.push_back(format("{}.{}{}", arch.get_major(),
                             arch.to_string("").substr(std::to_string(arch.get_major()).size()),
                             is_last ? "+PTX" : ""));
      break;
    case FlagSyntax::msbuild: items.push_back(format("{},{}", source, arch.to_string())); break;
    case FlagSyntax::clang:
      items.push_back("--offload-arch=" + arch.to_string() +
                      (is_last ? " --cuda-include-ptx=" + arch.to_string() : ""));
      break;
    }
  }
  return join_strings(items, syntax == FlagSyntax::nvcc || syntax == FlagSyntax::clang ? " " : ";");
}

} // namespace cuvet::project
