#include "facts/buildfile/command_parser.hpp"

#include "facts/buildfile/lexical.hpp"
#include "facts/buildfile/shell/shell.hpp"
#include "facts/toolkit/tool_discovery.hpp"
#include "util/algorithms.hpp"
#include "util/fs/path.hpp"
#include "util/fs/windows_path.hpp"
#include "util/strings.hpp"

#include <array>

namespace cuvet::project {
namespace {

enum class OptionValueKind : uint8_t { single, list, gencode, compiler_options, linker_options, options_file, ignored };

struct KnownOption {
  std::string_view name;
  std::string_view long_name;
  OptionValueKind value_kind = OptionValueKind::ignored;
  FlagKind flag_kind = FlagKind::option;
};

constexpr std::array k_known_options = std::to_array<KnownOption>({
    {"-I", "--include-path", OptionValueKind::list, FlagKind::include_directory},
    {"-D", "--define-macro"},
    {"-isystem", "--system-include", OptionValueKind::list, FlagKind::system_include_directory},
    {"-gencode", "--generate-code", OptionValueKind::gencode},
    {"-arch", "--gpu-architecture", OptionValueKind::single, FlagKind::architecture},
    {"-code", "--gpu-code", OptionValueKind::list, FlagKind::code},
    {"-ccbin", "--compiler-bindir", OptionValueKind::single, FlagKind::host_compiler},
    {"-std", "--std", OptionValueKind::single, FlagKind::language_standard},
    {"-m", "--machine", OptionValueKind::single, FlagKind::pointer_width},
    {"-Xcompiler", "--compiler-options", OptionValueKind::compiler_options},
    {"-Xlinker", "--linker-options", OptionValueKind::linker_options},
    {"-optf", "--options-file", OptionValueKind::options_file},
    {"-L", "--library-path", OptionValueKind::list, FlagKind::library_directory},
    {"-l", "--library", OptionValueKind::list, FlagKind::library},
    {"-o", "--output-file"},
    {"-MF", "--dependency-output"},
    {"-MT", "--dependency-target-name"},
    {"-Xptxas", "--ptxas-options"},
    {"-Xnvlink", "--nvlink-options"},
    {"-Xfatbin", "--fatbinary-options"},
    {"-Xcudafe", "-Xcicc"},
    {"-Xarchive", "--archive-options"},
    {"-include", "--pre-include"},
});

// These start with "-l" but do not name a library.
constexpr auto k_non_library_options =
    std::to_array<std::string_view>({"-lineinfo", "-lib", "-link", "-lto", "-ltoir", "-ldir"});
constexpr auto k_compile_only_options = std::to_array<std::string_view>(
    {"-c",    "/c",     "--compile", "-dc",       "--device-c", "-dw",  "--device-w", "-ptx",
     "--ptx", "-cubin", "--cubin",   "-fatbin",   "--fatbin",   "-E",   "-M",         "-MM",
     "-S",    "-cuda",  "--cuda",    "-optix-ir", "--optix-ir", "-lib", "--lib"});

TrackedString strip_double_quotes(const TrackedString& text) {
  return text.replace_all("\\\"", "").replace_all("\"", "");
}

class CompilerArgumentParser {
public:
  CompilerArgumentParser(ReaderContext& context, CompileCommand& command) : m_context(context), m_command(command) {}

  void parse(const TrackedStrings& arguments, bool is_for_host) {
    const auto nesting_guard = m_context.enter_nested_scope(m_command.origin);
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (!try_parse_known_option(arguments, i, is_for_host)) {
        parse_other_argument(arguments[i], is_for_host);
      }
    }
  }

  void apply_input_kinds() {
    m_command.compiles = m_command.compiles && (m_has_device_source || m_has_host_source || !m_has_other_input);
    m_command.has_device_code = m_command.compiles && m_command.compiler_driver != CompilerDriver::host &&
                                (m_has_device_source || !m_has_host_source || m_command.has_option("x=cu"));
  }

private:
  void add_flag(FlagKind kind, TrackedString value, const TrackedString& full_text) {
    m_command.flags.push_back({kind, std::move(value), full_text});
  }

