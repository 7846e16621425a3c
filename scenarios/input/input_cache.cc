#include "scenarios/input/input_cache.h"

namespace podsim {

InputCache::Parsed InputCache::find_or_parse(const Key& key, const std::function<Parsed()>& parse) {
  constexpr std::size_t kMostBytes = std::size_t{256} << 20;  // Of files, as they were read.
  std::unique_lock lock(mutex_);
  Entry& entry = entries_[key];
  lock.unlock();

  const std::lock_guard parsing(entry.mutex);
  if (entry.parsed.value) return entry.parsed;
  Parsed parsed = parse();
  lock.lock();
  if (bytes_kept_ + parsed.bytes_read <= kMostBytes) {
    bytes_kept_ += parsed.bytes_read;
    entry.parsed = parsed;
  }
  return parsed;
}

}  // namespace podsim
