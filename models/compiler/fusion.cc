#include "models/compiler/fusion.h"

#include <algorithm>
#include <map>

namespace podsim::compiler {
namespace {

// A value is computed anew for each user if that reads little more than the value itself would be.
constexpr double kRecomputeSlack = 1.25;
constexpr double kNegligibleBytes = 4096;
constexpr int kLargestRecomputed = 128;  // Nodes.

enum Side : std::uint8_t { kOther, kLhs, kRhs };

bool is_fusible(const Node& node) {
  return node.kind == Kind::kLight || (node.kind == Kind::kSlice && !node.is_gathered);
}

// Whether the input must be whole in memory before the node can run.
bool needs_in_memory(const Node& node, std::size_t input) {
  if (node.kind == Kind::kUpdate) return input == 0;
  return node.kind == Kind::kOpaque || node.kind == Kind::kCollective || node.kind == Kind::kCopy ||
         node.kind == Kind::kLoop;
}

class Fuser {
 public:
  explicit Fuser(const Graph& graph) : graph_(graph), in_memory_(graph.nodes.size()), kernels_(graph.regions.size()) {}

  IdVector<RegionId, std::vector<Kernel>> run() {
    choose_stored_values();
    form_all();
    if (!graph_.is_compiled && absorb_matmuls()) form_all();
    return std::move(kernels_);
  }

 private:
  // How much of a value a kernel uses: all that some op wants of it, or else the sum of the slices taken.
  struct Use {
    double whole = 0;
    double slices = 0;
    Side side = kOther;
    double share() const { return std::min(1.0, std::max(whole, slices)); }
  };

  const Node& node(NodeId id) const { return graph_.nodes[id]; }

  void choose_stored_values() {
    const std::size_t count = graph_.nodes.size();
    IdVector<NodeId, std::optional<NodeId>> last_user(count);
    IdVector<NodeId, char> may_repeat(count);
    for (NodeId id; id < graph_.nodes.end_id(); ++id) {
      const Node& user = node(id);
      const bool is_inner =
          graph_.is_compiled && (user.kind == Kind::kReduce || user.kind == Kind::kMatmul || user.kind == Kind::kSlice);
      in_memory_[id] = !is_fusible(user) && !is_inner;
      for (std::size_t i = 0; i < user.inputs.size(); ++i) {
        const NodeId input = user.inputs[i];
        const bool leaves_fusion = graph_.is_compiled && (!user.fusion || node(input).fusion != user.fusion);
        if (needs_in_memory(user, i) || user.kind == Kind::kPart || (leaves_fusion && !node(input).is_constant))
          in_memory_[input] = true;
        if ((last_user[input] && last_user[input] != id) || user.kind == Kind::kMatmul ||
            user.region != node(input).region)
          may_repeat[input] = true;
        last_user[input] = id;
      }
    }
    for (const Region& region : graph_.regions) {
      for (const NodeId id : region.results) in_memory_[id] = true;
    }
    for (NodeId id; id < graph_.nodes.end_id(); ++id) {
      if (node(id).kind == Kind::kMatmul && !last_user[id]) in_memory_[id] = true;
      if (graph_.is_compiled || in_memory_[id] || !may_repeat[id]) continue;
      Kernel trial{id, {id}};
      const int size = trace(trial);
      in_memory_[id] =
          size > kLargestRecomputed || trial.other_bytes > std::max(kRecomputeSlack * node(id).bytes, kNegligibleBytes);
    }
  }

