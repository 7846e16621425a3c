// Temporary buffers get fixed offsets in one heap. They are placed largest first, each in the smallest gap that is free
// for its whole life. A second try goes longest-lived first, and the smaller heap wins. Its fragmentation, the size
// beyond the peak of live bytes, is held throughout. XLA: buffer_assignment.cc and heap_simulator.cc.

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "engine/base/quantity.h"
#include "models/compiler/passes/passes.h"
#include "models/program/ops.h"

namespace podsim::compiler {
namespace {

// Smaller buffers are taken to fill the gaps.
constexpr std::size_t kMostPlaced = 256;

struct Block {
  std::int64_t size;
  int first;
  int last = std::numeric_limits<int>::max();
  std::int64_t offset = 0;
};

// Each loop's body counts once, since its trips use the same offsets.
class Blocks {
 public:
  explicit Blocks(const Program& program) { add(program.ops()); }

  std::vector<Block> all;
  std::int64_t most_alive = 0;

 private:
  void add(const Ops& ops) {
    for (const Op& op : ops) {
      if (op.has_repeat()) add(op.repeat().ops());
      if (op.certainty() != Op::EXACT) {
        open_[op.name()] = all.size();
        all.push_back({op.allocate(), ++clock_});
        most_alive = std::max(most_alive, alive_ = std::min(alive_ + op.allocate(), kLargestSize));
      } else if (const auto freed = op.has_free() ? open_.find(op.free()) : open_.end(); freed != open_.end()) {
        all[freed->second].last = clock_;
        alive_ -= all[freed->second].size;
      }
    }
  }

  std::unordered_map<std::string_view, std::size_t> open_;
  std::int64_t alive_ = 0;
  int clock_ = 0;
};

std::int64_t place_in_turn(const std::vector<Block>& blocks) {
  std::vector<Block> placed;  // By offset.
  std::int64_t heap = 0;
  for (Block block : blocks) {
    std::optional<std::pair<std::int64_t, std::int64_t>> best;  // A gap's size and offset.
    std::int64_t top = 0;
    for (const Block& other : placed) {
      if (other.last < block.first || block.last < other.first) continue;
      const std::pair gap(other.offset - top, top);
      if (gap.first >= block.size) best = std::min(best.value_or(gap), gap);
      top = std::max(top, other.offset + other.size);
    }
    block.offset = best ? best->second : top;
    heap = std::max(heap, block.offset + block.size);
    placed.insert(std::ranges::upper_bound(placed, block.offset, {}, &Block::offset), block);
  }
  return heap;
}

}  // namespace

void pack_heap(Program& program) {
  Blocks blocks(program);
  if (blocks.most_alive > kLargestSize / std::int64_t{kMostPlaced}) return;
  std::ranges::stable_sort(blocks.all, std::greater(), &Block::size);
  blocks.all.resize(std::min(blocks.all.size(), kMostPlaced));
  const std::int64_t by_size = place_in_turn(blocks.all);
  if (by_size <= blocks.most_alive) return;
  std::ranges::stable_sort(blocks.all, std::greater(), [](const Block& block) { return block.last - block.first; });
  const std::int64_t unused = std::min(by_size, place_in_turn(blocks.all)) - blocks.most_alive;
  if (unused <= 0) return;
  Op& gaps = *program.add_ops();
  gaps.set_label("gaps in the heap");
  gaps.set_allocate(unused);
  gaps.set_certainty(Op::TEMPORARY);
  auto& ops = *program.mutable_ops();
  std::rotate(ops.pointer_begin(), ops.pointer_end() - 1, ops.pointer_end());
}

}  // namespace podsim::compiler
