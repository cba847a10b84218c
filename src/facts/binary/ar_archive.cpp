// After its magic, an ar archive is a sequence of members, each padded to an even size. A member has a text header:
//
//   0 name (16)   16 time, owner, group and mode (32)   48 decimal size (10)   58 "`\n"
//
// GNU and COFF archives end a name with "/". Their member "/" or "/SYM64/" is the symbol index, "//" is the table of
// long names, and the name "/N" refers to offset N in that table. BSD archives call the index "__.SYMDEF", and their
// name "#1/N" means that the first N bytes of the content are the name.

#include "facts/binary/ar_archive.hpp"

#include "facts/binary/big_endian.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <algorithm>

namespace cuvet {
namespace {

constexpr uint64_t k_ar_header_size = 60;
constexpr uint64_t k_max_ar_name_length = 4096;

uint64_t parse_ar_number(std::string_view field) {
  const auto number = parse_number(trim_whitespace(field));
  if (!number) {
    throw Error("truncated or corrupt: an ar member header has an invalid number");
  }
  return *number;
}

// Returns the member whose header is at `offset`, with its name field not yet decoded.
ArMember read_raw_ar_member(Bytes archive, uint64_t offset) {
  const std::string_view header = archive.slice(offset, k_ar_header_size).to_string_view();
  if (!header.ends_with("`\n")) {
    throw Error("truncated or corrupt: no ar member header at offset {}", offset);
  }
  return {trim_whitespace(header.substr(0, 16)),
          archive.slice(offset + k_ar_header_size, parse_ar_number(header.substr(48, 10)))};
}

std::string_view read_long_ar_name(Bytes long_names, uint64_t offset) {
  const Bytes remaining = long_names.slice_from(offset);
  // GNU ends a name with "/\n", and COFF with NUL.
  const std::string_view text = remaining.slice(0, std::min(remaining.size(), k_max_ar_name_length)).read_c_string(0);
  const std::string_view name = text.substr(0, text.find("/\n"));
  if (name.empty()) {
    throw Error("truncated or corrupt: the ar name table has no name at offset {}", offset);
  }
  return name;
}

// An archive that is truncated between two members is still well formed. Only the symbol index reveals it: a count,
// and then member offsets in ascending order, each a big-endian integer of `word_size` bytes.
void check_ar_symbol_index(Bytes archive, Bytes index, uint64_t word_size) {
  const uint64_t symbol_count = index.empty() ? 0 : read_big_endian(index, 0, word_size);
  if (symbol_count != 0 && read_big_endian(index, word_size * symbol_count, word_size) >= archive.size()) {
    throw Error("truncated: the ar symbol index refers to a member past the end of the file");
  }
}

} // namespace

std::vector<ArMember> read_ar_archive(Bytes archive) {
  std::vector<ArMember> members;
  Bytes long_names;
  for (uint64_t offset = k_ar_magic.size(); offset != archive.size();) {
    const bool is_first_member = offset == k_ar_magic.size();
    auto [name, content] = read_raw_ar_member(archive, offset);
    offset += k_ar_header_size + content.size() + content.size() % 2;

    if (name == "//") {
      long_names = content;
      continue;
    }
    if (name == "/" || name == "/SYM64/" || name.starts_with("/<")) {
      // COFF adds further indexes, such as a second "/" and "/<ECSYMBOLS>/", in other formats.
      if (is_first_member) {
        check_ar_symbol_index(archive, content, name == "/SYM64/" ? 8 : 4);
      }
      continue;
    }
    if (name.starts_with('/')) {
      name = read_long_ar_name(long_names, parse_ar_number(name.substr(1)));
    } else if (name.starts_with("#1/") && name.size() > 3) {
      const uint64_t name_length = parse_ar_number(name.substr(3));
      name = content.slice(0, name_length).read_c_string(0);
      content = content.slice_from(name_length);
    } else if (name.ends_with('/')) {
      name.remove_suffix(1);
    }
    if (!is_first_member || !name.starts_with("__.SYMDEF")) {
      members.push_back({name, content});
    }
  }
  return members;
}

} // namespace cuvet
