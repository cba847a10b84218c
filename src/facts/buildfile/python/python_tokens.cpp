// Adds source locations to the tokens of util/python_tokenizer.hpp, and decodes string literals.

#include "facts/buildfile/python/python_syntax.hpp"
#include "util/strings.hpp"

namespace cuvet::project {
namespace {

// \n and \t become spaces, because the value is only used as command-line text. Other letter escapes stay undecoded.
TrackedString decode_python_token(const TrackedString& source, const PythonToken& token) {
  TrackedString text = source.slice(token.offset, token.text.size());
  if (token.is_raw || token.kind == PythonToken::Kind::punctuator) {
    return text;
  }
  TrackedString decoded;
  size_t consumed = 0;
  for (size_t offset = token.text.find('\\'); offset != k_npos; offset = token.text.find('\\', consumed)) {
    decoded.append(text, consumed, offset - consumed);
    const char escaped = text[offset + 1];
    if (escaped == 'n' || escaped == 't') {
      decoded += TrackedString(" ", source.get_origin(token.offset - 1));
    } else if (escaped == '\\' || escaped == '\'' || escaped == '"') {
      decoded.append(text, offset + 1, 1);
    } else if (escaped != '\n') {
      decoded.append(text, offset, 2);
    }
    consumed = offset + 2;
  }
  decoded.append(text, consumed);
  return decoded;
}

} // namespace

std::vector<TrackedPythonLine> tokenize_tracked_python(const TrackedString& source) {
  std::vector<TrackedPythonLine> tracked_lines;
  try {
    for (const PythonLine& line : tokenize_python(source.str())) {
      tracked_lines.push_back({line.indent});
      for (const PythonToken& token : line.tokens) {
        tracked_lines.back().tokens.push_back({token.kind, decode_python_token(source, token)});
      }
    }
  } catch (const PythonTokenError& error) {
    throw SyntaxError(source.get_origin(error.offset), error.what());
  }
  return tracked_lines;
}

} // namespace cuvet::project
