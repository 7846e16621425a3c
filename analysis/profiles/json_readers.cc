#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>
#include <unordered_map>

#include "analysis/profiles/readers.h"
#include "analysis/profiles/recording.h"
#include "engine/base/text.h"

// The two JSON forms of a profile. simdjson's On Demand parser walks them without building a tree.
namespace podsim {
namespace {

namespace json = simdjson::ondemand;

constexpr double kPsInMicrosecond = 1e6;

// The converter from XPlane to trace drops all events past this many.
constexpr std::size_t kMostTraceEvents = 5'000'000;

template <typename Visit>
void for_each_member(json::object object, const Visit& visit) {
  for (json::field member : object) {
    const std::string_view key = member.unescaped_key();
    visit(key, member.value());
  }
}

// Numbers may be written as strings. Any other value reads as zero.
double number_in(json::value& value) {
  const json::json_type type = value.type();
  if (type == json::json_type::number) return value.get_double();
  double number = 0;
  if (type == json::json_type::string) {
    const std::string_view text = value.get_string();
    std::from_chars(text.data(), text.data() + text.size(), number);
  }
  return std::isfinite(number) ? number : 0;
}

// A number reads as its digits. Any other value reads as empty. The view lasts until the document is rewound.
std::string_view text_in(json::value& value) {
  const json::json_type type = value.type();
  if (type == json::json_type::string) return value.get_string();
  if (type != json::json_type::number) return {};
  const std::string_view token = value.raw_json_token();
  return token.substr(0, token.find_first_of(" \t\r\n"));
}

class TraceReader {
 public:
  explicit TraceReader(json::document& document) : document_(document) {}

  // Names may follow the events that they describe, so a first pass finds the lines, and a second reads a few of them.
  Profile run(std::optional<int> asked) {
    std::size_t events = 0;
    for_each_event([&](json::object event) {
      ++events;
      survey(event);
    });
    Profile profile;
    choose_lines(asked, profile);
    for_each_event([&](json::object event) { read(event); });
    profile.modules = modules_of(std::move(recording_));
    if (events >= kMostTraceEvents)
      profile.notices.warn(
          "truncated_profile",
          "the trace is as long as the profiler lets one be, so it may lack events; read the .xplane.pb instead");
    return profile;
  }

 private:
  using Thread = std::pair<double, double>;  // pid and tid.

  struct Header {
    Thread thread;
    std::string_view phase;
  };

  template <typename Visit>
  void for_each_event(const Visit& visit) {
    document_.rewind();
    const bool is_bare = document_.type() == json::json_type::array;
    json::array events = is_bare ? document_.get_array() : document_["traceEvents"].get_array();
    for (json::object event : events) visit(event);
  }

  // Reads the members that say what an event is, and leaves the event ready to be read again.
  static Header header_of(json::object& event) {
    Header header;
    int missing = 3;
    for (json::field member : event) {
      const json::raw_json_string key = member.key();
      if (key == "pid" || key == "tid") {
        (key == "pid" ? header.thread.first : header.thread.second) = number_in(member.value());
      } else if (key == "ph") {
        header.phase = text_in(member.value());
      } else {
        continue;
      }
      if (--missing == 0) break;
    }
    event.reset().value();
    return header;
  }

  void survey(json::object& event) {
    const Header header = header_of(event);
    if (header.phase == "X") busy_threads_.insert(header.thread);
    if (header.phase != "M") return;
    std::string_view kind;
    std::string_view name;
    for_each_member(event, [&](std::string_view key, json::value& value) {
      if (key == "name") kind = text_in(value);
      if (key != "args") return;
      for_each_member(value.get_object(), [&](std::string_view argument, json::value& given) {
        if (argument == "name") name = text_in(given);
      });
    });
    if (kind == "process_name") processes_[header.thread.first] = name;
    if (kind == "thread_name") threads_[header.thread] = name;
  }

