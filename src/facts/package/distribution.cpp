#include "facts/package/distribution.hpp"

#include "util/algorithms.hpp"
#include "util/fs/path.hpp"
#include "util/json.hpp"
#include "util/strings.hpp"

#include <array>

namespace cuvet {
namespace {

constexpr size_t k_max_record_size = size_t{64} << 20;

bool is_conda_record(std::string_view record) { return record.ends_with(".json"); }

// Each line of RECORD is "path,hash,size". The path is quoted if it contains a comma.
template <typename PathFilter>
std::vector<DistributionFile> read_record_files(const FileSystem& files, const Distribution& distribution,
                                                PathFilter should_include) {
  std::vector<DistributionFile> record_files;
  const std::string text = files.read_or_empty(join_path(distribution.record_path, "RECORD"), k_max_record_size);
  for (const std::string_view line : split_nonempty(text, "\r\n")) {
    const size_t size_comma_index = std::min(line.rfind(','), line.size());
    const size_t hash_comma_index = std::min(line.substr(0, size_comma_index).rfind(','), size_comma_index);
    const std::string_view path =
        line.starts_with('"') ? line.substr(1, hash_comma_index - 2) : line.substr(0, hash_comma_index);
    if (should_include(path) && !path.starts_with('/')) {
      record_files.push_back({join_path(distribution.base_directory, path),
                              std::string(line.substr(hash_comma_index, size_comma_index - hash_comma_index)),
                              parse_number(get_text_after(line.substr(size_comma_index), ",")).value_or(0)});
    }
  }
  return record_files;
}

// torch/version.py has "cuda = '12.4'", "cuda: Optional[str] = '12.4'" or "cuda = None".
std::optional<Version> read_torch_cuda_version(const FileSystem& files, const std::string& site_directory) {
  const std::string source = files.read_or_empty(join_path(site_directory, "torch/version.py"));
  for (const std::string_view line : split_nonempty(source, "\r\n")) {
    if (const auto tokens = split_nonempty(line, " :='\""); tokens.size() > 1 && tokens.front() == "cuda") {
      return Version::parse_prefix(tokens.back());
    }
  }
  return std::nullopt;
}

void read_dist_info(const FileSystem& files, Distribution& distribution) {
  constexpr size_t k_max_headers_size = size_t{256} << 10;
  const std::string metadata = files.read_or_empty(join_path(distribution.record_path, "METADATA"), k_max_headers_size);
  // The description follows the first empty line.
  const std::string_view headers =
      std::string_view(metadata).substr(0, std::min(metadata.find("\n\n"), metadata.find("\n\r\n")));
  for (const std::string_view line : split_nonempty(headers, "\r\n")) {
    if (to_lowercase(line.substr(0, line.find(':'))) == "requires-dist") {
      distribution.requirements.push_back(Requirement::parse(get_text_after(line, ":")));
    }
  }
  distribution.installer = trim_whitespace(files.read_or_empty(join_path(distribution.record_path, "INSTALLER")));
  distribution.files = read_record_files(files, distribution, has_native_file_name);
}

void read_conda_record(const FileSystem& files, Distribution& distribution) {
  auto members = parse_flat_json(files.read_or_empty(distribution.record_path, k_max_record_size));
  if (!members["name"].empty() && !members["version"].empty()) {
    distribution.name = normalize_package_name(members["name"][0]);
    distribution.version = members["version"][0];
  }
  std::ranges::transform(members["depends"], std::back_inserter(distribution.requirements), Requirement::parse);
  for (const std::string& path : members["files"]) {
    if (has_native_file_name(path)) {
      distribution.files.push_back({join_path(distribution.base_directory, path)});
    }
  }
}

std::optional<Version> infer_distribution_cuda_major(const Distribution& distribution) {
  if (const auto major = parse_cuda_major_from_name(distribution.name + "-" + distribution.version)) {
    return major;
  }
  if (distribution.provider != nullptr && distribution.provider->has_cuda_major_version) {
    return Version(Version::parse_prefix(distribution.version).value_or(Version()).get_major());
  }
  // From CUDA 13 on, NVIDIA's wheels have the major version in a directory name, not in the package name.
  if (distribution.is_nvidia() && !distribution.files.empty()) {
    return parse_cuda_major_from_name(
        get_file_name(get_parent_directory(get_parent_directory(distribution.files.back().path))));
  }
  const Requirement* runtime = distribution.find_library_requirement("libcudart.so");
  return runtime != nullptr ? runtime->infer_cuda_major() : std::nullopt;
}

} // namespace

// "torch-2.6.0.dist-info", or conda's "cuda-cudart-12.4.127-he02047a_2.json".
Distribution Distribution::parse_record_name(const std::string& record) {
  const bool is_conda = is_conda_record(record);
  std::string_view stem = get_file_name(record);
  stem = stem.substr(0, stem.rfind(is_conda ? '-' : '.'));
  const size_t dash_index = std::min(stem.rfind('-'), stem.size());
  Distribution distribution{.name = normalize_package_name(stem.substr(0, dash_index)),
                            .version = std::string(get_text_after(stem.substr(dash_index), "-")),
                            .record_path = record,
                            .base_directory = get_parent_directory(is_conda ? get_parent_directory(record) : record),
                            .installer = is_conda ? "conda" : ""};
  distribution.info = find_distribution_info(distribution.name);
  distribution.provider = find_provider(distribution.name);
  return distribution;
}

Distribution Distribution::read(const FileSystem& files, const std::string& record) {
  Distribution distribution = parse_record_name(record);
  if (is_conda_record(record)) {
    read_conda_record(files, distribution);
    distribution.info = find_distribution_info(distribution.name);
    distribution.provider = find_provider(distribution.name);
  } else {
    read_dist_info(files, distribution);
  }
  distribution.cuda_version = distribution.is_torch() ? read_torch_cuda_version(files, distribution.base_directory)
                                                      : infer_distribution_cuda_major(distribution);
  return distribution;
}

const Requirement* Distribution::find_requirement(std::string_view package_name) const {
  return find_first(requirements, [&](const Requirement& requirement) { return requirement.name == package_name; });
}

const Requirement* Distribution::find_library_requirement(std::string_view library) const {
  const Requirement* best_requirement = nullptr;
  for (const Requirement& requirement : requirements) {
    if (requirement.provider != nullptr && requirement.provider->provides(library) &&
        (best_requirement == nullptr || !best_requirement->provider->is_nvidia)) {
      best_requirement = &requirement;
    }
  }
  return best_requirement;
}

bool has_native_file_name(std::string_view path) {
  using namespace std::string_view_literals;
  constexpr std::array k_extensions = {".so"sv,    ".pyd"sv,    ".dll"sv, ".exe"sv, ".dylib"sv,
                                       ".cubin"sv, ".fatbin"sv, ".ptx"sv, ".a"sv,   ".bin"sv};
  const std::string_view name = get_file_name(path);
  const size_t dot_index = name.rfind('.');
  return dot_index == std::string_view::npos || contains_value(k_extensions, name.substr(dot_index)) ||
         contains(name, ".so.") || path.substr(0, path.size() - name.size()).ends_with("bin/");
}

bool contains_python_source_text(const FileSystem& files, const Distribution& distribution,
                                 const std::vector<std::string_view>& texts) {
  constexpr size_t k_max_source_size = size_t{1} << 20;
  auto sources = read_record_files(files, distribution, [](std::string_view path) { return path.ends_with(".py"); });
  // Search shallow files first: packages usually load their libraries near the top level.
  std::ranges::sort(sources, {}, [](const DistributionFile& file) { return std::ranges::count(file.path, '/'); });
  return std::ranges::any_of(sources, [&](const DistributionFile& file) {
    const std::string source = files.read_or_empty(file.path, k_max_source_size);
    return std::ranges::any_of(texts, [&](std::string_view text) { return contains(source, text); });
  });
}

} // namespace cuvet