  // The offset of the value of `option` in `word`: word.size() if the value is the next argument, 0 for another option.
  size_t find_value_offset(const KnownOption& option, const std::string& word, bool is_for_host) const {
    for (const std::string_view name : {option.name, option.long_name}) {
      if (word.starts_with(name) && (word.size() == name.size() || word[name.size()] == '=')) {
        return std::min(word.size(), name.size() + 1);
      }
    }
    const bool allows_attached_value = (option.name.size() == 2 && option.name != "-m" && option.name != "-o") ||
                                       (is_for_host && option.name == "-isystem");
    const bool has_attached_value =
        allows_attached_value &&
        (word.starts_with(option.name) || (m_command.is_windows && option.name == "-I" && word.starts_with("/I")));
    return has_attached_value && !contains_value(k_non_library_options, word) ? option.name.size() : 0;
  }

  // Advances `index` if the value is a separate argument.
  bool try_parse_known_option(const TrackedStrings& arguments, size_t& index, bool is_for_host) {
    const TrackedString& word = arguments[index];
    if (word[0] != '-' && word[0] != '/') {
      return false;
    }
    for (const KnownOption& option : k_known_options) {
      const size_t value_offset = find_value_offset(option, word.str(), is_for_host);
      if (value_offset == 0) {
        continue;
      }
      const bool has_separate_value =
          value_offset == word.size() && word[value_offset - 1] != '=' && index + 1 < arguments.size();
      if (has_separate_value) {
        ++index;
      }
      const bool is_nvcc_only =
          option.value_kind != OptionValueKind::linker_options &&
          (option.flag_kind <= FlagKind::gencode_code || option.flag_kind >= FlagKind::host_compiler);
      if (option.value_kind == OptionValueKind::ignored || (is_for_host && is_nvcc_only)) {
        return true;
      }
      if (has_separate_value) {
        parse_option_value(option, arguments[index], word + " " + arguments[index]);
      } else {
        parse_option_value(option, word.slice(value_offset), word);
      }
      return true;
    }
    return false;
  }

  void parse_option_value(const KnownOption& option, const TrackedString& value, const TrackedString& full_text) {
    switch (option.value_kind) {
    case OptionValueKind::single: add_flag(option.flag_kind, value, full_text); break;
    case OptionValueKind::list:
      for (TrackedString& item :
           strip_double_quotes(value).split_fields(option.flag_kind == FlagKind::code ? ",[]" : ",")) {
        add_flag(option.flag_kind, std::move(item), full_text);
      }
      break;
    case OptionValueKind::gencode: parse_gencode(value, full_text); break;
    case OptionValueKind::compiler_options:
      parse(strip_double_quotes(value.replace_all("-Wl,", "-Wl\\,")).replace_all("\\,", "=").split_fields(", "),
            /*is_for_host=*/true);
      break;
    case OptionValueKind::linker_options: parse_linker_options(strip_double_quotes(value), full_text); break;
    case OptionValueKind::options_file:
      for (const TrackedString& file : value.split_fields(",")) {
        parse_options_file(file, /*is_for_host=*/false);
      }
      break;
    case OptionValueKind::ignored: break;
    }
  }

  // Parses "arch=compute_80,code=[sm_80,compute_80]". An item outside the brackets keeps its comma, so that it is
  // reported as an invalid architecture.
  void parse_gencode(const TrackedString& value, const TrackedString& full_text) {
    const size_t architecture_index = m_command.flags.size();
    add_flag(FlagKind::gencode_architecture, value.has_unknown() ? value : TrackedString(), full_text);
    bool is_in_list = false;
    // A backslash that reaches nvcc is an error, but other build systems may still pass the value through a shell.
    const bool is_shell_unquoted = !m_command.is_windows && m_command.build_system <= BuildSystem::make;
    for (const TrackedString& item :
         (is_shell_unquoted ? value.replace_all("\\\"", "\"\\") : value).split_fields(",")) {
      const bool is_code = item.starts_with("code=");
      if (item.starts_with("arch=")) {
        m_command.flags[architecture_index].value = strip_double_quotes(item.slice(5));
      } else if (is_code || is_in_list) {
        is_in_list = is_in_list || item.str().find_first_of("[\"") != k_npos;
        add_flag(FlagKind::gencode_code,
                 strip_double_quotes(item.slice(is_code ? 5 : 0)).replace_all("[", "").replace_all("]", ""), full_text);
      } else if (!item.has_unknown()) {
        add_flag(FlagKind::gencode_code, "," + item, full_text);
      }
    }
  }

