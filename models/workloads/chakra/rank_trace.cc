#include "models/workloads/chakra/rank_trace.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <set>
#include <unordered_map>

#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "models/workloads/chakra/records.h"

namespace podsim {
namespace {

enum NodeType : std::uint8_t { kInvalid, kMetadata, kLoad, kStore, kCompute, kSend, kRecv, kCollective };
using Attribute = ChakraNode::Attribute;

constexpr double kHighestRank = std::numeric_limits<int>::max();

// Lists, other than of flags, and raw bytes are in fields that chakra.proto leaves out.
bool has_value(const Attribute& attribute) {
  constexpr int kDocStringField = 2;
  const google::protobuf::UnknownFieldSet& others = attribute.unknown_fields();
  for (int i = 0; i < others.field_count(); ++i) {
    if (others.field(i).number() != kDocStringField) return true;
  }
  return attribute.value_case() != Attribute::VALUE_NOT_SET;
}

// One without a value, as Python writes for None, counts as absent.
const Attribute* attribute(const ChakraNode& node, std::string_view name) {
  const auto found = std::ranges::find(node.attributes(), name, &Attribute::name);
  return found == node.attributes().end() || !has_value(*found) ? nullptr : &*found;
}

std::optional<double> number_in(const Attribute& attribute) {
  switch (attribute.value_case()) {
    case Attribute::kReal64: return attribute.real64();
    case Attribute::kReal32: return attribute.real32();
    case Attribute::kSigned32: return attribute.signed32();
    case Attribute::kSigned64: return attribute.signed64();
    case Attribute::kUnsigned32: return attribute.unsigned32();
    case Attribute::kUnsigned64: return attribute.unsigned64();
    case Attribute::kZigzag32: return attribute.zigzag32();
    case Attribute::kZigzag64: return attribute.zigzag64();
    case Attribute::kPlain32: return attribute.plain32();
    case Attribute::kPlain64: return attribute.plain64();
    case Attribute::kSignedPlain32: return attribute.signed_plain32();
    case Attribute::kSignedPlain64: return attribute.signed_plain64();
    case Attribute::kText: return to_integer(attribute.text());
    default: return std::nullopt;
  }
}

std::string describe_value(const Attribute& attribute) {
  if (attribute.has_text()) return "the text " + in_quotes(attribute.text());
  if (attribute.has_flag()) return "a bool";
  if (const auto value = number_in(attribute)) return fmt::format("{}", *value);
  return "a list or raw bytes";
}

std::string op_name(const ChakraNode& node) { return "node " + std::to_string(node.id()); }
std::string posted_name(const ChakraNode& node) { return "message of " + op_name(node); }

// Names are bytes on the wire, and need not be text.
std::string name_of(const ChakraNode& node) {
  std::string name = node.name().empty() ? op_name(node) : node.name();
  std::replace_if(
      name.begin(), name.end(), [](char c) { return c < ' ' || c > '~'; }, '?');
  return name;
}

// By the words in the names of cuBLAS's, cuDNN's and the attention libraries' kernels.
bool is_matmul_kernel(const std::string& name) {
  const std::string lower = lower_case(name);
  return std::ranges::any_of(std::array{"gemm", "matmul", "mma", "nvjet", "cutlass", "conv", "scudnn", "winograd",
                                        "dgrad", "wgrad", "flash", "fmha", "attention"},
                             [&](const char* word) { return lower.find(word) != std::string::npos; });
}

// PyTorch lists a tensor as [id, storage, offset, elements, element size, 'device'].
std::int64_t tensor_bytes(std::string_view values) {
  double total = 0;
  for (const std::string_view item : split(values, '[')) {
    const std::vector<std::string_view> parts = split(item, ',');
    if (parts.size() < 6 || !trim(parts[5]).starts_with('\'')) continue;
    total += static_cast<double>(to_integer(trim(parts[3])).value_or(0)) *
             static_cast<double>(to_integer(trim(parts[4])).value_or(0));
  }
  return static_cast<std::int64_t>(std::clamp(total, 0.0, 0x1p58));
}

class TraceReader {
 public:
  TraceReader(const std::string& file, ChakraWorkload::Costs costs, ChakraGroups& groups, Notices& notices)
      : file_(file), costs_(costs), groups_(groups), notices_(notices) {}

