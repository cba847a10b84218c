#include "analysis/check/inspect_command.hpp"

#include "analysis/check/inputs/input_reader.hpp"
#include "analysis/check/result_summary.hpp"
#include "facts/host/target_spec.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/parallel.hpp"

#include <array>

namespace cuvet {
namespace {

std::string format_file_kind(FileKind kind) {
  constexpr std::array k_names = {"program", "library", "object", "archive", "fatbin", "cubin", "ptx", "other"};
  return k_names.at(std::min(static_cast<size_t>(kind), k_names.size() - 1));
}

CodeSummary summarize_fatbin_entry(const FatbinEntry& image) {
  return {.kind = std::array{"cubin", "ptx", "lto", "unknown"}.at(static_cast<size_t>(image.kind)),
          .arch = image.get_arch_name(),
          .ptx_version = image.ptx_version.str(),
          .compression = std::array{"none", "lz4", "zstd"}.at(static_cast<size_t>(image.compression)),
          .images = 1,
          .bytes = image.get_stored_size(),
          .unpacked_bytes = image.uncompressed_size};
}

std::vector<CodeSummary> summarize_architectures(const Binary& binary) {
  std::map<std::tuple<ImageKind, Arch, Version, Compression>, CodeSummary> totals;
  for (const Module& module : binary.modules) {
    for (const FatbinEntry& image : module.images) {
      CodeSummary& total = totals[{image.kind, image.arch, image.ptx_version, image.compression}];
      if (total.images == 0) {
        total = summarize_fatbin_entry(image);
      } else {
        ++total.images;
        total.bytes += image.get_stored_size();
        total.unpacked_bytes += image.uncompressed_size;
      }
    }
  }
  std::vector<CodeSummary> rows;
  std::ranges::transform(totals, std::back_inserter(rows), [](const auto& entry) { return entry.second; });
  return rows;
}

std::vector<ModuleListing> collect_module_listings(BinaryCache& binary_cache, const std::string& path,
                                                   bool with_kernels) {
  const std::vector<Module>& modules = binary_cache.read(path).modules;
  std::vector<ModuleListing> listings(modules.size());
  run_in_parallel(modules.size(), [&](size_t index) {
    ModuleListing& listing = listings[index];
    listing = {binary_cache.find_module_source(path, modules[index]), modules[index].role == ModuleRole::relocatable};
    std::ranges::transform(modules[index].images, std::back_inserter(listing.images), summarize_fatbin_entry);
    if (with_kernels) {
      const ModuleContent& content = binary_cache.get_module_content(path, modules[index]);
      if (!content.parse_error.empty()) {
        throw Error("{}", content.parse_error);
      }
      std::ranges::transform(content.kernels, std::back_inserter(listing.kernels), demangle_symbol);
    }
  });
  return listings;
}

// Uses the rules of `check`, so that the two commands cannot disagree.
void add_supported_gpus(AnalysisContext& context, Inspection& inspection) {
  for (const ArchInfo& info : get_known_archs()) {
    const TargetConfig target_config = TargetConfig::create(make_host_with_gpu({info.arch.to_string(), info.arch}), {});
    const Result result = std::move(context.evaluate({inspection.path}, target_config).front().result);
    if (info.is_renamed || (result.verdict != Verdict::runs && result.verdict != Verdict::partial)) {
      continue;
    }
    const bool from_ptx =
        std::ranges::any_of(result.code, [](const ChosenCode& code) { return code.image.starts_with("compute_"); });
    inspection.gpus.push_back(
        {info.arch.to_string(), std::string(info.generation), result.verdict, from_ptx, result.min_driver});
    const auto driver = Version::parse(result.min_driver);
    if (driver && (inspection.min_driver.empty() || driver < Version::parse(inspection.min_driver))) {
      inspection.min_driver = result.min_driver;
    }
  }
}

Inspection inspect_file(AnalysisContext& context, const std::string& path, const InspectRequest& request) {
  const Binary& binary = context.get_binary_cache().read(path);
  const Process process = context.resolve_dependencies({path}, TargetConfig::create({.is_synthetic = true}, {}));
  Inspection inspection{.path = path,
                        .kind = format_file_kind(binary.kind),
                        .machine = binary.platform.bitness != 0 ? binary.platform.to_string() : "",
                        .uses_cuda = process.uses_cuda,
                        .toolkit = context.get_binary_cache().find_toolkit_version(path).value_or(Version()).str(),
                        .runtime = binary.runtime_version.value_or(Version()).str(),
                        .architectures = summarize_architectures(binary),
                        .opens = binary.dlopen_names};
  std::ranges::copy_if(binary.linkage.needed, std::back_inserter(inspection.needs),
                       [](const std::string& name) { return find_library(name) != nullptr; });
  if (binary.contains_runtime) {
    inspection.opens.emplace_back(k_libcuda_soname);
  }
  if (process.needs_driver) {
    add_supported_gpus(context, inspection);
  }
  if (request.modules || request.kernels) {
    inspection.modules = collect_module_listings(context.get_binary_cache(), path, request.kernels);
  }
  return inspection;
}

std::string describe_unreadable_binary(const Binary& binary, bool is_explicit_path) {
  if (!binary.unsupported_container.empty()) {
    return format("it contains device code in {}, which cuvet cannot read", binary.unsupported_container);
  }
  if (binary.kind == FileKind::unsupported && is_explicit_path) {
    return format("it is {}, a format that cuvet does not read", binary.format_name);
  }
  return binary.parse_error;
}

/// One row of the report, before it is known whether it is listed.
struct InspectionEntry {
  std::string path;
  bool is_explicit_path = false;
  std::string read_error;
  const NestedInput* nested_input = nullptr;
  std::optional<Inspection> inspection;
};

std::vector<InspectionEntry> list_inspection_entries(BinaryCache& binary_cache, const std::vector<Input>& inputs) {
  std::vector<InspectionEntry> entries;
  for (const Input& input : inputs) {
    for (const NestedInput& nested_input : input.nested_inputs) {
      entries.push_back({.path = nested_input.path, .nested_input = &nested_input});
    }
    for (const std::string& path : input.file_paths) {
      entries.push_back({.path = path, .is_explicit_path = !input.reader->is_collection()});
      input.ledger->mark_evaluated(path);
    }
    for (const UnreadableFile& file : input.ledger->list_unreadable(binary_cache)) {
      entries.push_back({.path = file.path, .read_error = file.error});
    }
  }
  return entries;
}

void inspect_entry(AnalysisContext& context, const InspectRequest& request, InspectionEntry& entry) {
  try {
    const Binary& binary = context.get_binary_cache().read(entry.path);
    entry.read_error = describe_unreadable_binary(binary, entry.is_explicit_path);
    if (entry.read_error.empty() || !binary.modules.empty()) {
      entry.inspection = inspect_file(context, entry.path, request);
    }
  } catch (const Error& error) {
    entry.read_error = error.what();
  }
}

void inspect_paths(AnalysisContext& context, const std::vector<std::string>& paths, const InspectRequest& request,
                   InspectReport& report);

void inspect_mounted_input(const MountedInput& mounted, const InspectRequest& request, InspectReport& report) {
  const size_t first_index = report.files.size();
  inspect_paths(mounted.context, {mounted.root_path}, request, report);
  if (mounted.container != nullptr) {
    for (size_t index = first_index; index < report.files.size(); ++index) {
      report.files[index].path.insert(0, mounted.container->name + ":");
    }
  }
  for (const UnreadableFile& member : mounted.rejected_members) {
    report.findings.push_back(make_unreadable_input_finding(member.path, member.error));
  }
}

void inspect_paths(AnalysisContext& context, const std::vector<std::string>& paths, const InspectRequest& request,
                   InspectReport& report) {
  const std::vector<Input> inputs = read_inputs(context, paths, {});
  std::vector<InspectionEntry> entries = list_inspection_entries(context.get_binary_cache(), inputs);
  for (const Input& input : inputs) {
    append_all(report.skipped, input.ledger->list_skipped());
  }
  run_in_parallel(entries.size(), [&](size_t index) {
    if (entries[index].nested_input == nullptr && entries[index].read_error.empty()) {
      inspect_entry(context, request, entries[index]);
    }
  });

  for (InspectionEntry& entry : entries) {
    if (entry.nested_input != nullptr) {
      try {
        mount_nested_input(context, *entry.nested_input,
                           [&](const MountedInput& mounted) { inspect_mounted_input(mounted, request, report); });
      } catch (const Error& error) {
        entry.read_error = error.what();
      }
    }
    if (!entry.read_error.empty()) {
      report.findings.push_back(make_unreadable_input_finding(entry.path, entry.read_error));
    }
    if (entry.inspection && (entry.is_explicit_path || entry.inspection->uses_cuda)) {
      report.files.push_back(std::move(*entry.inspection));
    }
  }
}

} // namespace

InspectReport run_inspect(const InspectRequest& request) {
  if (request.paths.empty()) {
    throw Error("nothing to inspect: give a program, a library, a directory, a package or an image");
  }
  AnalysisContext context(request.root, request.on_progress);
  InspectReport report;
  inspect_paths(context, request.paths, request, report);
  finalize_skipped_inputs(report.findings, report.skipped);
  return report;
}

} // namespace cuvet
