#include "models/compiler/passes/fusion.h"

#include <algorithm>
#include <boost/container/flat_map.hpp>
#include <utility>

namespace podsim::compiler {
namespace {

// A value is computed anew for each user if that reads little more than the value itself would be.
constexpr double kRecomputeSlack = 1.25;
constexpr double kNegligibleBytes = 4096;
constexpr int kLargestRecomputed = 128;  // Nodes.
constexpr std::size_t kMostOutputs = 64;

enum Side : std::uint8_t { kOther, kLhs, kRhs };

bool is_fusible(const Node& node) {
  return node.kind == Kind::kLight || (node.kind == Kind::kSlice && !node.is_gathered);
}

// Whether the node can be a result of a loop over elements, beside others.
bool is_loop_result(const Node& node) {
  const bool fits = is_fusible(node) || node.kind == Kind::kReduce || node.kind == Kind::kUpdate;
  return fits && !node.is_gathered && !node.is_async && node.space == MemorySpace::kHbm;
}

// Whether the input must be whole in memory before the node can run.
bool needs_in_memory(const Node& node, std::size_t input) {
  if (node.kind == Kind::kUpdate) return input == 0 || node.space == MemorySpace::kHost;
  return node.kind == Kind::kOpaque || node.kind == Kind::kCollective || node.kind == Kind::kCopy ||
         node.kind == Kind::kLoop || node.kind == Kind::kPart;
}

bool is_written_by_no_kernel(const Node& node) {
  return node.kind == Kind::kArgument || node.kind == Kind::kEmpty || node.kind == Kind::kCarry;
}

class Fuser {
 public:
  Fuser(const Graph& graph, bool fuse)
      : graph_(graph),
        is_eager_(!fuse && !graph.is_compiled),
        values_(graph.nodes.size()),
        kernels_(graph.regions.size()) {}

  IdVector<RegionId, std::vector<Kernel>> run(double resident_bytes) {
    choose_stored_values();
    list_kernels();
    if (!graph_.is_compiled && !is_eager_) {
      for (auto& kernels : kernels_) merge(kernels);
      keep_on_chip(resident_bytes);
      drop_inner_values();
    }
    // Inner loops come later in the list, and a loop reads whatever its body reads from outside.
    std::for_each(kernels_.rbegin(), kernels_.rend(), [&](std::vector<Kernel>& kernels) {
      for (Kernel& kernel : kernels) {
        for (const NodeId id : kernel.outputs)
          kernel.writes.add(space_of(id), node(id).bytes() * node(id).written_share);
        if (const auto body = node(kernel.root).body) add_outer_reads(kernel, *body);
      }
    });
    return std::move(kernels_);
  }

 private:
  struct Value {
    bool in_memory = false;
    bool has_users = false;
    bool is_resident = false;
    // Indices into the merged kernels of its region.
    std::optional<std::size_t> writer;
    std::optional<std::size_t> last_reader;
    std::optional<RegionId> last_read_in;
  };

  // How much of a value a kernel uses: all that some op wants of it, or else the sum of the slices taken.
  struct Use {
    double whole = 0;
    double slices = 0;
    Side side = kOther;
    bool is_moved = false;  // It passes a slice on its way.
    double share() const { return std::min(1.0, std::max(whole, slices)); }
  };

  const Node& node(NodeId id) const { return graph_.nodes[id]; }
  MemorySpace space_of(NodeId id) const { return values_[id].is_resident ? MemorySpace::kOnChip : node(id).space; }

  void choose_stored_values() {
    IdVector<NodeId, std::optional<NodeId>> last_user(values_.size());
    std::vector<bool> may_repeat(values_.size());
    for (NodeId id; id < values_.end_id(); ++id) {
      const Node& user = node(id);
      const bool is_inner =
          graph_.is_compiled && (user.kind == Kind::kReduce || user.kind == Kind::kMatmul || user.kind == Kind::kSlice);
      values_[id].in_memory = user.is_stored || (!is_fusible(user) && !is_inner);
      if (is_eager_ && !user.is_constant && user.work.vector_ops + user.work.transcendentals > 0)
        values_[id].in_memory = true;
      for (std::size_t i = 0; i < user.inputs.size(); ++i) {
        const NodeId input = user.inputs[i];
        const bool leaves_fusion = graph_.is_compiled && (!user.fusion || node(input).fusion != user.fusion);
        if (needs_in_memory(user, i) || (leaves_fusion && !node(input).is_constant)) values_[input].in_memory = true;
        if (last_user[input].value_or(id) != id || user.region != node(input).region) may_repeat[input] = true;
        last_user[input] = id;
        values_[input].has_users = true;
      }
    }
    for (const Region& region : graph_.regions) {
      for (const NodeId id : region.results) values_[id].in_memory = true;
    }
    for (NodeId id; id < values_.end_id(); ++id) {
      Value& value = values_[id];
      if (node(id).kind == Kind::kMatmul && !value.has_users) value.in_memory = true;
      if (graph_.is_compiled || value.in_memory || !may_repeat[id]) continue;
      Kernel trial{id, {id}};
      const int size = trace(trial);
      value.in_memory = size > kLargestRecomputed ||
                        trial.hbm_reads() > std::max(kRecomputeSlack * node(id).bytes(), kNegligibleBytes);
    }
  }

