#include "facts/host/target_spec.hpp"

#include "cuda/cloud_instance.hpp"
#include "cuda/driver_version.hpp"
#include "cuda/gpu_name.hpp"
#include "facts/host/target_text.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <array>
#include <tuple>

namespace cuvet {
namespace {

constexpr size_t k_max_target_spec_size = size_t{32} << 10;

// What one line specifies.
struct TargetFields {
  std::string gpu_name;
  /// nvidia-smi's compute_cap, after the name.
  std::optional<Version> capability;
  std::optional<Version> driver_version;
  std::optional<Version> cuda_version;
  std::optional<CpuArch> cpu;
};

// Removes `keyword` and its version from `text`, in any form: "driver550", "driver=550", "Driver Version: R550".
std::optional<Version> extract_keyword_version(std::string& text, std::string_view keyword, std::string_view example) {
  const size_t start = to_lowercase(text).find(keyword);
  if (start == std::string::npos) {
    return std::nullopt;
  }
  const size_t digit_offset = std::min(text.size(), text.find_first_of("0123456789,", start));
  const size_t end = std::min(text.size(), text.find_first_of(" \t\r\n,;", digit_offset));
  const std::string separator =
      to_lowercase(text.substr(start + keyword.size(), digit_offset - start - keyword.size()));
  const auto version = Version::parse(replace_all(text.substr(digit_offset, end - digit_offset), ".x", ""));
  if (!version || replace_all(separator, "version", "").find_first_not_of(" \t=:-_rv") != std::string::npos) {
    throw Error("'{}' requires a version, as in '{} {}'", keyword, keyword, example);
  }
  text = format("{},{}", text.substr(0, start), text.substr(end));
  return version;
}

std::optional<Driver> resolve_target_driver(std::optional<Version> version, std::optional<Version> cuda) {
  if (version) {
    version = normalize_driver_version(*version);
  }
  if (cuda) {
    cuda = normalize_cuda_version(*cuda);
  }
  if (!version) {
    return cuda ? std::optional(Driver::make_for_cuda(*cuda)) : std::nullopt;
  }
  const Driver driver = Driver::make_for_version(*version);
  if (cuda && *cuda != driver.cuda_version && !driver.is_newer_than_tables) {
    throw Error("driver {} is for CUDA {}, not {}. Give one of the two", version->str(), driver.cuda_version.str(),
                cuda->str());
  }
  return Driver::make_for_version(*version, cuda);
}

// Columns of nvidia-smi that are recognizable without a header, and do not affect a verdict.
bool is_irrelevant_column(std::string_view field) {
  constexpr auto k_units = std::to_array<std::string_view>({"mib", "gib", "mb", "gb", "w", "%", "mhz"});
  const std::string text = to_lowercase(field);
  const size_t unit_offset = std::min(text.size(), text.find_first_not_of("0123456789. "));
  const bool has_unit =
      split_nonempty(field.substr(0, unit_offset)).size() == 1 && contains_value(k_units, text.substr(unit_offset));
  const bool is_bus_id = text.starts_with("0000") && contains(text, ":");
  return has_unit || is_bus_id || text.starts_with("gpu-") || text == "[n/a]" || text == "n/a";
}

// "8x H100", "8 x H100", "H100 x8" and Slurm's "a100:4".
std::string remove_gpu_count(std::string_view field) {
  constexpr size_t k_max_digit_count = 2;
  const std::string text = to_lowercase(field);
  const size_t count_end = std::min(text.size(), text.find_first_not_of("0123456789"));
  if (const size_t sign_offset = text.find_first_not_of(' ', count_end);
      count_end > 0 && count_end <= k_max_digit_count && sign_offset != std::string::npos && text[sign_offset] == 'x') {
    return std::string(trim_whitespace(field.substr(sign_offset + 1)));
  }
  for (const std::string_view separator : {" x", ":"}) {
    const std::string_view count = trim_whitespace(get_text_after(text, separator));
    if (count.size() <= k_max_digit_count && parse_number(count)) {
      return std::string(field.substr(0, text.find(separator)));
    }
  }
  return std::string(field);
}

// A number after the GPU's name, without a keyword.
void assign_bare_number(std::string_view field, Version number, TargetFields& fields) {
  // A power limit without its unit ends with ".00".
  const bool is_driver = (number.get_major() >= k_min_driver_major && number.has_minor() && !field.ends_with(".00")) ||
                         split_string(field, ".").size() == 4;
  if (is_driver && !fields.driver_version) {
    fields.driver_version = number;
  } else if (number.has_minor() && number.get_major() < k_min_driver_major && !fields.capability) {
    fields.capability = number;
  } else {
    throw Error(
        "'{0}' is ambiguous without a keyword or nvidia-smi's header line. Write 'driver {0}' or 'cuda {0}'; for "
        "another GPU, repeat --target",
        field);
  }
}

TargetFields parse_target_fields(std::string text) {
  TargetFields fields;
  fields.driver_version = extract_keyword_version(text, "driver", "550");
  fields.cuda_version = extract_keyword_version(text, "cuda", "12.4");
  std::vector<std::string_view> values;
  for (const std::string_view field : split_nonempty(text, ",;")) {
    const std::string_view value = trim_whitespace(field);
    if (const auto cpu = parse_cpu_arch(value); cpu && !fields.cpu) {
      fields.cpu = cpu;
    } else if (!value.empty() && !is_irrelevant_column(value)) {
      values.push_back(value);
    }
  }
  // nvidia-smi's index column precedes the name.
  constexpr uint64_t k_max_gpu_count = 64;
  if (values.size() > 1 && parse_number(values[0]).value_or(k_max_gpu_count) < k_max_gpu_count) {
    values.erase(values.begin());
  }
  // So may its driver_version column.
  if (values.size() > 1 && Version::parse(values[0]) && !Version::parse(values[1])) {
    std::swap(values[0], values[1]);
  }
  for (size_t index = 1; index < values.size(); ++index) {
    const std::optional<Version> number = Version::parse(values[index]);
    if (!number) {
      throw Error(
          "'{}' is not understood. After the GPU may come 'driver 550', 'cuda 12.4' or a CPU such as 'aarch64'; "
          "for another GPU, repeat --target",
          values[index]);
    }
    assign_bare_number(values[index], *number, fields);
  }
  if (!values.empty()) {
    fields.gpu_name = remove_gpu_count(values[0]);
  }
  return fields;
}

// The architecture that a tool printed beside the name, which settles a name that is unknown or ambiguous.
std::optional<Arch> find_reported_arch(const TargetLine& line, const TargetFields& fields) {
  if (fields.capability && fields.capability->get_minor() < 10) {
    const Arch arch = Arch::convert_capability(*fields.capability);
    return find_arch(arch) != nullptr ? std::optional(arch) : std::nullopt;
  }
  return line.chip.empty() ? std::nullopt : find_arch_by_chip(line.chip);
}

GpuModel resolve_target_gpu(const TargetLine& line, const TargetFields& fields) {
  if (line.pci_id) {
    if (GpuModel model = resolve_gpu_model(line.pci_id, ""); model.arch) {
      return model;
    }
  }
  const std::optional<Arch> reported_arch = find_reported_arch(line, fields);
  GpuModel model;
  try {
    model = resolve_gpu_name(fields.gpu_name);
  } catch (const Error&) {
    // "H1000, 12.0" is more likely a typo with a CUDA version than nvidia-smi's name of a new GPU.
    if (!reported_arch || (line.chip.empty() && !to_lowercase(fields.gpu_name).starts_with("nvidia "))) {
      throw;
    }
    return {fields.gpu_name, reported_arch};
  }
  if (fields.capability && model.arch != reported_arch) {
    throw Error(
        "'{0}' is ambiguous: it is not the compute capability of {1} ({2}). For a CUDA version, write 'cuda {0}'",
        fields.capability->str(), model.name, model.arch.value_or(Arch()).to_string());
  }
  if (reported_arch && model.arch != reported_arch) {
    return {fields.gpu_name, reported_arch};
  }
  return model;
}

std::vector<Host> make_generation_hosts(const std::vector<GpuModel>& models, std::optional<CpuArch> requested_cpu) {
  std::vector<Host> hosts;
  for (const GpuModel& model : models) {
    Host host = make_host_with_gpu(model);
    host.cpu = find_required_cpu(model);
    host.is_generation_member = !requested_cpu;
    if (requested_cpu && host.cpu.value_or(*requested_cpu) != *requested_cpu) {
      continue;
    }
    if (requested_cpu) {
      host.cpu = requested_cpu;
    }
    hosts.push_back(std::move(host));
  }
  return hosts;
}

std::vector<Host> make_target_hosts(const TargetLine& line, const TargetFields& fields) {
  if (const std::vector<GpuModel> models = find_generation_models(fields.gpu_name); !models.empty()) {
    if (fields.capability) {
      throw Error("'{0}' is ambiguous after a generation. Write 'cuda {0}', or the compute capability alone",
                  fields.capability->str());
    }
    return make_generation_hosts(models, fields.cpu);
  }
  TargetFields gpu_fields = fields;
  const std::optional<CloudInstance> instance = find_cloud_instance(fields.gpu_name);
  if (instance) {
    gpu_fields.gpu_name = instance->gpu_name;
  }
  Host host = make_host_with_gpu(resolve_target_gpu(line, gpu_fields));
  host.cpu = instance ? instance->cpu : find_required_cpu(host.gpus[0].model);
  if (host.cpu && fields.cpu && host.cpu != fields.cpu) {
    throw Error("the CPU of {} is {}, not {}", fields.gpu_name, to_string(*host.cpu), to_string(*fields.cpu));
  }
  if (fields.cpu) {
    host.cpu = fields.cpu;
  }
  return {std::move(host)};
}

bool is_same_target(const Host& first, const Host& second) {
  const auto get_key = [](const Host& host) {
    return std::tuple(host.gpus[0].model, host.cpu, host.is_driver_assumed,
                      host.kernel_driver.value_or(Driver()).get_display_name());
  };
  return get_key(first) == get_key(second);
}

std::vector<Host> parse_target_lines(const std::vector<TargetLine>& lines) {
  // A line without a GPU, such as "Driver Version: 550.54", applies to all the GPUs.
  std::string shared_fields;
  std::vector<TargetLine> gpu_lines;
  for (const TargetLine& line : lines) {
    if (parse_target_fields(line.fields).gpu_name.empty()) {
      shared_fields.append(",").append(line.fields);
    } else {
      gpu_lines.push_back(line);
    }
  }
  if (gpu_lines.empty()) {
    throw Error("it names no GPU. Write it like 'RTX 4090, driver 550' or 'sm_90, cuda 12.4'");
  }
  std::vector<Host> hosts;
  for (const TargetLine& line : gpu_lines) {
    const TargetFields fields = parse_target_fields(line.fields + shared_fields);
    const std::optional<Driver> driver = resolve_target_driver(fields.driver_version, fields.cuda_version);
    for (Host& host : make_target_hosts(line, fields)) {
      if (driver) {
        host.kernel_driver = driver;
        host.is_driver_assumed = false;
      }
      if (std::ranges::none_of(hosts, [&](const Host& other) { return is_same_target(host, other); })) {
        hosts.push_back(std::move(host));
      }
    }
  }
  return hosts;
}

} // namespace

Host make_host_with_gpu(const GpuModel& model) {
  return {.is_synthetic = true,
          .is_driver_assumed = true,
          .is_remote = true,
          .gpus = {{.model = model}},
          .kernel_driver = Driver::make_newest_for_gpu(model.arch.value_or(Arch()))};
}

std::vector<Host> parse_target_hosts(std::string_view target_spec) {
  if (target_spec.size() > k_max_target_spec_size) {
    throw Error("--target: longer than {} characters", k_max_target_spec_size);
  }
  try {
    return parse_target_lines(split_target_text(target_spec));
  } catch (const Error& error) {
    constexpr size_t k_max_quoted_size = 256;
    if (target_spec.size() > k_max_quoted_size || contains(target_spec, "\n")) {
      throw Error("--target: {}", error.what());
    }
    throw Error("--target '{}': {}", target_spec, error.what());
  }
}

Host parse_target_spec(std::string_view target_spec) { return parse_target_hosts(target_spec).at(0); }

} // namespace cuvet
