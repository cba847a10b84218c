#pragma once

#include "util/bytes.hpp"

#include <memory>
#include <span>
#include <string>

namespace cuvet {

/// `deflate` has no header or checksum; `zlib` and `gzip` wrap it. `lzma` is the format of .lzma files.
enum class Codec : uint8_t { deflate, zlib, gzip, bzip2, xz, lzma, zstd };

/// The codec of the compressed file that starts with `head`.
std::optional<Codec> detect_codec(std::string_view head);

/// Decodes a compressed stream sequentially. Concatenated gzip, bzip2, xz and zstd streams are read as one.
class Decompressor {
public:
  virtual ~Decompressor() = default;

  /// Returns the byte count, which is less than `output.size()` only at the end of the stream. Checksums are verified
  /// as they are reached. Throws Error.
  virtual size_t read(std::span<char> output) = 0;
  virtual uint64_t get_consumed_size() const = 0;

  /// The next `max_size` bytes, or fewer at the end of the stream.
  std::string read_string(size_t max_size);
  /// Throws Error unless the rest of the stream has exactly the size of `output`.
  void read_exactly(std::span<char> output);
};

/// `input` must outlive the result. Throws Error.
std::unique_ptr<Decompressor> make_decompressor(Codec codec, Bytes input);
/// For an LZMA stream that is stored without the header of a .lzma file. `properties` are its 5 property bytes.
/// `size` is nullopt if the stream has an end marker.
std::unique_ptr<Decompressor> make_raw_lzma_decompressor(Bytes properties, std::optional<uint64_t> size, Bytes input);

} // namespace cuvet
