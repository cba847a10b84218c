// libarchive decodes bzip2, xz and LZMA. zlib and libzstd are called directly, because libarchive does not verify
// gzip's CRC and rejects zstd windows above 128 MiB.

#include "util/fs/decompressor.hpp"

#include "util/error.hpp"

#include <archive.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <climits>
#include <utility>

namespace cuvet {
namespace {

constexpr std::string_view k_gzip_magic = "\x1F\x8B\x08";
constexpr std::string_view k_zstd_magic = "\x28\xB5\x2F\xFD";
// That of `zstd --long=31`. The window is allocated at once, but its pages are touched only as output is produced.
constexpr int k_max_zstd_window_log = 31;

// RFC 8878, section 3.1.2. pzstd writes one before each frame.
bool has_skippable_frame_magic(std::string_view head) {
  return head.size() >= 8 && (Bytes(head).read_u32(0) & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

class ZlibDecompressor final : public Decompressor {
public:
  ZlibDecompressor(Bytes input, int window_bits) : m_input(input), m_is_gzip(window_bits > MAX_WBITS) {
    if (inflateInit2(&m_stream, window_bits) != Z_OK) {
      throw Error("cannot initialize zlib");
    }
  }
  ZlibDecompressor(const ZlibDecompressor&) = delete;
  ZlibDecompressor& operator=(const ZlibDecompressor&) = delete;
  ~ZlibDecompressor() override { inflateEnd(&m_stream); }

  size_t read(std::span<char> output) override {
    size_t output_size = 0;
    while (output_size < output.size() && !m_is_finished) {
      const std::string_view input = m_input.slice_from(m_consumed_size).to_string_view();
      const auto input_limit = static_cast<uInt>(std::min<size_t>(input.size(), UINT_MAX));
      const auto output_limit = static_cast<uInt>(std::min<size_t>(output.size() - output_size, UINT_MAX));
      m_stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(input.data()));
      m_stream.avail_in = input_limit;
      m_stream.next_out = reinterpret_cast<Bytef*>(output.data() + output_size);
      m_stream.avail_out = output_limit;
      const int status = inflate(&m_stream, Z_NO_FLUSH);
      m_consumed_size += input_limit - m_stream.avail_in;
      output_size += output_limit - m_stream.avail_out;
      if (status == Z_STREAM_END) {
        start_next_member();
      } else if (status != Z_OK) {
        throw Error("truncated or corrupt: {}",
                    m_stream.msg != nullptr ? m_stream.msg : "the deflate stream has no end");
      }
    }
    return output_size;
  }

  uint64_t get_consumed_size() const override { return m_consumed_size; }

private:
  // Like gzip, this ignores trailing bytes that do not start another member.
  void start_next_member() {
    m_is_finished = !m_is_gzip || !m_input.slice_from(m_consumed_size).starts_with(k_gzip_magic.substr(0, 1));
    inflateReset(&m_stream);
  }

  Bytes m_input;
  bool m_is_gzip;
  z_stream m_stream{};
  uint64_t m_consumed_size = 0;
  bool m_is_finished = false;
};

class ZstdDecompressor final : public Decompressor {
public:
  explicit ZstdDecompressor(Bytes input) : m_input{input.to_string_view().data(), input.size(), 0} {
    if (!m_context) {
      throw Error("cannot initialize libzstd");
    }
    ZSTD_DCtx_setParameter(m_context.get(), ZSTD_d_windowLogMax, k_max_zstd_window_log);
  }

  size_t read(std::span<char> output) override {
    ZSTD_outBuffer buffer{output.data(), output.size(), 0};
    while (buffer.pos < buffer.size && (m_is_in_frame || m_input.pos < m_input.size)) {
      const size_t result = ZSTD_decompressStream(m_context.get(), &buffer, &m_input);
      throw_if_failed(result);
      m_is_in_frame = result != 0;
      if (m_is_in_frame && m_input.pos == m_input.size && buffer.pos < buffer.size) {
        throw Error("truncated or corrupt: the last zstd frame has no end");
      }
    }
    return buffer.pos;
  }

  uint64_t get_consumed_size() const override { return m_input.pos; }

private:
  static void throw_if_failed(size_t result) {
    switch (ZSTD_getErrorCode(result)) {
    case ZSTD_error_no_error: return;
    case ZSTD_error_frameParameter_windowTooLarge:
      throw Error("its zstd window exceeds the limit of {} MiB", 1U << (k_max_zstd_window_log - 20));
    case ZSTD_error_memory_allocation: throw Error("there is not enough memory for its zstd window");
    default: throw Error("truncated or corrupt: {}", ZSTD_getErrorName(result));
    }
  }

  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> m_context{ZSTD_createDCtx(), ZSTD_freeDCtx};
  ZSTD_inBuffer m_input;
  bool m_is_in_frame = true;
};

class LibarchiveDecompressor final : public Decompressor {
public:
  /// The stream is `header` followed by `input`.
  LibarchiveDecompressor(int filter_code, Bytes input, std::string header = "")
      : m_header(std::move(header)), m_unread_header(m_header), m_unread_input(input.to_string_view()) {
    // Detection would also decode a second layer of compression, which belongs to the content.
    if (archive_read_append_filter(m_reader.get(), filter_code) != ARCHIVE_OK ||
        archive_read_support_format_raw(m_reader.get()) != ARCHIVE_OK ||
        archive_read_support_format_empty(m_reader.get()) != ARCHIVE_OK ||
        archive_read_open(m_reader.get(), this, nullptr, read_input_block, nullptr) != ARCHIVE_OK) {
      throw_decode_error();
    }
    // The empty format also accepts a stream whose first block cannot be decoded.
    if (archive_error_string(m_reader.get()) != nullptr) {
      throw_decode_error();
    }
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(m_reader.get(), &entry);
    m_is_finished = status == ARCHIVE_EOF;
    if (status != ARCHIVE_OK && !m_is_finished) {
      throw_decode_error();
    }
  }

  size_t read(std::span<char> output) override {
    size_t output_size = 0;
    while (output_size < output.size() && !m_is_finished) {
      const la_ssize_t length =
          archive_read_data(m_reader.get(), output.data() + output_size, output.size() - output_size);
      if (length < 0) {
        throw_decode_error();
      }
      m_is_finished = length == 0;
      output_size += static_cast<size_t>(length);
    }
    return output_size;
  }

  uint64_t get_consumed_size() const override {
    return static_cast<uint64_t>(archive_filter_bytes(m_reader.get(), -1));
  }

private:
  static la_ssize_t read_input_block(archive* /*reader*/, void* context, const void** buffer) {
    constexpr size_t k_block_size = size_t{256} << 10;
    auto& self = *static_cast<LibarchiveDecompressor*>(context);
    std::string_view& source = self.m_unread_header.empty() ? self.m_unread_input : self.m_unread_header;
    const size_t length = std::min(source.size(), k_block_size);
    *buffer = source.data();
    source.remove_prefix(length);
    return static_cast<la_ssize_t>(length);
  }

  [[noreturn]] void throw_decode_error() const {
    const char* message = archive_error_string(m_reader.get());
    throw Error("truncated or corrupt: {}", message != nullptr ? message : "the compressed stream has no end");
  }

  std::string m_header;
  std::string_view m_unread_header;
  std::string_view m_unread_input;
  std::unique_ptr<archive, int (*)(archive*)> m_reader{archive_read_new(), archive_read_free};
  bool m_is_finished = false;
};

} // namespace

std::optional<Codec> detect_codec(std::string_view head) {
  using namespace std::string_view_literals;
  if (head.starts_with(k_gzip_magic)) {
    return Codec::gzip;
  }
  if (head.starts_with("\xFD\x37zXZ\0"sv)) {
    return Codec::xz;
  }
  if (head.starts_with(k_zstd_magic) || has_skippable_frame_magic(head)) {
    return Codec::zstd;
  }
  // The block size is followed by the magic number of a block, or of the end of an empty stream.
  if (head.size() >= 10 && head.starts_with("BZh") &&
      (head.substr(4, 6) == "1AY&SY" || head.substr(4, 6) == "\x17rE8P\x90")) {
    return Codec::bzip2;
  }
  // .lzma has no magic number. xz and dpkg write the default properties and an unknown size.
  if (head.size() >= 13 && head.starts_with("\x5D\0"sv) && Bytes(head).read_u64(5) == UINT64_MAX) {
    return Codec::lzma;
  }
  return std::nullopt;
}

std::string Decompressor::read_string(size_t max_size) {
  std::string output(max_size, '\0');
  output.resize(read(output));
  return output;
}

void Decompressor::read_exactly(std::span<char> output) {
  if (read(output) != output.size() || !read_string(1).empty()) {
    throw Error("corrupt: its decompressed size is not the declared {} bytes", output.size());
  }
}

std::unique_ptr<Decompressor> make_decompressor(Codec codec, Bytes input) {
  constexpr int k_gzip_window_flag = 16;
  switch (codec) {
  case Codec::deflate: return std::make_unique<ZlibDecompressor>(input, -MAX_WBITS);
  case Codec::zlib: return std::make_unique<ZlibDecompressor>(input, MAX_WBITS);
  case Codec::gzip: return std::make_unique<ZlibDecompressor>(input, MAX_WBITS + k_gzip_window_flag);
  case Codec::bzip2: return std::make_unique<LibarchiveDecompressor>(ARCHIVE_FILTER_BZIP2, input);
  case Codec::xz: return std::make_unique<LibarchiveDecompressor>(ARCHIVE_FILTER_XZ, input);
  case Codec::lzma: return std::make_unique<LibarchiveDecompressor>(ARCHIVE_FILTER_LZMA, input);
  case Codec::zstd: break;
  }
  return std::make_unique<ZstdDecompressor>(input);
}

std::unique_ptr<Decompressor> make_raw_lzma_decompressor(Bytes properties, std::optional<uint64_t> size, Bytes input) {
  const uint64_t size_field = size.value_or(UINT64_MAX);
  std::string header(properties.to_string_view());
  header.append(reinterpret_cast<const char*>(&size_field), sizeof size_field);
  return std::make_unique<LibarchiveDecompressor>(ARCHIVE_FILTER_LZMA, input, std::move(header));
}

} // namespace cuvet
