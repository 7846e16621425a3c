#include "models/workloads/chakra/lower_chakra.h"
#include "models/workloads/chakra/records.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <set>

#include "engine/base/text.h"
#include "models/program/ops.h"
#include "topology/placement/mesh.h"

namespace podsim {
namespace {

using Addresses = std::vector<RankTrace::Address>;

// Ranks whose ops are the same but for their groups and peers.
struct RankClass {
  std::vector<Op> ops;
  std::vector<int> ranks;
};

class Merger {
 public:
  Merger(ChakraGroups groups, const Fabric& fabric, Notices& notices)
      : groups_(std::move(groups)), fabric_(fabric), notices_(notices) {}

  void add_rank(RankFile file, ChakraWorkload::Costs costs) {
    const auto rank = static_cast<int>(files_.size());
    if (std::string bytes = without_start_times(file.bytes); bytes.empty() || bytes != last_bytes_) {
      RankTrace trace = read_rank_trace(file.bytes, file.name, costs, groups_, notices_);
      std::string key;
      for (const Op& op : trace.ops) key += op.SerializeAsString();
      const auto [known, is_new] = class_ids_.try_emplace(std::move(key), classes_.size());
      if (is_new) classes_.push_back({std::move(trace.ops)});
      last_class_ = known->second;
      addresses_.push_back(std::make_shared<Addresses>(std::move(trace.addresses)));
      last_bytes_ = std::move(bytes);
    } else {
      addresses_.push_back(addresses_.back());
    }
    classes_[last_class_].ranks.push_back(rank);
    files_.push_back(std::move(file.name));
  }

  Program finish() {
    class_ids_.clear();
    for (RankClass& alike : classes_) {
      ops::List list;
      for (std::size_t index = 0; index < alike.ops.size(); ++index) add_op(alike, index, list);
      alike.ops = std::vector<Op>();  // Thousands of classes would otherwise be held twice.
      Op& all = *program_.add_ops() = ops::repeat(1, std::move(list));
      all.set_source(files_of(alike));
      if (classes_.size() > 1) all.mutable_devices()->Add(alike.ranks.begin(), alike.ranks.end());
    }
    return std::move(program_);
  }

 private:
  InputError error(int rank, const Op& op, const std::string& problem, std::string hint) const {
    return {SourceLocation{files_[rank], 0}, fmt::format("{} {}", in_quotes(op.label()), problem), std::move(hint)};
  }

  // For the messages of a run that is stuck. On each op, a source would split a report's rows by node.
  std::string files_of(const RankClass& alike) const {
    const std::string first = std::filesystem::path(files_[alike.ranks.front()]).filename().string();
    return alike.ranks.size() == 1 ? first : fmt::format("{} and {} like it", first, alike.ranks.size() - 1);
  }

  void add_op(const RankClass& alike, std::size_t index, ops::List& list) {
    const Op& op = alike.ops[index];
    if (op.has_collective()) return add_collective(alike, index, list);
    if (!op.has_send() && !op.has_recv()) return list.push_back(op);
    for (const int rank : alike.ranks) {
      const int peer = (*addresses_[rank])[index].peer;
      if (peer >= fabric_.devices())
        throw error(rank, op, fmt::format("names rank {}", peer),
                    fmt::format("ranks are 0 to {}", fabric_.devices() - 1));
      Op& own = list.emplace_back(op);
      own.add_devices(rank);
      op.has_send() ? own.mutable_send()->set_to(peer) : own.mutable_recv()->set_from(peer);
    }
  }

  const std::vector<int>& members(const std::string& group, int rank, const Op& op) const {
    static const std::vector<int> kEveryone;
    if (group.empty()) return kEveryone;
    const auto found = groups_.find(group);
    if (found == groups_.end()) {
      std::vector<std::string> known;
      known.reserve(groups_.size());
      for (const auto& [name, ranks] : groups_) known.push_back(name);
      throw error(rank, op, fmt::format("names the unknown group {}", in_quotes(group)),
                  known.empty() ? "list its ranks in a JSON file, and name that in `groups`"
                                : "add its ranks to the file of `groups`, or " + suggest(group, known));
    }
    const auto is_rank = [&](int member) { return member >= 0 && member < fabric_.devices(); };
    if (!std::ranges::all_of(found->second, is_rank)) {
      throw error(rank, op, fmt::format("names group {}, which has a rank that the system lacks", group),
                  fmt::format("ranks are 0 to {}", fabric_.devices() - 1));
    }
    return found->second;
  }

