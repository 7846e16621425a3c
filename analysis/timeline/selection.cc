#include "analysis/timeline/selection.h"

#include <fmt/format.h>

#include "analysis/timeline/usage_bins.h"

namespace podsim {

std::optional<ChipId> chip_at(const Fabric& fabric, LinkId link, std::optional<Node> end) {
  if (!end || *end >= fabric.chips_per_slice()) return std::nullopt;
  return fabric.chip_id(link / fabric.links_per_slice(), *end);
}

Selection::Selection(const RunSubject& run, const TimelineOptions& options)
    : from(window_of(options).first),
      to(window_of(options).second),
      devices(run.pod.fabric.devices()),
      links(static_cast<std::size_t>(run.pod.fabric.slices()) * run.pod.fabric.links_per_slice()),
      rows(run.folding.devices.count()),
      link_rows(run.folding.links.count()) {
  within("bin_width", [&] { return to_duration(options.bin_width()); });
  const Fabric& fabric = run.pod.fabric;
  const bool shows_all = options.devices().empty();
  if (shows_all && !fabric.dcn_core()) return;

  std::vector<bool> is_chosen(fabric.chips());
  std::vector<DeviceClassId> chosen_rows;
  for (const int id : options.devices()) {
    if (id >= fabric.devices()) {
      throw InputError("devices", fmt::format("there is no device {}", id),
                       fmt::format("ids go from 0 to {}", fabric.devices() - 1));
    }
    is_chosen[fabric.chip_of(run.placement.device_of(id))] = true;
    chosen_rows.push_back(run.folding.devices.class_of(run.placement.device_of(id)));
  }
  std::vector<LinkId> chosen_links;
  std::vector<LinkClassId> chosen_link_rows;
  for (LinkId id; id < std::ssize(links); ++id) {
    const auto touches = [&](std::optional<Node> end) {
      const auto chip = chip_at(fabric, id, end);
      return chip && is_chosen[*chip];
    };
    if (shows_all ? !fabric.exists(id) : !touches(fabric.link(id).source()) && !touches(fabric.link(id).target()))
      continue;
    chosen_links.push_back(id);
    chosen_link_rows.push_back(run.folding.links.class_of(id));
  }
  links = Subset(std::move(chosen_links));
  link_rows = Subset(std::move(chosen_link_rows));
  if (shows_all) return;
  devices = Subset(std::vector(options.devices().begin(), options.devices().end()));
  rows = Subset(std::move(chosen_rows));
}

}  // namespace podsim
