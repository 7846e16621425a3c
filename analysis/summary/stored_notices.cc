#include "analysis/summary/stored_notices.h"

#include <utility>

namespace podsim {

Notices::Notice notice_of_uncoded(std::string text) {
  // These are the words in the old files. They must not change with today's messages.
  constexpr std::pair<const char*, const char*> kNotes[] = {
      {"estimated_power", "energy rests on estimates of"},
      {"estimated_price", "cost rests on an estimate of"},
      {"unknown_price", "has no known price,"},
      {"mfu_of_narrow_types", "MFU is a share of"},
      {"assumed_checkpoints", "the whole run assumes"},
      {"assumed_repair_time", "no repair time is published"},
      {"energy_of_busiest_device", "every device is given the busiest"},
      {"quantised_by_config", "as the config's quantization_config says"},
      {"default_mesh", "no `mesh` is given"},
      {"split_physical_axes", "so physical axes are split"}};
  for (const auto& [code, words] : kNotes) {
    if (text.find(words) != std::string::npos) return {code, Notices::Level::kNote, std::move(text)};
  }
  return {"stored_warning", Notices::Level::kWarning, std::move(text)};
}

}  // namespace podsim
