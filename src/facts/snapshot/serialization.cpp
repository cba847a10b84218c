// A snapshot is JSON. Each structure lists its fields once, in `visit_fields`, for both writing and reading. A field
// with its default value is omitted, so a later release can add fields without a new schema. Renaming or removing a
// field, or changing its meaning, needs a new schema and a migration; tests/data/snapshots has a file of each schema.

#include "facts/snapshot/snapshot.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <nlohmann/json.hpp>

#include <array>
#include <cmath>
#include <limits>

namespace cuvet {
namespace {

using Json = nlohmann::ordered_json;

constexpr int k_snapshot_schema_version = 1;
constexpr std::string_view k_snapshot_kind = "cuvet-snapshot";

// Indexed by enumerator. These spellings are part of the schema.
constexpr auto get_enumerator_names(HostPlatform) { return std::array{"linux", "wsl", "jetson"}; }
constexpr auto get_enumerator_names(KernelModuleFlavor) { return std::array{"unknown", "open", "proprietary"}; }
constexpr auto get_enumerator_names(MarketSegment) {
  return std::array{"unknown", "consumer", "workstation", "datacentre", "embedded"};
}
constexpr auto get_enumerator_names(DeviceNodeState) {
  return std::array{"usable", "missing", "wrong-numbers", "closed"};
}
constexpr auto get_enumerator_names(ServiceState) { return std::array{"absent", "stopped", "running", "unseen"}; }
constexpr auto get_enumerator_names(SearchPathKind) {
  return std::array{"path", "rpath", "library-path", "runpath", "cache", "default-folder"};
}

template <typename Io>
void visit_fields(Io& io, Gpu& gpu) {
  io("name", gpu.model.name);
  io("arch", gpu.model.arch);
  io("market", gpu.model.market);
  io("bus_id", gpu.bus_id);
  io("uuid", gpu.uuid);
  io("held_by", gpu.bound_driver);
  io("listed", gpu.is_listed_by_driver);
  io("minor", gpu.minor_number);
}

template <typename Io>
void visit_fields(Io& io, Driver& driver) {
  io("version", driver.version);
  io("cuda", driver.cuda_version);
}

template <typename Io>
void visit_fields(Io& io, LinuxKernel& kernel) {
  KernelModuleFile& file = kernel.module_file;
  io("release", kernel.release);
  io("loaded_flavour", kernel.loaded_flavour);
  io("module_path", file.path);
  io("module_version", file.version);
  io("module_flavour", file.flavour);
  io("module_newer_than_initrd", file.is_newer_than_initrd);
  io("module_elsewhere", kernel.other_module_paths);
  io("has_headers", kernel.has_headers);
  io("secure_boot", kernel.has_secure_boot);
  io("blacklisted_in", kernel.blacklist_path);
  io("has_modprobe_helper", kernel.has_nvidia_modprobe);
}

template <typename Io>
void visit_fields(Io& io, DeviceNode& node) {
  io("path", node.path);
  io("state", node.state);
}

template <typename Io>
void visit_fields(Io& io, ToolkitInstallation& toolkit) {
  io("path", toolkit.path);
  io("version", toolkit.version);
  io("layout", toolkit.layout);
  io("has_nvcc", toolkit.has_nvcc);
  io("named_by", toolkit.referencing_variables);
}

template <typename Io>
void visit_fields(Io& io, DriverLibrary& driver) {
  io("stub", driver.is_stub);
  io("cuda", driver.cuda_version);
  io("module_branches", driver.kernel_module_branches);
}

template <typename Io>
void visit_fields(Io& io, RecordedFile& file) {
  Binary& binary = file.binary;
  io("path", file.candidate.path);
  io("via", file.candidate.path_kind);
  io("entry", file.candidate.source);
  io("fault", binary.parse_error);
  io("elf_machine", binary.platform.elf_machine);
  io("bits", binary.platform.bitness);
  io("version", binary.library_version);
  io("driver", binary.driver);
  io("holds_runtime", binary.contains_runtime);
  io("runtime", binary.runtime_version);
  io("symbol_versions", binary.linkage.version_definitions);
}

template <typename Io>
void visit_fields(Io& io, RecordedLibrary& library) {
  io("name", library.name);
  io("bits", library.bitness);
  io("files", library.files);
  io("searched", library.search_steps);
  io("elsewhere", library.unsearched_directories);
}

template <typename Io>
void visit_fields(Io& io, Snapshot& snapshot) {
  Host& host = snapshot.host;
  io("identifying", snapshot.has_identifying_data);
  io("platform", host.platform);
  io("container", host.is_container);
  io("distributions", host.distribution_ids);
  io("gpus", host.gpus);
  io("module", host.kernel_driver);
  io("kernel", host.kernel);
  io("nodes", host.device_nodes);
  io("nvswitches", host.fabric.switch_count);
  io("fabric_manager", host.fabric.manager_state);
  io("fabric_manager_version", host.fabric.manager_version);
  io("runfile", host.installers.has_runfile);
  io("packages", host.installers.packages);
  io("toolkits", host.tools.toolkits);
  io("gcc", host.tools.gcc_version);
  io("empty_cuda_home", host.tools.invalid_cuda_home);
  io("job_variables", snapshot.job_variables);
}

// These are top-level fields too, and are written last.
template <typename Io>
void visit_fields(Io& io, RecordedSystem& system) {
  io("elf_machine", system.platform.elf_machine);
  io("bits", system.platform.bitness);
  io("library_path", system.library_path);
  io("libraries", system.libraries);
}

template <typename T>
constexpr bool k_is_list = requires(T list) { list.emplace_back(); };
template <typename T>
constexpr bool k_is_optional = requires(T value) { value.has_value(); };
template <typename T>
constexpr bool k_is_json_native =
    std::is_arithmetic_v<T> || std::is_same_v<T, std::string> || std::is_same_v<T, Environment>;

struct SnapshotWriter {
  Json object = Json::object();