  // Walks back from the kernel's outputs to values in memory, adding up the work. Returns how many nodes it passed.
  int trace(Kernel& kernel) const {
    std::map<NodeId, Use> pending;
    for (const NodeId id : kernel.outputs) {
      if (node(id).kind != Kind::kPart) pending[id].whole = 1;
    }
    int passed = 0;
    for (; !pending.empty(); ++passed) {
      const auto [id, use] = *pending.rbegin();
      pending.erase(id);
      const Node& own = node(id);
      if (in_memory_[id] && !std::binary_search(kernel.outputs.begin(), kernel.outputs.end(), id)) {
        kernel.inputs.push_back(id);
        (use.side == kLhs   ? kernel.lhs_bytes
         : use.side == kRhs ? kernel.rhs_bytes
                            : kernel.other_bytes) += own.hbm_bytes() * use.share();
        continue;
      }
      kernel.vector_ops += own.vector_ops * use.share();
      if (own.kind == Kind::kMatmul) kernel.matmuls.push_back(id);
      for (std::size_t i = 0; i < own.inputs.size(); ++i) {
        Use& next = pending[own.inputs[i]];
        const double count = std::max(1.0, node(own.inputs[i]).count);
        next.side = std::max(next.side, own.kind != Kind::kMatmul ? use.side : i == 0 ? kLhs : kRhs);
        if (i == 0 && (own.kind == Kind::kSlice || own.kind == Kind::kCopy)) {
          next.slices += use.share() * own.count / count;
        } else if (i == 0 && own.kind == Kind::kUpdate) {
          next.slices += own.merges ? own.written_share : 0;
        } else {
          next.whole = std::max(next.whole, use.share());
        }
      }
    }
    return passed;
  }

  void form_all() {
    for (auto& kernels : kernels_) kernels.clear();
    for (NodeId id; id < graph_.nodes.end_id(); ++id) {
      const Node& own = node(id);
      if (!in_memory_[id] || own.kind == Kind::kArgument || own.kind == Kind::kCarry) continue;
      std::vector<Kernel>& kernels = kernels_[own.region];
      const auto computes = [](const Node& n) {
        return n.kind != Kind::kCollective && n.kind != Kind::kLoop && n.kind != Kind::kCopy;
      };
      const bool shares_fusion = own.fusion && !kernels.empty() && node(kernels.back().root).fusion == own.fusion &&
                                 computes(own) && computes(node(kernels.back().root));
      if (own.kind != Kind::kPart && !shares_fusion) kernels.push_back({id});
      kernels.back().outputs.push_back(id);
      if (own.kind != Kind::kPart) kernels.back().root = id;
    }
    // Inner loops come later in the list, and a loop reads whatever its body reads from outside.
    for (auto kernels = kernels_.rbegin(); kernels != kernels_.rend(); ++kernels) {
      for (Kernel& kernel : *kernels) {
        trace(kernel);
        for (const NodeId id : kernel.outputs) kernel.other_bytes += node(id).hbm_bytes() * node(id).written_share;
        if (const auto body = node(kernel.root).body) add_outer_reads(kernel, *body);
      }
    }
  }

  void add_outer_reads(Kernel& loop, RegionId body) const {
    for (const Kernel& inner : kernels_[body])
      loop.inputs.insert(loop.inputs.end(), inner.inputs.begin(), inner.inputs.end());
    std::erase_if(loop.inputs, [&](NodeId id) { return node(id).region == body; });
    std::sort(loop.inputs.begin(), loop.inputs.end());
    loop.inputs.erase(std::unique(loop.inputs.begin(), loop.inputs.end()), loop.inputs.end());
  }

  bool absorb_matmuls() {
    IdVector<NodeId, int> readers(graph_.nodes.size());
    for (const Region& region : graph_.regions) {
      for (const NodeId id : region.results) ++readers[id];
    }
    for (const auto& kernels : kernels_) {
      for (const Kernel& kernel : kernels) {
        for (const NodeId id : kernel.inputs) ++readers[id];
      }
    }
    bool any = false;
    for (const auto& kernels : kernels_) {
      for (const Kernel& kernel : kernels) {
        const Node& root = node(kernel.root);
        if (root.kind != Kind::kLight && root.kind != Kind::kReduce && root.kind != Kind::kUpdate) continue;
        const auto latest = std::find_if(kernel.inputs.begin(), kernel.inputs.end(), [&](NodeId id) {
          return node(id).kind == Kind::kMatmul && readers[id] == 1 &&
                 !(root.kind == Kind::kUpdate && root.inputs.front() == id);
        });
        if (latest == kernel.inputs.end()) continue;
        in_memory_[*latest] = false;
        any = true;
      }
    }
    return any;
  }

  const Graph& graph_;
  IdVector<NodeId, char> in_memory_;
  IdVector<RegionId, std::vector<Kernel>> kernels_;
};

}  // namespace

IdVector<RegionId, std::vector<Kernel>> form_kernels(const Graph& graph) { return Fuser(graph).run(); }

}  // namespace podsim::compiler
