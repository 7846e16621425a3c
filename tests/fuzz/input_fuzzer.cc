// For libFuzzer: any bytes, read as a scenario, a table or a quantity, give a value or an InputError.

#include <cstdlib>

#include "engine/base/quantity.h"
#include "scenarios/input/files.h"
#include "scenarios/input/message_writer.h"
#include "scenarios/input/request_logs/request_log.h"
#include "scenarios/input/scenario_file.h"
#include "scenarios/input/table.h"

namespace {

template <typename Read>
bool is_accepted(Read read) {
  try {
    read();
  } catch (const podsim::InputError&) {
    return false;
  }
  return true;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace podsim;
  std::string text;
  is_accepted([&] { text = decode_text({reinterpret_cast<const char*>(data), size}, "fuzz"); });

  std::string printed;
  if (is_accepted([&] { printed = to_yaml(ScenarioFile(text, "fuzz.yaml").read()); }) &&
      to_yaml(ScenarioFile(printed, "printed.yaml").read()) != printed)
    std::abort();

  is_accepted([&] {
    read_table(text, "fuzz.csv", {"src", "bytes", "start_s"}, [](const TableRow& row) {
      row.count(0, 100);
      row.bytes(1);
      row.instant(2);
    });
  });

  is_accepted([&] { read_request_log(text, "fuzz.log", 1000); });

  std::int64_t bytes = 0;
  if (is_accepted([&] { bytes = parse_bytes(text); }) && parse_bytes(exact_bytes(bytes)) != bytes) std::abort();
  is_accepted([&] { parse_seconds(text); });
  is_accepted([&] { parse_bytes_per_second(text); });
  is_accepted([&] { parse_integer(text); });
  is_accepted([&] { parse_metric(text, "W"); });
  return 0;
}
