#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace podsim {

// The mesh of one slice, as a plan tries it.
struct PlannedMesh {
  enum Axis : std::uint8_t { kData, kStage, kFsdp, kContext, kExpert, kTensor, kAxisCount };
  static constexpr std::array kNames = {"data", "stage", "fsdp", "context", "expert", "tensor"};

  std::array<int, kAxisCount> sizes = {1, 1, 1, 1, 1, 1};

  int operator[](Axis axis) const { return sizes[axis]; }
  int batch_ways() const { return sizes[kData] * sizes[kFsdp] * sizes[kExpert]; }
  std::string text(bool stage_first) const;  // MaxText puts `stage` before `data`.

  // Whether it differs from the other by one move: a small factor of devices that goes from one axis to another.
  bool is_next_to(const PlannedMesh& other) const;
};

// An axis may have any size up to `most` that divides `divides`. Every size divides zero.
struct AxisLimit {
  int most = 1;
  int divides = 0;
};
using MeshLimits = std::array<AxisLimit, PlannedMesh::kAxisCount>;

// `fsdp` takes what the other axes leave. Beside it, `data` goes in powers of two.
std::vector<PlannedMesh> list_meshes(int devices, const MeshLimits& limits);

// The index of the mesh that is most like `wanted` in every axis but `rest`.
int nearest_mesh(std::span<const PlannedMesh> meshes, const PlannedMesh& wanted, PlannedMesh::Axis rest);

}  // namespace podsim
