#include <fmt/format.h>

#include "engine/base/random.h"
#include "models/pod/run/executor.h"
#include "models/workloads/transformer/lower_transformer.h"
#include "models/workloads/transformer/resolve_step.h"
#include "scenarios/input/scenario_file.h"
#include "scenarios/setup/resolved_scenario.h"
#include "tests/models/serving/served.h"

namespace podsim::test {
namespace {

using testing::HasSubstr;

TEST(Serving, ALoneClientSeesTheTimesOfSingleSteps) {
  for (const std::string& system : {ideal("1"), std::string("system: {slice: v6e-1}\n") + kBareStack}) {
    const ServingSummary got = run(served(clients(1, 5, 1024, 400), system)).serving();
    // A server's paged kernel does without the transposes and the cache write of a prefill step.
    EXPECT_THAT(got.first_token().p99_s() / step_seconds("prefill", 1, 1024, system), Between(0.9, 1));
    EXPECT_THAT(got.per_token().median_s(), Near(step_seconds("decode", 1, 1224, system), 2e-3));
    EXPECT_THAT(got.token_gap().mean_s(), Near(got.per_token().mean_s()));
  }
}

// The oracle compiles and simulates the whole ragged step as one program.
TEST(Serving, AStepCostsWhatItsOwnProgramTakes) {
  Random random(1);
  for (const std::string system :
       {"system: {slice: v6e-4}\nmesh: tensor=4\n", "system: {slice: v5p-8}\nmesh: context=2,tensor=2\n"}) {
    for (const char* model : {"llama3-8b", "gemma3-12b", "mixtral-8x7b"}) {
      std::string rows;
      std::vector<Attention::Sequences> sequences(6);
      int left = 8192;
      for (Attention::Sequences& one : sequences) {
        const int tokens = &one == &sequences.back() ? left : 17 + random.below(left / 2);
        one.set_queries(tokens);
        one.set_keys(tokens);
        rows += fmt::format("0,{},1\n", tokens);
        left -= tokens;
      }
      const Folder folder;
      const std::string text =
          fmt::format("{}{}workload: {{serving: {{model: {}, {}}}}}", system, kBareStack, model, logged(folder, rows));
      const ResolvedScenario resolved{ScenarioDraft(ScenarioFile(text, "s.yaml"))};
      TransformerWorkload work;
      *work.mutable_choice() = resolved.scenario().workload().serving().choice();
      work.set_phase(TransformerWorkload::DECODE);
      work.set_batch(1);
      work.set_sequence(1);
      TransformerStep step = resolve_step(work, resolved.model(), resolved.placement(), resolved.pod());
      step.ragged = {8192, 6, sequences};
      Notices unheard;
      const Program whole = lower_transformer(step, resolved.pod(), unheard);
      Notices notices;
      const FoldedPlan plan(resolved.pod(), resolved.placement(), whole, {}, notices);
      EXPECT_THAT(seconds(text), Near(to_seconds(execute(plan).time), 2e-3)) << text;
    }
  }
}

TEST(Serving, ShortPromptsDoNotHastenALongOne) {
  const Folder folder;
  const auto time_of = [&](const std::string& rows) {
    return seconds(served(logged(folder, rows) + ", max_prefill_tokens: 131072", kTrillium));
  };
  EXPECT_THAT(time_of("0,64000,1\n0,16,1\n0,16,1\n") / time_of("0,64000,1\n"), Between(1, 1.01));
}

TEST(Serving, QueuesAsMD1) {
  const double service = seconds(served(clients(1, 1, 1024, 1)));
  const std::string scenario = served(fmt::format(
      "requests_per_s: {}, requests: 100000, input_tokens: 1024, output_tokens: 1, max_batch: 1", 0.5 / service));
  EXPECT_THAT(run(scenario).serving().first_token().mean_s(), Near(service * (1 + 0.5 / (2 * (1 - 0.5))), 0.02));
}

TEST(Serving, PrefillFirstKeepsRoomForWholeRequests) {
  const ServingSummary got = run(served(fmt::format("{}, scheduler: prefill_first, kv_capacity: {}",
                                                    clients(64, 1000, 1024, 256), 4.5 * 1280 * kCachePerToken)))
                                 .serving();
  EXPECT_THAT(got.mean_batch(), Near(4));
  EXPECT_EQ(got.preemptions(), 0);
}

TEST(Serving, ChunksBoundTheStallOfAStream) {
  const Folder folder;
  const std::string log = logged(folder, "0,100,3000\n0.5,32768,1\n");
  const double prompt = seconds(served(clients(1, 1, 32768, 1), kTrillium));
  const double gap = run(served(clients(1, 1, 100, 300), kTrillium)).serving().per_token().mean_s();
  EXPECT_THAT(run(served(log, kTrillium)).serving().token_gap().max_s(), Near(prompt + gap, 1e-3));
  // The last of 16 chunks has twice the mean attention, which is not all of its time.
  const ServingSummary chunked = run(served(log + ", scheduler: chunked, max_step_tokens: 2049", kTrillium)).serving();
  EXPECT_THAT(chunked.token_gap().max_s() / (prompt / 16), Between(1, 2));
}

TEST(Serving, AStallMissesTheTargetThoughTheMeanGapMeetsIt) {
  const Folder folder;
  const std::string scenario =
      served(logged(folder, "0,100,150\n0.1,16384,2\n") + ", target: {per_token: 8 ms}", kTrillium);
  const ServingSummary stalled = run(scenario).serving();
  EXPECT_LT(stalled.per_token().max_s(), 8e-3);
  EXPECT_EQ(stalled.missed(), "token_gap");
}

TEST(Serving, APagedCacheAdmitsByPromptsAndPreempts) {
  const double capacity = 8000 * kCachePerToken;
  const Summary got =
      run(served(fmt::format("{}, scheduler: chunked, kv_capacity: {}", clients(32, 64, 100, 900), capacity)));
  EXPECT_GT(got.serving().preemptions(), 0);
  EXPECT_THAT(cache_of(got), Between(capacity - 16 * kCachePerToken, capacity));
  EXPECT_GT(got.serving().mean_batch(), 8 * 1.2);  // Whole requests would have room for 8.
}

TEST(Serving, ASharedPrefixIsComputedOnceForEachGroup) {
  const std::string work = clients(1, 40, 4096, 2) + ", shared_prefix: {tokens: 3000, groups: 3}";
  const ServingSummary warm = run(served(work)).serving();
  EXPECT_THAT(warm.prefix_hit_rate(), Near(2992.0 / 4096 * (40 - 3) / 40));  // In whole pages of 16.
  EXPECT_LT(warm.first_token().median_s(), 0.35 * warm.first_token().max_s());
  EXPECT_EQ(run(served(work + ", prefix_cache: false")).serving().prefix_hit_rate(), 0);
}

TEST(Serving, SpeculationYieldsAGeometricSumAndPaysForItsDraft) {
  const auto per_token = [](const std::string& more) {
    return run(served(clients(1, 20, 100, 2000) + more)).serving().per_token().mean_s();
  };
  const double plain = per_token("");
  const double tokens = 1 + 0.7 + 0.7 * 0.7 + 0.7 * 0.7 * 0.7;
  EXPECT_THAT(per_token(", speculation: {tokens: 3, acceptance: 0.7}"), Near(plain / tokens, 0.02));
  // As its own draft, the model makes four passes a step.
  EXPECT_THAT(per_token(", speculation: {tokens: 3, acceptance: 0.7, draft: llama3-8b}"),
              Near(4 * plain / tokens, 0.02));
}

TEST(Serving, ACacheCrossesTheLinksBetweenPrefillAndDecode) {
  const std::string system = ideal("2x1x1") + "mesh: data=2\n";
  const Summary one = run(served(clients(1, 1, 4096, 2) + ", prefill_replicas: 1", system));
  const double bytes = 4096 * kCachePerToken;
  EXPECT_THAT(one.serving().cache_transfer_bytes(), Near(bytes));
  EXPECT_THAT(one.time_s() - seconds(served(clients(1, 1, 4096, 2), system)), Near(bytes / kLink));

  // The two prompts of one step share the link, which is slowed halfway through.
  const std::string two = served(clients(2, 2, 4096, 2) + ", prefill_replicas: 1, max_step_tokens: 8192", system);
  const Summary healthy = run(two);
  const double halfway = healthy.serving().first_token().max_s() + bytes / kLink;
  const std::string fault =
      fmt::format("system.faults=[{{link: {{from: [0], to: [1]}}, factor: 0.25, at: {} s}}]", halfway);
  EXPECT_THAT(seconds(two, {fault}) - healthy.time_s(), Near(3 * bytes / kLink));

  // If the only link dies halfway through, the rest waits for it.
  const std::string cut = fmt::format(
      "system.faults=[{{link: {{from: [0], to: [1]}}, factor: 0, at: {} s, until: {} s}}]", halfway, halfway + 1);
  EXPECT_THAT(seconds(two, {cut}) - healthy.time_s(), Near(1));
}

TEST(Serving, RoutersFollowLoadAndPrefixes) {
  const Folder folder;
  std::string rows;
  for (int i = 0; i < 40; ++i) rows += fmt::format("{},100,{}\n", 0.3 * i, i % 2 == 0 ? 400 : 1);
  const auto batch_under = [&](const char* router) {
    return run(served(logged(folder, rows) + ", router: " + router, kTwoReplicas)).serving().mean_batch();
  };
  EXPECT_LT(batch_under("least_loaded"), 0.8 * batch_under("round_robin"));

  const std::string shared = clients(1, 200, 2049, 2) + ", shared_prefix: {tokens: 2048, groups: 10}, router: ";
  const auto misses_under = [&](const char* router) {
    return 200 * (1 - run(served(shared + router, kTwoReplicas)).serving().prefix_hit_rate() * 2049 / 2048);
  };
  EXPECT_THAT(misses_under("prefix"), Near(10));
  EXPECT_THAT(misses_under("round_robin"), Near(20));
}

TEST(Serving, APipelineKeepsEveryStageBusy) {
  const std::string work = clients(256, 2000, 1024, 128) + ", max_batch: 64";
  const double replicas = seconds(served(work, kBareStack + std::string("system: {slice: v6e-4}\nmesh: data=4\n")));
  EXPECT_THAT(seconds(served(work, kBareStack + std::string("system: {slice: v6e-4}\nmesh: stage=4\n"))) / replicas,
              Between(1, 1.3));
}

TEST(Serving, EachRankBesideSharedExpertsHasItsOwnBudgetAndCache) {
  const auto with = [](int requests) {
    return run(
        std::string(kBareStack) +
        "system: {slice: v6e-8}\nmesh: expert=8\nworkload: {serving: {model: mixtral-8x7b, scheduler: chunked, " +
        clients(requests, requests, 8192, 1) + "}}");
  };
  const Summary eight = with(8);
  EXPECT_THAT(eight.time_s(), Near(with(1).time_s()));
  EXPECT_THAT(cache_of(eight), Near(8192 * kCachePerToken));
}

TEST(Serving, AStackPadsToItsBuckets) {
  const Folder folder;
  const double whole = seconds(served(clients(1, 1, 4096, 1), kTrillium));
  const std::string prompt = clients(1, 1, 2049, 1);
  EXPECT_THAT(seconds(served(prompt, with_server(folder, "least_token_bucket: 16"))) / whole, Between(0.9, 1));
  EXPECT_THAT(seconds(served(prompt, with_server(folder, "least_token_bucket: 16, bucket_gap: 1024"))),
              Near(seconds(served(clients(1, 1, 3072, 1), kTrillium)), 0.05));
}

TEST(Serving, TheHostAddsToAStepOrOverlapsIt) {
  const Folder folder;
  const auto gap_under = [&](const std::string& settings) {
    return run(served(clients(4, 4, 128, 50), with_server(folder, settings))).serving().per_token().mean_s();
  };
  const double device = gap_under("");
  EXPECT_THAT(gap_under("host_time: 2 ms, host_time_per_request: 1 ms, sampling_time: 1 ms"), Near(device + 7e-3));
  EXPECT_THAT(gap_under("host_time: 1 ms, overlap_host: true"), Near(device));
  EXPECT_THAT(gap_under("host_time: 50 ms, overlap_host: true"), Near(50e-3));
}

TEST(Serving, FixedSlotsAllRunWhoeverIsInThem) {
  const Folder folder;
  const std::string system = with_server(folder, "fixed_slots: true");
  const Summary got = run(served(clients(1, 1, 1000, 24) + ", max_batch: 32", system));
  EXPECT_THAT(got.serving().per_token().mean_s(), Near(step_seconds("decode", 32, 1024, system), 0.015));
  EXPECT_THAT(cache_of(got), Near(32 * 1024 * kCachePerToken / 4));
}

TEST(Serving, APackedCacheGivesOneNarrowHeadTheRoomOfAWideOne) {
  const std::string step =
      "system: {slice: v6e-8}\nmesh: tensor=8\nworkload: {transformer: {model: llama3-8b, phase: decode, kv_cache: "
      "fp8, batch: 1, sequence: 1000}}";
  EXPECT_THAT(cache_of(run(step)), Near(1000 * kCachePerToken / 8 / 2));
  EXPECT_THAT(cache_of(run(step, {"stack=vllm"})), Near(1000 * kCachePerToken / 8));
}

TEST(Serving, ADeadReplicasRequestsGoToTheOthers) {
  const std::string scenario = served(clients(2, 2, 1024, 1000), kTwoReplicas);
  const double healthy = seconds(scenario);
  const Summary hurt =
      run(scenario, {fmt::format("system.faults=[{{chip: [0, 0], factor: 0, at: {} s}}]", healthy / 2)});
  EXPECT_EQ(hurt.serving().restarts(), 1);
  // It keeps its 500 tokens, and the other replica stalls to prefill them with its prompt.
  EXPECT_THAT(hurt.time_s() - healthy, Between(seconds(served(clients(1, 1, 1500, 1), kTrillium)), 0.05 * healthy));
}

TEST(Serving, ASlowChipSlowsOnlyItsReplicaAndOnlyWhileItLasts) {
  const std::string scenario = served(clients(2, 2, 16, 200), ideal("2x1x1") + "mesh: data=2\n");
  const ServingSummary healthy = run(scenario).serving();
  const double gap = healthy.per_token().mean_s();
  const ServingSummary slow = run(scenario, {"system.faults=[{chip: [0], factor: 0.5}]"}).serving();
  EXPECT_THAT(slow.per_token().median_s(), Near(gap));
  EXPECT_THAT(slow.per_token().max_s(), Near(2 * gap, 1e-3));
  const std::string brief =
      fmt::format("system.faults=[{{chip: [0], factor: 0.5, at: {} s, until: {} s}}]", 50 * gap, 150 * gap);
  EXPECT_THAT(seconds(scenario, {brief}), Near(250 * gap, 0.01));
}

TEST(Serving, RequestsWaitForAReplicaThatComesBackButNotForever) {
  const std::string scenario = served(clients(1, 2, 100, 10), kTrillium);
  EXPECT_THAT(seconds(scenario, {"system.faults=[{chip: [0, 0], factor: 0, until: 3 s}]"}),
              Near(3 + seconds(scenario)));
  EXPECT_THAT(refusal(scenario, {"system.faults=[{chip: [0, 0], factor: 0, at: 1 ms}]"}), HasSubstr("cannot end"));
}

// The pool checks that its pages are all returned, and a request that was lost would leave the run stuck.
TEST(Serving, AnyMixOfPoliciesAndFaultsEndsEveryRequestWithinTheCache) {
  for (int seed = 0; seed < 40; ++seed) {
    Random random(seed);
    std::string system = "system: {slice: v6e-8, faults: [";
    const double death = random.uniform(0, 0.3);
    system +=
        fmt::format("{{chip: [{}, 0], factor: 0, at: {} s, until: {} s}}]}}\n", random.below(2), death, death + 0.3);
    system += one_of(random, {"mesh: data=4,tensor=2\n", "mesh: data=4,stage=2\n", "mesh: data=2,stage=2,fsdp=2\n"});
    system += one_of(random, {kBareStack, "stack: vllm\n", "stack: sglang-jax\n", "stack: jetstream\n"});
    std::string work =
        "override: {layers: 4}, requests: 150, input_tokens: 1200, output_tokens: 300, length_spread: 0.9, "
        "kv_capacity: 100 MB, max_model_len: 6000";
    work += one_of(random, {", concurrency: 60", ", requests_per_s: 300"});
    work += one_of(random, {"", ", scheduler: chunked, max_step_tokens: 300", ", max_batch: 3"});
    work += one_of(random, {"", ", shared_prefix: {tokens: 700, groups: 5}, router: prefix", ", router: least_loaded"});
    work += one_of(random, {"", ", speculation: {tokens: 2, acceptance: 0.6}"});
    work += one_of(random, {"", ", prefill_replicas: 1"});
    work += one_of(random,
                   {"", ", conversation: {turns: 2, pause: 20 ms}", ", conversation: {turns: 2}, host_cache: 1 GB"});
    const Summary got = run(served(work, system));
    EXPECT_LE(got.hbm_peak_split().cache(), 100'000'000) << system << work;
    EXPECT_TRUE(got.fits()) << system << work;
    EXPECT_GT(got.serving().per_token().median_s(), 0) << system << work;
    if (seed % 4 != 0) continue;
    EXPECT_EQ(seconds(served(work, system)), got.time_s()) << "a second run differs: " << system << work;
  }
}

TEST(Serving, TheHighestRateMeetsTheTargetAndItsTokensPayForTheSystem) {
  const std::string scenario = served(
      "requests_per_s: 1, requests: 10000, input_tokens: 1024, output_tokens: 20, target: {first_token: 200 ms}");
  const Summary got = run(scenario);
  const double highest = got.serving().max_requests_per_s();
  EXPECT_TRUE(run(scenario, {fmt::format("workload.serving.requests_per_s={}", highest)}).serving().meets_target());
  EXPECT_FALSE(
      run(scenario, {fmt::format("workload.serving.requests_per_s={}", 1.1 * highest)}).serving().meets_target());
  const double usd_per_request = (1024 * got.serving().cost_usd_per_million_input_tokens() +
                                  20 * got.serving().cost_usd_per_million_output_tokens()) /
                                 1e6;
  EXPECT_THAT(highest * usd_per_request, Near(got.cost_usd() / got.time_s()));
}

TEST(Serving, WarnsOfAReplicaThatSpansSlices) {
  const std::string scenario = served(clients(1, 1, 16, 2), "system: {slice: v6e-8, slices: 4}\nmesh: tensor=8\n");
  EXPECT_THAT(warnings_of(run(scenario)), HasSubstr("dcn_mesh: data=4"));
  EXPECT_EQ(run(scenario, {"dcn_mesh=data=4"}).serving().replicas(), 4);
}

TEST(Serving, RefusesWhatCannotWork) {
  EXPECT_THAT(refusal(served(clients(1, 1, 16, 2) + ", prefill_replicas: 1")), HasSubstr("to decode"));
  EXPECT_THAT(refusal(served(clients(1, 1, 16, 2) + ", max_step_tokens: 2, speculation: {tokens: 2, acceptance: 1}")),
              HasSubstr("no room"));
  EXPECT_THAT(refusal(served(clients(1, 100000, 16, 1000000))), HasSubstr("pass the limit"));
}

}  // namespace
}  // namespace podsim::test
