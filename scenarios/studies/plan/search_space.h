#pragma once

#include <optional>
#include <vector>

#include "scenarios/studies/plan/choice.h"

namespace podsim {

// What is known of a choice without simulating it.
struct ChoiceBounds {
  double seconds = 0;
  double hbm_bytes = 0;
};

// What a choice's trial showed it to be short of.
struct Needs {
  bool room = false;
  bool smaller_logits = false;
};

// All that a plan may choose, and the ways from one choice to others that are like it.
class SearchSpace {
 public:
  SearchSpace(const ScenarioDraft& base, const PlanRequest& request, std::vector<Refusal>& refusals)
      : request_(request), systems_(list_systems(base, request, refusals)) {}

  int systems() const { return static_cast<int>(systems_.size()); }
  const PlannedSystem& system_of(const Choice& choice) const { return systems_[choice[Choice::kSystem]]; }
  ChoiceMeaning meaning(const Choice& choice) const { return {systems_, request_, choice}; }

  // None if there are more than `most`.
  std::optional<std::vector<Choice>> all(std::size_t most) const;

  // What an expert would try first on the system of this index.
  std::vector<Choice> first_guesses(int index) const;

  // The choices that differ in this decision. Those that only trade time for memory come only if it needs that.
  std::vector<Choice> neighbours(const Choice& choice, Choice::Decision decision, Needs needs) const;

  // Neighbours that should need less memory.
  std::vector<Choice> leaner(const Choice& choice, Needs needs) const;

  // The most similar choice on another system.
  Choice moved_to(int system, const Choice& choice) const;

  // Lower bounds, which are the same on every layout. Throws an InputError if the choice cannot run.
  ChoiceBounds bounds(const Choice& choice) const;

 private:
  Choice within_options(Choice choice) const;
  Choice for_samples(Choice choice) const;
  Choice with_usual_routing(const Choice& choice) const;
  Choice on_mesh(const Choice& choice, Choice::Decision decision, int option) const;
  bool add_all(const Choice& choice, int decision, std::size_t most, std::vector<Choice>& choices) const;

  const PlanRequest& request_;
  std::vector<PlannedSystem> systems_;
};

}  // namespace podsim
