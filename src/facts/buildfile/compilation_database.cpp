// compile_commands.json: an array of objects, each with a "directory", a "file", and either a "command" for a shell
// or its "arguments". It repeats the same flags for thousands of files. So entries are first compared as raw text,
// and only distinct ones are decoded and tracked. A JSON library would provide neither the raw text nor its positions.

#include "facts/buildfile/command_parser.hpp"
#include "facts/buildfile/shell/shell.hpp"
#include "facts/buildfile/toolkit_headers.hpp"
#include "util/fs/path.hpp"
#include "util/fs/windows_path.hpp"
#include "util/strings.hpp"
#include "util/text_encoding.hpp"

namespace cuvet::project {
namespace {

// Raw JSON strings, without their quotes.
struct DatabaseEntry {
  std::string_view directory;
  std::string_view file;
  std::string_view command;
  std::vector<std::string_view> arguments;
};

class DatabaseReader {
public:
  DatabaseReader(ReaderContext& context, const std::string& path)
      : m_context(context), m_source(context.load_source(path, SourceKind::generated_file)),
        m_text(m_source.get_text()) {}

  void read() {
    read_sequence('[', ']', [&] {
      read_entry();
      add_entry();
    });
    if (peek() != '\0') {
      fail("unexpected text after the closing ']'");
    }
  }

private:
  TrackedString make_tracked_string(std::string_view part) const {
    return TrackedString::make_from_source(part, m_source.start_position +
                                                     static_cast<uint32_t>(part.data() - m_text.data()));
  }

  [[noreturn]] void fail(std::string_view message) const {
    throw SyntaxError(m_source.get_origin(std::min(m_offset, trim_whitespace(m_text).size())), message);
  }

  char peek() {
    while (m_offset < m_text.size() && (m_text[m_offset] == ' ' || m_text[m_offset] == '\n' ||
                                        m_text[m_offset] == '\t' || m_text[m_offset] == '\r')) {
      ++m_offset;
    }
    return m_offset < m_text.size() ? m_text[m_offset] : '\0';
  }

  void expect(char c) {
    if (peek() != c) {
      fail(format("expected '{}'", c));
    }
    ++m_offset;
  }

  template <typename ReadItem>
  void read_sequence(char opening, char closing, ReadItem read_item) {
    expect(opening);
    for (bool is_first = true; peek() != closing; is_first = false) {
      if (!is_first) {
        expect(',');
      }
      read_item();
    }
    ++m_offset;
  }

  std::string_view read_string() {
    expect('"');
    for (size_t end = m_text.find('"', m_offset); end != k_npos; end = m_text.find('"', end + 1)) {
      const std::string_view body = m_text.substr(m_offset, end - m_offset);
      const size_t trailing_backslash_count = body.size() - (body.find_last_not_of('\\') + 1);
      if (trailing_backslash_count % 2 == 0 && !contains(body, "\n")) {
        m_offset = end + 1;
        return body;
      }
      if (m_text[end - 1] != '\\') {
        break;
      }
    }
    fail("unterminated JSON string");
  }

  void skip_value() {
    const ScopedValue depth(m_depth, m_depth + 1);
    const char c = peek();
    if (m_depth > 200) {
      fail("JSON nesting exceeds the depth limit of 200");
    } else if (c == '"') {
      read_string();
    } else if (c == '[') {
      read_sequence('[', ']', [&] { skip_value(); });
    } else if (c == '{') {
      read_sequence('{', '}', [&] {
        read_string();
        expect(':');
        skip_value();
      });
    } else if (is_letter(c) || is_digit(c) || c == '-') {
      m_offset = std::min(m_text.size(), m_text.find_first_of(",]}", m_offset));
    } else {
      fail("expected a JSON value");
    }
  }

  void read_entry() {
    m_entry.command = m_entry.directory = m_entry.file = m_text.substr(0, 0);
    m_entry.arguments.clear();
    read_sequence('{', '}', [&] {
      const std::string_view key = read_string();
      expect(':');
      if (key == "arguments") {
        read_sequence('[', ']', [&] { m_entry.arguments.push_back(read_string()); });
      } else if (key == "command") {
        m_entry.command = read_string();
      } else if (key == "directory") {
        m_entry.directory = read_string();
      } else if (key == "file") {
        m_entry.file = read_string();
      } else {
        skip_value();
      }
    });
    if (m_entry.command.empty() && m_entry.arguments.empty()) {
      fail("the entry has neither 'command' nor 'arguments'");
    }
  }

