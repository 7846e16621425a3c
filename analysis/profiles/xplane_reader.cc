#include <fmt/format.h>
#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "analysis/profiles/readers.h"
#include "analysis/profiles/recording.h"
#include "analysis/profiles/xplane.pb.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

enum SpaceField : std::uint8_t { kPlanes = 1 };
enum PlaneField : std::uint8_t { kPlaneName = 2, kLines, kEventMetadata, kStatMetadata, kPlaneStats };
enum LineField : std::uint8_t { kLineName = 2, kTimestampNs, kEvents };

struct WireField {
  std::uint32_t number = 0;
  std::uint64_t integer = 0;
  std::string_view bytes;
};

// Visits a message's fields without copying them.
template <typename Visit>
void for_each_field(std::string_view message, const Visit& visit) {
  enum WireType : std::uint8_t { kVarint, kFixed64, kDelimited, kFixed32 = 5 };
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const std::uint8_t*>(message.data()),
                                               static_cast<int>(message.size()));
  while (input.CurrentPosition() < std::ssize(message)) {
    const std::uint32_t tag = input.ReadTag();
    WireField field{tag >> 3};
    bool is_whole = false;
    switch (tag & 7) {
      case kVarint: is_whole = input.ReadVarint64(&field.integer); break;
      case kFixed64: is_whole = input.Skip(8); break;
      case kFixed32: is_whole = input.Skip(4); break;
      case kDelimited:
        if (int size = 0; input.ReadVarintSizeAsInt(&size)) {
          field.bytes = message.substr(input.CurrentPosition(), size);
          is_whole = input.Skip(size);
        }
        break;
      default: break;
    }
    if (!is_whole || field.number == 0) throw damaged_profile("XPlane profile");
    visit(field);
  }
}

void parse_part(std::string_view bytes, google::protobuf::MessageLite& message) {
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) throw damaged_profile("XPlane profile");
}

struct PlaneLine {
  std::string_view message;
  std::string_view name;
  std::int64_t timestamp_ns = 0;
  bool has_events = false;
};

// A plane whose lines and metadata are found, but not yet parsed.
class Plane {
 public:
  explicit Plane(std::string_view message) {
    for_each_field(message, [&](const WireField& field) {
      if (field.number == kPlaneName) name_ = field.bytes;
      if (field.number == kLines) lines_.push_back(field.bytes);
      if (field.number == kEventMetadata) event_metadata_.push_back(field.bytes);
      if (field.number == kPlaneStats) parse_part(field.bytes, *stats_.Add());
      if (field.number != kStatMetadata) return;
      xplane::MetadataEntry entry;
      parse_part(field.bytes, entry);
      stat_names_[entry.id()] = entry.metadata().name();
    });
  }

  using Stats = google::protobuf::RepeatedPtrField<xplane::Stat>;
  using Metadata = xplane::MetadataEntry::Metadata;

  std::string_view name() const { return name_; }
  const Stats& stats() const { return stats_; }

  std::optional<PlaneLine> line_with_events(std::string_view name) const {
    for (const std::string_view message : lines_) {
      PlaneLine line{message};
      for_each_field(message, [&](const WireField& field) {
        if (field.number == kLineName) line.name = field.bytes;
        if (field.number == kTimestampNs) line.timestamp_ns = static_cast<std::int64_t>(field.integer);
        if (field.number == kEvents) line.has_events = true;
      });
      if (line.name == name && line.has_events) return line;
    }
    return std::nullopt;
  }

  std::unordered_map<std::int64_t, Metadata> event_metadata() const {
    std::unordered_map<std::int64_t, Metadata> all;
    xplane::MetadataEntry entry;
    for (const std::string_view message : event_metadata_) {
      parse_part(message, entry);
      all[entry.id()].Swap(entry.mutable_metadata());
    }
    return all;
  }

  // Empty, or zero, if there is no such stat.
  std::string text(const Stats& stats, std::string_view name) const {
    const xplane::Stat& stat = find(stats, name);
    if (stat.has_reference()) return std::string(stat_name(static_cast<std::int64_t>(stat.reference())));
    if (stat.has_uint64_value()) return std::to_string(stat.uint64_value());
    if (stat.has_int64_value()) return std::to_string(static_cast<std::uint64_t>(stat.int64_value()));
    return stat.has_data() ? stat.data() : stat.text();
  }
  double number(const Stats& stats, std::string_view name) const {
    const xplane::Stat& stat = find(stats, name);
    return stat.double_value() + static_cast<double>(stat.uint64_value()) + static_cast<double>(stat.int64_value());
  }

 private:
  std::string_view stat_name(std::int64_t id) const {
    const auto found = stat_names_.find(id);
    return found == stat_names_.end() ? std::string_view() : found->second;
  }

  const xplane::Stat& find(const Stats& stats, std::string_view name) const {
    const auto found = std::find_if(stats.begin(), stats.end(),
                                    [&](const xplane::Stat& stat) { return stat_name(stat.metadata_id()) == name; });
    return found == stats.end() ? xplane::Stat::default_instance() : *found;
  }

  std::string_view name_;
  std::vector<std::string_view> lines_;
  std::vector<std::string_view> event_metadata_;
  std::unordered_map<std::int64_t, std::string> stat_names_;
  Stats stats_;
};

class XplaneReader {
 public:
  explicit XplaneReader(std::string_view content) {
    for_each_field(content, [&](const WireField& field) {
      if (field.number == kPlanes) planes_.emplace_back(field.bytes);
    });
  }