  RankTrace run(std::string_view bytes) {
    nodes_ = read_nodes(bytes, file_, arena_);
    for (const ChakraNode& node : nodes_) {
      if (node.type() == kMetadata) read_groups(node);
    }
    const std::vector<int> order = issue_order();
    RankTrace trace;
    trace.ops.reserve(nodes_.size());
    trace.addresses.reserve(nodes_.size());
    post_receives(order, trace);
    std::map<Queue, int> last_in_queue;
    for (const int index : order) {
      const ChakraNode& node = nodes_[index];
      Op& op = trace.ops.emplace_back();
      lower(node, op, trace.addresses.emplace_back());
      op.set_name(op_name(node));
      op.set_label(name_of(node));
      op.set_async(true);
      std::vector<int>& needs = needs_[index];
      if (const auto queue = queue_of(node)) {
        const auto [last, is_first] = last_in_queue.try_emplace(*queue, index);
        if (!is_first && std::ranges::find(needs, last->second) == needs.end()) needs.push_back(last->second);
        last->second = index;
      }
      for (const int need : needs) op.add_after(op_name(nodes_[need]));
    }
    return trace;
  }

 private:
  InputError error(const std::string& problem, std::string hint) const {
    return {SourceLocation{file_, 0}, problem, std::move(hint)};
  }

  // Whether it is the host's, and its stream or thread.
  using Queue = std::pair<bool, std::int64_t>;

  bool is_on_host(const ChakraNode& node) const {
    const Attribute* found = attribute(node, "is_cpu_op");
    return found != nullptr && (found->has_flag() ? found->flag() : number(node, "is_cpu_op") > 0);
  }

  // The nodes of one stream or thread run in order. Older traces give a kernel's stream as its thread.
  std::optional<Queue> queue_of(const ChakraNode& node) const {
    constexpr double kLargestId = 0x1p62;
    if (is_on_host(node)) return Queue(true, number(node, "tid", kLargestId).value_or(0));
    for (const char* key : {"stream", "tid"}) {
      if (const auto id = number(node, key, kLargestId)) return Queue(false, *id);
    }
    return std::nullopt;
  }

  // A message is buffered, so its send waits for no receive. Each receive is therefore posted at the start, and its
  // node only waits for the data.
  void post_receives(const std::vector<int>& order, RankTrace& trace) {
    for (const int index : order) {
      const ChakraNode& node = nodes_[index];
      if (node.type() != kRecv || is_on_host(node)) continue;
      trace.addresses.push_back({.peer = static_cast<int>(needed(node, "comm_src", kHighestRank))});
      Op& op = trace.ops.emplace_back();
      op.mutable_recv()->set_size(needed(node, "comm_size"));
      op.mutable_recv()->set_tag(number(node, "comm_tag").value_or(0));
      op.set_name(posted_name(node));
      op.set_label(name_of(node));
      op.set_async(true);
    }
  }

  // PyTorch's converter names each node's caller as a control dependency, though the caller may wait for the node.
  std::vector<int> issue_order() {
    std::vector<std::size_t> unmet;
    for (const bool with_control : {true, false}) {
      link(with_control);
      std::vector<int> order = sorted(unmet);
      if (order.size() < nodes_.size()) continue;
      if (!with_control)
        notices_.warn("control_cycle", "control dependencies form a cycle, so only data dependencies are followed");
      if (with_control && lacks_nodes_)
        notices_.warn("missing_nodes", "control dependencies on nodes that a trace lacks are ignored");
      return order;
    }
    refuse_cycle(unmet);
  }

