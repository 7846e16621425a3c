#include "scenarios/studies/sweep/sweep.h"

#include <fmt/format.h>

#include "analysis/storage/outputs.h"
#include "engine/base/text.h"
#include "scenarios/run/failure.h"
#include "scenarios/run/simulation.h"
#include "scenarios/studies/plan/plan.h"
#include "scenarios/studies/sweep/point_store.h"
#include "scenarios/studies/sweep/table_files.h"

namespace podsim {
namespace {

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

// Whatever is wrong with one point is its result, and the sweep goes on. Only a failure of the machine is thrown.
void run_point(SweepGrid::Point point, bool wants_best_mesh, bool with_timeline, const PointStore& store) {
  const auto inputs = std::make_shared<InputLog>();
  point.draft.log_inputs_in(inputs);
  PointRecord record;
  std::optional<Spool> timeline;
  try {
    if (point.error) throw InputError(*point.error);
    RunResult result =
        Simulation(wants_best_mesh ? with_best_mesh(point.draft, record) : point.draft).run(with_timeline);
    record.set_status(result.summary.fits() ? PointRecord::OK : PointRecord::DOES_NOT_FIT);
    *record.mutable_summary() = std::move(result.summary);
    if (with_timeline) timeline = std::move(result.file);
  } catch (const std::exception& error) {
    const Failure failure = describe_failure(error);
    if (failure.kind == Failure::kMachineFailed) throw;
    record.set_status(failure.kind == Failure::kBadInput ? PointRecord::INVALID : PointRecord::FAILED);
    record.set_message(replace_all(failure.message, "\n  ", "; "));
  }
  for (const auto& [path, entry] : inputs->entries()) {
    PointRecord::Input& input = *record.add_inputs();
    input.set_name(entry.name);
    input.set_fingerprint(entry.fingerprint);
  }
  store.save(point, std::move(record), std::move(timeline));
}

void run_shard(const SweepGrid& grid, const SweepRequest& request, const Progress& progress) {
  PointStore store(request, grid.wants_best_mesh());
  const Shard& shard = request.shard;
  const auto point_at = [&](int i) { return grid.at(shard.index + i * shard.count); };
  // A point without a result is tried again, since the machine may now have what it lacked.
  const auto ensure = [&](int i) {
    SweepGrid::Point point = point_at(i);
    if (const auto known = store.load(point); !known || !known->has_summary())
      run_point(std::move(point), grid.wants_best_mesh(), request.timelines, store);
  };
  const auto note_failure = [&](int i, const std::string& why) {
    PointRecord record;
    record.set_status(PointRecord::FAILED);
    record.set_message(why);
    store.save(point_at(i), std::move(record));
  };
  run_isolated({(grid.size() - shard.index + shard.count - 1) / shard.count, request.threads, request.where, ensure,
                note_failure, progress});
}

Unfinished list_unfinished(const SweepGrid& grid, const SweepRequest& request, PointStore& store) {
  Unfinished unfinished;
  for (int index = 0; index < grid.size(); ++index) {
    const SweepGrid::Point point = grid.at(index);
    if (store.load(point)) continue;
    const int shard = index % request.shard.count;
    if (shard == request.shard.index) {
      throw InputError(SourceLocation{store.changed_input(point).value_or(request.folder).string(), 0},
                       "this changed while the sweep ran, so no table is written",
                       "run the sweep again, which keeps the points that still hold");
    }
    ++unfinished.points;
    unfinished.shards.insert(shard);
  }
  return unfinished;
}

}  // namespace

std::variant<ResultsTable, Unfinished> run_sweep(const SweepGrid& grid, const SweepRequest& request,
                                                 const Progress& progress) {
  create_folder(request.folder);
  set_table_aside(request.folder, grid.inputs());
  run_shard(grid, request, progress);

  PointStore store(request, grid.wants_best_mesh());
  struct NotYet {};
  try {
    ResultsTable table(grid, [&](int point) {
      if (auto record = store.load(grid.at(point))) return std::move(*record);
      throw NotYet();
    });
    write_table(table, request.folder, grid.inputs());
    return table;
  } catch (const NotYet&) {
    return list_unfinished(grid, request, store);
  }
}

}  // namespace podsim