  template <typename T>
  static Json write(T& value) {
    if constexpr (k_is_json_native<T>) {
      return value;
    } else if constexpr (std::is_same_v<T, ToolkitLayout>) {
      return to_string(value);
    } else if constexpr (std::is_enum_v<T>) {
      return get_enumerator_names(value).at(static_cast<size_t>(value));
    } else if constexpr (std::is_same_v<T, Version>) {
      return value.str();
    } else if constexpr (std::is_same_v<T, Arch>) {
      return value.to_string();
    } else if constexpr (k_is_optional<T>) {
      return value ? write(*value) : Json();
    } else if constexpr (k_is_list<T>) {
      Json list = Json::array();
      for (auto& item : value) {
        list.push_back(write(item));
      }
      return list;
    } else {
      SnapshotWriter writer;
      visit_fields(writer, value);
      return std::move(writer.object);
    }
  }

  template <typename T>
  void operator()(const char* key, T& value) {
    T default_value{};
    if (Json json = write(value); json != write(default_value)) {
      object[key] = std::move(json);
    }
  }
};

struct SnapshotReader {
  const Json& object;

  template <typename T>
  static T require_value(std::optional<T> value, const Json& json) {
    if (!value) {
      throw Error("it is a damaged snapshot: '{}' is not a valid value", json.get<std::string>());
    }
    return *value;
  }

  template <typename T>
  static std::optional<T> parse_enumerator(const std::string& name) {
    const auto names = get_enumerator_names(T{});
    for (size_t i = 0; i < names.size(); ++i) {
      if (name == names[i]) {
        return static_cast<T>(i);
      }
    }
    return std::nullopt;
  }

  template <typename T>
  static void read(const Json& json, T& value) {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      const double number = json.is_number() ? json.get<double>() : -1;
      if (number < 0 || number > std::numeric_limits<T>::max() || number != std::floor(number)) {
        throw Error("it is a damaged snapshot: expected a small non-negative integer, got {}",
                    json.is_number() ? json.dump() : json.type_name());
      }
      json.get_to(value);
    } else if constexpr (k_is_json_native<T>) {
      json.get_to(value);
    } else if constexpr (std::is_same_v<T, ToolkitLayout>) {
      value = parse_toolkit_layout(json.get<std::string>());
    } else if constexpr (std::is_enum_v<T>) {
      value = require_value(parse_enumerator<T>(json.get<std::string>()), json);
    } else if constexpr (std::is_same_v<T, Version>) {
      value = require_value(Version::parse(json.get<std::string>()), json);
    } else if constexpr (std::is_same_v<T, Arch>) {
      value = require_value(Arch::parse(get_text_after(json.get<std::string>(), "_")), json);
    } else if constexpr (k_is_optional<T>) {
      read(json, value.emplace());
    } else if constexpr (k_is_list<T>) {
      constexpr size_t k_max_list_size = 4096;
      if (json.size() > k_max_list_size) {
        throw Error("one of its lists is longer than the limit of {}", k_max_list_size);
      }
      for (const Json& item : json.get_ref<const Json::array_t&>()) {
        read(item, value.emplace_back());
      }
    } else {
      if (!json.is_object()) {
        throw Error("it is a damaged snapshot: expected an object, got {}", json.type_name());
      }
      SnapshotReader reader{json};
      visit_fields(reader, value);
    }
  }

