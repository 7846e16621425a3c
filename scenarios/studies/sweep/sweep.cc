#include "scenarios/studies/sweep/sweep.h"

#include "analysis/storage/outputs.h"
#include "engine/base/hash.h"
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
  open.values().mutable_plan()->clear_batches();  // A point keeps its own work.
  open.values().mutable_plan()->clear_precisions();
  const PlanReport report = plan(open, {.finds_headroom = false});
  if (report.candidates().empty()) {
    record.set_message(report.has_stopped()
                           ? "the search found no mesh before " + report.stopped()
                           : "no mesh qualifies" + (report.advice().empty() ? "" : "; " + report.advice(0).why()));
    return point;
  }
  record.set_message(report.candidates(0).choices());
  return ScenarioDraft(ScenarioFile(report.candidates(0).scenario(), "podsim plan"));
}

// Whatever is wrong with one point is its result, and the sweep goes on. Only a failure of the machine is thrown.
void run_point(SweepGrid::Point point, bool wants_best_mesh, bool with_timeline, int round, const PointStore& store) {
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
    if (record.status() == PointRecord::FAILED) record.set_round(round);
    record.set_message(replace_all(failure.message, "\n  ", "; "));
  }
  for (const auto& [path, entry] : inputs->entries()) {
    PointRecord::Input& input = *record.add_inputs();
    input.set_name(entry.name);
    input.set_fingerprint(entry.fingerprint);
  }
  store.save(point, std::move(record), std::move(timeline));
}

void run_shard(const SweepGrid& grid, const SweepRequest& request, int round, const Progress& progress) {
  PointStore store(request, grid.wants_best_mesh());
  const Shard& shard = request.shard;
  const auto point_at = [&](int i) { return grid.at(shard.index + i * shard.count); };
  // A point without a result is tried again, since the machine may now have what it lacked.
  const auto ensure = [&](int i) {
    SweepGrid::Point point = point_at(i);
    if (const auto known = store.load(point); !known || !known->has_summary())
      run_point(std::move(point), grid.wants_best_mesh(), request.timelines, round, store);
  };
  const auto note_failure = [&](int i, const std::string& why) {
    PointRecord record;
    record.set_status(PointRecord::FAILED);
    record.set_round(round);
    record.set_message(why);
    store.save(point_at(i), std::move(record));
  };
  run_isolated({(grid.size() - shard.index + shard.count - 1) / shard.count, request.threads, request.where, ensure,
                note_failure, progress});
}

// A point that failed in an earlier round must be tried again by its shard before the next table is written.
bool awaits_retry(const PointRecord& record, int round) {
  return record.status() == PointRecord::FAILED && record.round() < round;
}

Unfinished list_unfinished(const SweepGrid& grid, const SweepRequest& request, int round) {
  PointStore store(request, grid.wants_best_mesh());
  Unfinished unfinished;
  for (int index = 0; index < grid.size(); ++index) {
    const std::optional<PointRecord> record = store.load(grid.at(index));
    if (record && !awaits_retry(*record, round)) continue;
    ++unfinished.points;
    if (record) ++unfinished.retries;
    unfinished.shards.insert(index % request.shard.count);
  }
  return unfinished;
}

InputError changed_meanwhile(const std::filesystem::path& input) {
  return {SourceLocation{input.string(), 0}, "this changed while the sweep ran, so no table is written",
          "run the sweep again, which keeps the points that still hold"};
}

std::filesystem::path changed_input_of_shard(const SweepGrid& grid, const SweepRequest& request) {
  PointStore store(request, grid.wants_best_mesh());
  for (int index = request.shard.index; index < grid.size(); index += request.shard.count) {
    if (auto input = store.changed_input(grid.at(index))) return std::move(*input);
  }
  return request.folder;
}

std::optional<ResultsTable> table_if_finished(const SweepGrid& grid, PointStore& store, int round) {
  struct NotYet {};
  try {
    return ResultsTable(grid, [&](int point) {
      if (auto record = store.load(grid.at(point)); record && !awaits_retry(*record, round)) return std::move(*record);
      throw NotYet();
    });
  } catch (const NotYet&) {
    return std::nullopt;
  }
}

}  // namespace

std::variant<ResultsTable, Unfinished> run_sweep(const SweepGrid& grid, const SweepRequest& request,
                                                 const Progress& progress) {
  create_folder(request.folder);
  const TableFiles files(request.folder, mix_text(grid.hash(), request.build), grid.inputs());
  if (files.was_finished() && request.shard.count > 1) {
    // A shard with nothing to do may start after the others have ended, and then none would write the table again.
    Unfinished left = list_unfinished(grid, request, files.round());
    left.keeps_table = left.points > 0 && left.points == left.retries && !left.shards.contains(request.shard.index);
    if (left.keeps_table) return left;
  }
  files.begin();
  run_shard(grid, request, files.round(), progress);
  if (const auto edited = grid.file().edited_file()) throw changed_meanwhile(*edited);

  PointStore store(request, grid.wants_best_mesh());
  std::optional<ResultsTable> table = table_if_finished(grid, store, files.round());
  if (!table) {
    Unfinished left = list_unfinished(grid, request, files.round());
    if (left.shards.contains(request.shard.index)) throw changed_meanwhile(changed_input_of_shard(grid, request));
    return left;
  }
  if (!table->has_valid_point() && files.earlier_has_valid_point()) {
    files.undo_begin();
    throw InputError(SourceLocation{request.folder.string(), 0}, "every point is invalid, so the earlier table is kept",
                     "mend the first: " + table->texts("message").front());
  }
  files.write(*table);
  store.keep_only_timelines(table->texts("timeline"));
  return std::move(*table);
}

}  // namespace podsim
