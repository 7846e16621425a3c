#include "analysis/timeline/selection.h"

#include <fmt/format.h>

#include <algorithm>

namespace podsim {

Subset::Subset(std::vector<int> ids) : ids_(std::move(ids)) {
  std::sort(ids_.begin(), ids_.end());
  ids_.erase(std::unique(ids_.begin(), ids_.end()), ids_.end());
  count_ = ids_.size();
}

int Subset::index_of(int id) const {
  if (ids_.empty()) return count_ == 0 ? kNone : id;
  const auto found = std::lower_bound(ids_.begin(), ids_.end(), id);
  return found != ids_.end() && *found == id ? static_cast<int>(found - ids_.begin()) : kNone;
}

int chip_at(const Fabric& fabric, LinkId link, Node end) {
  const int chips = fabric.chips_per_slice();
  return end == kNoNode || end >= chips ? kNone : link / fabric.links_per_slice() * chips + end;
}

Selection::Selection(const FoldedRun& run, const TimelineOptions& options)
    : from(within("window", [&] { return to_duration(options.window().from()); })),
      to(options.window().has_to() ? within("window", [&] { return to_duration(options.window().to()); }) : kTimeLimit),
      devices(run.pod().fabric.devices()),
      links(static_cast<std::size_t>(run.pod().fabric.slices()) * run.pod().fabric.links_per_slice()),
      rows(run.rows()),
      link_rows(run.link_rows()) {
  if (to <= from) throw InputError("window", "the window ends before it begins", "make `to` later than `from`");
  within("bin_width", [&] { return to_duration(options.bin_width()); });
  if (options.devices().empty()) return;

  const Fabric& fabric = run.pod().fabric;
  std::vector<bool> is_chosen(fabric.chips());
  std::vector<int> chosen_rows;
  for (const int id : options.devices()) {
    if (id >= fabric.devices()) {
      throw InputError("devices", fmt::format("there is no device {}", id),
                       fmt::format("ids go from 0 to {}", fabric.devices() - 1));
    }
    is_chosen[fabric.chip_of(run.placement().device_of(id))] = true;
    chosen_rows.push_back(run.row_of_device(run.placement().device_of(id)));
  }
  std::vector<int> chosen_links;
  std::vector<int> chosen_link_rows;
  for (LinkId id = 0; id < static_cast<LinkId>(links.size()); ++id) {
    const auto touches = [&](Node end) {
      return chip_at(fabric, id, end) != kNone && is_chosen[chip_at(fabric, id, end)];
    };
    if (!touches(fabric.link(id).from) && !touches(fabric.link(id).to)) continue;
    chosen_links.push_back(id);
    chosen_link_rows.push_back(run.row_of_link(id));
  }
  devices = Subset(std::vector(options.devices().begin(), options.devices().end()));
  rows = Subset(std::move(chosen_rows));
  links = Subset(std::move(chosen_links));
  link_rows = Subset(std::move(chosen_link_rows));
}

}  // namespace podsim
