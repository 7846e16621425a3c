// The benchmark's workloads in SimGrid, as a baseline and a second opinion. It prints the simulated end time.
//
//   simgrid_baseline all-reduce|all-to-all|FLOWS.csv X Y Z [--cfg=...]

#include <algorithm>
#include <array>
#include <cstdio>
#include <fstream>
#include <simgrid/s4u.hpp>
#include <string>
#include <vector>

namespace {

namespace s4u = simgrid::s4u;
using Hosts = std::vector<s4u::Host*>;
using Sides = std::array<unsigned long, 3>;

constexpr double kBandwidth = 50e9;
constexpr double kHopLatency = 1e-6;

// Links have no latency, because SimGrid would weight each flow by its route's. It is added as a delay instead.
Hosts build_torus(const Sides& sides) {
  Hosts hosts(sides[0] * sides[1] * sides[2]);
  const s4u::ClusterCallbacks callbacks(
      [&](s4u::NetZone* zone, const std::vector<unsigned long>& /*at*/, unsigned long id) {
        hosts[id] = zone->create_host(std::to_string(id), 1e9)->seal();
        return std::pair<simgrid::kernel::routing::NetPoint*, simgrid::kernel::routing::NetPoint*>(
            hosts[id]->get_netpoint(), nullptr);
      });
  s4u::create_torus_zone("torus", nullptr, {sides.begin(), sides.end()}, callbacks, kBandwidth, 0,
                         s4u::Link::SharingPolicy::SPLITDUPLEX)
      ->seal();
  return hosts;
}

// Reduce-scatter along x, y and z, then all-gather back; each ring step is a message.
void all_reduce(const Sides& sides, unsigned long self) {
  static char payload = 0;
  s4u::Mailbox* inbox = s4u::Mailbox::by_name(std::to_string(self));
  for (const int axis : {0, 1, 2, 2, 1, 0}) {
    unsigned long stride = 1;
    for (int earlier = 0; earlier < axis; ++earlier) stride *= sides[earlier];
    const unsigned long at = self / stride % sides[axis];
    s4u::Mailbox* next = s4u::Mailbox::by_name(std::to_string(self - at * stride + (at + 1) % sides[axis] * stride));
    for (unsigned long step = 1; step < sides[axis]; ++step) {
      const s4u::CommPtr sent = next->put_async(&payload, (1UL << 30) / (stride * sides[axis]));
      inbox->get<char>();
      sent->wait();
    }
  }
}

struct Flow {
  double start;
  unsigned long from, to, bytes;
};

std::vector<Flow> all_pairs(unsigned long chips) {
  std::vector<Flow> flows;
  for (unsigned long pair = 0; pair < chips * chips; ++pair) {
    if (pair / chips != pair % chips) flows.push_back({0, pair / chips, pair % chips, (1UL << 26) / chips});
  }
  return flows;
}

std::vector<Flow> read_flows(const std::string& path, const Sides& sides) {
  std::ifstream file(path);
  std::string header;
  std::getline(file, header);
  std::vector<Flow> flows;
  char comma = 0;
  for (Flow flow{}; file >> flow.from >> comma >> flow.to >> comma >> flow.bytes >> comma >> flow.start;) {
    unsigned long stride = 1;
    for (const unsigned long side : sides) {
      const unsigned long ahead = (flow.to / stride % side + side - flow.from / stride % side) % side;
      flow.start += kHopLatency * static_cast<double>(std::min(ahead, side - ahead));
      stride *= side;
    }
    flows.push_back(flow);
  }
  std::sort(flows.begin(), flows.end(), [](const Flow& a, const Flow& b) { return a.start < b.start; });
  return flows;
}

void send_all(const Hosts& hosts, const std::vector<Flow>& flows) {
  std::vector<s4u::CommPtr> transfers;
  for (const Flow& flow : flows) {
    if (flow.start > s4u::Engine::get_clock()) s4u::this_actor::sleep_until(flow.start);
    transfers.push_back(s4u::Comm::sendto_async(hosts[flow.from], hosts[flow.to], flow.bytes));
  }
  for (const s4u::CommPtr& transfer : transfers) transfer->wait();
}

}  // namespace

int main(int argc, char** argv) {
  const s4u::Engine engine(&argc, argv);
  if (argc != 5) return 2;
  const std::string workload = argv[1];
  const Sides sides = {std::stoul(argv[2]), std::stoul(argv[3]), std::stoul(argv[4])};
  const Hosts hosts = build_torus(sides);
  if (workload == "all-reduce") {
    for (unsigned long id = 0; id < hosts.size(); ++id)
      s4u::Actor::create("chip", hosts[id], [&sides, id] { all_reduce(sides, id); });
  } else {
    s4u::Actor::create("sender", hosts[0], [&] {
      send_all(hosts, workload == "all-to-all" ? all_pairs(hosts.size()) : read_flows(workload, sides));
    });
  }
  engine.run();
  std::printf("%.15g\n", s4u::Engine::get_clock());
}
