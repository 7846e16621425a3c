#include "analysis/profiles/readers.h"

#include <algorithm>
#include <cmath>

#include "analysis/profiles/recording.h"
#include "engine/base/errors.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

constexpr std::size_t kOpeningBytes = 4096;

// An XSpace begins with a newline too, and its next byte may be a brace. But a control character soon follows.
bool is_json(std::string_view content) {
  const std::string_view opening = content.substr(0, 64);
  const auto is_binary = [](unsigned char c) { return c < ' ' && std::isspace(c) == 0; };
  return (trim(opening).starts_with('{') || trim(opening).starts_with('[')) &&
         std::none_of(opening.begin(), opening.end(), is_binary);
}

bool has_sound_counts(const ProfiledOp& op) {
  return std::isfinite(op.instruction.flops) && std::isfinite(op.instruction.bytes_accessed);
}

}  // namespace

bool looks_like_profile(std::string_view name, std::string_view content) {
  if (name.ends_with(".gz")) name.remove_suffix(3);
  if (name.ends_with(".xplane.pb") || name.ends_with(".trace.json") || name.ends_with("hlo_stats.json")) return true;
  const std::string_view opening = content.substr(0, kOpeningBytes);
  const auto has = [&](std::string_view part) { return opening.find(part) != std::string_view::npos; };
  if (is_json(opening)) return has("\"traceEvents\"") || (has("\"cols\"") && has("\"hlo_op_expression\""));
  return opening.starts_with('\n') &&
         (has("\x12\x0d/device:TPU:") || has("\x12\x09/host:CPU") || has("\x12\x0e/host:metadata"));
}

void refuse_profile(const std::filesystem::path& path, std::string_view content) {
  std::error_code ignored;
  if (!looks_like_profile(path.string(), content) && !std::filesystem::is_directory(path / "plugins/profile", ignored))
    return;
  throw InputError(SourceLocation{path.string(), 0}, "this is a profile, which is read only as a scenario's workload",
                   "write `workload: {profile: {path: ...}}`; then `podsim compare` predicts its ops, and `podsim run` "
                   "replays it into a timeline");
}

Profile read_profile(std::string content, std::optional<int> device) {
  if (content.starts_with("\ufeff")) content.erase(0, 3);
  if (content.empty())
    throw InputError("", "this profile is empty", "copy the file again, or record the profile again");
  if (trim(std::string_view(content).substr(0, 64)).starts_with("HloModule"))
    throw InputError("", "this is an HLO module, which has no measured times", "give it as workload.hlo");
  Profile profile = is_json(content) ? read_json_profile(std::move(content), device) : read_xplane(content, device);
  if (profile.modules.empty())
    throw InputError("", "this profile holds no ops", "record it while a step runs on a TPU");
  for (const ProfiledModule& module : profile.modules) {
    if (!std::ranges::all_of(module.ops, has_sound_counts)) throw damaged_profile("profile");
  }

  if (std::ranges::all_of(profile.modules, [](const ProfiledModule& module) { return module.executions == 0; }))
    profile.notices.warn("unmarked_executions",
                         "the profile does not mark its modules' executions, so all its ops are taken as one");

  std::vector<std::pair<double, std::size_t>> order;
  order.reserve(profile.modules.size());
  for (const ProfiledModule& module : profile.modules) order.emplace_back(-module.busy_seconds(), order.size());
  std::sort(order.begin(), order.end());
  std::vector<ProfiledModule> sorted;
  sorted.reserve(order.size());
  for (const auto& [busy, index] : order) sorted.push_back(std::move(profile.modules[index]));
  profile.modules = std::move(sorted);
  return profile;
}

}  // namespace podsim