  void link(bool with_control) {
    needs_.clear();
    std::unordered_map<std::uint64_t, int> by_id;
    for (int index = 0; index < std::ssize(nodes_); ++index) {
      if (!by_id.emplace(nodes_[index].get().id(), index).second)
        throw error(fmt::format("two nodes have id {}", nodes_[index].get().id()), "ids must be unique within a file");
    }
    for (const ChakraNode& node : nodes_) {
      std::vector<int>& needs = needs_.emplace_back();
      for (const std::uint64_t id : node.data_dependencies()) {
        if (!by_id.contains(id))
          throw error(fmt::format("{} depends on node {}, which the file lacks", in_quotes(name_of(node)), id),
                      "write the trace again");
        needs.push_back(by_id[id]);
      }
      for (const std::uint64_t id : node.control_dependencies()) {
        if (with_control && by_id.contains(id) && id != node.id()) needs.push_back(by_id[id]);
        lacks_nodes_ = lacks_nodes_ || !by_id.contains(id);
      }
      std::ranges::sort(needs);
      needs.erase(std::unique(needs.begin(), needs.end()), needs.end());
    }
  }

  // Dependencies first, and otherwise by id. It leaves out the nodes that have `unmet` dependencies in the end.
  std::vector<int> sorted(std::vector<std::size_t>& unmet) const {
    std::vector<std::vector<int>> users(nodes_.size());
    unmet.assign(nodes_.size(), 0);
    std::set<std::pair<std::uint64_t, int>> ready;
    for (int index = 0; index < std::ssize(nodes_); ++index) {
      for (const int need : needs_[index]) users[need].push_back(index);
      unmet[index] = needs_[index].size();
      if (unmet[index] == 0) ready.emplace(nodes_[index].get().id(), index);
    }
    std::vector<int> order;
    while (!ready.empty()) {
      order.push_back(ready.extract(ready.begin()).value().second);
      for (const int user : users[order.back()]) {
        if (--unmet[user] == 0) ready.emplace(nodes_[user].get().id(), user);
      }
    }
    return order;
  }

  [[noreturn]] void refuse_cycle(const std::vector<std::size_t>& unmet) const {
    constexpr std::size_t kMostNamed = 10;
    const auto stuck_need = [&](int index) {
      return *std::ranges::find_if(needs_[index], [&](int need) { return unmet[need] > 0; });
    };
    auto on_cycle =
        static_cast<int>(std::ranges::find_if(unmet, [](std::size_t count) { return count > 0; }) - unmet.begin());
    for (std::set<int> seen; seen.insert(on_cycle).second;) on_cycle = stuck_need(on_cycle);
    std::vector<std::string> names = {name_of(nodes_[on_cycle])};
    for (int index = stuck_need(on_cycle); names.size() < kMostNamed; index = stuck_need(index)) {
      names.push_back(name_of(nodes_[index]));
      if (index == on_cycle) break;
    }
    throw error("dependencies form a cycle: " + join(names, " waits for "), "remove one of them");
  }

  InputError mistyped(const ChakraNode& node, const Attribute& found, std::string_view wanted) const {
    return error(fmt::format("{} of {} is {}", found.name(), in_quotes(name_of(node)), describe_value(found)),
                 fmt::format("write it as {}; see docs/hlo.md", wanted));
  }

  std::optional<std::int64_t> number(const ChakraNode& node, std::string_view name,
                                     double most = static_cast<double>(kLargestSize)) const {
    const Attribute* found = attribute(node, name);
    if (found == nullptr) return std::nullopt;
    const std::optional<double> given = number_in(*found);
    if (!given) throw mistyped(node, *found, name == "is_cpu_op" ? "a bool" : "an integer");
    const double value = *given;
    // An amount may be rounded, but a rank, a tag or a type may not.
    const bool is_amount = name == "num_ops" || name.ends_with("_size");
    if (!is_amount && value != std::floor(value)) throw mistyped(node, *found, "an integer");
    if (value >= 0 && value <= most) return static_cast<std::int64_t>(value);
    throw error(fmt::format("{} of {} is {:g}", name, in_quotes(name_of(node)), value),
                fmt::format("its limits are 0 and {:g}", most));
  }

