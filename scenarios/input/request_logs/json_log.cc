#include <bit>

#include "engine/base/hash.h"
#include "engine/base/text.h"
#include "scenarios/input/request_logs/forms.h"
#include "scenarios/input/request_logs/logged_object.h"

namespace podsim::request_logs {
namespace {

constexpr int kDeepestAgents = 20;

// Python writes these bare words, which are no JSON.
std::string without_bare_words(std::string_view text) {
  std::string json;
  bool is_quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const std::string_view rest = text.substr(i);
    if (const bool is_nan = rest.starts_with("NaN"); !is_quoted && (is_nan || rest.starts_with("Infinity"))) {
      json += is_nan ? "null" : fmt::format("{}", kInfinity);
      i += is_nan ? 2 : 7;
      continue;
    }
    json += text[i];
    if (text[i] == '"') is_quoted = !is_quoted;
    if (is_quoted && text[i] == '\\' && i + 1 < text.size()) json += text[++i];
  }
  return json;
}

LogJson parse_logged(std::string_view text, int line, const LogBuilder& builder) {
  std::string mended;
  if (text.find("Infinity") != std::string_view::npos || text.find("NaN") != std::string_view::npos)
    text = mended = without_bare_words(text);
  try {
    return LogJson::parse(text);
  } catch (const LogJson::parse_error& error) {
    const std::string_view before = text.substr(0, error.byte - 1);
    line += static_cast<int>(std::count(before.begin(), before.end(), '\n'));
  } catch (const LogJson::out_of_range&) {
    throw builder.error(line, "a number is too large", "check the lengths and times");
  }
  throw builder.error(line, "this is no valid JSON", "give one object on each line, or one for the whole file");
}

class JsonLog {
 public:
  explicit JsonLog(LogBuilder& builder) : builder_(builder), log_(builder.log()) {}

  void read(LogJson json, int line) {
    const LoggedObject object(json, line, builder_);
    if (object.find("conversations") != nullptr || object.find("messages") != nullptr) {
      throw object.error("this log holds texts, as ShareGPT does, and their lengths need a tokeniser",
                         "run `vllm bench serve --save-result --save-detailed` on it and give the results, or write "
                         "a table with `input_tokens` and `output_tokens`");
    }
    if (is_benchmark(object) ? !log_.entries.empty() : benchmarks_ > 0)
      throw object.error("the file holds both requests and a benchmark's results", "keep one kind");
    if (is_benchmark(object)) {
      ++benchmarks_;
      last_benchmark_ = {std::move(json), line};
    } else if (object.find("requests") != nullptr) {
      read_conversation(object);
    } else {
      read_request(object);
    }
  }

  void finish() {
    if (benchmarks_ > 0) read_benchmark({last_benchmark_.first, last_benchmark_.second, builder_}, builder_);
    if (benchmarks_ > 1)
      log_.assumptions.push_back(
          fmt::format("the file holds {} benchmarks' results, and the last is read", benchmarks_));
    if (has_bare_timestamps_) choose_unit();
  }

 private:
  // Only Mooncake counts milliseconds, in whole numbers. Its logs are recognised by their keys and block size.
  void choose_unit() {
    constexpr double kMostLikelyRate = 100;
    if (has_chats_ || has_fractions_) return;
    const bool has_its_blocks = !log_.prefix_ids.empty() && log_.block_tokens == serving::kPrefixBlockTokens;
    if (!has_its_blocks && !has_input_length_) {
      log_.assumptions.emplace_back(
          "`timestamp` is taken for seconds; if it holds milliseconds, divide it by 1,000 and name it `arrival_s`");
      return;
    }
    double span = 0;
    for (RequestLog::Entry& entry : log_.entries) span = std::max(span, std::abs(entry.seconds /= 1e3));
    if (has_its_blocks && static_cast<double>(log_.entries.size()) < kMostLikelyRate * span) return;
    log_.assumptions.emplace_back(
        "`timestamp` is taken for milliseconds, as in Mooncake's logs; if it holds seconds, name it `arrival_s`");
  }

  std::optional<long double> time_in(const LoggedObject& object) {
    constexpr double kLeastEpoch = 1e9;
    for (const std::string& key : kTimeColumn.names) {
      const LogJson* value = object.find(key);
      if (value == nullptr) continue;
      if (value->is_string()) return date_in(object, key);
      const double number = object.number(value, key, 1e19);
      const bool is_whole = number == std::floor(number);
      builder_.serial_dates().see_number(object.line(), number, key == "arrival_s" || (key == "timestamp" && is_whole));
      if (log_.entries.empty()) has_bare_timestamps_ = key == "timestamp" && number < kLeastEpoch;
      has_fractions_ = has_fractions_ || !is_whole;
      return builder_.seconds_of_number(number);
    }
    return std::nullopt;
  }

