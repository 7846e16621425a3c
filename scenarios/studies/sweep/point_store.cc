#include "scenarios/studies/sweep/point_store.h"

#include <fmt/format.h>

#include <set>

#include "analysis/storage/fingerprint.h"
#include "analysis/storage/hdf5_reader.h"
#include "analysis/storage/outputs.h"
#include "engine/base/hash.h"
#include "scenarios/input/message_writer.h"

namespace podsim {
namespace {

constexpr std::size_t kKeyDigits = 16;

// Equal for equal scenarios, whatever the order of their maps and whether or not they spell out the system's defaults.
std::string canonical_bytes(Scenario scenario) {
  fill_defaults(*scenario.mutable_system());
  fill_defaults(*scenario.mutable_options());
  return to_binary(scenario).value();
}

// A checksum of the record, which ends its file. It is needed since a truncated file can still be valid Protobuf.
std::string seal_of(const std::string& key, std::string_view bytes) {
  PointRecord seal;
  seal.set_checksum(mix_text(mix_text(0, key), bytes));
  return seal.SerializeAsString();
}

// A timeline that is too damaged to open counts as unedited, so that it can be replaced.
bool is_unedited(const std::filesystem::path& timeline) {
  try {
    return Hdf5Reader(timeline).is_as_written();
  } catch (const InputError&) {
    return true;
  }
}

}  // namespace

PointStore::PointStore(const SweepRequest& request, bool wants_best_mesh)
    : request_(request), wants_best_mesh_(wants_best_mesh) {
  create_folder(request.folder / "points");
  if (request.timelines) create_folder(request.folder / "timelines");
}

// Names a point by the build and by what it asks for. Its record holds the fingerprints of the files that it read.
std::string PointStore::key_of(const SweepGrid::Point& point) const {
  const std::string asked = point.error ? point.draft.document().to_yaml() : canonical_bytes(point.draft.values());
  return fmt::format("{:0{}x}", mix_text(mix_text(wants_best_mesh_ ? 1 : 0, request_.build), asked), kKeyDigits);
}

std::filesystem::path PointStore::record_path(const std::string& key) const {
  return request_.folder / "points" / (key + ".pb");
}

std::optional<PointRecord> PointStore::read(const SweepGrid::Point& point) const {
  const std::string key = key_of(point);
  std::string bytes;
  try {
    bytes = read_file(record_path(key), kLargestDocument);
  } catch (const InputError&) {
    return std::nullopt;
  }
  const std::string_view content = std::string_view(bytes).substr(0, bytes.size() - seal_of("", "").size());
  PointRecord record;
  if (!bytes.ends_with(seal_of(key, content)) || !record.ParseFromString(bytes)) return std::nullopt;
  return record;
}

std::optional<std::filesystem::path> PointStore::changed_input(const SweepGrid::Point& point,
                                                               const PointRecord& record) {
  const InputFiles files = point.draft.input_files();
  const std::lock_guard lock(mutex_);
  for (const PointRecord::Input& input : record.inputs()) {
    const auto [known, is_new] = is_unchanged_.try_emplace({input.name(), input.fingerprint()});
    if (is_new) known->second = files.is_unchanged({input.name(), input.fingerprint()});
    if (!known->second) return files.locate(input.name());
  }
  return std::nullopt;
}

std::optional<std::filesystem::path> PointStore::changed_input(const SweepGrid::Point& point) {
  const auto record = read(point);
  return record ? changed_input(point, *record) : std::nullopt;
}

std::optional<PointRecord> PointStore::load(const SweepGrid::Point& point) {
  std::optional<PointRecord> record = read(point);
  if (!record || changed_input(point, *record)) return std::nullopt;
  const Summary& summary = record->summary();
  if (summary.has_timeline() &&
      fingerprint_of_file(request_.folder / summary.timeline()) != record->timeline_fingerprint())
    record->mutable_summary()->clear_timeline();
  if (request_.timelines && record->has_summary() && !summary.has_timeline()) return std::nullopt;
  return record;
}

void PointStore::keep_only_timelines(const std::vector<std::string>& listed) const {
  namespace fs = std::filesystem;
  const std::set<std::string> kept(listed.begin(), listed.end());
  std::error_code ignored;
  for (const fs::path& path : fs::directory_iterator(request_.folder / "timelines", ignored)) {
    const std::string name = path.filename().string();
    const bool is_key = name.find_first_not_of("0123456789abcdef") == kKeyDigits && name.substr(kKeyDigits) == ".h5";
    if (!is_key || kept.contains("timelines/" + name)) continue;
    try {
      Outputs outputs;
      outputs.claim(path, {{is_unedited}});
      outputs.discard(path);
      outputs.commit();
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the rule for outputs keeps it.
    }
  }
}

void PointStore::save(const SweepGrid::Point& point, PointRecord record, std::optional<Spool> timeline) const {
  const std::string key = key_of(point);
  const std::string name = "timelines/" + key + ".h5";
  const std::filesystem::path path = request_.folder / name;
  Outputs outputs;
  std::error_code ignored;
  if (timeline) {
    record.mutable_summary()->set_timeline(name);
    record.set_timeline_fingerprint(fingerprint_of(*timeline));
    outputs.claim(path, {{is_unedited, "move that file away"}});
    outputs.put(path, std::move(*timeline));
  } else if (std::filesystem::exists(path, ignored) && is_unedited(path)) {
    outputs.claim(path, Outputs::ours_by_name());
    outputs.discard(path);
  }
  const std::string bytes = record.SerializeAsString();
  outputs.claim(record_path(key), Outputs::ours_by_name());
  outputs.put(record_path(key), bytes + seal_of(key, bytes));
  outputs.commit();
}

}  // namespace podsim