  void choose_lines(std::optional<int> asked, Profile& profile) {
    std::vector<int> busy;
    for (const Thread& thread : busy_threads_) {
      const auto kind = device_plane(processes_[thread.first]);
      if (kind && !kind->is_sparse_core && threads_[thread] == "XLA Ops") busy.push_back(kind->device);
    }
    std::vector<std::string> names;
    names.reserve(processes_.size());
    for (const auto& [pid, name] : processes_) names.push_back(name);
    const int device = choose_device(busy, asked, names);
    profile.cores = static_cast<int>(busy.size());
    std::optional<double> chosen;  // A trace of several hosts has the same device in each.
    for (const Thread& thread : busy_threads_) {
      const std::string& process = processes_[thread.first];
      const auto kind = device_plane(process);
      if (!kind || kind->device != device) continue;
      const std::string& line = threads_[thread];
      if (kind->is_sparse_core && line == "Sparse Core Ops" && !recording_.sparse_core_ops.contains(process))
        lines_[thread] = &recording_.sparse_core_ops[process];
      if (kind->is_sparse_core || (line != "XLA Ops" && line != "XLA Modules")) continue;
      if (chosen.value_or(thread.first) != thread.first) continue;
      chosen = thread.first;
      profile.device = process;
      lines_[thread] = line == "XLA Ops" ? &recording_.ops : &recording_.executions;
    }
  }

  void read(json::object& event) {
    const Header header = header_of(event);
    const auto line = lines_.find(header.thread);
    if (header.phase != "X" || line == lines_.end()) return;
    double start = 0;
    double duration = 0;
    ProfiledInstruction& found = scratch_ = {};
    for_each_member(event, [&](std::string_view key, json::value& value) {
      if (key == "ts") start = number_in(value);
      if (key == "dur") duration = number_in(value);
      if (key == "name") found.name = text_in(value);
      if (key != "args" || value.type() != json::json_type::object) return;
      for_each_member(value.get_object(), [&](std::string_view argument, json::value& given) {
        if (argument == "long_name") found.text = text_in(given);
        if (argument == "hlo_category") found.category = text_in(given);
        if (argument == "tf_op") found.scope = text_in(given);
        if (argument == "source") found.source = text_in(given);
        if (argument == "model_flops") found.flops = number_in(given);
        if (argument == "bytes_accessed") found.bytes_accessed = number_in(given);
      });
    });
    if (!origin_) origin_ = start;
    line->second->push_back(
        checked_event((start - *origin_) * kPsInMicrosecond, duration * kPsInMicrosecond,
                      line->second == &recording_.executions ? module_index() : instruction_index()));
  }

  int module_index() {
    const auto [entry, is_new] = modules_.try_emplace(scratch_.name, modules_.size());
    if (is_new) recording_.module_names.push_back(scratch_.name);
    return entry->second;
  }

  int instruction_index() {
    const auto [entry, is_new] =
        instructions_.try_emplace(scratch_.text.empty() ? scratch_.name : scratch_.text, instructions_.size());
    if (is_new) {
      recording_.instructions.push_back(scratch_);
      recording_.program_ids.emplace_back();
    }
    return entry->second;
  }

