// The linker checks calls between layers (CUVET_SHARED_LAYERS). These tests check the #include lines.

#include "test_files.hpp"
#include "util/algorithms.hpp"
#include "util/strings.hpp"

#include <gtest/gtest.h>
#include <re2/re2.h>

#include <filesystem>

namespace cuvet {
namespace {

std::vector<std::string> find_all_matches(const std::string& text, const RE2& pattern) {
  std::vector<std::string> matches;
  re2::StringPiece remaining(text);
  for (std::string match; RE2::FindAndConsume(&remaining, pattern, &match);) {
    matches.push_back(match);
  }
  return matches;
}

/// The C++ files under `directory`. Both are relative to src/.
std::vector<std::string> list_source_files(std::string_view directory) {
  const std::filesystem::path root = get_repository_path("src");
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(root / directory)) {
    if (entry.path().extension() == ".cpp" || entry.path().extension() == ".hpp") {
      paths.push_back(entry.path().lexically_relative(root));
    }
  }
  return paths;
}

TEST(Layers, IncludeOnlyDeclaredDependencies) {
  const RE2 include_pattern("#include \"(\\w+/[^\"]+)\"");
  const std::string layer_table = read_test_file(BINARY_DIR "/layers.txt");
  size_t file_count = list_source_files("cli").size();
  for (const std::string_view row : split_nonempty(layer_table, "\n")) {
    const auto allowed_directories = split_nonempty(get_text_after(row, ":"));
    for (const std::string& path : list_source_files(row.substr(0, row.find(':')))) {
      ++file_count;
      for (const std::string& header :
           find_all_matches(read_test_file(get_repository_path("src/" + path)), include_pattern)) {
        const bool is_allowed = std::ranges::any_of(allowed_directories, [&](std::string_view directory) {
          return header.starts_with(std::string(directory) + "/");
        });
        EXPECT_TRUE(is_allowed || header.starts_with("cuvet/") || header.starts_with("helpers/"))
            << path << " includes " << header;
      }
    }
  }
  EXPECT_EQ(file_count, list_source_files("").size()) << "a source file belongs to no layer";
}

TEST(Layers, RulesDoNoInputOrOutput) {
  const RE2 forbidden_pattern(
      R"((<(?:cstdio|fstream|iostream|filesystem)>|\b(?:FileSystem|BinaryCache|make_real_file_system|getenv|try_capture_stdout)\b))");
  for (const std::string& path : list_source_files("analysis")) {
    if (contains(path, "/rules/")) {
      EXPECT_EQ(
          join_strings(find_all_matches(read_test_file(get_repository_path("src/" + path)), forbidden_pattern), " "),
          "")
          << path;
    }
  }
}

} // namespace
} // namespace cuvet
