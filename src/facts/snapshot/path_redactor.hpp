// A path component that is not known to be impersonal becomes "<name1>", "<name2>" and so on. Nothing of the name is
// encoded, so no dictionary recovers it. The numbers keep different paths apart within one snapshot, which the loader
// model needs. They depend on the order of appearance, so comparisons between snapshots ignore them.

#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace cuvet {

class PathRedactor {
public:
  /// `identities` are user and host names. `library_names` are sonames that the snapshot records.
  PathRedactor(std::vector<std::string> identities, std::vector<std::string> library_names);

  /// `path` is absolute or relative.
  std::string redact_path(std::string_view path);
  /// Keeps the numbers and known words of a component that is a kernel release.
  std::string redact_kernel_path(std::string_view path);
  bool contains_identity(std::string_view text) const;

private:
  std::string redact_components(std::string_view path, bool has_kernel_release);
  std::string redact_kernel_release(std::string_view release);
  bool is_impersonal(std::string_view component) const;
  bool is_recorded_library(std::string_view file_name) const;
  std::string get_placeholder(std::string_view name);

  std::vector<std::string> m_identities;
  std::vector<std::string> m_library_names;
  std::map<std::string, size_t> m_numbers_by_name;
};

bool has_placeholder(std::string_view text);
/// Replaces each "<name1>" with "<name>".
std::string remove_placeholder_numbers(std::string_view text);
/// Equality, except that the "<home>", "<user>" and "<host>" of an older snapshot match any name.
bool is_same_redacted_text(std::string_view first, std::string_view second);

} // namespace cuvet
