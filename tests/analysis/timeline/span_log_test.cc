#include "analysis/timeline/span_log.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <tuple>

#include "engine/base/random.h"

namespace podsim {
namespace {

// In each tick every device runs one span, which mostly follows its own last one. The oracle holds every cause.
TEST(SpanLog, FindsTheCriticalPathHoweverMuchIsSpooled) {
  constexpr int kDevices = 8;
  constexpr int kTicks = 8000;
  for (const std::size_t most_in_memory : {0, 10'000, 1'000'000}) {
    Random random(1);
    SpanLog log(kDevices, most_in_memory);
    std::vector<std::vector<int>> waited_for(kTicks, std::vector<int>(kDevices));
    std::vector<Cause> latest(kDevices);
    int kept = 0;
    for (int tick = 0; tick < kTicks; ++tick) {
      const std::vector<Cause> before = latest;
      for (int device = 0; device < kDevices; ++device) {
        const int other = waited_for[tick][device] = random.below(500) == 0 ? random.below(kDevices) : device;
        const SpanId id = log.open(Duration(tick), Duration(tick), DeviceClassId(device), OpId(tick), before[other]);
        latest[device] = id;
        log[id].end = Duration(tick + 1);
        log[id].is_kept = random.below(10) == 0;
        kept += log[id].is_kept ? 1 : 0;
      }
    }
    log.finish(Duration(kTicks));

    EXPECT_EQ(std::ranges::count(log.spans(), true, &SpanLog::Span::is_kept), kept);
    ASSERT_EQ(std::ranges::count(log.spans(), true, &SpanLog::Span::is_critical), kTicks);
    const SpanLog::Span* span = &*std::ranges::find(log.spans(), Duration(kTicks), &SpanLog::Span::end);
    for (int tick = kTicks - 1, device = 0; tick >= 0; device = waited_for[tick--][device]) {
      ASSERT_TRUE(span != nullptr && span->is_critical);
      ASSERT_EQ(std::tuple(int{span->device}, int{span->op}, span->start, span->end),
                std::tuple(device, tick, Duration(tick), Duration(tick + 1)));
      span = log.find(span->cause);
    }
  }
}

}  // namespace
}  // namespace podsim
