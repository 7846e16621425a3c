#include "scenarios/input/request_logs/forms.h"
#include "scenarios/input/request_logs/logged_object.h"

namespace podsim::request_logs {
namespace {

// Without --save-detailed, the results hold only totals.
void read_benchmark_totals(const LoggedObject& results, LogBuilder& builder) {
  const int completed = results.count(results.find("completed"), "completed");
  const auto mean = [&](const std::string& key) {
    const double total = results.number(results.find(key), key, 1.0 * completed * serving::kMostRequestTokens);
    return static_cast<int>(std::lround(total / std::max(1, completed)));
  };
  const int input_tokens = mean("total_input_tokens");
  const int output_tokens = mean("total_output_tokens");
  for (int i = 0; i < completed && !builder.is_full(); ++i) builder.add(1, std::nullopt, input_tokens, output_tokens);
  builder.log().assumptions.emplace_back(
      "the results list no requests, so each is given the mean lengths; run the benchmark with --save-detailed");
}

// A rate is also saved as the text "inf".
ServingWorkload load_of(const LoggedObject& results) {
  const auto positive = [&](const std::string& key) -> std::optional<double> {
    const LogJson* value = results.find(key);
    return value != nullptr && value->is_number() && *value > 0 ? std::optional(value->get<double>()) : std::nullopt;
  };
  ServingWorkload load;
  if (const auto rate = positive("request_rate"); rate && *rate < kInfinity) load.set_requests_per_s(*rate);
  if (const LogJson* shape = results.find("ramp_up_strategy")) {
    const auto [first, last] = std::pair(positive("ramp_up_start_rps"), positive("ramp_up_end_rps"));
    if (!first || !last || (*shape != "linear" && *shape != "exponential")) {
      throw results.error("podsim cannot tell the ramp of these results",
                          "they need `ramp_up_start_rps` and `ramp_up_end_rps` above 0, and linear or exponential");
    }
    load.set_requests_per_s(*last);
    load.mutable_ramp()->set_from(*first);
    if (*shape == "exponential") load.mutable_ramp()->set_shape(ServingWorkload::Ramp::EXPONENTIAL);
  }
  if (const double shape = positive("burstiness").value_or(1); shape != 1 && load.has_requests_per_s())
    load.set_burstiness(std::clamp(shape, serving::kLeastBurstiness, serving::kMostBurstiness));
  if (const LogJson* clients = results.find("max_concurrency"))
    load.set_concurrency(std::max(1, results.count(clients, "max_concurrency")));
  if (!load.has_requests_per_s() && !load.has_concurrency()) load.set_concurrency(kMostRequests);  // All at once.
  return load;
}

}  // namespace

bool is_benchmark(const LoggedObject& object) {
  return object.find("input_lens") != nullptr || object.find("total_input_tokens") != nullptr;
}

void read_benchmark(const LoggedObject& results, LogBuilder& builder) {
  builder.log().load = load_of(results);
  const LogJson* inputs = results.find_list("input_lens");
  if (inputs == nullptr) return read_benchmark_totals(results, builder);
  const auto item = [&](const std::string& key, std::size_t index) -> const LogJson* {
    const LogJson* list = results.find_list(key);
    if (list == nullptr) return nullptr;
    if (list->size() == inputs->size()) return &(*list)[index];
    throw results.error(fmt::format("`{}` and `input_lens` differ in length", key), "give one item for each request");
  };
  for (std::size_t i = 0; i < inputs->size() && !builder.is_full(); ++i) {
    // Under a limit of clients, the starts follow from how fast the measured server was.
    const LogJson* start = results.find("max_concurrency") == nullptr ? item("start_times", i) : nullptr;
    const LogJson* error = item("errors", i);
    const bool has_failed = error != nullptr && error->is_string() && !error->get_ref<const std::string&>().empty();
    builder.add(
        1, start != nullptr ? std::optional<long double>(results.number(start, "start_times", 1e11)) : std::nullopt,
        results.count(&(*inputs)[i], "input_lens"),
        has_failed ? 0 : results.count(item("output_lens", i), "output_lens"));
  }
}

}  // namespace podsim::request_logs
