#include "readers.hpp"

#include "analysis/check/check_host.hpp"
#include "analysis/check/check_paths.hpp"
#include "analysis/explain/explain.hpp"
#include "analysis/live/probe_report.hpp"
#include "analysis/migrate/build_usage.hpp"
#include "cuvet/build.hpp"
#include "facts/binary/binary_reader.hpp"
#include "facts/binary/module_content.hpp"
#include "facts/host/target_spec.hpp"
#include "facts/loader/ld_cache.hpp"
#include "facts/package/archives.hpp"
#include "facts/snapshot/snapshot_facts.hpp"
#include "helpers/log_format.hpp"
#include "output/html.hpp"
#include "output/markdown.hpp"
#include "output/reports/reports.hpp"
#include "output/text.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/fs/archive_file_system.hpp"
#include "util/os/atomic_write.hpp"
#include "util/strings.hpp"

#include <array>
#include <filesystem>
#include <fstream>

namespace cuvet::fuzz {
namespace {

void require_invariant(bool condition, std::string_view description) {
  if (!condition) {
    throw std::logic_error(std::string(description));
  }
}

template <typename AnyReport>
void render_all_formats(const AnyReport& report) {
  const std::string text = render_text(make_document(report, {.is_verbose = true}), {.wrap_width = 80});
  require_invariant(!contains(text, "\033"), "text without color has no escape sequence");
  const Document page = make_document(report, {.layout = DocumentLayout::page, .is_verbose = true});
  render_markdown(page);
  require_invariant(!contains(render_html(page), "<script"), "HTML has no script element");
  to_json(report);
}

struct InputFile {
  std::string path;
  std::string_view content;
};

// `bytes` holds several files, in the format of `head -v`.
std::vector<InputFile> split_input_files(std::string_view bytes) {
  constexpr size_t k_max_files = 16;
  std::vector<InputFile> files;
  while (bytes.starts_with("==> ") && contains(bytes, " <==\n") && files.size() < k_max_files) {
    const std::string_view path = bytes.substr(4, bytes.find(" <==\n") - 4);
    bytes = get_text_after(bytes, " <==\n");
    const std::string_view content = bytes.substr(0, bytes.find("\n==> "));
    bytes.remove_prefix(std::min(bytes.size(), content.size() + 1));
    const auto is_path_character = [](char c) { return is_letter(c) || is_digit(c) || contains("/._-+", {&c, 1}); };
    if (std::ranges::all_of(path, is_path_character) && !contains(path, "..")) {
      files.push_back({format("/in/{}", path), content});
    }
  }
  return files;
}

// Each file is a separate allocation, so that AddressSanitizer detects a read past its end.
class HeapStore final : public ContentStore {
public:
  std::vector<std::vector<char>> contents;