  void parse_linker_options(const TrackedString& value, const TrackedString& full_text) {
    for (const TrackedString& item : value.split_fields(", ")) {
      const size_t equals = item.str().find('=');
      const bool is_rpath_option = is_one_of(item.str().substr(0, equals), {"-rpath", "--rpath", "-R"});
      if (m_expects_rpath || (is_rpath_option && equals != k_npos)) {
        for (TrackedString& directory : item.slice(m_expects_rpath ? 0 : equals + 1).split_fields(":")) {
          add_flag(FlagKind::rpath, std::move(directory), full_text);
        }
      } else if (item.starts_with("-L") || item.starts_with("-l")) {
        add_flag(item[1] == 'L' ? FlagKind::library_directory : FlagKind::library, item.slice(2), full_text);
      }
      m_expects_rpath = is_rpath_option && equals == k_npos;
    }
  }

  void parse_options_file(const TrackedString& name, bool is_for_host) {
    const std::string path = resolve_windows_path(m_context.files, m_command.directory, name.str());
    if (name.is_certain() && m_context.files.exists(path)) {
      parse(split_shell_words(m_context.load_source(path, SourceKind::generated_file).to_tracked_string(),
                              m_command.is_windows),
            is_for_host);
    } else {
      add_flag(FlagKind::unknown, TrackedString::make_unknown(name.get_origin()), name);
    }
  }

  void parse_clang_option(const TrackedString& word) {
    const TrackedString value = word.slice(word.str().find('=') + 1);
    if (word.starts_with("--cuda-path=")) {
      m_command.program = value + "/bin/nvcc";
      return;
    }
    for (const TrackedString& name : value.split_fields(",")) {
      if (name.str() == "native") {
        m_command.compiler_driver = CompilerDriver::clang;
        add_flag(FlagKind::architecture, name, word);
      } else if (name.starts_with("sm_")) {
        m_command.compiler_driver = CompilerDriver::clang;
        const TrackedString virtual_name = name.replace_all("sm_", "compute_");
        add_flag(FlagKind::gencode_architecture, virtual_name, word);
        add_flag(FlagKind::gencode_code, name, word);
        add_flag(FlagKind::gencode_code, virtual_name, word);
      }
    }
  }

  // `word` is an input file, or the language after -x.
  void parse_input_argument(const TrackedString& word) {
    const std::string& text = word.str();
    const std::string extension = to_lowercase(text.substr(std::min(text.size(), text.rfind('.'))));
    m_has_device_source = m_has_device_source || is_one_of(text, {"cu", "cuda"}) ||
                          is_one_of(extension, {".cu", ".ptx"}) || (word.has_unknown() && extension != ".o");
    m_has_other_input = m_has_other_input || is_one_of(extension, {".o", ".obj", ".a"});
    m_has_host_source = m_has_host_source || is_one_of(extension, {".c", ".cc", ".cpp", ".cxx"});
    if (extension == ".so" && contains(text, "/")) {
      add_flag(FlagKind::library, word, word);
    }
  }

  void parse_other_argument(const TrackedString& word, bool is_for_host) {
    const std::string& text = word.str();
    m_command.links = m_command.links && !contains_value(k_compile_only_options, text);
    if (text.starts_with('@')) {
      parse_options_file(word.slice(1), is_for_host);
    } else if (text == "-m32" || text == "-m64" || text == "--m64") {
      add_flag(is_for_host ? FlagKind::host_pointer_width : FlagKind::pointer_width, word.slice(text.size() - 2), word);
    } else if (text.starts_with("--cuda-gpu-arch=") || text.starts_with("--offload-arch=") ||
               text.starts_with("--cuda-path=")) {
      parse_clang_option(word);
    } else if (text.starts_with('-')) {
      if (text.starts_with("-Wl,") || text.starts_with("-Wl=")) {
        parse_linker_options(word.slice(4).replace_all("-rpath=", "-rpath,"), word);
      }
      if (!is_for_host) {
        add_flag(FlagKind::option, word, word);
      }
    } else if (word[0] == k_unknown_marker && !contains(text, ".")) {
      add_flag(FlagKind::unknown, word, word);
    } else {
      parse_input_argument(word);
    }
  }

