// PTX is assembly text that the driver JIT-compiles. After any comments it must begin with ".version 8.4" and
// ".target sm_80", where the target may be listed with options. ".entry NAME" starts a kernel, ".func" a function.

#include "facts/binary/ptx.hpp"

#include "util/error.hpp"
#include "util/strings.hpp"
#include "util/text_encoding.hpp"

namespace cuvet {
namespace {

class PtxTokenizer {
public:
  explicit PtxTokenizer(std::string_view text) : m_remaining(text) {}

  /// A word, a string or one character of punctuation; empty at the end.
  std::string_view read_token() {
    skip_whitespace_and_comments();
    size_t length = 0;
    if (m_remaining.starts_with('"')) {
      length = std::min(m_remaining.find('"', 1), m_remaining.size() - 1) + 1;
    } else {
      while (length < m_remaining.size() && is_word_character(m_remaining[length])) {
        ++length;
      }
    }
    const std::string_view token = m_remaining.substr(0, std::max<size_t>(length, 1));
    m_remaining.remove_prefix(token.size());
    return token;
  }

private:
  static bool is_word_character(char c) {
    return is_letter(c) || is_digit(c) || c == '.' || c == '_' || c == '$' || c == '%';
  }

  void skip_whitespace_and_comments() {
    while (!m_remaining.empty()) {
      if (static_cast<uint8_t>(m_remaining[0]) <= ' ') {
        m_remaining.remove_prefix(1);
      } else if (m_remaining.starts_with("//") || m_remaining.starts_with('#')) {
        m_remaining = get_text_after(m_remaining, "\n");
      } else if (m_remaining.starts_with("/*")) {
        m_remaining = get_text_after(m_remaining.substr(2), "*/");
      } else if (m_remaining.starts_with(k_utf8_bom)) {
        m_remaining.remove_prefix(k_utf8_bom.size());
      } else {
        return;
      }
    }
  }

  std::string_view m_remaining;
};

} // namespace

bool has_ptx_header(std::string_view text) { return PtxTokenizer(text).read_token() == ".version"; }

std::optional<Module> read_ptx(Bytes file, Bytes ptx) {
  PtxTokenizer tokens(ptx.to_string_view());
  const auto version = tokens.read_token() == ".version" ? Version::parse(tokens.read_token()) : std::nullopt;
  if (!version || tokens.read_token() != ".target") {
    return std::nullopt;
  }
  for (std::string_view separator = ","; separator == ","; separator = tokens.read_token()) {
    const std::string_view target = tokens.read_token();
    if (const auto arch = Arch::parse(get_text_after(target, "_"));
        arch && (target.starts_with("sm_") || target.starts_with("compute_"))) {
      const FatbinEntry image{.kind = ImageKind::ptx,
                              .arch = *arch,
                              .ptx_version = *version,
                              .offset = file.get_slice_offset(ptx),
                              .size = ptx.size(),
                              .uncompressed_size = ptx.size()};
      return Module{
          .images = {image}, .role = ModuleRole::explicitly_loaded, .is_standalone = true, .offset = image.offset};
    }
  }
  return std::nullopt;
}

ModuleContent read_ptx_content(std::string_view text) {
  ModuleContent content;
  PtxTokenizer tokens(text);
  int64_t brace_depth = 0;
  bool is_in_declaration = false;
  std::string_view previous_token;
  for (std::string_view token = tokens.read_token(); !token.empty();
       previous_token = token, token = tokens.read_token()) {
    if (token == "{") {
      ++brace_depth;
      is_in_declaration = false;
    } else if (token == "}") {
      --brace_depth;
      is_in_declaration = false;
    } else if (token == ";") {
      is_in_declaration = false;
    } else if (token == ".visible" || token == ".entry" || token == ".func" || token == ".extern") {
      is_in_declaration = true;
      if (token == ".func" && previous_token == ".visible") {
        content.exports_functions = true;
      } else if (token == ".entry" && previous_token != ".extern") {
        content.kernels.emplace_back(tokens.read_token());
      }
    }
  }
  if (brace_depth != 0 || is_in_declaration) {
    throw Error("truncated or corrupt: its PTX ends inside a definition");
  }
  return content;
}

} // namespace cuvet
