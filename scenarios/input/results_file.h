#pragma once

#include <filesystem>
#include <memory>

#include "analysis/storage/hdf5_reader.h"
#include "analysis/storage/input_log.h"

namespace podsim {

// A run's file or a sweep's table, opened to make other outputs of it. Earlier releases stored the values of unused
// keys, and those are withheld here.
class ResultsFile : public Hdf5Reader {
 public:
  explicit ResultsFile(const std::filesystem::path& path);

  // The file itself, and all that its runs read.
  std::shared_ptr<const InputLog> inputs() const { return inputs_; }

 private:
  std::shared_ptr<InputLog> inputs_;
};

// A sweep's folder stands for its table.
std::filesystem::path results_at(const std::filesystem::path& path);

}  // namespace podsim
