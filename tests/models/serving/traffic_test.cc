#include "models/serving/traffic/requests.h"
#include "tests/models/serving/served.h"

namespace podsim::test {
namespace {

using testing::HasSubstr;

constexpr int kDraws = 40000;

ServingWorkload stream() {
  ServingWorkload work;
  work.set_input_tokens(1000);
  work.set_output_tokens(1000);
  work.set_requests_per_s(100);
  return work;
}

// The mean, and the variance over its square.
template <typename Value>
std::pair<double, double> moments(int count, const Value& value) {
  double sum = 0;
  double squares = 0;
  for (int i = 0; i < count; ++i) {
    sum += value(i);
    squares += value(i) * value(i);
  }
  return {sum / count, squares * count / (sum * sum) - 1};
}

TEST(Traffic, LognormalLengthsHaveTheirMeanAndDeviation) {
  ServingWorkload work = stream();
  work.set_length_distribution(ServingWorkload::LOGNORMAL);
  work.set_length_spread(0.8);
  work.set_max_output_tokens(1500);
  const serving::Traffic traffic = serving::draw_requests(work, kDraws);
  const auto [mean, variance] = moments(kDraws, [&](int i) -> double { return traffic.requests[i].input_tokens; });
  EXPECT_THAT(mean, Near(1000, 0.02));
  EXPECT_THAT(variance, Near(0.64, 0.08));
  EXPECT_EQ(std::ranges::max(traffic.requests, {}, &serving::Request::output_tokens).output_tokens, 1500);
}

TEST(Traffic, TheVarianceOfGapsIsOneOverTheBurstiness) {
  for (const double burstiness : {0.25, 1.0, 9.0}) {
    ServingWorkload work = stream();
    work.set_burstiness(burstiness);
    serving::Traffic traffic = serving::draw_requests(work, kDraws + 1);
    serving::set_arrivals(work, traffic);
    const auto [mean, variance] = moments(
        kDraws, [&](int i) { return to_seconds(traffic.requests[i + 1].arrival - traffic.requests[i].arrival); });
    EXPECT_THAT(mean, Near(0.01, 0.03));
    EXPECT_THAT(variance, Near(1 / burstiness, 0.06));
  }
}

TEST(Traffic, ARampTakesTheIntegralOfItsGaps) {
  ServingWorkload work = stream();
  work.mutable_ramp()->set_from(10);
  for (const auto& [shape, gap] : {std::pair(ServingWorkload::Ramp::LINEAR, std::log(10.0) / 90),
                                   {ServingWorkload::Ramp::EXPONENTIAL, 0.09 / std::log(10.0)}}) {
    work.mutable_ramp()->set_shape(shape);
    serving::Traffic traffic = serving::draw_requests(work, kDraws);
    serving::set_arrivals(work, traffic);
    EXPECT_THAT(to_seconds(traffic.requests.back().arrival), Near(kDraws * gap, 0.02));
  }
}

TEST(Traffic, ARequestThatIsDueWaitsForAClient) {
  const std::string work = clients(1, 20, 500, 50);
  EXPECT_THAT(seconds(served(work + ", requests_per_s: 1e6")), Near(seconds(served(work))));
  EXPECT_THAT(seconds(served(work + ", requests_per_s: 0.1, burstiness: 1e6")), Near(190, 0.01));
}

TEST(Traffic, AConversationWaitsForEachAnswerAndComputesOnlyWhatIsNew) {
  const auto with_pause = [](const char* pause) {
    return run(served(clients(1, 10, 784, 241) +
                      ", server: {page_tokens: 1}, conversation: {turns: 5, pause: " + pause + "}"));
  };
  const Summary got = with_pause("3 s");
  EXPECT_THAT(got.time_s() - with_pause("0 s").time_s(), Near(2 * 4 * 3));
  EXPECT_EQ(got.serving().conversations(), 2);
  // An answer's last token has not been through the model.
  EXPECT_THAT(got.serving().prefix_hit_rate(), Near((1025.0 * (1 + 2 + 3 + 4) - 4) / (1025 * 10 + 5 * 784)));
}

TEST(Traffic, ConversationsShareTheirSystemPrompt) {
  const ServingSummary got =
      run(served(clients(1, 3, 1000, 9) + ", conversation: {turns: 1}, shared_prefix: {tokens: 800}")).serving();
  EXPECT_THAT(got.prefix_hit_rate(), Near(2 * 800 / 3000.0));
}

TEST(Traffic, AHostsCacheTradesAPrefillForACopy) {
  const std::string scenario =
      served(fmt::format("{}, conversation: {{turns: 2, pause: 10 s}}, kv_capacity: {}, server: {{page_tokens: 1}}",
                         clients(2, 4, 4096, 1), 8194 * kCachePerToken),
             ideal("1"));
  const Summary backed = run(scenario, {"workload.serving.host_cache=10 GB"});
  const Summary roomy = run(scenario, {"workload.serving.kv_capacity="});
  const Summary tight = run(scenario);
  EXPECT_EQ(backed.serving().prefix_hit_rate(), roomy.serving().prefix_hit_rate());
  EXPECT_LT(tight.serving().prefix_hit_rate(), 0.6 * backed.serving().prefix_hit_rate());
  EXPECT_THAT(warnings_of(tight), HasSubstr("50% of the conversations' earlier turns are computed again"));
  EXPECT_GT(backed.serving().host_cache_bytes(), 4000 * kCachePerToken);
  const auto time_at = [&](const char* rate) {
    return seconds(scenario,
                   {"workload.serving.host_cache=10 GB", std::string("system.override.pcie_bandwidth=") + rate});
  };
  EXPECT_THAT(time_at("1 GB/s") - time_at("2 GB/s"), Near(4096 * kCachePerToken / 2e9, 0.01));
  EXPECT_FALSE(run(scenario, {"workload.serving.host_cache=10 TB"}).fits());
}

TEST(Traffic, RequestsThatComeTogetherGoToTheReplicaThatWillHaveTheirPrefix) {
  const std::string work = clients(12, 12, 4097, 2) + ", shared_prefix: {tokens: 4096, groups: 2}, router: prefix";
  EXPECT_THAT(run(served(work, kTwoReplicas)).serving().prefix_hit_rate(), Near(10 * 4096 / (12 * 4097.0)));
}

// Without a prefix cache, pauses change no work.
TEST(Traffic, TheHighestRateOfConversationsIsThatOfTheirSteadyState) {
  const auto highest = [](const std::string& pause) {
    return run(served(clients(1, 4, 1000, 1) +
                      ", prefix_cache: false, target: {first_token: 5 s}, conversation: {turns: 4, pause: " + pause +
                      "}"))
        .serving()
        .max_requests_per_s();
  };
  const double one = seconds(served(clients(1, 4, 1000, 1) + ", prefix_cache: false, conversation: {turns: 4}"));
  for (const char* pause : {"0 s", "1000 s"}) EXPECT_THAT(highest(pause) * one, Between(0.85, 1.05)) << pause;
}

TEST(Traffic, RefusesWhatCannotBeDrawn) {
  const std::string work = clients(1, 1000, 100000, 2);
  EXPECT_THAT(refusal(served(work + ", length_spread: 2")), HasSubstr("lognormal"));
  EXPECT_THAT(refusal(served(work + ", length_distribution: lognormal")), HasSubstr("`length_spread` is missing"));
  EXPECT_THAT(refusal(served(work + ", conversation: {turns: 1000}")), HasSubstr("turn 100 passes the limit"));
}

}  // namespace
}  // namespace podsim::test
