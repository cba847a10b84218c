// A mangled name refers to its own earlier parts with substitutions (S_, S0_, ...) and template parameters (T_, ...),
// so 300 bytes can expand to terabytes. No demangler limits that, and symbols are untrusted input.
//
// libiberty exposes the parse tree and streams its output, which allows exact limits. Without it, the C++ runtime's
// demangler is used, only for names whose text proves that the expansion is small; some long names then stay mangled.

#include "facts/binary/demangle.hpp"

#include "util/strings.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>

#ifdef CUVET_HAVE_LIBIBERTY
#include <functional>
#include <stdexcept>
#include <unordered_map>

// Otherwise libiberty.h declares basename, in conflict with the C library.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#else
#include <cxxabi.h>

#include <map>
#endif

namespace cuvet {
namespace {

// Limits the recursion depth of the demangler.
constexpr size_t k_max_mangled_size = 2048;

struct FreeDeleter {
  void operator()(void* memory) const { std::free(memory); }
};

#ifdef CUVET_HAVE_LIBIBERTY

constexpr size_t k_max_demangled_size = size_t{1} << 20;
constexpr int k_demangle_options = DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT;

/// Counts the nodes of a parse tree as the printer visits them: a shared subtree counts once for each reference.
class ExpandedNodeCounter {
public:
  ExpandedNodeCounter(const void* nodes, size_t capacity)
      : m_begin(static_cast<const demangle_component*>(nodes)), m_end(m_begin + capacity) {}

  /// The result saturates at k_max_demangled_size.
  size_t count_nodes(const demangle_component* node) {
    if (std::less()(node, m_begin) || !std::less()(node, m_end)) {
      return 0;
    }
    if (!m_counts.emplace(node, k_max_demangled_size).second) {
      return m_counts[node];
    }
    const size_t count = std::min(1 + count_descendants(*node), k_max_demangled_size);
    m_counts[node] = count;
    return count;
  }

private:
  size_t count_descendants(const demangle_component& node) {
    switch (node.type) {
    case DEMANGLE_COMPONENT_LAMBDA:
    case DEMANGLE_COMPONENT_DEFAULT_ARG: return count_nodes(node.u.s_unary_num.sub);
    case DEMANGLE_COMPONENT_CHARACTER:
    case DEMANGLE_COMPONENT_CTOR:
    case DEMANGLE_COMPONENT_DTOR:
    case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
    case DEMANGLE_COMPONENT_FIXED_TYPE:
    case DEMANGLE_COMPONENT_FUNCTION_PARAM:
    case DEMANGLE_COMPONENT_NUMBER:
    case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
    case DEMANGLE_COMPONENT_UNNAMED_TYPE: return 0;
    default: break;
    }
    // The other leaf types, which vary with the libiberty version, begin with a pointer to text or to a static table.
    const size_t left_count = count_nodes(node.u.s_binary.left);
    if (left_count == 0 && node.u.s_binary.left != nullptr) {
      return 0;
    }
    return left_count + count_nodes(node.u.s_binary.right);
  }

  const demangle_component* m_begin;
  const demangle_component* m_end;
  std::unordered_map<const demangle_component*, size_t> m_counts;
};

// For a pack expansion or a sizeof..., the printer walks a whole subtree before it writes any output.
bool has_bounded_pack_search(const std::string& symbol) {
  if (!contains(symbol, "Dp") && !contains(symbol, "sp") && !contains(symbol, "sZ") && !contains(symbol, "sP")) {
    return true;
  }
  void* nodes = nullptr;
  const demangle_component* root = cplus_demangle_v3_components(symbol.c_str(), k_demangle_options, &nodes);
  if (root == nullptr) {
    return false;
  }
  const std::unique_ptr<void, FreeDeleter> owner(nodes);
  // libiberty allocates two nodes for each character.
  return ExpandedNodeCounter(nodes, 2 * symbol.size()).count_nodes(root) < k_max_demangled_size;
}

// The callback interface allocates nothing on the heap, so an exception may unwind through it.
void append_demangled_text(const char* text, size_t size, void* output) {
  std::string& name = *static_cast<std::string*>(output);
  if (name.size() + size > k_max_demangled_size) {
    throw std::length_error("the demangled name exceeds k_max_demangled_size");
  }
  name.append(text, size);
}

std::optional<std::string> try_demangle(const std::string& symbol) {
  std::string name;
  try {
    if (!has_bounded_pack_search(symbol) ||
        cplus_demangle_v3_callback(symbol.c_str(), k_demangle_options, append_demangled_text, &name) == 0) {
      return std::nullopt;
    }
  } catch (const std::length_error&) {
    return std::nullopt;
  }
  return name;
}

#else

// A back-reference expands to at most all that precedes its first occurrence.
bool has_bounded_expansion(std::string_view symbol) {
  constexpr uint64_t k_max_expansion_bound = uint64_t{1} << 24;
  std::map<std::string_view, uint64_t> bounds_by_reference;
  uint64_t bound = 0;
  for (size_t index = 0; index < symbol.size() && bound <= k_max_expansion_bound; ++index) {
    ++bound;
    if (symbol[index] != 'S' && symbol[index] != 'T') {
      continue;
    }
    const size_t end = symbol.find_first_not_of("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", index);
    if (end != std::string_view::npos && symbol[end] == '_') {
      bound += bounds_by_reference.emplace(symbol.substr(index, end - index), bound).first->second;
    }
  }
  return bound <= k_max_expansion_bound;
}

std::optional<std::string> try_demangle(const std::string& symbol) {
  if (!has_bounded_expansion(symbol)) {
    return std::nullopt;
  }
  const std::unique_ptr<char, FreeDeleter> name(abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr));
  if (!name) {
    return std::nullopt;
  }
  return name.get();
}

#endif

} // namespace

std::string demangle_symbol(const std::string& symbol) {
  // Mach-O prefixes every symbol with an underscore.
  const size_t start = symbol.starts_with("__Z") ? 1 : 0;
  if (symbol.size() > k_max_mangled_size || symbol.compare(start, 2, "_Z") != 0) {
    return symbol;
  }
  return try_demangle(symbol.substr(start)).value_or(symbol);
}

std::string truncate_function_name(std::string_view function) {
  constexpr size_t k_max_width = 60;
  constexpr std::string_view k_void_prefix = "void ";
  std::string name = replace_all(function, "(anonymous namespace)::", "");
  if (name.starts_with(k_void_prefix)) {
    name.erase(0, k_void_prefix.size());
  }
  const size_t bracket_index = name.find_first_of("<(");
  if (name.size() <= k_max_width || bracket_index == std::string::npos) {
    return name;
  }
  return name.substr(0, bracket_index + 1) + (name[bracket_index] == '<' ? "...>" : "...)");
}

} // namespace cuvet