  Profile run(std::optional<int> asked) {
    std::vector<std::string> names;
    std::vector<int> busy;
    for (const Plane& plane : planes_) {
      names.emplace_back(plane.name());
      const auto kind = device_plane(plane.name());
      if (kind && !kind->is_sparse_core && plane.line_with_events("XLA Ops")) busy.push_back(kind->device);
    }
    const int device = choose_device(busy, asked, names);
    Profile profile{.cores = static_cast<int>(busy.size())};
    for (const Plane& plane : planes_) {
      const auto kind = device_plane(plane.name());
      if (!kind || kind->device != device) continue;
      if (kind->is_sparse_core) {
        if (const auto line = plane.line_with_events("Sparse Core Ops"))
          recording_.sparse_core_ops[std::string(plane.name())] = read_ops(plane, *line);
      } else if (const auto line = plane.line_with_events("XLA Ops"); line && profile.device.empty()) {
        profile.device = plane.name();
        if (std::string chip = plane.text(plane.stats(), "device_type_string"); !chip.empty()) profile.chip = chip;
        recording_.ops = read_ops(plane, *line);
        read_executions(plane);
      }
    }
    profile.modules = modules_of(std::move(recording_));
    attach_protos(profile.modules);
    return profile;
  }

 private:
  // `add_subject` is given the metadata of each kind of event once, and returns its index.
  template <typename AddSubject>
  Recording::Line read_events(const Plane& plane, const PlaneLine& line, const AddSubject& add_subject) {
    // Lines may count from the epoch, which is too long ago to count in picoseconds.
    if (!origin_ns_) origin_ns_ = line.timestamp_ns;
    const auto line_ns = static_cast<std::int64_t>(static_cast<std::uint64_t>(line.timestamp_ns) - *origin_ns_);
    auto metadata = plane.event_metadata();
    std::unordered_map<std::int64_t, int> subjects;
    Recording::Line events;
    xplane::Event event;
    for_each_field(line.message, [&](const WireField& field) {
      if (field.number != kEvents) return;
      parse_part(field.bytes, event);
      const auto [subject, is_new] = subjects.try_emplace(event.metadata_id());
      if (is_new) subject->second = add_subject(metadata[event.metadata_id()]);
      events.push_back(checked_event(1e3 * static_cast<double>(line_ns) + static_cast<double>(event.offset_ps()),
                                     static_cast<double>(event.duration_ps()), subject->second));
    });
    return events;
  }

  Recording::Line read_ops(const Plane& plane, const PlaneLine& line) {
    return read_events(plane, line, [&](const Plane::Metadata& metadata) {
      const Plane::Stats& stats = metadata.stats();
      const double model_flops = plane.number(stats, "model_flops");
      recording_.instructions.push_back({
          .name = metadata.display_name().empty() ? metadata.name() : metadata.display_name(),
          .text = metadata.name(),
          .category = plane.text(stats, "hlo_category"),
          .scope = plane.text(stats, "tf_op"),
          .source = plane.text(stats, "source"),
          .flops = model_flops > 0 ? model_flops : plane.number(stats, "flops"),
          .bytes_accessed = plane.number(stats, "bytes_accessed"),
      });
      recording_.program_ids.push_back(plane.text(stats, "program_id"));
      return static_cast<int>(recording_.instructions.size()) - 1;
    });
  }

  void read_executions(const Plane& plane) {
    const auto line = plane.line_with_events("XLA Modules");
    if (!line) return;
    std::map<std::string, int> indices;
    recording_.executions = read_events(plane, *line, [&](const Plane::Metadata& metadata) {
      const auto [entry, is_new] = indices.try_emplace(metadata.name(), indices.size());
      if (is_new) recording_.module_names.push_back(metadata.name());
      return entry->second;
    });
  }

  // The modules are listed by their programs' ids, with which their names end.
  void attach_protos(std::vector<ProfiledModule>& modules) const {
    for (const Plane& plane : planes_) {
      if (plane.name() != "/host:metadata") continue;
      const auto programs = plane.event_metadata();
      std::unordered_map<std::string, const Plane::Metadata*> by_suffix;
      for (const auto& [id, metadata] : programs)
        by_suffix[fmt::format("({})", static_cast<std::uint64_t>(id))] = &metadata;
      for (ProfiledModule& module : modules) {
        const auto found = by_suffix.find(module.name.substr(std::min(module.name.rfind('('), module.name.size())));
        if (found != by_suffix.end()) module.proto = plane.text(found->second->stats(), "Hlo Proto");
      }
    }
  }

  std::vector<Plane> planes_;
  Recording recording_;
  std::optional<std::int64_t> origin_ns_;
};

// An XSpace begins with its first plane, which has a name near its start.
bool begins_with_plane(std::string_view content) {
  const std::string_view opening = content.substr(0, 32);
  return opening.starts_with('\n') && opening.find('\x12') != std::string_view::npos &&
         (opening.find('/') != std::string_view::npos || opening.find("Task Env") != std::string_view::npos ||
          opening.find('#') != std::string_view::npos);
}

}  // namespace

Profile read_xplane(std::string_view content, std::optional<int> device) {
  if (content.size() > std::numeric_limits<int>::max())
    throw InputError("", "this profile is past Protobuf's limit of 2 GiB", "record fewer steps");
  if (!begins_with_plane(content)) {
    throw InputError("", "this is not a profile",
                     "give an .xplane.pb, a .trace.json.gz, the JSON of hlo_stats, or the profiler's folder; an "
                     ".hlo.pb goes in workload.hlo");
  }
  return XplaneReader(content).run(device);
}

}  // namespace podsim