  MappedFile map(uint64_t index, uint64_t size) const override {
    return {Bytes(std::string_view(contents[index].data(), size))};
  }
};

std::shared_ptr<ArchiveFileSystem> make_memory_file_system(const std::vector<InputFile>& files) {
  const auto store = std::make_shared<HeapStore>();
  ArchiveListing listing{{{.path = "/in", .type = FileType::directory}}, store};
  for (const auto& [path, content] : files) {
    listing.members.push_back(
        {.path = path, .size = content.size(), .store = store.get(), .offset = store->contents.size()});
    store->contents.emplace_back(content.begin(), content.end());
  }
  auto file_system = std::make_shared<ArchiveFileSystem>();
  file_system->add(std::move(listing));
  return file_system;
}

void check_files(const std::vector<InputFile>& files, const std::string& path) {
  static const TargetSet k_targets{.groups = {{TargetConfig::create(parse_target_spec("H100, driver 550"), {})}}};
  AnalysisContext context(make_memory_file_system(files), {std::make_shared<ProgressTracker>(ProgressObserver())});
  const Report report = check_paths(context, {path}, k_targets);
  require_invariant(report.results.size() == 1, "each path has a result");
  render_all_formats(report);
}

void fuzz_binary_file(std::string_view bytes) {
  const Bytes file(bytes);
  for (const Module& module : read_binary({file}, "file").modules) {
    for (const std::string& kernel : read_module_content(file, module).kernels) {
      truncate_function_name(demangle_symbol(kernel));
    }
    require_invariant(
        std::ranges::all_of(module.images,
                            [&](const FatbinEntry& image) { return file.contains_range(image.offset, image.size); }),
        "each fatbin entry is within the bounds of its file");
    try {
      read_module_toolkit(file, module);
    } catch (const Error&) {
      continue; // `cuvet inspect` reports this as an unreadable file.
    }
  }
  check_files({{"/in/file", bytes}}, "/in/file");
}

void fuzz_package(std::string_view bytes) {
  const auto files = split_input_files(bytes);
  check_files(files, files.size() == 1 ? files[0].path : "/in");
}

// The prefixes select the parser, so that mutations of the rest stay within it.
void fuzz_debian_package(std::string_view bytes) {
  const std::string_view magic = "!<arch>\n";
  const std::string package = bytes.starts_with(magic) ? std::string(bytes) : std::string(magic).append(bytes);
  check_files({{"/in/package.deb", package}}, "/in/package.deb");
}

void fuzz_pyinstaller_program(std::string_view bytes) {
  std::string program("\177ELF\2\1\1");
  program.resize(64);
  program[16] = 2; // ET_EXEC
  program.append(bytes);
  check_files({{"/in/program", program}}, "/in");
}

// In a directory, the file is classified by its decompressed head before it is mounted.
void fuzz_container_file(std::string_view bytes) {
  should_extract_member("file", bytes.substr(0, k_member_head_size));
  check_files({{"/in/file", bytes}}, "/in");
}

void fuzz_loader_cache(std::string_view bytes) {
  static const BinaryPlatform k_platform =
      *read_elf_platform(make_real_file_system()->map("/bin/true", AccessPattern::sequential).bytes);
  for (const std::string_view name : {"", "libcuda.so.1"}) {
    for (const LdCacheEntry& entry : find_ld_cache_entries(bytes, name, k_platform)) {
      require_invariant(contains(bytes, entry.path) && contains(bytes, entry.hwcaps_subdirectory),
                        "the strings of each entry come from ld.so.cache");
    }
  }
}

void fuzz_target_spec(std::string_view bytes) {
  try {
    const Host host = parse_target_spec(bytes);
    require_invariant(host.gpus.size() == 1 && host.gpus[0].model.arch && host.kernel_driver,
                      "a target has a GPU and a driver");
  } catch (const Error& error) {
    require_invariant(contains(error.what(), "--target"), "the error message names --target");
  }
}

void fuzz_snapshot(std::string_view bytes) {
  RecordedSystemCache system_cache;
  std::shared_ptr<Snapshot> snapshot;
  try {
    snapshot = std::make_shared<Snapshot>(parse_snapshot(bytes, system_cache));
  } catch (const Error&) {
    return;
  }
  const std::string serialized = serialize_snapshot(*snapshot);
  require_invariant(serialize_snapshot(parse_snapshot(serialized, system_cache)) == serialized,
                    "a snapshot round-trips through serialization");
  require_invariant(compare_snapshots(*snapshot, *snapshot).empty(), "a snapshot does not differ from itself");
  AnalysisContext context(make_memory_file_system({}), {std::make_shared<ProgressTracker>(ProgressObserver())});
  render_all_formats(diagnose_hosts(context, {.groups = {make_snapshot_target(snapshot, /*job_variables=*/true)}}));
}

void fuzz_build_files(std::string_view bytes) {
  const TemporaryDirectory directory;
  const std::filesystem::path root = directory.get_path();
  std::error_code ignored_error;
  for (const auto& [path, content] : split_input_files(bytes)) {
    const auto file = root / path.substr(1);
    std::filesystem::create_directories(file.parent_path(), ignored_error);
    std::ofstream(file, std::ios::binary) << content;
  }
  std::filesystem::create_directories(root / "in");
  const auto report = build({.path = "/in", .cuda = "12.4", .on = {.targets = {"T4"}, .root = root}});
  if (report) {
    render_all_formats(*report);
  } else {
    require_invariant(contains(report.error(), "found no"), report.error());
  }
}

void fuzz_migration(std::string_view bytes) {
  using namespace migration;
  for (std::string_view remaining = bytes; !remaining.empty();) {
    const size_t length = lex_token(remaining).length;
    require_invariant(length > 0 && length <= remaining.size(), "each token has 1 to remaining.size() bytes");
    remaining.remove_prefix(length);
  }
  const Version toolkit(13, 0);
  const auto files = make_memory_file_system(split_input_files(bytes));
  const migration::FileListing listing = list_input_files(*files, {"/in"});
  const BuildUsage build_usage = collect_build_usage(*files, listing, toolkit);
  const CodeBase code(*files, listing, build_usage.include_directories, toolkit);
  MigrationPlan plan = plan_source_patches(*files, code);
  append_all(plan.patches, plan_build_patches(*files, listing, build_usage, code).patches);
  for (const migration::FilePatch& patch : plan.patches) {
    size_t previous_end = 0;
    for (const TextEdit& edit : patch.edits) {
      require_invariant(previous_end <= edit.begin && edit.begin <= edit.end &&
                            edit.end <= patch.original_content.size(),
                        "edits are sorted, disjoint and within the file");
      previous_end = edit.end;
    }
    require_invariant(patch.format_diff("file").empty() == (patch.apply() == patch.original_content),
                      "the diff is empty only if the content is unchanged");
  }
}

void fuzz_logs(std::string_view bytes) {
  try {
    render_all_formats(ExplainReport{explain_text(bytes)});
  } catch (const Error& error) {
    require_invariant(contains(error.what(), "UTF-16"), error.what());
  }
  const trace_log::LogHeader header{.record_offsets = {sizeof header}};
  parse_trace(Bytes(std::string(reinterpret_cast<const char*>(&header), sizeof header).append(bytes)));
  AnalysisContext context(make_memory_file_system({}), {std::make_shared<ProgressTracker>(ProgressObserver())});
  build_probe_report(context, {}, {.gpus = {parse_probe_log({std::string(bytes), ExitStatus()}, k_driver_time_limit)}});
}

} // namespace

std::span<const FuzzTarget> get_fuzz_targets() {
  // Targets that share a function differ in their seed corpus, so that each file format gets its own run.
  static constexpr std::array k_fuzz_targets = {
      FuzzTarget{"fatbin", fuzz_binary_file},       FuzzTarget{"ptx", fuzz_binary_file},
      FuzzTarget{"program", fuzz_binary_file},      FuzzTarget{"package", fuzz_package},
      FuzzTarget{"cache", fuzz_loader_cache},       FuzzTarget{"target", fuzz_target_spec},
      FuzzTarget{"snapshot", fuzz_snapshot},        FuzzTarget{"build", fuzz_build_files},
      FuzzTarget{"source", fuzz_migration},         FuzzTarget{"log", fuzz_logs},
      FuzzTarget{"deb", fuzz_debian_package},       FuzzTarget{"pyinstaller", fuzz_pyinstaller_program},
      FuzzTarget{"container", fuzz_container_file}, FuzzTarget{"squashfs", fuzz_container_file},
  };
  return k_fuzz_targets;
}

} // namespace cuvet::fuzz
