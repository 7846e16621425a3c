#include "topology/symmetry/symmetry.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "engine/base/hash.h"

namespace podsim {
namespace {

// A difference spreads one communicator further in each round. Where it takes longer than this, little would fold.
constexpr int kMostRounds = 64;

using Colours = std::vector<std::uint64_t>;

Colours colours_of(const Classes& classes) {
  Colours colours(classes.of.size());
  for (std::size_t i = 0; i < colours.size(); ++i) colours[i] = mix(0, classes.of[i]);
  return colours;
}

bool all_apart(const Classes& classes) { return classes.first.size() == classes.of.size(); }

void split_devices(const SymmetryProblem& problem, Symmetry& symmetry) {
  if (all_apart(symmetry.devices)) return;
  Colours colours = colours_of(symmetry.devices);
  for (const auto& membership : problem.memberships)
    colours[membership.device] += mix(mix(1, membership.role), symmetry.communicators.of[membership.communicator]);
  symmetry.devices = Classes::by_colour(colours);
}

void split_links(SymmetryProblem& problem, bool of_lone_phases, Symmetry& symmetry) {
  Colours colours = colours_of(symmetry.links);
  LoadSum sum(static_cast<int>(colours.size()));
  const auto class_of = [&](const SymmetryProblem::Use& use) { return symmetry.communicators.of[use.communicator]; };
  const auto by_class = [&](const auto& a, const auto& b) { return class_of(a) < class_of(b); };
  for (std::size_t index = 0; index < problem.phases.size(); ++index) {
    auto& [uses, runs_alone] = problem.phases[index];
    if (runs_alone != of_lone_phases) continue;
    if (!std::is_sorted(uses.begin(), uses.end(), by_class)) std::stable_sort(uses.begin(), uses.end(), by_class);
    for (std::size_t i = 0; i < uses.size(); ++i) {
      for (const auto& [link, bytes] : uses[i].loads) sum.add(link, bytes);
      if (i + 1 < uses.size() && class_of(uses[i + 1]) == class_of(uses[i])) continue;
      const std::uint64_t key = mix(mix(1, index), class_of(uses[i]));
      sum.drain([&](LinkId link, double bytes) { colours[link] += mix_real(key, bytes); });
    }
  }
  symmetry.links = Classes::by_colour(colours);
}

// Memberships must be in the order of their communicators.
void split_communicators(const SymmetryProblem& problem, Symmetry& symmetry) {
  if (all_apart(symmetry.communicators)) return;
  Colours colours = colours_of(symmetry.communicators);
  Colours members;
  for (std::size_t i = 0; i < problem.memberships.size(); ++i) {
    const auto& membership = problem.memberships[i];
    const std::uint64_t member = mix(mix(1, membership.role), symmetry.devices.of[membership.device]);
    if (members.empty() || members.back() != member) members.push_back(member);
    if (i + 1 < problem.memberships.size() && problem.memberships[i + 1].communicator == membership.communicator)
      continue;
    std::sort(members.begin(), members.end());
    colours[membership.communicator] =
        std::accumulate(members.begin(), std::unique(members.begin(), members.end()), colours[membership.communicator]);
    members.clear();
  }
  std::vector<const SymmetryProblem::Use*> last_touched_by(symmetry.links.count());
  for (std::size_t index = 0; index < problem.phases.size(); ++index) {
    if (problem.phases[index].runs_alone) continue;
    for (const auto& use : problem.phases[index].uses) {
      for (const LinkLoad& load : use.loads) {
        const int link_class = symmetry.links.of[load.link];
        if (last_touched_by[link_class] == &use) continue;
        last_touched_by[link_class] = &use;
        colours[use.communicator] += mix(mix(2, index), link_class);
      }
    }
  }
  symmetry.communicators = Classes::by_colour(colours);
}

}  // namespace

Classes Classes::by_colour(std::span<const std::uint64_t> colours) {
  constexpr int kFree = -1;
  Classes classes;
  classes.of.reserve(colours.size());
  std::vector<int> table(std::bit_ceil(2 * colours.size() + 1), kFree);
  for (std::size_t i = 0; i < colours.size(); ++i) {
    std::size_t slot = mix(0, colours[i]) & (table.size() - 1);
    while (table[slot] != kFree && colours[classes.first[table[slot]]] != colours[i])
      slot = (slot + 1) & (table.size() - 1);
    if (table[slot] == kFree) {
      table[slot] = classes.count();
      classes.first.push_back(static_cast<int>(i));
      classes.size.push_back(0);
    }
    classes.of.push_back(table[slot]);
    ++classes.size[table[slot]];
  }
  return classes;
}

Classes Classes::singletons(int count) {
  std::vector<int> ids(count);
  std::iota(ids.begin(), ids.end(), 0);
  return {.of = ids, .first = ids, .size = std::vector<int>(count, 1)};
}

Symmetry Symmetry::none(int devices, int links, int communicators) {
  return {Classes::singletons(devices), Classes::singletons(links), Classes::singletons(communicators)};
}

Symmetry refine_colours(SymmetryProblem problem) {
  Symmetry symmetry{Classes::by_colour(problem.device_colours), Classes::by_colour(problem.link_colours),
                    Classes::by_colour(problem.communicator_colours)};
  const auto by_communicator = [](const auto& a, const auto& b) { return a.communicator < b.communicator; };
  if (!std::is_sorted(problem.memberships.begin(), problem.memberships.end(), by_communicator)) {
    std::stable_sort(problem.memberships.begin(), problem.memberships.end(), by_communicator);
  }
  for (int round = 0; round < kMostRounds; ++round) {
    split_devices(problem, symmetry);
    split_links(problem, false, symmetry);
    const int before = symmetry.communicators.count();
    split_communicators(problem, symmetry);
    if (symmetry.communicators.count() > before) continue;
    split_links(problem, true, symmetry);
    return symmetry;
  }
  return Symmetry::none(static_cast<int>(problem.device_colours.size()), static_cast<int>(problem.link_colours.size()),
                        static_cast<int>(problem.communicator_colours.size()));
}

}  // namespace podsim