  // Walks back from the kernel's outputs to values in memory, adding up the work. Returns how many nodes it passed.
  int trace(Kernel& kernel) const {
    boost::container::flat_map<NodeId, Use> pending;
    for (const NodeId id : kernel.outputs) {
      if (node(id).kind != Kind::kPart) pending[id].whole = 1;
    }
    int passed = 0;
    for (; !pending.empty(); ++passed) {
      const auto [id, use] = *pending.rbegin();
      pending.erase(pending.end() - 1);
      const Node& own = node(id);
      Kernel::Operand* operand = use.side == kLhs ? &kernel.lhs : use.side == kRhs ? &kernel.rhs : nullptr;
      if (values_[id].in_memory && !std::binary_search(kernel.outputs.begin(), kernel.outputs.end(), id)) {
        kernel.inputs.push_back(id);
        if (use.is_moved) kernel.sliced.push_back(id);
        (operand != nullptr ? operand->reads : kernel.other_reads).add(space_of(id), own.bytes() * use.share());
        if (operand != nullptr && own.holds == Op::WEIGHTS && 2 * own.bytes() * use.share() > operand->reads.hbm)
          operand->is_weights = true;
        continue;
      }
      kernel.work.add(own.work, use.share());
      if (operand != nullptr) operand->vector_ops += own.work.vector_ops * use.share();
      if (own.kind == Kind::kMatmul) kernel.matmuls.push_back(id);
      for (std::size_t i = 0; i < own.inputs.size(); ++i) {
        Use& next = pending[own.inputs[i]];
        next.side = std::max(next.side, own.kind != Kind::kMatmul ? use.side : i == 0 ? kLhs : kRhs);
        next.is_moved = next.is_moved || use.is_moved;
        if (i == 0 && (own.kind == Kind::kSlice || own.kind == Kind::kCopy)) {
          next.slices += use.share() * own.count() / std::max(1.0, node(own.inputs[i]).count());
          next.is_moved = true;
        } else if (i == 0 && own.kind == Kind::kUpdate) {
          next.slices += own.merges ? own.written_share : 0;
          next.is_moved = true;
        } else {
          next.whole = std::max(next.whole, use.share());
        }
      }
    }
    return passed;
  }

  void retrace(Kernel& kernel) const {
    kernel = {kernel.root, std::move(kernel.outputs)};
    trace(kernel);
  }

  // Each stored value gets a kernel, unless it shares a compiled fusion with the one before.
  void list_kernels() {
    const auto computes = [](const Node& n) {
      return n.kind != Kind::kCollective && n.kind != Kind::kLoop && n.kind != Kind::kCopy;
    };
    for (NodeId id; id < values_.end_id(); ++id) {
      const Node& own = node(id);
      if (!values_[id].in_memory || is_written_by_no_kernel(own)) continue;
      std::vector<Kernel>& kernels = kernels_[own.region];
      const bool shares_fusion = own.fusion && !kernels.empty() && node(kernels.back().root).fusion == own.fusion &&
                                 computes(own) && computes(node(kernels.back().root));
      if (own.kind != Kind::kPart && !shares_fusion) kernels.push_back({id});
      kernels.back().outputs.push_back(id);
      if (own.kind != Kind::kPart) kernels.back().root = id;
    }
    for (auto& kernels : kernels_) {
      for (Kernel& kernel : kernels) trace(kernel);
    }
  }

  // How many elements the loop that makes a value goes over.
  double extent(NodeId id) const {
    const Node& own = node(id);
    if (own.kind == Kind::kUpdate) return node(own.inputs[1]).count();
    if (own.kind != Kind::kReduce) return own.count();
    double most = own.count();
    for (const NodeId input : own.inputs) most = std::max(most, node(input).count());
    return most;
  }

  // Whether `guest` can be computed in the loop of `host`, element by element.
  bool can_join(const Kernel& guest, const Kernel& host) const {
    const Node& first = node(host.outputs.front());
    if (!(is_loop_result(first) || first.kind == Kind::kMatmul) || host.outputs.size() >= kMostOutputs ||
        extent(host.outputs.front()) != extent(guest.root))
      return false;
    return std::ranges::none_of(guest.inputs, [&](NodeId id) {
      if (!std::binary_search(host.outputs.begin(), host.outputs.end(), id)) return false;
      const bool is_sliced = std::ranges::find(guest.sliced, id) != guest.sliced.end();
      return is_sliced || node(id).count() != extent(guest.root);
    });
  }

