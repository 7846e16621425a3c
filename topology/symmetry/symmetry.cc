#include "topology/symmetry/symmetry.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "engine/base/hash.h"

namespace podsim {
namespace {

// A difference spreads one party further in each round. Where it takes longer than this, little would fold.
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
  for (const auto& seat : problem.seats)
    colours[seat.device] += mix(mix(1, seat.role), symmetry.parties.of[seat.party]);
  symmetry.devices = Classes::by_colour(colours);
}

void split_links(SymmetryProblem& problem, bool of_lone_stages, Symmetry& symmetry) {
  Colours colours = colours_of(symmetry.links);
  LoadSum sum(static_cast<int>(colours.size()));
  const auto class_of = [&](const SymmetryProblem::Use& use) { return symmetry.parties.of[use.party]; };
  const auto by_class = [&](const auto& a, const auto& b) { return class_of(a) < class_of(b); };
  for (std::size_t index = 0; index < problem.stages.size(); ++index) {
    auto& [uses, runs_alone] = problem.stages[index];
    if (runs_alone != of_lone_stages) continue;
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

// Seats must be in the order of their parties.
void split_parties(const SymmetryProblem& problem, Symmetry& symmetry) {
  if (all_apart(symmetry.parties)) return;
  Colours colours = colours_of(symmetry.parties);
  Colours sitters;
  for (std::size_t i = 0; i < problem.seats.size(); ++i) {
    const auto& seat = problem.seats[i];
    const std::uint64_t sitter = mix(mix(1, seat.role), symmetry.devices.of[seat.device]);
    if (sitters.empty() || sitters.back() != sitter) sitters.push_back(sitter);
    if (i + 1 < problem.seats.size() && problem.seats[i + 1].party == seat.party) continue;
    std::sort(sitters.begin(), sitters.end());
    colours[seat.party] =
        std::accumulate(sitters.begin(), std::unique(sitters.begin(), sitters.end()), colours[seat.party]);
    sitters.clear();
  }
  std::vector<const SymmetryProblem::Use*> last_touched_by(symmetry.links.count());
  for (std::size_t index = 0; index < problem.stages.size(); ++index) {
    if (problem.stages[index].runs_alone) continue;
    for (const auto& use : problem.stages[index].uses) {
      for (const LinkLoad& load : use.loads) {
        const int link_class = symmetry.links.of[load.link];
        if (last_touched_by[link_class] == &use) continue;
        last_touched_by[link_class] = &use;
        colours[use.party] += mix(mix(2, index), link_class);
      }
    }
  }
  symmetry.parties = Classes::by_colour(colours);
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

Symmetry Symmetry::none(int devices, int links, int parties) {
  return {Classes::singletons(devices), Classes::singletons(links), Classes::singletons(parties)};
}

Symmetry find_symmetry(SymmetryProblem problem) {
  Symmetry symmetry{Classes::by_colour(problem.device_colours), Classes::by_colour(problem.link_colours),
                    Classes::by_colour(problem.party_colours)};
  const auto by_party = [](const auto& a, const auto& b) { return a.party < b.party; };
  if (!std::is_sorted(problem.seats.begin(), problem.seats.end(), by_party)) {
    std::stable_sort(problem.seats.begin(), problem.seats.end(), by_party);
  }
  for (int round = 0; round < kMostRounds; ++round) {
    split_devices(problem, symmetry);
    split_links(problem, false, symmetry);
    const int before = symmetry.parties.count();
    split_parties(problem, symmetry);
    if (symmetry.parties.count() > before) continue;
    split_links(problem, true, symmetry);
    return symmetry;
  }
  return Symmetry::none(static_cast<int>(problem.device_colours.size()), static_cast<int>(problem.link_colours.size()),
                        static_cast<int>(problem.party_colours.size()));
}

}  // namespace podsim