  template <typename T>
  void operator()(const char* key, T& value) {
    if (const auto member = object.find(key); member != object.end() && !member->is_null()) {
      read(*member, value);
    }
  }
};

// Copying a Json value is recursive, so the depth is checked before parsing to prevent a stack overflow.
Json parse_depth_limited_json(std::string_view text) {
  constexpr int k_max_depth = 32;
  int depth = 0;
  bool is_in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char character = text[i];
    if (character == '"') {
      is_in_string = !is_in_string;
    } else if (is_in_string) {
      if (character == '\\') {
        ++i; // Skip the escaped character.
      }
    } else if (character == '[' || character == '{') {
      ++depth;
    } else if (character == ']' || character == '}') {
      --depth;
    }
    if (depth > k_max_depth) {
      throw Error("it is nested more than {} deep", k_max_depth);
    }
  }
  return Json::parse(text);
}

Json parse_snapshot_json(std::string_view text) {
  Json json = parse_depth_limited_json(text);
  if (!json.is_object() || json.value("kind", "") != k_snapshot_kind) {
    throw Error("it is not a cuvet snapshot");
  }
  int schema = 0;
  SnapshotReader::read(json.at("schema"), schema);
  if (schema != k_snapshot_schema_version) {
    throw Error("its format is version {}, and this cuvet reads up to {}; use a newer cuvet", schema,
                k_snapshot_schema_version);
  }
  return json;
}

// Values that derive from data/ are not stored, here or for the driver, so newer tables apply to older snapshots.
std::shared_ptr<const RecordedSystem> deserialize_recorded_system(const Json& json) {
  auto system = std::make_shared<RecordedSystem>();
  SnapshotReader::read(json, *system);
  if (system->platform.bitness == 0 || system->find_recorded_library(k_libcuda_soname, system->platform) == nullptr) {
    throw Error("it is a damaged snapshot: it has no entry for libcuda");
  }
  for (RecordedLibrary& library : system->libraries) {
    for (RecordedFile& file : library.files) {
      file.binary.kind = FileKind::library;
      file.binary.linkage.soname = library.name;
      file.binary.library = find_library(library.name);
    }
  }
  return system;
}

// Null unless `text` has only the fields of a RecordedSystem. The caller then parses the whole file, and reports
// errors.
std::shared_ptr<const RecordedSystem> try_parse_recorded_system(std::string_view text) {
  try {
    const Json json = parse_depth_limited_json(text);
    const size_t expected_key_count = 3 + json.count("library_path");
    return json.size() == expected_key_count ? deserialize_recorded_system(json) : nullptr;
  } catch (const std::exception&) {
    return nullptr;
  }
}

} // namespace

std::string serialize_snapshot(const Snapshot& snapshot) {
  Snapshot copy = snapshot;
  SnapshotWriter writer{{{"kind", k_snapshot_kind}, {"schema", k_snapshot_schema_version}}};
  RecordedSystem system = *snapshot.recorded_system;
  visit_fields(writer, copy);
  visit_fields(writer, system);

  // One line for each GPU, toolkit and library keeps the file short, and easy to review before it is shared.
  const auto dump_compact = [](const Json& json) { return json.dump(-1, ' ', true, Json::error_handler_t::replace); };
  std::vector<std::string> members;
  for (const auto& [key, value] : writer.object.items()) {
    std::vector<std::string> items;
    if (value.is_array() && value.front().is_object()) {
      std::ranges::transform(value, std::back_inserter(items), dump_compact);
    }
    members.push_back(
        format("  \"{}\": {}", key,
               items.empty() ? dump_compact(value) : format("[\n    {}\n  ]", join_strings(items, ",\n    "))));
  }
  return format("{{\n{}\n}}\n", join_strings(members, ",\n"));
}

Snapshot parse_snapshot(std::string_view text, RecordedSystemCache& system_cache) {
  try {
    // serialize_snapshot writes the RecordedSystem last, so that part can be cached. A reformatted file is parsed
    // whole.
    const size_t system_offset = text.find(",\n  \"elf_machine\": ");
    const std::string host_text =
        system_offset == std::string_view::npos ? "" : format("{}}}", text.substr(0, system_offset));
    Snapshot snapshot;
    if (!host_text.empty()) {
      const std::string system_text = format("{{{}", text.substr(system_offset + 1));
      snapshot.recorded_system = system_cache.get(system_text, [&] { return try_parse_recorded_system(system_text); });
    }
    const Json json = parse_snapshot_json(snapshot.recorded_system ? host_text : text);
    SnapshotReader::read(json, snapshot);
    if (auto& kernel_driver = snapshot.host.kernel_driver) {
      kernel_driver = kernel_driver->version ? Driver::make_for_version(*kernel_driver->version)
                                             : Driver::make_for_cuda(kernel_driver->cuda_version);
    }
    if (!snapshot.recorded_system) {
      snapshot.recorded_system = deserialize_recorded_system(json);
    }
    return snapshot;
  } catch (const Json::exception& error) {
    throw Error("it is damaged, or not a cuvet snapshot: {}", get_text_after(error.what(), "] "));
  }
}

} // namespace cuvet
