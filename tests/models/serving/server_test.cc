// What a stack's server does around the model, one setting at a time.
#include "tests/models/serving/served.h"

namespace podsim::test {
namespace {

using testing::HasSubstr;

const std::string kOneChip = "system: {slice: v6e-1}\n";

std::string under(const std::string& settings, const std::string& work, const std::string& system = ideal("1")) {
  return served(work + ", server: {" + settings + "}", system);
}

TEST(Server, IsVllmUnlessAStackHasAnother) {
  const std::string work = clients(8, 16, 3000, 20);
  const double named = seconds(served(work, kOneChip + "stack: vllm\n"));
  EXPECT_EQ(seconds(served(work, kOneChip)), named);
  EXPECT_EQ(seconds(served(work, kOneChip + "stack: maxtext\n")), named);
  EXPECT_EQ(seconds(served(work)), seconds(served(work + ", scheduler: chunked, max_step_tokens: 2048")));
}

TEST(Server, TheFrontEndTokenisesOnePromptAfterAnother) {
  const double alone = seconds(served(clients(1, 1, 1000, 1)));
  const ServingSummary got = run(under("request_time: 2 s, tokenise_time: 1 ms", clients(3, 3, 1000, 1))).serving();
  EXPECT_THAT(got.first_token().median_s(), Near(2 + 2 + alone));
  EXPECT_THAT(got.first_token().max_s(), Near(2 + 3 + alone));
}

TEST(Server, AHostThatOverlapsAdmitsARequestAStepLate) {
  const Folder folder;
  const std::string log = logged(folder, "0,16,100\n2.5,16,1\n");
  EXPECT_THAT(run(under("host_time: 1 s, overlap_host: true", log)).serving().first_token().max_s(), Near(2.5, 0.01));
  EXPECT_THAT(run(under("host_time: 1 s", log)).serving().first_token().max_s(), Near(1.5, 0.03));
}

TEST(Server, RanksThatAreAllBusyWaitForAPromptEach) {
  const Folder folder;
  const auto longest_wait = [&](const std::string& later, const std::string& hold) {
    return run(under("host_time: 10 ms, hold_time: " + hold, logged(folder, "0,16,2000\n0,16,2000\n" + later),
                     ideal("2x1x1") + "mesh: fsdp=2\n"))
        .serving()
        .first_token()
        .max_s();
  };
  const double step = longest_wait("", "0 s");
  EXPECT_LT(longest_wait("1,16,1\n", "0 s"), 2.1 * step);
  EXPECT_THAT(longest_wait("1,16,1\n3,16,1\n", "30 s"), Between(2, 2 + 2.1 * step));
  EXPECT_THAT(longest_wait("1,16,1\n", "5 s"), Between(4, 4 + 2.1 * step));
}

TEST(Server, TheBudgetIsTheLastBucket) {
  const std::string work = clients(1, 1, 3000, 1) + ", max_step_tokens: 3072";
  const double exact = seconds(served(clients(1, 1, 3072, 1) + ", max_step_tokens: 3072"));
  EXPECT_THAT(seconds(under("least_token_bucket: 16, pads_to_budget: true", work)), Near(exact, 0.01));
  EXPECT_THAT(seconds(under("least_token_bucket: 16", work)), Near(exact * 4 / 3, 0.03));
}

TEST(Server, SamplingReadsThePaddedBatchsLogits) {
  const auto gap = [](const std::string& passes) {
    return run(under("least_request_bucket: 8, sampling_passes: " + passes, clients(3, 3, 16, 50),
                     "system: {slice: v6e-1, ideal: true, override: {hbm_bandwidth: 1 TB/s}}\n"))
        .serving()
        .per_token()
        .mean_s();
  };
  EXPECT_THAT(gap("64") - gap("0"), Near(64 * 8 * 128256 * 4 / 1e12));
}

TEST(Server, PagesAreSizedAsVllmSizesThem) {
  for (const auto& [length, batch, page] :
       {std::tuple(200, 256, 16), {2048, 256, 128}, {8192, 256, 256}, {8193, 128, 16}, {32768, 256, 64}}) {
    const std::string limits = fmt::format(", max_model_len: {}, max_batch: {}", length, batch);
    EXPECT_EQ(run(served(clients(1, 1, 16, 2) + limits, kOneChip)).serving().page_tokens(), page) << length;
  }
}

TEST(Server, DecodingPaysForAWholeBlockOfTheLongestAllowedRequest) {
  const auto gap = [](int length) {
    return run(under("decode_block_bytes: 16 MiB, page_cycles: 1e6",
                     clients(1, 1, 16, 9) + fmt::format(", max_model_len: {}", length)))
        .serving()
        .per_token()
        .mean_s();
  };
  // A token takes 4 KiB in a layer, so blocks stop at 4,096.
  EXPECT_THAT(gap(4096) / gap(1024), Near(4, 0.01));
  EXPECT_THAT(gap(16384), Near(gap(4096)));
  EXPECT_THAT(warnings_of(run(served(clients(1, 1, 16, 9), kOneChip))), HasSubstr("max_model_len"));
}

TEST(Server, PaddingWakesNoMoreExpertsThanOneToken) {
  const auto gap = [](int requests, const std::string& settings) {
    return run(fmt::format("{}workload: {{serving: {{model: qwen3-30b-a3b, {}, server: {{{}}}}}}}", ideal("1"),
                           clients(requests, requests, 1, 20), settings))
        .serving()
        .per_token()
        .mean_s();
  };
  EXPECT_THAT(gap(1, "least_token_bucket: 16"), Near(gap(2, ""), 0.05));
  EXPECT_THAT(gap(1, "routing_time: 1 ms, expert_gather_time: 1 s") - gap(1, ""), Near(48e-3));
  // With exponential popularity, 16 tokens meet half of the experts, as 10.7 tokens do that pick evenly.
  EXPECT_THAT(gap(16, "popularity_spread: 1"), Between(gap(10, ""), gap(12, "")));
}

TEST(Server, ExpertsMayBeWholeOnAllDevicesOrSplitOverAll) {
  const auto step = [](const std::string& mesh, const std::string& more) {
    return run(fmt::format(
        "{}mesh: {}\nworkload: {{transformer: {{model: mixtral-8x7b, phase: decode, batch: 8, sequence: 16, {}}}}}",
        ideal("2x2x1"), mesh, more));
  };
  EXPECT_THAT(step("tensor=4", "whole_experts: true").time_s(),
              Near(step("expert=4", "expert_axis_splits: tensor").time_s()));
  EXPECT_THAT(step("expert=4", "expert_axis_splits: tensor, whole_experts: false").time_s(),
              Near(step("tensor=4", "prefetch: true").time_s()));
}

TEST(Server, TheDecoderAnswersOnceTheCacheHasBeenHandedOver) {
  const auto first_token = [](const std::string& settings) {
    return run(under(settings, clients(1, 1, 1025, 5) + ", prefill_replicas: 1", ideal("2x1x1") + "mesh: data=2\n"))
        .serving()
        .first_token()
        .max_s();
  };
  const double bytes = 1024 * kCachePerToken;
  const double step = run(served(clients(1, 1, 1025, 2))).serving().per_token().mean_s();
  EXPECT_THAT(first_token("first_token_from_decoder: true, transfer_bandwidth: 1 GB/s") - first_token(""),
              Near(bytes / 1e9 + bytes / kLink + step, 1e-3));
}

TEST(Server, WindowedLayersMayKeepEveryToken) {
  const std::string scenario = ideal("1") + "workload: {serving: {model: gemma2-9b, " + clients(1, 1, 16368, 16) + "}}";
  const double layer = 2 * 8 * 256 * 2;
  EXPECT_THAT(cache_of(run(scenario)), Near(21 * layer * (16384 + 4096)));
  EXPECT_THAT(cache_of(run(scenario, {"workload.serving.server.whole_windows=true"})), Near(42 * layer * 16384));
}

TEST(Server, OneThatWouldNotStartDoesNotFit) {
  const std::string scenario = served(clients(1, 1, 8000, 2), kOneChip);
  const Summary starts = run(scenario);
  EXPECT_EQ(starts.fit(), "fits");
  EXPECT_THAT(static_cast<double>(starts.serving().kv_capacity_bytes()),
              Near(0.92 * starts.hbm_capacity_bytes() - starts.hbm_peak_split().weights()));
  for (const auto& [change, reason] : {std::pair("server.memory_share=0.4", "leave no cache"),
                                       {"max_model_len=131072", "131,072 tokens needs 16 GiB"},
                                       {"server.memory_share=0.999", "a step of 2,048 tokens"}}) {
    const Summary got = run(scenario, {std::string("workload.serving.") + change});
    EXPECT_EQ(got.fit(), "does_not_fit");
    EXPECT_THAT(warnings_of(got), HasSubstr(reason));
  }
  EXPECT_THAT(refusal(scenario, {"workload.serving.max_model_len=8001"}), HasSubstr("give 8002 or more"));
}

TEST(Server, ATargetHoldsForItsPercentile) {
  const double one = seconds(served(clients(1, 1, 2048, 1)));
  const std::string scenario =
      served(clients(10, 10, 2048, 1) + fmt::format(", target: {{first_token: {} s}}", 8.5 * one));
  const ServingSummary got = run(scenario, {"workload.serving.target.percentile=80"}).serving();
  EXPECT_TRUE(got.meets_target());
  EXPECT_THAT(got.first_token().at_target_percentile_s(), Near(8 * one));
  EXPECT_FALSE(run(scenario, {"workload.serving.target.percentile=81"}).serving().meets_target());
}

TEST(Server, ARangeIsOnItsLatenciesAndNotOnATracesLength) {
  const Summary open = run(served("requests_per_s: 1, requests: 200, input_tokens: 100, output_tokens: 10", kOneChip));
  EXPECT_THAT(open.time_range_s(1), Near(open.time_s(), 1e-3));
  EXPECT_GT(open.serving().ranges().per_token_s(1), 1.1 * open.serving().per_token().median_s());
  const Summary closed = run(served(clients(4, 20, 100, 10), kOneChip));
  EXPECT_GT(closed.serving().ranges().tokens_per_s(1), 1.1 * closed.tokens_per_s());
}

}  // namespace
}  // namespace podsim::test