  TrackedString decode_string(std::string_view part) const {
    const TrackedString raw = make_tracked_string(part);
    TrackedString text;
    size_t consumed = 0;
    for (size_t offset = part.find('\\'); offset != k_npos; offset = part.find('\\', consumed)) {
      text.append(raw, consumed, offset - consumed);
      consumed = offset + 2;
      if (raw[offset + 1] != 'u') {
        text += is_letter(raw[offset + 1]) ? TrackedString(" ", raw.get_origin(offset)) : raw.slice(offset + 1, 1);
        continue;
      }
      std::u16string code_units;
      for (consumed = offset; raw.starts_with("\\u", consumed); consumed += 6) {
        code_units.push_back(static_cast<char16_t>(parse_number(part.substr(consumed + 2, 4), 16).value_or('?')));
      }
      text += TrackedString(convert_utf16_to_utf8(code_units), raw.get_origin(offset));
    }
    return std::move(text.append(raw, consumed));
  }

  bool is_non_cuda_include_directory(std::string_view path) {
    if (!path.starts_with('/') || path.find_first_of("\\',") != k_npos) {
      return false;
    }
    const auto [cached, is_new] = m_non_cuda_directories.try_emplace(path);
    if (is_new) {
      cached->second = list_toolkit_headers(m_context.files, std::string(path)).empty();
    }
    return cached->second;
  }

  // Appends `word` to m_key, unless it is irrelevant and varies between files. Returns whether it may be a relative
  // path.
  bool add_to_key(std::string_view word, std::string_view previous, std::string_view source) {
    const bool is_output = previous == "-o" || previous == "-MF" || previous == "-MT" || previous == "-MQ";
    const bool is_option = word.starts_with('-');
    if (is_output || word.empty() || word.starts_with("-D") || word.starts_with("/Fo") ||
        (!is_option && !source.empty() && word.ends_with(source)) ||
        (word.starts_with("-I") && is_non_cuda_include_directory(word.substr(2)))) {
      return false;
    }
    m_key.append(word).append(1, ' ');
    if (is_option) {
      return (word.starts_with("-I") || word.starts_with("-L") || contains(word, "/") || contains(word, "file=")) &&
             word.substr(2, 1) != "/" && !contains(word, "=/");
    }
    return !word.starts_with('/') && previous != "-x" && previous != "-gencode" && !previous.empty();
  }

  void add_entry() {
    // The file extension determines whether there is device code.
    const std::string_view source = get_file_name(m_entry.file);
    m_key = source.substr(source.rfind('.') + 1);
    bool has_relative_path = false;
    std::string_view previous;
    for (const std::string_view word :
         m_entry.arguments.empty() ? split_string(m_entry.command, " ") : m_entry.arguments) {
      has_relative_path = add_to_key(word, previous, source) || has_relative_path;
      if (!word.empty()) {
        previous = word;
      }
    }
    if (has_relative_path) {
      m_key += m_entry.directory;
    }
    const auto [cached, is_new] = m_command_index_by_key.try_emplace(m_key);
    if (is_new) {
      cached->second = add_compile_command();
    } else if (cached->second) {
      ++m_context.project.commands[*cached->second].occurrence_count;
    }
  }

  std::optional<size_t> add_compile_command() {
    const std::string directory = decode_string(m_entry.directory).str();
    const std::string database_directory = get_parent_directory(m_source.name);
    CompileCommand command{.scope = decode_string(m_entry.file).str(), .is_windows = has_drive_letter(directory)};
    command.directory = command.is_windows ? resolve_windows_path(m_context.files, database_directory, directory)
                                           : resolve_path_from(database_directory, directory);
    TrackedStrings words = m_entry.arguments.empty()
                               ? split_shell_words(decode_string(m_entry.command), command.is_windows)
                               : TrackedStrings();
    for (const std::string_view argument : m_entry.arguments) {
      words.push_back(decode_string(argument));
    }
    command.origin = words.empty() ? SourceOffset() : words[0].get_origin();
    const auto index = add_command_line(m_context, command, words);
    if (!index && !words.empty() && is_cuda_source(command.scope)) {
      m_context.add_diagnostic(
          command.origin, format("cannot evaluate what {} does with a CUDA source", get_program_name(words[0].str())));
    }
    return index;
  }

  ReaderContext& m_context;
  const SourceBuffer& m_source;
  std::string_view m_text;
  size_t m_offset = 0;
  int m_depth = 0;
  DatabaseEntry m_entry;
  std::string m_key;
  std::unordered_map<std::string_view, bool> m_non_cuda_directories;
  std::unordered_map<std::string, std::optional<size_t>> m_command_index_by_key;
};

} // namespace

void read_compilation_database(ReaderContext& context, const std::string& path) {
  DatabaseReader(context, path).read();
}

} // namespace cuvet::project