  // A kernel may move up to the last one that writes an input of it, and no further.
  std::optional<std::size_t> find_host(const Kernel& guest, const std::vector<Kernel>& earlier) const {
    const Node& root = node(guest.root);
    if (!is_loop_result(root)) return std::nullopt;
    std::optional<std::size_t> producer;
    std::optional<std::size_t> sibling;
    for (const NodeId id : guest.inputs) {
      const Value& input = values_[id];
      if (node(id).region == root.region) producer = std::max(producer, input.writer);
      if (input.last_read_in == root.region && node(id).count() == extent(guest.root))
        sibling = std::max(sibling, input.last_reader);
    }
    if (producer && can_join(guest, earlier[*producer])) return producer;
    if (sibling > producer && earlier[*sibling].matmuls.empty() && can_join(guest, earlier[*sibling])) return sibling;
    return std::nullopt;
  }

  void merge(std::vector<Kernel>& kernels) {
    std::vector<Kernel> merged;
    for (Kernel& kernel : kernels) {
      const std::size_t place = find_host(kernel, merged).value_or(merged.size());
      for (const NodeId id : kernel.outputs) values_[id].writer = place;
      for (const NodeId id : kernel.inputs) {
        values_[id].last_reader = place;
        values_[id].last_read_in = node(kernel.root).region;
      }
      if (place == merged.size()) {
        merged.push_back(std::move(kernel));
        continue;
      }
      Kernel& host = merged[place];
      host.root = kernel.root;
      host.outputs.insert(host.outputs.end(), kernel.outputs.begin(), kernel.outputs.end());
      retrace(host);
    }
    kernels = std::move(merged);
  }

  // What only its own kernel reads need not be written.
  void drop_inner_values() {
    std::vector<bool> is_read(values_.size());
    for (RegionId region; region < kernels_.end_id(); ++region) {
      for (const NodeId id : graph_.regions[region].results) is_read[id] = true;
      for (const Kernel& kernel : kernels_[region]) {
        for (const NodeId id : kernel.inputs) is_read[id] = true;
      }
    }
    for (auto& kernels : kernels_) {
      for (Kernel& kernel : kernels) {
        if (node(kernel.outputs.back()).kind == Kind::kPart) continue;
        std::erase_if(kernel.outputs,
                      [&](NodeId id) { return id != kernel.root && values_[id].has_users && !is_read[id]; });
      }
    }
  }

  // Small temporaries stay in on-chip memory. The program's results and a loop's stacked arrays do not.
  void keep_on_chip(double most_bytes) {
    for (NodeId id; id < values_.end_id(); ++id) {
      const Node& own = node(id);
      const bool is_temporary = own.kind != Kind::kArgument && own.kind != Kind::kUpdate && values_[id].has_users &&
                                (own.holds == Op::OTHER || own.holds == Op::ACTIVATIONS);
      values_[id].is_resident = is_temporary && own.space == MemorySpace::kHbm && own.bytes() <= most_bytes;
    }
    for (const NodeId id : graph_.regions[kEntry].results) values_[id].is_resident = false;
    for (auto& kernels : kernels_) {
      for (Kernel& kernel : kernels) {
        if (std::ranges::any_of(kernel.inputs, [&](NodeId id) { return values_[id].is_resident; })) retrace(kernel);
      }
    }
  }

  void add_outer_reads(Kernel& loop, RegionId body) const {
    for (const Kernel& inner : kernels_[body])
      loop.inputs.insert(loop.inputs.end(), inner.inputs.begin(), inner.inputs.end());
    std::erase_if(loop.inputs, [&](NodeId id) { return node(id).region == body; });
    std::ranges::sort(loop.inputs);
    loop.inputs.erase(std::unique(loop.inputs.begin(), loop.inputs.end()), loop.inputs.end());
  }

  const Graph& graph_;
  bool is_eager_;
  IdVector<NodeId, Value> values_;
  IdVector<RegionId, std::vector<Kernel>> kernels_;
};

}  // namespace

void Kernel::Traffic::add(MemorySpace space, double bytes) {
  if (space == MemorySpace::kHbm) hbm += bytes;
  if (space == MemorySpace::kOnChip) on_chip += bytes;
}

IdVector<RegionId, std::vector<Kernel>> form_kernels(const Graph& graph, bool fuse, double resident_bytes) {
  return Fuser(graph, fuse).run(resident_bytes);
}

}  // namespace podsim::compiler
