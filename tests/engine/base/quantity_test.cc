#include "engine/base/quantity.h"

#include <gtest/gtest.h>

#include <cmath>

#include "engine/base/errors.h"
#include "engine/base/random.h"

namespace podsim {
namespace {

TEST(Quantity, ReadsUnitsAsPeopleWriteThem) {
  EXPECT_EQ(parse_bytes("1.5 KiB"), 1536);
  EXPECT_EQ(parse_bytes("4gb"), 4'000'000'000);
  EXPECT_EQ(parse_bytes("1_073_741_824"), 1 << 30);
  EXPECT_EQ(parse_bytes_per_second("400 Gbps"), 50e9);
  EXPECT_EQ(parse_seconds("1000ns"), parse_seconds("1 \u00b5s"));
  EXPECT_EQ(parse_seconds("2 weeks"), 14 * 86400);
  EXPECT_EQ(parse_metric("459 TFLOP/s", "op/s"), 459e12);
}

TEST(Quantity, RefusesWhatIsAmbiguous) {
  for (const char* size : {"1 Gb", "1,5 GB", "1.000", "0.5", "1e30", "1 G", ".nan"})
    EXPECT_THROW(parse_bytes(size), InputError) << size;
  for (const char* rate : {"50", "50 gb/s", "50 GB"}) EXPECT_THROW(parse_bytes_per_second(rate), InputError) << rate;
  EXPECT_THROW(parse_seconds("5"), InputError);
}

TEST(Quantity, ExactTextReadsBack) {
  Random random(1);
  for (int i = 0; i < 2000; ++i) {
    const double value = std::exp(random.uniform(-25, 35));
    EXPECT_DOUBLE_EQ(parse_seconds(exact_seconds(value)), value);
    EXPECT_DOUBLE_EQ(parse_bytes_per_second(exact_metric(value, "B/s")), value);
    EXPECT_EQ(parse_bytes(exact_bytes(std::llround(value))), std::llround(value));
  }
}

}  // namespace
}  // namespace podsim
