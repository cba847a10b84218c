#include "facts/snapshot/path_redactor.hpp"

#include "util/algorithms.hpp"
#include "util/csv_table.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"
#include "util/version.hpp"

#include <array>
#include <set>

namespace cuvet {
namespace {

constexpr std::string_view k_placeholder_prefix = "<name";
constexpr std::string_view k_decimal_digits = "0123456789";
constexpr std::string_view k_legacy_home = "<home>";
constexpr auto k_legacy_placeholders = std::to_array<std::string_view>({k_legacy_home, "<user>", "<host>"});

// data/path_components.csv, in lower case.
struct ImpersonalNames {
  /// Whole components.
  std::set<std::string_view> directories;
  /// Words that can start a compound such as "cuda-12.4".
  std::set<std::string_view> packages;
  /// Words that can only continue one.
  std::set<std::string_view> qualifiers;

  bool has_word(std::string_view word) const { return packages.contains(word) || qualifiers.contains(word); }
};

const ImpersonalNames& get_impersonal_names() {
  static const ImpersonalNames k_names = [] {
    ImpersonalNames names;
    const std::map<std::string_view, std::set<std::string_view>*> sets_by_kind = {
        {"directory", &names.directories}, {"package", &names.packages}, {"qualifier", &names.qualifiers}};
    for (CsvReader row(get_embedded_csv("path_components")); row.read_next_row();) {
      const auto words = split_nonempty(row.get_text("names"));
      sets_by_kind.at(row.get_text("kind"))->insert(words.begin(), words.end());
    }
    return names;
  }();
  return k_names;
}

// A longer number may be an account ID, and four numbers may be an IP address.
bool is_version_component(std::string_view component) {
  constexpr int k_max_major = 999;
  constexpr size_t k_max_bare_digit_count = 2;
  const std::optional<Version> version = Version::parse(component);
  if (!version || version->get_major() > k_max_major) {
    return false;
  }
  return version->has_minor() ? split_string(component, ".").size() < 4 : component.size() <= k_max_bare_digit_count;
}

// A package name followed by known words and short numbers: "cuda-12.4", "python3.11", "x86_64-linux-gnu".
bool is_package_component(std::string_view component) {
  constexpr size_t k_max_digit_count = 3;
  const ImpersonalNames& names = get_impersonal_names();
  bool is_first_word = true;
  for (const std::string_view word : split_string(component, "-_.")) {
    const std::string_view stem = word.substr(0, word.find_last_not_of(k_decimal_digits) + 1);
    const bool is_known_stem = is_first_word ? names.packages.contains(stem) : stem.empty() || names.has_word(stem);
    if (!names.packages.contains(word) && (!is_known_stem || word.size() - stem.size() > k_max_digit_count)) {
      return false;
    }
    is_first_word = false;
  }
  return true;
}

bool has_legacy_placeholder(std::string_view text) {
  return std::ranges::any_of(k_legacy_placeholders, [&](std::string_view name) { return contains(text, name); });
}

bool is_home_parent(std::string_view component) {
  const std::string name = to_lowercase(component);
  return name == "home" || name == "homes" || name == "users";
}

// "<home>" stands for one or more components, and the other legacy placeholders for text within one component.
bool matches_legacy_pattern(std::string_view pattern, std::string_view text) {
  constexpr size_t k_max_step_count = size_t{1} << 24;
  if (!has_legacy_placeholder(pattern) || pattern.size() * text.size() > k_max_step_count) {
    return false;
  }
  // Element N is true if the pattern so far matches the first N characters of `text`.
  std::vector<bool> matches(text.size() + 1);
  matches[0] = true;
  while (!pattern.empty()) {
    const std::string_view* wildcard =
        find_first(k_legacy_placeholders, [&](std::string_view name) { return pattern.starts_with(name); });
    const std::string_view separators = pattern.starts_with(k_legacy_home) ? ":, " : "/:, ";
    std::vector<bool> next_matches(text.size() + 1);
    for (size_t index = 0; index < text.size(); ++index) {
      if (wildcard == nullptr) {
        next_matches[index + 1] = matches[index] && text[index] == pattern.front();
      } else {
        next_matches[index + 1] =
            (matches[index] || next_matches[index]) && separators.find(text[index]) == std::string_view::npos;
      }
    }
    matches = std::move(next_matches);
    pattern.remove_prefix(wildcard != nullptr ? wildcard->size() : 1);
  }
  return matches.back();
}

} // namespace

PathRedactor::PathRedactor(std::vector<std::string> identities, std::vector<std::string> library_names)
    : m_identities(std::move(identities)), m_library_names(std::move(library_names)) {
  // An account named "nvidia" or "root" reveals nothing, and the rules need the system paths with that name.
  std::erase_if(m_identities, [](const std::string& identity) {
    const std::string name = to_lowercase(identity);
    return name.empty() || get_impersonal_names().directories.contains(name) || get_impersonal_names().has_word(name) ||
           is_version_component(name);
  });
}

std::string PathRedactor::redact_path(std::string_view path) {
  return redact_components(path, /*has_kernel_release=*/false);
}

std::string PathRedactor::redact_kernel_path(std::string_view path) {
  return redact_components(path, /*has_kernel_release=*/true);
}

bool PathRedactor::contains_identity(std::string_view text) const {
  const auto is_alphanumeric_at = [&](size_t index) {
    return index < text.size() && (is_letter(text[index]) || is_digit(text[index]));
  };
  return std::ranges::any_of(m_identities, [&](const std::string& identity) {
    const size_t offset = text.find(identity);
    return offset != std::string_view::npos && (offset == 0 || !is_alphanumeric_at(offset - 1)) &&
           !is_alphanumeric_at(offset + identity.size());
  });
}

std::string PathRedactor::redact_components(std::string_view path, bool has_kernel_release) {
  std::vector<std::string> components;
  std::string_view parent;
  for (const std::string_view component : split_string(path, "/")) {
    const bool is_kernel_release =
        has_kernel_release && !component.empty() && is_digit(component.front()) && contains(component, ".");
    if (component.empty() || component == k_legacy_home || (!is_home_parent(parent) && is_impersonal(component))) {
      components.emplace_back(component);
    } else if (has_legacy_placeholder(component)) {
      components.emplace_back("<user>");
    } else if (is_kernel_release && !contains_identity(component)) {
      components.push_back(redact_kernel_release(component));
    } else {
      // The rules identify a forward-compatibility libcuda by this word in its path.
      components.push_back(get_placeholder(component) + (contains(component, "compat") ? "-compat" : ""));
    }
    if (!component.empty()) {
      parent = component;
    }
  }
  return join_strings(components, "/");
}

std::string PathRedactor::redact_kernel_release(std::string_view release) {
  constexpr std::string_view k_kept_characters = "0123456789.-_+~";
  std::string redacted;
  while (!release.empty()) {
    if (k_kept_characters.find(release.front()) != std::string_view::npos) {
      redacted += release.front();
      release.remove_prefix(1);
      continue;
    }
    std::string_view word = release.substr(0, release.find_first_of(k_kept_characters));
    if (release.starts_with(k_placeholder_prefix) && contains(release, ">")) {
      word = release.substr(0, release.find('>') + 1);
    }
    redacted += get_impersonal_names().has_word(to_lowercase(word)) ? std::string(word) : get_placeholder(word);
    release.remove_prefix(word.size());
  }
  return redacted;
}

bool PathRedactor::is_impersonal(std::string_view component) const {
  const std::string name = to_lowercase(component);
  if (get_impersonal_names().directories.contains(name) || is_recorded_library(component)) {
    return true;
  }
  return (is_version_component(name) || is_package_component(name)) && !contains_identity(component);
}

// With any version: "libcuda.so.550.54" for "libcuda.so.1".
bool PathRedactor::is_recorded_library(std::string_view file_name) const {
  const size_t suffix_offset = file_name.find(".so");
  if (suffix_offset == std::string_view::npos ||
      get_text_after(file_name, ".so").find_first_not_of(".0123456789") != std::string_view::npos) {
    return false;
  }
  const std::string unversioned_name = format("{}.so", file_name.substr(0, suffix_offset));
  return std::ranges::any_of(m_library_names,
                             [&](const std::string& name) { return name.starts_with(unversioned_name); });
}

std::string PathRedactor::get_placeholder(std::string_view name) {
  const size_t number = m_numbers_by_name.emplace(name, m_numbers_by_name.size() + 1).first->second;
  return format("{}{}>", k_placeholder_prefix, number);
}

bool has_placeholder(std::string_view text) { return contains(text, k_placeholder_prefix); }

std::string remove_placeholder_numbers(std::string_view text) {
  std::string result;
  while (has_placeholder(text)) {
    const size_t number_offset = text.find(k_placeholder_prefix) + k_placeholder_prefix.size();
    result += text.substr(0, number_offset);
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(k_decimal_digits, number_offset)));
  }
  return result.append(text);
}

bool is_same_redacted_text(std::string_view first, std::string_view second) {
  if (has_legacy_placeholder(first) == has_legacy_placeholder(second)) {
    return first == second;
  }
  return has_legacy_placeholder(first) ? matches_legacy_pattern(first, second) : matches_legacy_pattern(second, first);
}

} // namespace cuvet