  std::int64_t needed(const ChakraNode& node, std::string_view name,
                      double most = static_cast<double>(kLargestSize)) const {
    if (const auto value = number(node, name, most)) return *value;
    const bool is_peer = name == "comm_src" || name == "comm_dst";
    throw error(fmt::format("{} lacks the attribute {}", in_quotes(name_of(node)), name),
                is_peer ? "add it; PyTorch's converter gives sends and receives no peer"
                        : "add it; docs/hlo.md lists what each type of node needs");
  }

  void lower(const ChakraNode& node, Op& op, RankTrace::Address& address) {
    if (is_on_host(node)) return op.set_delay(static_cast<double>(node.duration_us()) / 1e6);
    switch (node.type()) {
      case kInvalid: refuse_untyped_work(node); return op.set_delay(0);
      case kMetadata:
        if (node.duration_us() > 0)
          notices_.warn("metadata_duration", "metadata nodes (type 1) take no time, whatever their recorded durations");
        return op.set_delay(0);
      case kLoad:
      case kStore:
      case kCompute: return lower_work(node, op);
      case kCollective: return lower_collective(node, *op.mutable_collective(), address);
      case kSend:
        address.peer = static_cast<int>(needed(node, "comm_dst", kHighestRank));
        op.mutable_send()->set_size(needed(node, "comm_size"));
        return op.mutable_send()->set_tag(number(node, "comm_tag").value_or(0));
      case kRecv: op.add_after(posted_name(node)); return op.set_delay(0);
      default:
        throw error(fmt::format("{} has the unknown type {}", in_quotes(name_of(node)), node.type()),
                    "podsim knows types 0 to 7");
    }
  }

  // Type 0 is also what a node has whose writer left the type out.
  void refuse_untyped_work(const ChakraNode& node) const {
    const char* work = node.duration_us() > 0 ? "duration" : nullptr;
    for (const char* key : {"num_ops", "tensor_size", "comm_size"}) {
      if (work == nullptr && number(node, key) > 0) work = key;
    }
    if (work == nullptr) return;
    throw error(fmt::format("{} has type 0, which is invalid, so its {} would be lost", in_quotes(name_of(node)), work),
                "give it a type, such as 4 for compute or 7 for a collective");
  }

  void lower_work(const ChakraNode& node, Op& op) {
    const double seconds = static_cast<double>(node.duration_us()) / 1e6;
    const auto flops = number(node, "num_ops");
    const auto bytes = number(node, "tensor_size");
    Compute& compute = *op.mutable_compute();
    compute.set_flops(static_cast<double>(flops.value_or(0)));
    compute.set_bytes(bytes.value_or(0));
    if ((flops || bytes) && (costs_ == ChakraWorkload::MODEL || seconds == 0)) return;
    op.set_time(seconds);
    if (seconds == 0) return;
    // A measured op without any counts is booked to the MXU.
    if (!flops && !bytes && !is_matmul_kernel(node.name()))
      compute.set_bytes(tensor_bytes(node.inputs().values()) + tensor_bytes(node.outputs().values()));
    notices_.warn(
        "recorded_durations",
        costs_ == ChakraWorkload::MODEL
            ? "nodes without num_ops or tensor_size take their recorded durations"
            : "compute takes its recorded durations, whatever the chip; `costs: model` uses num_ops and tensor_size");
  }

