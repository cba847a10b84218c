#include "analysis/live/call_status.hpp"
#include "analysis/live/failure_cause.hpp"
#include "analysis/live/probe_report.hpp"
#include "cuda/status.hpp"
#include "cuvet/preflight.hpp"
#include "cuvet/run.hpp"
#include "cuvet/status.hpp"
#include "helpers/log_format.hpp"
#include "test_files.hpp"
#include "util/csv_table.hpp"
#include "util/os/memory_file.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cstring>
#include <map>

namespace cuvet {
namespace {

TEST(ErrorCodes, HaveNamesAndDescriptionsWithoutDriver) {
  EXPECT_EQ(error_name(209), "cudaErrorNoKernelImageForDevice");
  EXPECT_EQ(error_name(209, Api::driver), "CUDA_ERROR_NO_BINARY_FOR_GPU");
  EXPECT_EQ(error_description(48, Api::runtime_before_10_1), error_description(209));
  EXPECT_EQ(error_name(-1), "");
  EXPECT_EQ(error_description(12345), "");
  for (const ErrorCodeInfo& row : get_known_error_codes()) {
    if (row.family == "runtime" || row.family == "driver") {
      EXPECT_NE(error_description(row.code, row.family == "driver" ? Api::driver : Api::runtime), "") << row.name;
    }
  }
}

TEST(CallCauses, ReferToExistingCauses) {
  for (CsvReader row(get_embedded_csv("call_causes")); row.read_next_row();) {
    EXPECT_NE(find_error_cause(read_rule_ids(row, "cause").at(0)), nullptr) << row.get_text("cause");
  }
}

TEST(Run, ReturnsExitStatusAndVerdict) {
  const auto report = run({{"sh", "-c", "exit $EXIT_CODE"}, {{"EXIT_CODE", "5"}}});
  ASSERT_TRUE(report);
  EXPECT_EQ(report->exit_status(), 5);
  EXPECT_EQ(report->verdict, Verdict::no_cuda);
  EXPECT_FALSE(run({}));
}

TEST(Preflight, PassesProgramWithoutCuda) {
  const Preflight result = preflight();
  EXPECT_TRUE(result) << result.message;
}

TEST(ProbeReport, RecordedH100LogPasses) {
  AnalysisContext context(std::nullopt);
  const ProcessOutput output{read_test_file(get_repository_path("tests/data/live/probe-h100.txt")), ExitStatus()};
  const ProbeReport report = build_probe_report(context, {}, {.gpus = {parse_probe_log(output, k_driver_time_limit)}});
  EXPECT_TRUE(report.findings.empty());
  std::map<std::string, std::string> facts;
  for (const Fact& fact : report.results.at(1).facts) {
    facts[fact.name] = fact.value;
  }
  // From NVIDIA's data sheet and programming guide.
  EXPECT_EQ(facts["multiprocessors"], "132");
  EXPECT_EQ(facts["L2 cache"], "51200 KiB");
  EXPECT_EQ(facts["memory bus"], "5120 bits");
  EXPECT_EQ(facts["largest block"], "1024 x 1024 x 64");
  EXPECT_EQ(facts["shared memory per block on request"], "232448 bytes");
}

ProbeLog parse_successful_probe(const std::string& stdout_text) {
  return parse_probe_log({stdout_text, ExitStatus()}, k_driver_time_limit);
}

TEST(ProbeReport, PeerProbeThatCannotLoadLibcudaHasNoStatus) {
  AnalysisContext context(std::nullopt);
  const ProbeLog gpu_log =
      parse_successful_probe(read_test_file(get_repository_path("tests/data/live/probe-h100.txt")));
  const ProbeLog peer_log = parse_successful_probe("@step open\n@unloadable libcuda.so.1: file too short\n");
  const ProbeReport report = build_probe_report(context, {}, {.gpus = {gpu_log, gpu_log}, .peers = peer_log});
  ASSERT_EQ(report.findings.size(), 1U);
  EXPECT_EQ(report.findings[0].rule, "call-failed");
  EXPECT_EQ(report.findings[0].cuda_error, std::nullopt);
  EXPECT_TRUE(report.findings[0].evidence.empty());
}

TEST(FailureCause, RemovesOnlyFixesThatRecompileTheProgram) {
  RuleViolation violation{
      .fix_candidates = {{"rebuild the boot image", "", ScenarioOverride{.driver_version = Version(580)}},
                         {"recompile", "", ScenarioOverride{.rebuild = RebuildOptions{}}}}};
  remove_rebuild_candidates(violation);
  ASSERT_EQ(violation.fix_candidates.size(), 1U);
  EXPECT_EQ(violation.fix_candidates[0].summary, "rebuild the boot image");
}

TEST(FailureCause, ObservedFailureKeepsCauseAsFirstEvidence) {
  const Finding finding = apply_observed_failure(
      {.finding = {.message = "predicted", .evidence = {"detail"}}, .cause = "cause"}, "observed");
  EXPECT_EQ(finding.message, "observed");
  EXPECT_EQ(finding.evidence, (std::vector<std::string>{"cause", "detail"}));
}

TEST(MemoryFile, IsPaddedAndReadableByPath) {
  const MemoryFile file("abc", 5);
  EXPECT_EQ(read_test_file(file.get_path()), std::string("abc\0\0", 5));
}

TEST(ProbeLog, TruncatedByCrashNeverPasses) {
  const std::string full_log = read_test_file(get_repository_path("tests/data/live/probe-h100.txt"));
  EXPECT_TRUE(rc::check([&] {
    const ProcessOutput output{full_log.substr(0, *rc::gen::inRange<size_t>(0, full_log.size())), ExitStatus{139, 11}};
    RC_ASSERT(parse_probe_log(output, k_driver_time_limit).find_first_failure() != nullptr);
  }));
}

TEST(TraceLog, CorruptByteIsParsedOrMarkedIncomplete) {
  using trace_log::LogHeader;
  using namespace std::string_literals;
  const std::string payload = "kind\0\7\0\0\0process"s + "pid\0\1\0\0\0007"s;
  const trace_log::RecordHeader record{.payload_size = payload.size()};
  const auto offset = static_cast<uint32_t>(sizeof(LogHeader));
  std::string log(sizeof(LogHeader) + sizeof record, '\0');
  std::memcpy(&log[offset - sizeof offset], &offset, sizeof offset);
  std::memcpy(&log[offset], &record, sizeof record);
  log += payload;
  EXPECT_EQ(parse_trace(Bytes(log)).process_states.at(0).pid, 7);

  for (size_t index = offset - sizeof offset; index < log.size(); ++index) {
    for (const char byte : {'\x01', '\xFF'}) {
      std::string corrupt_log = log;
      corrupt_log[index] = byte;
      const Trace trace = parse_trace(Bytes(corrupt_log));
      EXPECT_TRUE(trace.is_incomplete || trace.process_states.size() == 1) << index;
    }
  }
}

} // namespace
} // namespace cuvet
