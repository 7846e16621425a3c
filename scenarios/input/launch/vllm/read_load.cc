// `vllm bench serve`: vllm/benchmarks/serve.py and datasets/.
#include <fmt/format.h>

#include "engine/base/text.h"
#include "models/serving/traffic/requests.h"
#include "scenarios/input/launch/vllm/facts.h"
#include "scenarios/input/launch/vllm/read.h"
#include "scenarios/input/model_configs/config_keys.h"

namespace podsim::vllm {
namespace {

class LoadReader {
 public:
  LoadReader(CommandLine& command, ServerLaunch& launch, Notices& notices)
      : command_(command), serving_(launch.serving), image_tokens_(launch.image_tokens), notices_(notices) {}

  void read() {
    const std::string data = command_.take("dataset-name").value_or(Document{.text = "random"}).text;
    const bool only_embeds = serving_.find("output_tokens") != nullptr ||
                             matches(command_.take("backend").value_or(Document()).text, "*embeddings* *pooling");
    if (data == "random" || data == "random-mm") {
      read_random(data == "random" ? 0 : read_images());
    } else if (data == "prefix_repetition") {
      read_repeated_prefixes();
    } else {
      throw command_.error("dataset-name",
                           fmt::format("the lengths of the data set {} need a tokeniser", in_quotes(data)),
                           "run the benchmark with --save-result --save-detailed, and give its results in its place as "
                           "`serving: {path: ...}` beside the command");
    }
    if (only_embeds) set("output_tokens", 0);
    const std::int64_t requests = command_.take_count("num-prompts").value_or(1000);
    set("requests", requests);
    read_rate();
    const std::optional<std::int64_t> clients = command_.take_count("max-concurrency");
    if (clients || serving_.find("requests_per_s") == nullptr)
      set("concurrency", std::min(requests, clients.value_or(requests)));
    copy("seed", "seed");
    if (const auto heat = command_.take("temperature"); heat && is_off(*heat)) set("server.sampling_passes", 0);
    read_goodput();
  }

 private:
  void set(const char* field, std::int64_t value) {
    serving_.set(field, Document::scalar(std::to_string(value), command_.place()));
  }
  void copy(const std::string& flag, const char* field) {
    serving_.set(field, command_.take(flag).value_or(Document()));
  }

  std::int64_t count_from_zero(const std::string& flag, std::int64_t usual) {
    const std::optional<Document> value = command_.take(flag);
    return value && value->text == "0" ? 0 : command_.take_count(flag).value_or(usual);
  }

  // Returns their tokens, which come on top of a prompt's text.
  std::int64_t read_images() {
    std::int64_t images = count_from_zero("random-mm-base-items-per-request", 1);
    const Document limits = command_.take_json("random-mm-limit-mm-per-prompt");
    if (const Document* most = limits.find("image")) images = std::min<std::int64_t>(images, count_of(*most));
    set("images", images);
    return images * image_tokens_;
  }

  void read_random(std::int64_t of_images) {
    const auto length = [&](const std::string& flag, std::int64_t usual) {
      const std::int64_t own = command_.take_count("random-" + flag).value_or(usual);
      return command_.take_count(flag).value_or(own);
    };
    const std::int64_t prefix = count_from_zero("random-prefix-len", 0);
    set("input_tokens", prefix + length("input-len", 1024) + of_images);
    set("output_tokens", length("output-len", 128));
    if (prefix > 0) set("shared_prefix.tokens", prefix);
    if (command_.take("random-range-ratio").value_or(Document()).text.starts_with('{'))
      throw command_.error("random-range-ratio", "podsim has one spread for prompts and answers", "give one number");
    copy("random-range-ratio", "length_spread");
  }

  void read_repeated_prefixes() {
    const std::int64_t prefix = command_.take_count("prefix-repetition-prefix-len").value_or(256);
    set("shared_prefix.tokens", prefix);
    set("shared_prefix.groups", command_.take_count("prefix-repetition-num-prefixes").value_or(10));
    set("input_tokens", prefix + count_from_zero("prefix-repetition-suffix-len", 256));
    set("output_tokens", command_.take_count("prefix-repetition-output-len").value_or(128));
  }

  void read_rate() {
    const auto is_infinite = [](const Document& value) { return matches(lower_case(value.text), "inf infinity"); };
    if (const auto rate = command_.take("request-rate"); rate && !is_infinite(*rate))
      serving_.set("requests_per_s", *rate);
    if (const auto shape = command_.take("ramp-up-strategy")) {
      serving_.set("ramp.shape", *shape);
      copy("ramp-up-start-rps", "ramp.from");
      copy("ramp-up-end-rps", "requests_per_s");
      if (serving_.find("requests_per_s") == nullptr || serving_.nearest("ramp").find("from") == nullptr)
        throw shape->error("the ramp has no start or no end", "give --ramp-up-start-rps and --ramp-up-end-rps");
    }
    if (const auto shape = command_.take("burstiness"); shape && serving_.find("requests_per_s") != nullptr)
      serving_.set("burstiness", is_infinite(*shape)
                                     ? Document::scalar(fmt::to_string(serving::kMostBurstiness), shape->place)
                                     : *shape);
  }

  // Its limits are in milliseconds.
  void read_goodput() {
    const Document limits = command_.take("goodput").value_or(Document());
    for (const std::string_view limit : split(limits.text, ' ')) {
      if (limit.starts_with("e2el:"))
        notices_.warn("ignored_flag", "podsim's target has no limit for a whole request, and so ignores `e2el`");
      if (!limit.starts_with("ttft:") && !limit.starts_with("tpot:")) continue;
      serving_.set(limit.starts_with("ttft") ? "target.first_token" : "target.per_token",
                   Document::scalar(fmt::format("{} ms", limit.substr(5)), limits.place));
    }
  }

  CommandLine& command_;
  Document& serving_;
  int image_tokens_;
  Notices& notices_;
};

}  // namespace

void read_load(CommandLine& command, ServerLaunch& launch, Notices& notices) {
  LoadReader(command, launch, notices).read();
  command.warn_of_rest(facts("harmless").find("bench")->text, notices);
}

}  // namespace podsim::vllm
