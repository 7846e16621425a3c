#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "engine/base/errors.h"
#include "engine/base/text.h"
#include "topology/families/wiring.h"

namespace podsim {

namespace {

// One more than the highest chip id that the links name.
Shape shape_named_by_links(const Layout& layout) {
  std::int64_t highest = 0;
  for (const CustomLink& link : layout.links())
    highest = std::max({highest, to_integer(link.from()).value_or(0), to_integer(link.to()).value_or(0)});
  return within("links", [&] { return Shape::parse(std::to_string(std::min<std::int64_t>(highest, kMostChips) + 1)); });
}

void weigh_parallel_cables(std::vector<Link>& cables) {
  std::map<std::pair<Node, Node>, double> fastest;
  for (const Link& cable : cables) {
    double& rate = fastest[std::minmax(cable.from, cable.to)];
    rate = std::max(rate, cable.bandwidth);
  }
  for (Link& cable : cables)
    cable.weight = static_cast<float>(cable.bandwidth / fastest[std::minmax(cable.from, cable.to)]);
}

}  // namespace

Wiring wire_cable_table(const FabricSpec& spec, const Layout& layout) {
  Wiring wiring{.family = "table", .shape = layout.has_shape() ? shape_of(layout) : shape_named_by_links(layout)};
  const int chips = wiring.shape.count();
  std::map<std::string, Node> switches;
  for (int i = 0; i < layout.links_size(); ++i) {
    const CustomLink& given = layout.links(i);
    const std::string field = fmt::format("links[{}]", i);
    const auto node = [&](const std::string& end) {
      const auto chip = to_integer(end);
      if (!chip) {
        const auto [entry, is_new] = switches.try_emplace(end, wiring.nodes());
        if (is_new) wiring.add_switch(end);
        return entry->second;
      }
      if (*chip < 0 || *chip >= chips) {
        throw InputError(field, fmt::format("there is no chip {}", end), fmt::format("chips are 0 to {}", chips - 1));
      }
      return static_cast<Node>(*chip);
    };
    const Link cable{.from = node(given.from()),
                     .to = node(given.to()),
                     .bandwidth = given.has_bandwidth() ? given.bandwidth() : spec.ici_bandwidth(),
                     .latency = given.has_latency() ? given.latency() : spec.ici_latency()};
    if (cable.from == cable.to)
      throw InputError(field, "a link leads back to where it starts", "give two different ends");
    if (cable.bandwidth == 0) throw InputError(field, "this chip has no ICI rate to default to", "give `bandwidth`");
    wiring.cables.push_back(cable);
  }
  weigh_parallel_cables(wiring.cables);
  return wiring;
}

}  // namespace podsim