  long double date_in(const LoggedObject& object, const std::string& key) {
    builder_.serial_dates().see_date();
    try {
      return seconds_of_date(object.find(key)->get<std::string>());
    } catch (const InputError& problem) {
      throw object.error(fmt::format("in `{}`, {}", key, problem.what()), problem.hint());
    }
  }

  void read_request(const LoggedObject& object) {
    has_chats_ = has_chats_ || object.find("chat_id") != nullptr;
    has_input_length_ = object.find("input_length") != nullptr;
    const int input_tokens = object.count(kInputColumn);
    if (builder_.add(object.line(), time_in(object), input_tokens, object.count(kOutputColumn))) read_ids(object, 0);
  }

  // Some logs hash a block without what comes before it, so each id is chained to the last. A block is the largest
  // power of two that every request's ids allow.
  void read_ids(const LoggedObject& object, std::uint64_t scope) {
    const LogJson* ids = object.find_list("hash_ids");
    if (ids == nullptr) return;
    RequestLog::Entry& entry = log_.entries.back();
    const auto count = static_cast<int>(ids->size());
    if (count > entry.input_tokens + 1) {
      throw object.error(fmt::format("{} `hash_ids` are too many for {} tokens", count, entry.input_tokens),
                         "give one for each block of the prompt");
    }
    if (count > 1) {
      const auto most = static_cast<int>(std::bit_floor(static_cast<unsigned>(entry.input_tokens / (count - 1))));
      if (entry.input_tokens / (count - 1) < log_.block_tokens) log_.block_tokens = most;
    }
    entry.first_prefix_id = log_.prefix_ids.size();
    entry.prefix_ids = ids->size();
    for (const LogJson& id : *ids) {
      if (id.is_structured()) throw object.error("one of `hash_ids` is no number or text", "give a flat list");
      log_.prefix_ids.push_back(scope = mix_text(scope, id.dump()));
    }
  }

  // As coding agents are logged. A sub-agent's requests are turns of the conversation that waits for it.
  void read_conversation(const LoggedObject& conversation) {
    const LogJson* scope = conversation.find("hash_id_scope");
    if (const LogJson* size = conversation.find("block_size"))
      log_.block_tokens = std::clamp(conversation.count(size, "block_size"), 1, log_.block_tokens);
    opening_ = log_.entries.size();
    read_turns(conversation, scope != nullptr && *scope == "global" ? 0 : mix(0, opening_ + 1), 0);
  }

  void read_turns(const LoggedObject& parent, std::uint64_t scope, int depth) {
    if (depth > kDeepestAgents) throw parent.error("sub-agents are nested past the limit", "flatten them");
    for (const LogJson& json : *parent.find_list("requests")) {
      if (builder_.is_full()) return;
      const LoggedObject turn(json, parent.line(), builder_);
      if (turn.find("requests") != nullptr) {
        read_turns(turn, scope, depth + 1);
      } else if (builder_.add(turn.line(), std::nullopt, turn.count(turn.find("in"), "in"),
                              turn.count(turn.find("out"), "out"))) {
        read_ids(turn, scope);
        const LogJson* pause = turn.find("think_time");
        if (log_.entries.size() > opening_ + 1)
          log_.entries.back().pause = pause != nullptr ? turn.number(pause, "think_time", to_seconds(kTimeLimit)) : 0;
      }
    }
  }

  LogBuilder& builder_;
  RequestLog& log_;
  int benchmarks_ = 0;
  std::pair<LogJson, int> last_benchmark_;  // With its line.
  std::size_t opening_ = 0;                 // The first entry of the conversation that is being read.

  bool has_bare_timestamps_ = false;  // Numbers whose unit neither their name nor their size tells.
  bool has_fractions_ = false;
  bool has_input_length_ = false;
  bool has_chats_ = false;  // As in Qwen's Bailian logs, which count seconds.
};

}  // namespace

void read_json_log(std::string_view text, LogBuilder& builder) {
  JsonLog log(builder);
  const std::string_view first_line = trim(text).substr(0, trim(text).find('\n'));
  if (first_line.starts_with('{') && trim(first_line).ends_with('}')) {
    int line = 0;
    for (const std::string_view row : split(text, '\n')) {
      ++line;
      if (!trim(row).empty() && !builder.is_full()) log.read(parse_logged(row, line, builder), line);
    }
  } else if (LogJson whole = parse_logged(text, 1, builder); whole.is_array()) {
    for (std::size_t i = 0; i < whole.size() && !builder.is_full(); ++i) log.read(std::move(whole[i]), 1);
  } else {
    log.read(std::move(whole), 1);
  }
  log.finish();
}

}  // namespace podsim::request_logs