  json::document& document_;
  std::map<double, std::string> processes_;
  std::map<Thread, std::string> threads_;
  std::set<Thread> busy_threads_;
  std::map<Thread, Recording::Line*> lines_;
  std::unordered_map<std::string, int> modules_;
  std::unordered_map<std::string, int> instructions_;
  std::optional<double> origin_;
  ProfiledInstruction scratch_;
  Recording recording_;
};

struct StatsRow {
  ProfiledOp op;
  std::string program;
  bool is_of_sparse_core = false;
};

// The table has rates, from which its times give back the compiler's counts.
StatsRow read_stats_row(json::array cells, const std::vector<std::string>& columns) {
  StatsRow row;
  ProfiledOp& op = row.op;
  ProfiledInstruction& instruction = op.instruction;
  double gigaflops_per_second = 0;
  double gibibytes_per_second = 0;
  std::size_t index = 0;
  for (json::value cell : cells) {
    const std::string_view column = index < columns.size() ? columns[index] : std::string_view();
    ++index;
    if (cell.type() != json::json_type::object) continue;
    for_each_member(cell.get_object(), [&](std::string_view key, json::value& value) {
      if (key != "v") return;
      if (column == "program_id") row.program = text_in(value);
      if (column == "core_type") row.is_of_sparse_core = spelling_key(text_in(value)).starts_with("sparsecore");
      if (column == "hlo_op_name") instruction.name = text_in(value);
      if (column == "hlo_op_expression") instruction.text = text_in(value);
      if (column == "category") instruction.category = text_in(value);
      if (column == "tf_op_name") instruction.scope = text_in(value);
      if (column == "source_info") instruction.source = text_in(value);
      if (column == "occurrences") op.count = number_in(value);
      if (column == "avg_self_time") op.seconds = number_in(value) * 1e-6;
      if (column == "model_flop_rate") gigaflops_per_second = number_in(value);
      if (column == "measured_memory_bw") gibibytes_per_second = number_in(value);
    });
  }
  checked_event(0, op.count * op.seconds * 1e12, 0);
  if (op.count < 0 || op.count > 0x1p50 || op.count != std::round(op.count))
    throw damaged_profile("table of hlo_stats");
  instruction.flops = std::round(gigaflops_per_second * 1e9 * op.seconds);
  instruction.bytes_accessed = std::round(gibibytes_per_second * 0x1p30 * op.seconds);
  return row;
}

// The table does not say how often a module ran. The outermost loops ran once each time; without loops, most ops did.
double executions_in_table(const std::vector<ProfiledOp>& ops) {
  std::map<double, int> ops_by_count;
  std::optional<double> least_of_loops;
  for (const ProfiledOp& op : ops) {
    ++ops_by_count[op.count];
    if (op.instruction.category == "while") least_of_loops = std::min(op.count, least_of_loops.value_or(op.count));
  }
  const auto has_fewer_ops = [](const auto& a, const auto& b) { return a.second < b.second; };
  return least_of_loops.value_or(std::max_element(ops_by_count.begin(), ops_by_count.end(), has_fewer_ops)->first);
}

Profile read_hlo_stats(json::document& document) {
  std::vector<std::string> columns;
  for (json::object column : document["cols"]) columns.emplace_back(std::string_view(column["id"]));
  for (const char* needed : {"hlo_op_name", "hlo_op_expression", "occurrences", "avg_self_time"}) {
    if (std::find(columns.begin(), columns.end(), needed) != columns.end()) continue;
    throw InputError("", fmt::format("this table has no column {}, so it is not that of hlo_stats", needed),
                     "export XProf's tool \"HLO Op Stats\", or give the .xplane.pb");
  }
  std::map<std::string, ProfiledModule> programs;
  for (json::object row : document["rows"]) {
    StatsRow read = read_stats_row(row["c"], columns);
    if (read.op.count == 0 || read.op.instruction.category == "IDLE") continue;
    ProfiledModule& module = programs[read.program];
    (read.is_of_sparse_core ? module.sparse_core_ops : module.ops).push_back(std::move(read.op));
  }
  Profile profile{.sums_cores = true};
  for (auto& [id, module] : programs) {
    if (module.ops.empty()) continue;
    module.name = fmt::format("program({})", id);
    module.executions = executions_in_table(module.ops);
    module.typical.is_ordered = false;
    for (int index = 0; index < std::ssize(module.ops); ++index) {
      // An op that ran on only some cores, or in only some steps, is spread over all, and keeps its total time.
      const ProfiledOp& op = module.ops[index];
      const double share = std::min(op.count / module.executions, 0x1p40);
      const double times = std::max(1.0, std::round(share));
      const double seconds = op.seconds * (share / times);
      module.typical.entries.push_back({index, seconds, static_cast<std::int64_t>(times)});
      module.typical.seconds += times * seconds;
    }
    profile.modules.push_back(std::move(module));
  }
  return profile;
}

}  // namespace

Profile read_json_profile(std::string content, std::optional<int> device) {
  content.reserve(content.size() + simdjson::SIMDJSON_PADDING);
  json::parser parser;
  try {
    json::document document = parser.iterate(content.data(), content.size(), content.capacity());
    bool is_trace = document.type() == json::json_type::array;
    bool is_table = false;
    if (!is_trace) {
      for_each_member(document.get_object(), [&](std::string_view key, json::value& /*value*/) {
        is_trace = is_trace || key == "traceEvents";
        is_table = is_table || key == "cols";
      });
    }
    if (is_trace) return TraceReader(document).run(device);
    if (!is_table) {
      throw InputError("", "this JSON is neither a trace nor the table of hlo_stats",
                       "give an .xplane.pb, a .trace.json.gz, the JSON of hlo_stats, or the profiler's folder");
    }
    if (device) throw InputError("device", "a table of hlo_stats sums over all devices", "leave `device` out");
    document.rewind();
    return read_hlo_stats(document);
  } catch (const simdjson::simdjson_error&) {
    throw InputError("", "this profile is cut off, or is not valid JSON",
                     "copy the file again, as the profiler wrote it");
  }
}

}  // namespace podsim