  // Sizes stay each rank's input; a gather's is multiplied once its group is known.
  void lower_collective(const ChakraNode& node, Collective& collective, RankTrace::Address& address) {
    using C = Collective;
    static constexpr std::pair<C::Kind, const char*> kKinds[] = {
        {C::ALL_REDUCE, nullptr},  {C::REDUCE_SCATTER, "reduce"},  {C::ALL_GATHER, nullptr},
        {C::ALL_GATHER, "gather"}, {C::REDUCE_SCATTER, "scatter"}, {C::BROADCAST, nullptr},
        {C::ALL_TO_ALL, nullptr},  {C::REDUCE_SCATTER, nullptr},   {C::REDUCE_SCATTER, nullptr},
        {C::ALL_REDUCE, nullptr}};
    constexpr std::int64_t kBarrier = 9;
    const std::int64_t type = needed(node, "comm_type", kBarrier);
    collective.set_kind(kKinds[type].first);
    if (kKinds[type].second != nullptr)
      notices_.warn("substituted_collective", fmt::format("each {} is run as a {}", kKinds[type].second,
                                                          lower_case(C::Kind_Name(collective.kind()))));
    collective.set_size(type == kBarrier ? 0 : needed(node, "comm_size"));
    for (const char* key : {"comm_group", "pg_name"}) {
      if (const Attribute* group = attribute(node, key))
        address.group = group->has_text() ? group->text() : std::to_string(needed(node, key));
    }
    if (address.group == "0" && !groups_.contains("0")) address.group.clear();
    // The flags name dimensions of the trace's own network. If all are set, they mean all ranks of any network.
    const Attribute* spanned = attribute(node, "involved_dim");
    if (spanned == nullptr || !address.group.empty()) return;
    if (!spanned->has_flags()) throw mistyped(node, *spanned, "a list of bools");
    if (std::ranges::count(spanned->flags().values(), false) == 0) return;
    // The first dimension varies fastest, as x does, with a chip's two devices inside it.
    static constexpr std::array<const char*, 4> kDimensions = {"x", "y", "z", "slice"};
    for (int i = 0; i < std::min<int>(spanned->flags().values_size(), kDimensions.size()); ++i) {
      if (spanned->flags().values(i)) collective.add_axes(kDimensions[i]);
      if (spanned->flags().values(i) && i == 0) collective.add_axes("core");
    }
  }

  // PyTorch lists its groups as text: [{"pg_name": "1", ..., "ranks": [0, 1]}, ...].
  void read_groups(const ChakraNode& node) {
    if (node.name().find("process_group:init") == std::string::npos) return;
    const std::string text = replace_all(node.inputs().values(), "\\", "");
    for (const std::string_view entry : split(text, '}')) {
      const std::size_t name = entry.find("\"pg_name\"");
      const std::size_t ranks = entry.find('[', entry.find("\"ranks\""));
      if (name == std::string_view::npos || ranks == std::string_view::npos) continue;
      const auto quoted = split(entry.substr(name), '"');
      std::vector<int> members;
      for (const std::string_view rank : split(entry.substr(ranks + 1, entry.find(']', ranks) - ranks - 1), ',')) {
        if (const auto value = to_integer(trim(rank)))
          members.push_back(static_cast<int>(std::clamp<std::int64_t>(*value, -1, std::numeric_limits<int>::max())));
      }
      if (quoted.size() > 3) groups_.try_emplace(std::string(quoted[3]), std::move(members));
    }
  }

  const std::string& file_;
  ChakraWorkload::Costs costs_;
  ChakraGroups& groups_;
  Notices& notices_;
  google::protobuf::Arena arena_;  // Thousands of ranks each have thousands of small messages.
  std::vector<std::reference_wrapper<ChakraNode>> nodes_;
  std::vector<std::vector<int>> needs_;
  bool lacks_nodes_ = false;  // A control dependency names a node that the file lacks.
};

}  // namespace

RankTrace read_rank_trace(std::string_view bytes, const std::string& file, ChakraWorkload::Costs costs,
                          ChakraGroups& groups, Notices& notices) {
  return TraceReader(file, costs, groups, notices).run(bytes);
}

}  // namespace podsim
