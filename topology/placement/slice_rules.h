#pragma once

#include <optional>
#include <string>
#include <vector>

#include "topology/fabric.pb.h"
#include "topology/graph/shape.h"

namespace podsim {

// Which slices a generation offers, and how they wrap.

bool is_whole_cubes(const FabricSpec& spec, const Shape& shape);
Wrap default_wrap(const FabricSpec& spec, const Shape& shape);

// k x k x 2k or k x 2k x 2k in any order, with k whole cubes.
bool is_twistable(const FabricSpec& spec, const Shape& shape);

// The default shape of each size on offer, smallest first.
std::vector<Shape> offered_shapes(const FabricSpec& spec);

// Every shape of this many chips that can be rented, with sides in rising order and the default first.
std::vector<Shape> legal_shapes(const FabricSpec& spec, int chips);

// Why a shape cannot be rented, if it cannot.
std::optional<std::string> why_not_offered(const FabricSpec& spec, const Shape& shape);

}  // namespace podsim
