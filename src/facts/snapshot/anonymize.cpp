#include "facts/snapshot/anonymize.hpp"

#include "cuda/visible_devices.hpp"
#include "facts/snapshot/path_redactor.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

#include <array>

namespace cuvet {
namespace {

// The names of users and of the host, which may also look like a package name or a version.
std::vector<std::string> collect_identities(const FileSystem& files, const Environment& environment) {
  std::vector<std::string> identities;
  const auto add_identity = [&](std::string_view name_or_home) {
    if (const auto components = split_nonempty(name_or_home, "/"); !components.empty()) {
      identities.emplace_back(components.back());
    }
  };
  for (const char* name : {"HOME", "USER", "LOGNAME", "SUDO_USER"}) {
    if (const std::string* value = find_env_variable(environment, name)) {
      add_identity(*value);
    }
  }
  // A search path may also contain other users' directories. UIDs below 1000 are system accounts.
  const std::string passwd = files.read_or_empty("/etc/passwd", size_t{4} << 20);
  for (const std::string_view line : split_string(passwd, "\n")) {
    if (const auto fields = split_string(line, ":"); fields.size() >= 6 && parse_number(fields[2]) >= 1000) {
      add_identity(fields[0]);
    }
  }
  const std::string hostname = read_hostname(files);
  add_identity(hostname.substr(0, hostname.find('.')));
  return identities;
}

// The fixed text of LibrarySearch::describe_steps. Everything else in a step is treated as a path, so wording that is
// missing here is redacted and cannot leak a name.
constexpr auto k_search_step_phrases = std::to_array<std::string_view>(
    {"not in LD_LIBRARY_PATH: ", "not in ld.so.cache or the default folders: ",
     "not in ld.so.cache or the default directories: ", "not in the RPATH of ", "not in the RUNPATH of ",
     "ld.so.cache is out of date: it lists ", ", which is gone", " is a dangling link to ", "the RUNPATH of ",
     " does not apply to what ", " asks for", "no such file: ", "not in ", ": ", ", "});

std::string redact_search_step(std::string_view step, PathRedactor& redactor) {
  std::string redacted;
  size_t path_start = 0;
  for (size_t offset = 0; offset < step.size();) {
    const std::string_view* phrase = find_first(
        k_search_step_phrases, [&](std::string_view candidate) { return step.substr(offset).starts_with(candidate); });
    if (phrase == nullptr) {
      ++offset;
      continue;
    }
    redacted.append(redactor.redact_path(step.substr(path_start, offset - path_start))).append(*phrase);
    offset += phrase->size();
    path_start = offset;
  }
  return redacted + redactor.redact_path(step.substr(path_start));
}

// A path in a message has no known end, so the rest of the message counts as part of it.
std::string redact_from_first_path(std::string_view message, PathRedactor& redactor) {
  for (size_t offset = message.find('/'); offset != std::string_view::npos; offset = message.find('/', offset + 1)) {
    if (offset == 0 || !is_letter(message[offset - 1])) {
      return std::string(message.substr(0, offset)) + redactor.redact_path(message.substr(offset));
    }
  }
  return std::string(message);
}

std::string redact_load_error(std::string_view message, std::string_view path, PathRedactor& redactor) {
  std::string redacted;
  while (!path.empty() && contains(message, path)) {
    redacted += redact_from_first_path(message.substr(0, message.find(path)), redactor);
    redacted += redactor.redact_path(path);
    message = get_text_after(message, path);
  }
  return redacted + redact_from_first_path(message, redactor);
}

void redact_recorded_system(RecordedSystem& system, PathRedactor& redactor) {
  for (std::string& entry : system.library_path) {
    entry = redactor.redact_path(entry);
  }
  for (RecordedLibrary& library : system.libraries) {
    for (std::string& step : library.search_steps) {
      step = redact_search_step(step, redactor);
    }
    for (std::string& directory : library.unsearched_directories) {
      directory = redactor.redact_path(directory);
    }
    for (RecordedFile& file : library.files) {
      file.binary.parse_error = redact_load_error(file.binary.parse_error, file.candidate.path, redactor);
      file.candidate.path = redactor.redact_path(file.candidate.path);
      if (file.candidate.path_kind != SearchPathKind::explicit_path || file.candidate.source != "LD_PRELOAD") {
        file.candidate.source = redactor.redact_path(file.candidate.source);
      }
    }
  }
}

void redact_snapshot_paths(Snapshot& snapshot, std::vector<std::string> identities) {
  const auto system = std::make_shared<RecordedSystem>(*snapshot.recorded_system);
  snapshot.recorded_system = system;
  std::vector<std::string> library_names;
  std::ranges::transform(system->libraries, std::back_inserter(library_names), &RecordedLibrary::name);
  PathRedactor redactor(std::move(identities), std::move(library_names));
  redact_recorded_system(*system, redactor);

  HostTools& tools = snapshot.host.tools;
  tools.invalid_cuda_home = redactor.redact_path(tools.invalid_cuda_home);
  for (ToolkitInstallation& toolkit : tools.toolkits) {
    toolkit.path = redactor.redact_path(toolkit.path);
  }
  LinuxKernel& kernel = snapshot.host.kernel;
  for (std::string* path : {&kernel.release, &kernel.module_file.path, &kernel.blacklist_path}) {
    *path = redactor.redact_kernel_path(*path);
  }
  for (std::string& path : kernel.other_module_paths) {
    path = redactor.redact_kernel_path(path);
  }
  for (auto& [name, value] : snapshot.job_variables) {
    if (!name.ends_with("_VISIBLE_DEVICES") && (contains(value, "/") || redactor.contains_identity(value))) {
      value = redactor.redact_path(value);
    }
  }
}

std::string make_placeholder_uuid(size_t gpu_index) {
  return format("GPU-{:08x}-0000-0000-0000-000000000000", gpu_index);
}

// A UUID maps to the placeholder of the same GPU, or to one that matches no GPU, so the entry keeps its meaning.
std::string anonymize_device_entry(std::string_view entry, const std::vector<std::string>& uuids) {
  constexpr size_t k_prefix_size = 4;
  if (entry.starts_with("GPU-")) {
    const auto gpu_indexes = parse_visible_devices(entry, uuids).gpu_indexes;
    if (!gpu_indexes.empty()) {
      return make_placeholder_uuid(gpu_indexes[0]);
    }
  }
  if (entry.size() <= k_prefix_size || entry == "NoDevFiles" || entry == "cuda:0") {
    return std::string(entry);
  }
  if (entry.starts_with("GPU-") || entry.starts_with("MIG-")) {
    return format("{}ffffffff", entry.substr(0, k_prefix_size));
  }
  return "<hidden>";
}

void anonymize_visible_devices(std::string& device_list, const std::vector<std::string>& uuids) {
  std::vector<std::string> entries;
  for (const std::string_view entry : split_string(device_list, ",")) {
    entries.push_back(anonymize_device_entry(entry, uuids));
  }
  device_list = join_strings(entries, ",");
}

} // namespace

std::string read_hostname(const FileSystem& files) {
  const std::string name(trim_whitespace(files.read_or_empty("/proc/sys/kernel/hostname")));
  return name.empty() ? std::string(trim_whitespace(files.read_or_empty("/etc/hostname"))) : name;
}

void anonymize_snapshot(Snapshot& snapshot, const FileSystem& files, const Environment& environment) {
  std::vector<std::string> uuids;
  for (Gpu& gpu : snapshot.host.gpus) {
    uuids.push_back(gpu.uuid);
    gpu.uuid = gpu.uuid.empty() ? "" : make_placeholder_uuid(uuids.size() - 1);
  }
  for (auto& [name, value] : snapshot.job_variables) {
    if (name.ends_with("_VISIBLE_DEVICES")) {
      anonymize_visible_devices(value, uuids);
    }
  }
  redact_snapshot_paths(snapshot, collect_identities(files, environment));
}

Snapshot redact_for_comparison(Snapshot snapshot) {
  redact_snapshot_paths(snapshot, {});
  return snapshot;
}

} // namespace cuvet