  // One op for all of the class's groups if they are of one size and do not overlap; else one for each.
  void add_collective(const RankClass& alike, std::size_t index, ops::List& list) {
    const Op& op = alike.ops[index];
    std::map<std::string, std::vector<int>> ranks_by_group;
    for (const int rank : alike.ranks) ranks_by_group[(*addresses_[rank])[index].group].push_back(rank);
    std::vector<std::string> names;
    std::set<int> covered;
    std::set<std::size_t> sizes;
    std::size_t listed = 0;
    for (const auto& [name, ranks] : ranks_by_group) {
      const std::vector<int>& group = members(name, ranks.front(), op);
      const std::set<int> own(group.begin(), group.end());
      for (const int rank : ranks) {
        if (!own.empty() && !own.contains(rank))
          throw error(rank, op, fmt::format("names group {}, which this rank is not in", name),
                      "check the file of groups");
      }
      names.push_back(name);
      covered.insert(group.begin(), group.end());
      sizes.insert(group.size());
      listed += group.size();
    }
    if (sizes.size() == 1 && listed == covered.size()) return list.push_back(over_groups(op, names, *sizes.begin()));
    for (const auto& [name, ranks] : ranks_by_group) {
      list.push_back(over_groups(op, {name}, members(name, ranks.front(), op).size()));
      list.back().mutable_devices()->Add(ranks.begin(), ranks.end());
    }
  }

  // A size of 0 means all ranks, or those along the op's axes.
  Op over_groups(Op op, const std::vector<std::string>& names, std::size_t size) {
    Collective& collective = *op.mutable_collective();
    auto ranks = static_cast<double>(size);
    if (size == 0) {
      ranks = 1;
      for (const MeshAxis& axis : physical_axes(fabric_)) {
        if (collective.axes().empty() || std::ranges::count(collective.axes(), axis.name) > 0) ranks *= axis.size();
      }
    } else {
      const auto [known, is_new] = set_ids_.try_emplace(names, set_ids_.size());
      collective.set_group_set(fmt::format("groups{}", known->second));
      if (is_new) {
        GroupSet& set = *program_.add_group_sets();
        set.set_name(collective.group_set());
        for (const std::string& name : names)
          set.add_groups()->mutable_devices()->Add(groups_[name].begin(), groups_[name].end());
      }
    }
    if (collective.kind() == Collective::ALL_GATHER)
      collective.set_size(ops::whole(static_cast<double>(collective.size()) * ranks));
    return op;
  }

  ChakraGroups groups_;
  const Fabric& fabric_;
  Notices& notices_;
  std::vector<std::string> files_;
  std::vector<std::shared_ptr<const Addresses>> addresses_;
  std::vector<RankClass> classes_;
  std::map<std::string, std::size_t> class_ids_;
  std::map<std::vector<std::string>, std::size_t> set_ids_;
  std::string last_bytes_;
  std::size_t last_class_ = 0;
  Program program_;
};

}  // namespace

std::string chakra_prefix(std::string_view path) {
  std::string_view stem = path;
  if (stem.ends_with(".gz")) stem.remove_suffix(3);
  if (!stem.ends_with(".et")) return std::string(path);
  stem.remove_suffix(3);
  const std::size_t dot = stem.rfind('.');
  return std::string(dot != std::string_view::npos && to_integer(stem.substr(dot + 1)) ? stem.substr(0, dot) : path);
}

Program lower_chakra(const std::function<RankFile(int)>& read_rank, ChakraGroups groups, ChakraWorkload::Costs costs,
                     const Fabric& fabric, Notices& notices) {
  const bool has_groups = !groups.empty();
  Merger merger(std::move(groups), fabric, notices);
  for (int rank = 0; rank < fabric.devices(); ++rank) merger.add_rank(read_rank(rank), costs);
  Program program = merger.finish();
  if (has_groups && program.group_sets().empty())
    notices.warn(kNoEffect, "`groups` has no effect, since no collective has a pg_name or a comm_group that it lists");
  return program;
}

}  // namespace podsim
