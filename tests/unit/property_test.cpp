// Seeded by RC_PARAMS. Each reader must return for any input; the sanitize preset also checks its memory accesses.

#include "analysis/check/check_host.hpp"
#include "facts/binary/binary_reader.hpp"
#include "facts/binary/elf_dynamic.hpp"
#include "facts/binary/module_content.hpp"
#include "facts/host/target_spec.hpp"
#include "facts/loader/ld_cache.hpp"
#include "test_files.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <random>

namespace cuvet {
namespace {

const std::vector<std::string>& get_device_code_samples() {
  static const auto k_samples = [] {
    std::vector<std::string> samples;
    for (const DirectoryEntry& entry : make_real_file_system()->list(get_oracle_module_path(""))) {
      samples.push_back(read_test_file(get_oracle_module_path(entry.name)));
    }
    return samples;
  }();
  return k_samples;
}

char generate_fill_byte(std::mt19937_64& generator) {
  if (generator() % 3 == 0) {
    return '\xff';
  }
  return generator() % 2 == 0 ? '\0' : static_cast<char>(generator());
}

// Corrupts mostly the start and the end of `bytes`, where headers and tables are.
std::string inject_corruption(std::string bytes, std::mt19937_64& generator) {
  for (auto count = 1 + generator() % 6; count > 0; --count) {
    const size_t distance = generator() % std::min<size_t>(bytes.size(), size_t{64} << generator() % 12);
    const size_t offset = generator() % 3 == 0 ? bytes.size() - 1 - distance : distance;
    const size_t length = std::min<size_t>(size_t{1} << generator() % 4, bytes.size() - offset);
    bytes.replace(offset, length, length, generate_fill_byte(generator));
  }
  return bytes;
}

// RapidCheck supplies the seed for `property`, and reports it on failure.
void check_seeded_property(const std::function<bool(std::mt19937_64&)>& property) {
  EXPECT_TRUE(rc::check([&](uint64_t seed) {
    std::mt19937_64 generator(seed);
    return property(generator);
  }));
}

bool is_parsed_within_bounds(const std::string& content) {
  const Bytes file(content);
  const Binary binary = read_binary({file}, "sample");
  for (const Module& module : binary.modules) {
    read_module_content(file, module);
    if (!std::ranges::all_of(module.images,
                             [&](const FatbinEntry& image) { return file.contains_range(image.offset, image.size); })) {
      return false;
    }
  }
  try {
    if (binary.is_loadable() && binary.parse_error.empty()) {
      const DynamicSymbols symbols{ElfFile(file)};
      for (const ImportedSymbol& symbol : symbols.collect_imports()) {
        symbols.find_definition(symbol.name, symbol.version);
      }
    }
  } catch (const Error&) {
    return true;
  }
  return binary.parse_error.empty() || binary.modules.empty();
}

TEST(BinaryReader, CorruptDeviceCodeStaysInBounds) {
  check_seeded_property([](auto& generator) {
    return is_parsed_within_bounds(
        inject_corruption(get_device_code_samples()[generator() % get_device_code_samples().size()], generator));
  });
}

TEST(BinaryReader, CorruptProgramOrArchiveStaysInBounds) {
  const std::string member = read_test_file(get_oracle_module_path("cuda13.2-90.cubin"));
  const std::string header = format("!<arch>\n{:48}{:<10}`\n", "kernel.cubin/", member.size());
  const std::vector<std::string> samples = {read_test_file("/bin/true"), header + member};
  ASSERT_EQ(read_binary({Bytes(samples[1])}, "sample").modules.size(), 1);
  check_seeded_property([&](auto& generator) {
    return is_parsed_within_bounds(inject_corruption(samples[generator() % samples.size()], generator));
  });
}

TEST(BinaryReader, TruncatedFatbinOrCubinReportsParseError) {
  check_seeded_property([](auto& generator) {
    const std::string& content = get_device_code_samples()[generator() % get_device_code_samples().size()];
    const std::string truncated = content.substr(0, generator() % content.size());
    return content.starts_with("//") || content.starts_with(".version") ||
           !read_binary({Bytes(truncated)}, "sample.fatbin").parse_error.empty();
  });
}

TEST(BinaryReader, PtxTruncatedInsideKernelReportsParseError) {
  const std::string content = read_test_file(get_oracle_module_path("cuda13.2-90.ptx"));
  for (size_t size = content.find(".entry"); size <= content.rfind('}'); ++size) {
    EXPECT_NE(read_binary({Bytes(content.substr(0, size))}, "sample").parse_error, "") << size;
  }
}

TEST(LdCache, CorruptCacheStaysInBounds) {
  const std::string cache = make_real_file_system()->read_or_empty("/etc/ld.so.cache", SIZE_MAX);
  if (cache.empty()) {
    GTEST_SKIP() << "this system has no loader cache";
  }
  const BinaryPlatform platform = read_elf_platform(Bytes(read_test_file("/bin/true"))).value_or(BinaryPlatform());
  ASSERT_FALSE(find_ld_cache_entries(cache, "libc.so.6", platform).empty());
  check_seeded_property([&](auto& generator) {
    const std::string bytes = inject_corruption(cache, generator);
    return std::ranges::all_of(find_ld_cache_entries(bytes, "libc.so.6", platform),
                               [&](const LdCacheEntry& entry) { return contains(bytes, entry.path); });
  });
}

TEST(TargetSpec, CorruptSpecReturnsHostOrThrows) {
  check_seeded_property([](auto& generator) {
    try {
      const Host host = parse_target_spec(
          inject_corruption(generator() % 2 == 0 ? "RTX 4090, driver 550.54" : "sm_90 cuda 12.4", generator));
      return host.gpus.size() == 1 && host.gpus[0].model.arch && host.kernel_driver;
    } catch (const Error& error) {
      return contains(error.what(), "--target");
    }
  });
}

TEST(Snapshot, CorruptSnapshotIsRejectedOrEvaluated) {
  const std::string content = read_test_file(get_repository_path("tests/data/snapshots/schema-1.json"));
  check_seeded_property([&](auto& generator) {
    // Replacing a printable character or deleting a line usually keeps the JSON valid, so more code is reached.
    std::string text = content;
    const size_t offset = generator() % text.size();
    if (generator() % 2 == 0) {
      text[offset] = text[generator() % text.size()];
    } else {
      text.erase(offset, text.find(generator() % 2 == 0 ? ',' : '\n', offset) - offset);
    }
    try {
      RecordedSystemCache system_cache;
      AnalysisContext context(std::nullopt);
      return diagnose_hosts(context, {.groups = {make_snapshot_target(
                                          std::make_shared<Snapshot>(parse_snapshot(text, system_cache)), true)}})
                 .machines.size() == 1;
    } catch (const Error&) {
      return true;
    }
  });
}

TEST(Snapshot, Schema1RoundTrips) {
  const std::string text = read_test_file(get_repository_path("tests/data/snapshots/schema-1.json"));
  RecordedSystemCache system_cache;
  EXPECT_EQ(serialize_snapshot(parse_snapshot(text, system_cache)), text);
}

TEST(Bytes, RandomSearchMatchesStringFind) {
  check_seeded_property([](auto& generator) {
    const auto generate_letters = [&](size_t count) {
      std::string text(count, ' ');
      std::ranges::generate(text, [&] { return static_cast<char>('a' + generator() % 4); });
      return text;
    };
    const std::string text = generate_letters(generator() % 400);
    const std::string needle = generate_letters(1 + generator() % 6);
    const size_t offset = 1 + generator() % 420;
    return Bytes(text).find(needle, offset).value_or(std::string::npos) == text.find(needle, offset) &&
           Bytes(text).find_last(needle, offset).value_or(std::string::npos) == text.rfind(needle, offset - 1);
  });
}

} // namespace
} // namespace cuvet
