#include "models/serving/policies/kv_pool.h"

#include <gtest/gtest.h>

#include <list>

#include "engine/base/random.h"

namespace podsim::serving {
namespace {

// A token takes one byte.
Limits limits_of(std::int64_t bytes, std::int64_t on_host = 0) {
  Limits limits{.cache_bytes = bytes, .host_cache_bytes = on_host};
  limits.cache_size.add_layers(1, CacheSize::kNoWindow);
  return limits;
}

const std::vector<std::uint64_t> kGroups = {1, 2, 3};

Request of_group(int group) { return {{}, 1025, 1, 1024, std::span(kGroups).subspan(group, 1)}; }

// Returns what it loaded from the host.
std::int64_t compute(KvPool& pool, const Request& request, int tokens) {
  KvPool::Lease lease;
  EXPECT_TRUE(pool.admit(request, request.input_tokens, tokens, lease));
  const std::int64_t loaded = lease.loaded_bytes;
  pool.share(request, tokens, lease);
  pool.release(lease);
  return loaded;
}

TEST(KvPool, EvictsTheEndOfTheLeastRecentlyUsedPrefix) {
  const Limits limits = limits_of(2600);
  KvPool pool(limits, true);
  for (const int group : {0, 1, 0, 2}) compute(pool, of_group(group), 1025);
  EXPECT_EQ(pool.cached_tokens(of_group(0), 1025), 1024);
  EXPECT_EQ(pool.cached_tokens(of_group(1), 1025), 512);
  EXPECT_EQ(pool.cached_tokens(of_group(2), 1025), 1024);
}

TEST(KvPool, TheHostKeepsWhatWasUsedLast) {
  const Limits limits = limits_of(1025, 2560);
  KvPool pool(limits, true);
  for (const int group : {0, 1, 2}) EXPECT_EQ(compute(pool, of_group(group), 1025), 0);
  EXPECT_EQ(pool.host_peak_bytes(), 2560);
  EXPECT_EQ(pool.cached_tokens(of_group(0), 1025), 512);
  EXPECT_EQ(compute(pool, of_group(1), 1025), 1024);
}

TEST(KvPool, ATurnFindsAllWholePagesOfTheLastOne) {
  Limits limits = limits_of(1 << 20);
  limits.page_tokens = 16;
  KvPool pool(limits, true);
  compute(pool, {.input_tokens = 600, .conversation = 1}, 700);
  EXPECT_EQ(pool.cached_tokens({.conversation = 1}, 900), 688);
  EXPECT_EQ(pool.cached_tokens({.conversation = 2}, 900), 0);
  compute(pool, {.input_tokens = 900, .conversation = 1}, 1100);
  EXPECT_EQ(pool.cached_tokens({.conversation = 1}, 2000), 1088);
}

TEST(KvPool, DrawnLeasesStayWithinItAndLeaveNothingBehind) {
  for (int seed = 0; seed < 50; ++seed) {
    Random random(seed);
    Limits limits = limits_of(12000, random.below(2) * 5000);
    limits.page_tokens = 1 << random.below(9);
    KvPool pool(limits, true);
    std::list<KvPool::Lease> leases;
    for (int i = 0; i < 300; ++i) {
      const int conversation = random.below(6);
      const Request request{
          {}, 800 + random.below(2000), 1, 700, std::span(kGroups).subspan(conversation % 3, 1), 100, conversation};
      if (KvPool::Lease lease; pool.admit(request, request.input_tokens, request.input_tokens, lease)) {
        EXPECT_EQ(lease.shared_tokens % limits.page_tokens, 0);
        pool.share(request, random.below(request.input_tokens), leases.emplace_back(std::move(lease)));
      } else {
        pool.release(leases.front());
        leases.pop_front();
      }
    }
    for (KvPool::Lease& lease : leases) pool.release(lease);
    EXPECT_LE(pool.peak_bytes(), limits.cache_bytes) << seed;
    EXPECT_EQ(pool.bytes_in_use(), 0) << seed;
  }
}

}  // namespace
}  // namespace podsim::serving
