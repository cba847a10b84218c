#pragma once

#include "cuda/module.hpp"
#include "facts/binary/header_reader.hpp"
#include "util/bytes.hpp"

#include <string_view>

namespace cuvet {

constexpr std::string_view k_fatbin_magic = "\x50\xED\x55\xBA";
/// The magic of the container that toolkits before 4.0 are believed to use.
constexpr std::string_view k_legacy_fatbin_magic = "\x01\x5A\xE5\x1E";

/// The header and entries of the fatbin that `start` begins with.
Bytes slice_fatbin(HeaderReader& reader, Bytes start);
/// Parses only the headers.
Module read_fatbin(HeaderReader& reader, Bytes fatbin);
/// Returns the cubin or PTX text, decompressed if necessary.
MappedFile extract_image(Bytes file, const FatbinEntry& image);

} // namespace cuvet
