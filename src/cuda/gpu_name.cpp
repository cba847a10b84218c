#include "cuda/gpu_name.hpp"

#include "cuda/driver.hpp"
#include "cuda/driver_version.hpp"
#include "util/algorithms.hpp"
#include "util/csv_table.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <array>
#include <span>

namespace cuvet {
namespace {

using namespace std::string_view_literals;
using GpuNameTokens = std::vector<std::string>;
using GpuMatches = std::vector<const GpuInfo*>;

// The first two brands do not distinguish GPUs. The others do: a Quadro RTX 6000 is not an RTX 6000 Ada.
constexpr std::array k_gpu_brands = {"nvidia"sv, "geforce"sv, "tesla"sv, "quadro"sv, "jetson"sv};
constexpr auto k_ignored_gpu_brands = std::span(k_gpu_brands).first(2);

GpuNameTokens tokenize_gpu_name(std::string_view gpu_name) {
  const std::string lowercase_name = to_lowercase(gpu_name);
  const auto parts = split_nonempty(lowercase_name, " \t-_");
  return {parts.begin(), parts.end()};
}

// A key has no separators, so "rtx4090" and "RTX 4090" have the same key.
std::string make_gpu_name_key(const GpuNameTokens& tokens, std::span<const std::string_view> brands) {
  std::string key = join_strings(tokens, "");
  for (const std::string_view brand : brands) {
    if (key.starts_with(brand)) {
      key.erase(0, brand.size());
    }
  }
  return key;
}

// Whether `key` is the concatenation of consecutive `tokens`: "h100" and "4090" match, "h10" does not.
bool matches_token_sequence(std::string_view key, const GpuNameTokens& tokens) {
  for (size_t start_index = 0; start_index < tokens.size(); ++start_index) {
    std::string_view remaining = key;
    for (size_t i = start_index; i < tokens.size() && remaining.starts_with(tokens[i]); ++i) {
      remaining.remove_prefix(tokens[i].size());
      if (remaining.empty()) {
        return true;
      }
    }
  }
  return false;
}

GpuMatches find_matching_gpus(const GpuNameTokens& query_tokens) {
  const std::string full_key = make_gpu_name_key(query_tokens, k_ignored_gpu_brands);
  const std::string short_key = make_gpu_name_key(query_tokens, k_gpu_brands);
  if (short_key.empty()) {
    return {};
  }
  GpuMatches exact_matches;
  GpuMatches partial_matches;
  for (const GpuInfo& gpu : get_known_gpus()) {
    // Avoid tokenizing names that lack the query's last digit.
    if (is_digit(short_key.back()) && gpu.name.find(short_key.back()) == std::string_view::npos) {
      continue;
    }
    const GpuNameTokens tokens = tokenize_gpu_name(gpu.name);
    if (make_gpu_name_key(tokens, k_ignored_gpu_brands) == full_key) {
      exact_matches.push_back(&gpu);
    } else if (matches_token_sequence(short_key, tokens)) {
      partial_matches.push_back(&gpu);
    }
  }
  return exact_matches.empty() ? partial_matches : exact_matches;
}

// The text of `token` after its leading number; all of `token` if it starts with none.
std::string_view get_number_suffix(std::string_view token) {
  return token.substr(std::min(token.size(), token.find_first_not_of("0123456789")));
}

bool is_memory_unit(std::string_view token) { return contains_value(std::array{"g"sv, "gb"sv, "gib"sv}, token); }

// Vendors spell memory sizes, MIG profiles ("1g.5gb") and form factors in more ways than the table lists.
bool is_memory_or_form_factor(std::string_view token) {
  constexpr std::array k_form_factors = {"pcie"sv, "gpu"sv,  "mobile"sv, "laptop"sv, "mig"sv,   "hgx"sv,
                                         "dgx"sv,  "with"sv, "max"sv,    "q"sv,      "design"sv};
  return is_memory_unit(get_number_suffix(token)) || (is_digit(token.front()) && contains(token, "gb")) ||
         token.starts_with("sxm") || token.starts_with("hbm") || token.starts_with("nvl") ||
         contains_value(k_form_factors, token);
}

GpuNameTokens remove_memory_and_form_factor(const GpuNameTokens& tokens) {
  constexpr size_t k_max_memory_digit_count = 3;
  GpuNameTokens model_tokens;
  for (size_t index = 0; index < tokens.size(); ++index) {
    const std::string& token = tokens[index];
    const bool is_memory_size = index > 0 && index + 1 < tokens.size() && is_memory_unit(tokens[index + 1]) &&
                                token.size() <= k_max_memory_digit_count && parse_number(token);
    if (!is_memory_size && !is_memory_or_form_factor(token)) {
      model_tokens.push_back(token);
    }
  }
  return model_tokens;
}

// A vGPU type is "[GRID] BOARD[-MIG slice count]-<memory><series>", such as "A10-24Q" or "GRID A100D-1-10C". BOARD may
// have a suffix for its variant.
GpuMatches find_vgpu_boards(GpuNameTokens tokens) {
  constexpr std::array k_series = {"a"sv, "b"sv, "c"sv, "q"sv, "cme"sv};
  if (tokens.size() < 2 || !is_digit(tokens.back().front()) ||
      !contains_value(k_series, get_number_suffix(tokens.back()))) {
    return {};
  }
  tokens.pop_back();
  if (tokens.size() > 1 && tokens.back().size() == 1) {
    tokens.pop_back();
  }
  const bool has_grid_brand = std::erase(tokens, "grid") > 0;
  std::string board = join_strings(tokens, "");
  if (has_grid_brand && board.starts_with("rtx")) {
    board.insert(0, "quadro"); // Later RTX boards have the brand NVIDIA.
  }
  GpuMatches matches = find_matching_gpus({board});
  if (matches.empty()) {
    matches = find_matching_gpus({board.substr(0, board.find_last_of("0123456789") + 1)});
  }
  return matches;
}

// A bare number that is not a compute capability or a model number may be a version, or an architecture without "sm_".
void reject_ambiguous_number(std::string_view text) {
  const std::optional<Version> number = Version::parse(text);
  if (!number) {
    return;
  }
  const int major = number->get_major();
  const Arch capability = Arch::convert_capability(*number);
  const bool has_capability_form =
      number->has_minor() && number->get_minor() < 10 && split_string(text, ".").size() == 2;
  if (has_capability_form ? find_arch(capability) != nullptr
                          : !number->has_minor() && major > get_newest_known_driver().get_major()) {
    return;
  }
  std::vector<std::string> meanings;
  if (!number->has_minor() && find_arch(Arch{major}) != nullptr) {
    meanings.push_back(format("an architecture ('sm_{}')", major));
  } else if (has_capability_form && capability > get_known_archs().back().arch) {
    meanings.push_back(format("a compute capability that no known GPU has ('{}')", capability.to_string()));
  }
  if (major >= k_min_driver_major) {
    meanings.push_back(format("a driver version ('H100, driver {}')", text));
  } else if (major <= get_newest_plausible_cuda_major()) {
    meanings.push_back(format("a CUDA version ('H100, cuda {}')", text));
  }
  if (const GpuMatches matches = find_matching_gpus({std::string(text)}); !matches.empty()) {
    meanings.push_back(format("a model number ('{}')", matches.front()->name));
  }
  if (meanings.empty()) {
    throw Error("'{}' is not a GPU or a known compute capability. Write it like 'RTX 4090', 'sm_89' or '8.9'", text);
  }
  throw Error("'{}' is ambiguous: it could be {}", text, join_strings(meanings, ", or "));
}

std::vector<std::string> select_closest_names(std::vector<std::pair<size_t, std::string>> scored_names) {
  constexpr size_t k_max_suggestion_count = 4;
  std::ranges::stable_sort(scored_names, {}, [](const auto& entry) { return entry.first; });
  std::vector<std::string> names;
  for (const auto& [distance, gpu_name] : scored_names) {
    if (names.size() < k_max_suggestion_count && distance <= scored_names.front().first + 1) {
      append_unique(names, gpu_name);
    }
  }
  return names;
}

[[noreturn]] void throw_unknown_gpu_name(std::string_view query) {
  const std::string key = make_gpu_name_key(tokenize_gpu_name(query), k_gpu_brands);
  std::vector<std::pair<size_t, std::string>> scored_names;
  // Newest first, so that newer GPUs take precedence at equal distance.
  for (auto gpu = get_known_gpus().rbegin(); gpu != get_known_gpus().rend(); ++gpu) {
    scored_names.emplace_back(compute_edit_distance(key, make_gpu_name_key(tokenize_gpu_name(gpu->name), k_gpu_brands)),
                              gpu->name);
  }
  throw Error("no GPU is called '{}'. Did you mean {}? An architecture such as sm_90 works too", query,
              join_strings(select_closest_names(scored_names), ", "));
}

std::optional<Arch> parse_arch_alias(std::string_view key) {
  bool has_prefix = false;
  for (const std::string_view prefix : {"computecapability", "compute", "sm", "cc"}) {
    if (key.starts_with(prefix)) {
      key.remove_prefix(prefix.size());
      has_prefix = true;
    }
  }
  if (const auto capability = Version::parse(key);
      capability && capability->has_minor() && capability->get_minor() < 10) {
    return Arch::convert_capability(*capability);
  }
  const auto arch = has_prefix ? Arch::parse(key) : std::nullopt;
  return arch ? std::optional(Arch{arch->number}) : std::nullopt;
}

GpuModel make_gpu_model_for_arch(Arch arch) {
  // A number slightly above the tables may be a new GPU, but sm_900 is a typo.
  const int newest_number = get_known_archs().back().arch.number;
  if (find_arch(arch) == nullptr && (arch.number < newest_number || arch.number > 2 * newest_number)) {
    std::vector<std::pair<size_t, std::string>> scored_names;
    for (const ArchInfo& info : get_known_archs()) {
      scored_names.emplace_back(compute_edit_distance(arch.to_string(), info.arch.to_string()) * 2 +
                                    (info.arch.get_major() == arch.get_major() ? 0 : 2),
                                info.arch.to_string());
    }
    throw Error("no GPU has the architecture {}. Did you mean {}?", arch.to_string(),
                join_strings(select_closest_names(scored_names), ", "));
  }
  return {arch.to_string(), arch};
}

} // namespace

GpuModel resolve_gpu_name(std::string_view query) {
  reject_ambiguous_number(trim_whitespace(query));
  const GpuNameTokens tokens = tokenize_gpu_name(query);
  if (const auto arch = parse_arch_alias(join_strings(tokens, ""))) {
    return make_gpu_model_for_arch(*arch);
  }
  GpuMatches matches = find_matching_gpus(tokens);
  if (matches.empty()) {
    matches = find_vgpu_boards(tokens);
  }
  if (matches.empty()) {
    const GpuNameTokens model_tokens = remove_memory_and_form_factor(tokens);
    if (model_tokens.empty()) {
      throw Error("'{}' is a memory size, a form factor or a MIG profile, which several GPUs have. Add the GPU, as in "
                  "'A100 {}'",
                  query, query);
    }
    // Without its other tokens, "120 GB" would be a model number.
    reject_ambiguous_number(join_strings(model_tokens, " "));
    matches = find_matching_gpus(model_tokens);
  }
  if (matches.empty()) {
    throw_unknown_gpu_name(query);
  }

  std::ranges::stable_sort(matches, {}, [](const GpuInfo* gpu) { return gpu->name.size(); });
  std::vector<Arch> archs;
  std::vector<std::string> candidates;
  for (const GpuInfo* gpu : matches) {
    if (!contains_value(archs, gpu->arch)) {
      archs.push_back(gpu->arch);
      candidates.push_back(format("{} ({})", gpu->name, gpu->arch.to_string()));
    }
  }
  if (archs.size() > 1) {
    throw Error("'{}' could be {}. Give the full name or the architecture", query, join_strings(candidates, ", "));
  }
  return matches.front()->to_model();
}

std::vector<GpuModel> find_generation_models(std::string_view query) {
  GpuNameTokens tokens = tokenize_gpu_name(query);
  std::erase_if(tokens, [](std::string_view token) {
    return contains_value(std::array{"nvidia"sv, "generation"sv, "architecture"sv}, token);
  });
  std::string name = join_strings(tokens, "");
  if (name == "adalovelace" || name == "lovelace") {
    name = "ada";
  }
  if (name == "tesla") {
    throw Error("'{}' is ambiguous: it could be the brand ('Tesla T4'), or the first CUDA generation ('sm_13')", query);
  }
  std::vector<GpuModel> models;
  for (const ArchInfo& info : get_known_archs()) {
    const auto has_arch = [&](const GpuInfo& gpu) { return gpu.arch == info.arch; };
    if (to_lowercase(info.generation) == name && std::ranges::any_of(get_known_gpus(), has_arch)) {
      models.push_back({format("{} {}", info.generation, info.arch.to_string()), info.arch});
    }
  }
  return models;
}

std::optional<Arch> find_arch_by_chip(std::string_view chip) {
  const std::string base_chip = to_lowercase(chip.substr(0, chip.find_last_of("0123456789") + 1));
  std::vector<Arch> archs;
  for (CsvReader row(get_embedded_csv("gpus")); row.read_next_row();) {
    if (contains_value(split_nonempty(to_lowercase(row.get_text("chips"))), base_chip)) {
      append_unique(archs, Arch::convert_capability(row.get_version("cc")));
    }
  }
  return archs.size() == 1 ? std::optional(archs[0]) : std::nullopt;
}

} // namespace cuvet
