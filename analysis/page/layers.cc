#include "analysis/page/layers.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

namespace podsim {
namespace {

bool mentions(std::string_view name, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return name.find(word) != std::string_view::npos; });
}

bool is_backward(std::string_view name) { return mentions(name, {" gradient", "transpose(jvp"}); }

// "3" of "decoder/layers_3/mlp"; empty if the name has no such scope.
std::string_view layer_number(std::string_view name) {
  for (const std::string_view scope : {"layers_", "layer_", "layers.", "layers/", "Layer_", "Block_"}) {
    const std::size_t at = name.find(scope);
    if (at == std::string_view::npos) continue;
    const std::string_view rest = name.substr(at + scope.size());
    if (const std::size_t digits = rest.find_first_not_of("0123456789"); digits > 0) return rest.substr(0, digits);
  }
  return {};
}

std::vector<LayerMark> named_layers(const Timeline::Ops& ops, const Timeline::Spans& spans,
                                    const std::vector<int>& core) {
  std::vector<LayerMark> marks;
  for (const int span : core) {
    const std::string& op = ops.name[spans.op[span]];
    const std::string_view number = layer_number(op);
    if (number.empty() || ops.count[spans.op[span]] > 1) continue;
    std::string name = fmt::format("layer {}{}", number, is_backward(op) ? ", backward" : "");
    if (marks.empty() || marks.back().name != name) marks.push_back({std::move(name), spans.start_ps[span]});
    marks.back().end_ps = spans.end_ps[span];
  }
  return marks;
}

struct InnerLoop {
  int first;  // Its ops on the core.
  int last;
  bool is_of_layers = false;
  bool runs_backward = false;
  std::size_t most_trips = SIZE_MAX;  // Each time that it is entered.
};

// The runs of a loop within another can follow each other on the core with nothing between. The ops on both sides of
// it, such as a stage's receive and send, then tell how often it is entered.
std::size_t trips_of_one_run(const Timeline::Ops& ops, const InnerLoop& loop) {
  const double count = ops.count[loop.first];
  const auto differs = [&](double other) { return other != count; };
  const auto before = std::find_if(ops.count.rend() - loop.first, ops.count.rend(), differs);
  const auto after = std::find_if(ops.count.begin() + loop.last, ops.count.end(), differs);
  const bool is_nested = before != ops.count.rend() && after != ops.count.end() && *before == *after && *before > 0 &&
                         *before < count && count < 1e15 && std::fmod(count, *before) == 0;
  return is_nested ? static_cast<std::size_t>(count / *before) : SIZE_MAX;
}

// Ops are numbered in the program's order, so a core goes back to an earlier one only at the end of a loop's body.
std::map<int, InnerLoop> innermost_loops(const Timeline::Ops& ops, const Timeline::Spans& spans,
                                         const std::vector<int>& core) {
  std::map<int, int> first_by_last;
  for (std::size_t i = 1; i < core.size(); ++i) {
    const int last = spans.op[core[i - 1]];
    const int first = spans.op[core[i]];
    if (first <= last && ops.count[first] > 1) first_by_last[last] = std::max(first_by_last[last], first);
  }
  std::map<int, InnerLoop> by_last;
  for (const auto& [last, first] : first_by_last) {
    if (!by_last.empty() && by_last.rbegin()->first >= first) continue;  // It holds another.
    InnerLoop& loop = by_last[last] = {first, last};
    loop.most_trips = trips_of_one_run(ops, loop);
    for (int op = first; op <= last; ++op) {
      loop.is_of_layers |= ops.kind[op] == "attention" || mentions(ops.name[op], {"attention", "mlp", "layer"});
      loop.runs_backward |= is_backward(ops.name[op]);
    }
  }
  return by_last;
}

// `forward` is the number of layers in the last forward pass.
void name_trips(const InnerLoop& loop, bool is_whole, std::size_t forward, std::span<LayerMark> trips) {
  const bool counts_down = loop.is_of_layers && loop.runs_backward;
  const bool lacks_last = counts_down && forward == trips.size() + 1;  // It is peeled off the loop.
  const std::size_t all = lacks_last ? forward : trips.size();
  for (std::size_t i = 0; i < trips.size(); ++i) {
    const std::string number = fmt::format(" {} of {}", counts_down ? all - i : i + 1, all);
    trips[i].name =
        (loop.is_of_layers ? "layer" : "trip") + (is_whole ? number : "") + (counts_down ? ", backward" : "");
  }
}

}  // namespace

std::vector<LayerMark> find_layers(const Timeline& timeline, const Timeline::Spans& spans, const std::vector<int>& core,
                                   bool lacks_start, bool lacks_end) {
  const Timeline::Ops& ops = timeline.ops;
  std::vector<LayerMark> marks = named_layers(ops, spans, core);
  if (!marks.empty()) return marks;
  const std::map<int, InnerLoop> loops = innermost_loops(ops, spans, core);
  const auto op_at = [&](std::size_t i) { return spans.op[core[i]]; };
  bool may_have_begun = lacks_start;  // Before the first span.
  const InnerLoop* just_ended = nullptr;
  std::size_t first_layer = 0;
  std::size_t forward = 0;
  for (std::size_t i = 0; i < core.size();) {
    const auto found = loops.lower_bound(op_at(i));
    if (found == loops.end() || found->second.first > op_at(i)) {
      may_have_begun = false;
      just_ended = nullptr;
      ++i;
      continue;
    }
    const InnerLoop& loop = found->second;
    const auto is_within = [&] { return i < core.size() && op_at(i) >= loop.first && op_at(i) <= loop.last; };
    const std::size_t first_trip = marks.size();
    // A model may have a loop for each kind of layer, such as dense ones and then experts. In a pipeline, loops that
    // follow each other are microbatches.
    const bool goes_on = just_ended != nullptr && just_ended != &loop && !timeline.is_pipeline && loop.is_of_layers &&
                         just_ended->is_of_layers && just_ended->runs_backward == loop.runs_backward;
    if (!goes_on) first_layer = first_trip;
    just_ended = &loop;
    while (is_within() && marks.size() - first_trip < loop.most_trips) {
      const std::int64_t start = spans.start_ps[core[i++]];
      while (is_within() && op_at(i) > op_at(i - 1)) ++i;
      if (marks.size() > first_trip) marks.back().end_ps = start;  // The wait between two trips is the first one's.
      marks.push_back({"", start, spans.end_ps[core[i - 1]]});
    }
    name_trips(loop, !may_have_begun && (!lacks_end || i < core.size()), forward,
               std::span(marks).subspan(first_layer));
    if (loop.is_of_layers && !loop.runs_backward) forward = marks.size() - first_layer;
  }
  return marks;
}

}  // namespace podsim
