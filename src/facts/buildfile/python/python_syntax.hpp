#pragma once

// Parses the subset of Python that a setup.py needs. Valid but unsupported syntax becomes an `unknown` node.

#include "facts/buildfile/reader_context.hpp"
#include "util/python_tokenizer.hpp"

namespace cuvet::project {

struct PythonNode {
  /// The comments list the `children` of each kind.
  enum class Kind : uint8_t {
    unknown,
    name,
    number,
    string,
    /// The parts of an f-string, or adjacent string literals.
    concatenation,
    /// Also a tuple or a set.
    list,
    /// Keys and values alternately.
    dictionary,
    /// The element, the variable, the iterable, and an optional condition.
    comprehension,
    /// The object. `text` is the attribute name.
    attribute,
    /// The function, then the arguments.
    call,
    /// The value of a keyword argument, or the default of a parameter. `text` is the name.
    keyword,
    subscript,
    /// The operands. `text` is the operator; "if" has the true value, the condition and the false value.
    operation,

    block,
    /// `text` is "=" or "+="; the targets, then the value.
    assignment,
    /// The condition, the block, and an optional else block.
    branch,
    /// The variable, the iterable, and the block.
    loop,
    /// The block, then the parameters.
    function,
    /// The block of a class.
    class_definition,
    /// `text` is "return", "raise", "break" or "continue"; any value.
    jump,
  };

  Kind kind = Kind::unknown;
  TrackedString text;
  std::vector<PythonNode> children;
};

struct TrackedPythonToken {
  PythonToken::Kind kind = PythonToken::Kind::punctuator;
  /// For a string literal, the decoded value.
  TrackedString text;
};

/// A logical line.
struct TrackedPythonLine {
  size_t indent = 0;
  std::vector<TrackedPythonToken> tokens;
};

// These throw SyntaxError.
std::vector<TrackedPythonLine> tokenize_tracked_python(const TrackedString& source);
PythonNode parse_python(ReaderContext& context, const TrackedString& text);

} // namespace cuvet::project
