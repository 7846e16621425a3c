#include "scenarios/studies/sweep/sweep.h"

#include <fmt/format.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <map>
#include <mutex>

#include "analysis/storage/output_file.h"
#include "engine/base/hash.h"
#include "engine/base/text.h"
#include "scenarios/input/message_writer.h"
#include "scenarios/run/simulation.h"
#include "scenarios/studies/parallel.h"
#include "scenarios/studies/plan/plan.h"

namespace podsim {
namespace {

namespace fs = std::filesystem;

// Equal for equal scenarios, whatever the order of their maps and whether or not they spell out the system's defaults.
std::string canonical_bytes(Scenario scenario) {
  fill_defaults(*scenario.mutable_system());
  fill_defaults(*scenario.mutable_options());
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream stream(&bytes);
    google::protobuf::io::CodedOutputStream coded(&stream);
    coded.SetSerializationDeterministic(true);
    scenario.SerializeToCodedStream(&coded);
  }
  return bytes;
}

// The point as `plan` completes it, or else as it is, to show why it does not fit. The message tells which.
ScenarioDraft with_best_mesh(const ScenarioDraft& point, PointRecord& record) {
  ScenarioDraft open = point;
  open.values().mutable_mesh_spec()->clear_mesh();
  open.values().mutable_mesh_spec()->clear_placement();
  open.values().mutable_plan()->set_top(1);
  const PlanReport report = plan(open, {.finds_headroom = false});
  if (report.candidates().empty()) {
    record.set_message("no mesh qualifies" + (report.advice().empty() ? "" : "; " + report.advice(0).why()));
    return point;
  }
  record.set_message(report.candidates(0).choices());
  return ScenarioDraft(ScenarioFile(report.candidates(0).scenario(), "podsim plan"));
}

class PointStore {
 public:
  PointStore(const SweepRequest& request, bool wants_best_mesh) : request_(request), wants_best_mesh_(wants_best_mesh) {
    create_folder(request.folder);
    create_folder(request.folder / "points");
    if (request.timelines) create_folder(request.folder / "timelines");
  }

  std::optional<PointRecord> load(const SweepGrid::Point& point) {
    PointRecord record;
    try {
      if (!record.ParseFromString(read_file(record_path(key_of(point)), kLargestDocument)) || !record.has_status())
        return std::nullopt;
      for (const PointRecord::Input& input : record.inputs()) {
        if (fingerprint_now(point.draft, input.name()) != input.fingerprint()) return std::nullopt;
      }
    } catch (const InputError&) {
      return std::nullopt;
    }
    return record;
  }

  // An invalid point is tried again, since a file that it lacked may be there now.
  void ensure(const SweepGrid::Point& point) {
    const std::string key = key_of(point);
    const fs::path timeline = request_.folder / "timelines" / (key + ".h5");
    const auto known = load(point);
    if (known && known->status() != PointRecord::INVALID &&
        (!request_.timelines || known->status() == PointRecord::FAILED || fs::exists(timeline)))
      return;
    PointRecord record;
    try {
      if (point.error) throw InputError(*point.error);
      const Simulation simulation(wants_best_mesh_ ? with_best_mesh(point.draft, record) : point.draft);
      for (const auto& [name, fingerprint] : simulation.resolved().inputs()) {
        record.add_inputs()->set_name(name);
        record.mutable_inputs()->rbegin()->set_fingerprint(fingerprint);
      }
      const RunResult result = simulation.run(request_.timelines);
      if (request_.timelines) write_whole_file(timeline, result.file);
      *record.mutable_summary() = result.summary;
      if (request_.timelines) record.mutable_summary()->set_timeline("timelines/" + timeline.filename().string());
      record.set_status(result.summary.fits() ? PointRecord::OK : PointRecord::DOES_NOT_FIT);
    } catch (const InputError& error) {
      record.set_status(PointRecord::INVALID);
      record.set_message(replace_all(error.report(), "\n  ", "; "));
    } catch (const StuckError& error) {
      record.set_status(PointRecord::FAILED);
      record.set_message(replace_all(error.what(), "\n  ", "; "));
    }
    write_whole_file(record_path(key), record.SerializeAsString());
  }

 private:
  // Names a point by the build and by what it asks for. Its record holds the fingerprints of the files that it read.
  std::string key_of(const SweepGrid::Point& point) const {
    const std::string asked = point.error ? point.draft.document().to_yaml() : canonical_bytes(point.draft.values());
    return fmt::format("{:016x}", mix_text(mix_text(wants_best_mesh_ ? 1 : 0, request_.build), asked));
  }

  fs::path record_path(const std::string& key) const { return request_.folder / "points" / (key + ".pb"); }

  std::string fingerprint_now(const ScenarioDraft& draft, const std::string& name) {
    const std::lock_guard lock(mutex_);
    if (!fingerprints_.contains(name)) {
      InputFiles files = draft.input_files();
      files.read(name, kLargestTrace);
      fingerprints_[name] = files.fingerprints().front().second;
    }
    return fingerprints_[name];
  }

  const SweepRequest& request_;
  bool wants_best_mesh_;
  std::mutex mutex_;
  std::map<std::string, std::string> fingerprints_;
};

}  // namespace

std::optional<ResultsTable> run_sweep(const SweepGrid& grid, const SweepRequest& request, const Progress& progress) {
  PointStore store(request, grid.wants_best_mesh());
  const int share = (grid.size() - request.shard.index + request.shard.count - 1) / request.shard.count;
  std::mutex mutex;
  int done = 0;
  parallel_for(share, request.threads, [&](int i) {
    store.ensure(grid.at(request.shard.index + i * request.shard.count));
    const std::lock_guard lock(mutex);
    if (progress) progress(static_cast<double>(++done) / share);
  });

  struct NotYet {};
  try {
    ResultsTable table(grid, [&](int point) {
      if (auto record = store.load(grid.at(point))) return *record;
      throw NotYet();
    });
    write_whole_file(request.folder / "results.h5", table.hdf5());
    write_whole_file(request.folder / "results.csv", table.csv());
    return table;
  } catch (const NotYet&) {
    return std::nullopt;
  }
}

}  // namespace podsim