  ReaderContext& m_context;
  CompileCommand& m_command;
  bool m_expects_rpath = false;
  bool m_has_device_source = false;
  bool m_has_host_source = false;
  bool m_has_other_input = false;
};

void add_environment_flags(ReaderContext& context, CompileCommand& command, const VariableMap& exported) {
  for (const auto& [name, kind] : {std::pair("CPATH", FlagKind::env_include_directory),
                                   {"CPLUS_INCLUDE_PATH", FlagKind::system_include_directory},
                                   {"LIBRARY_PATH", FlagKind::env_library_directory},
                                   {"LD_RUN_PATH", FlagKind::rpath},
                                   {"NVCC_CCBIN", FlagKind::env_host_compiler}}) {
    const TrackedString* value = command.is_windows ? nullptr : context.find_environment_variable(name, exported);
    if (value == nullptr || (kind == FlagKind::rpath && command.find_last_flag(kind) != nullptr)) {
      continue;
    }
    for (const TrackedString& item : value->split_fields(":")) {
      command.flags.push_back({kind, item, item});
    }
  }
  const TrackedString* path = context.find_environment_variable("PATH", exported);
  command.search_path = path != nullptr ? path->str() : get_program_search_path({});
}

bool is_environment_assignment(const std::string& word) {
  return contains(word, "=") && word.find_first_of("-/") > word.find('=');
}

} // namespace

std::optional<CompilerDriver> classify_compiler(std::string_view program) {
  const std::string name = get_program_name(program);
  if (name == "nvcc" || name.starts_with("nvcc-") || name.ends_with("\x01nvcc")) {
    return CompilerDriver::nvcc;
  }
  for (const std::string_view part : split_nonempty(name, "-")) {
    if (is_one_of(part, {"gcc", "g++", "cc", "c++", "clang", "clang++", "cl", "ld", "mpicc", "mpicxx", "mpic++", "icc",
                         "icpc", "icx", "icpx", "nvc++", "gfortran"})) {
      return CompilerDriver::host;
    }
  }
  return std::nullopt;
}

bool is_cuda_source(std::string_view path) { return to_lowercase(path).ends_with(".cu"); }

void parse_compiler_arguments(ReaderContext& context, CompileCommand& command, TrackedStrings arguments,
                              const VariableMap& exported) {
  if (command.compiler_driver == CompilerDriver::nvcc) {
    const auto split_variable = [&](const char* name) {
      const TrackedString* value = context.find_environment_variable(name, exported);
      return value != nullptr ? split_shell_words(*value) : TrackedStrings();
    };
    const TrackedStrings prepended_flags = split_variable("NVCC_PREPEND_FLAGS");
    arguments.insert(arguments.begin(), prepended_flags.begin(), prepended_flags.end());
    append_all(arguments, split_variable("NVCC_APPEND_FLAGS"));
  }
  CompilerArgumentParser parser(context, command);
  parser.parse(arguments, command.compiler_driver != CompilerDriver::nvcc);
  parser.apply_input_kinds();
  add_environment_flags(context, command, exported);
}

std::optional<size_t> add_command_line(ReaderContext& context, CompileCommand command, TrackedStrings words,
                                       VariableMap exported) {
  auto program = words.begin();
  for (; program != words.end() && !program->starts_with("-"); ++program) {
    const std::string& word = program->str();
    if (is_environment_assignment(word)) {
      exported[word.substr(0, word.find('='))] = program->slice(word.find('=') + 1);
    } else if (classify_compiler(word) ||
               (program->is_certain() &&
                !is_one_of(get_program_name(word), {"ccache", "sccache", "distcc", "env", "time", "nice", "exec"}))) {
      break;
    }
  }
  std::optional<CompilerDriver> driver = program == words.end() ? std::nullopt : classify_compiler(program->str());
  const auto is_nvcc_architecture_option = [](const TrackedString& word) {
    return word.starts_with("-gencode") || word.starts_with("-arch=sm_");
  };
  // An unknown program that takes nvcc's architecture options is assumed to be nvcc.
  if (!driver && program != words.begin() && !std::prev(program)->is_certain() &&
      std::ranges::any_of(words, is_nvcc_architecture_option)) {
    driver = CompilerDriver::nvcc;
    --program;
  }
  const auto is_query_option = [](const TrackedString& word) {
    return is_one_of(word.str(), {"--version", "-V", "--help", "--list-gpu-arch", "--list-gpu-code"});
  };
  if (!driver || std::ranges::any_of(words, is_query_option)) {
    return std::nullopt;
  }
  command.compiler_driver = *driver;
  command.program = *driver == CompilerDriver::nvcc ? *program : TrackedString();
  command.is_windows =
      command.is_windows || has_drive_letter(program->str()) || to_lowercase(program->str()).ends_with(".exe");
  words.erase(words.begin(), std::next(program));
  parse_compiler_arguments(context, command, std::move(words), exported);
  return context.add_command(std::move(command));
}

} // namespace cuvet::project
