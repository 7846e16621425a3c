#include "scenarios/cli/heap.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>

namespace podsim {

void prepare_heap() {
#if defined(__GLIBC__) && defined(MADV_HUGEPAGE)
  constexpr int kLargestFromHeap = 16 << 20;
  constexpr int kReserved = 64 << 20;  // Of addresses; memory is taken only as it is used.
  constexpr std::uintptr_t kHugePage = 2 << 20;
  mallopt(M_MMAP_THRESHOLD, kLargestFromHeap);
  mallopt(M_TRIM_THRESHOLD, 2 * kReserved);
  mallopt(M_TOP_PAD, kReserved);
  auto* const begin = static_cast<char*>(sbrk(0));
  void* volatile block = std::malloc(kHugePage);  // Makes the heap grow.
  std::free(block);
  mallopt(M_TOP_PAD, kHugePage);
  const auto* const end = static_cast<char*>(sbrk(0));
  if (end > begin) madvise(begin, end - begin, MADV_HUGEPAGE);
#endif
}

}  // namespace podsim
