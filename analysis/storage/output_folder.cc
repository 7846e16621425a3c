#include "analysis/storage/output_folder.h"

#include <fmt/format.h>

#include <fstream>
#include <map>

#include "analysis/storage/fingerprint.h"

namespace podsim {
namespace {

namespace fs = std::filesystem;

// Each line has a name, a tab and a fingerprint.
std::map<std::string, std::string> read_listing(const fs::path& path) {
  std::map<std::string, std::string> listed;
  std::ifstream lines(path);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t tab = line.find('\t');
    if (tab != std::string::npos && line.find('/') == std::string::npos)
      listed[line.substr(0, tab)] = line.substr(tab + 1);
  }
  return listed;
}

}  // namespace

void write_folder(const fs::path& folder, FileSet set, Outputs outputs) {
  create_folder(folder);
  const fs::path listing_path = folder / (".podsim-" + set.kind);
  std::map<std::string, std::string> earlier = read_listing(listing_path);
  const auto written_with = [](const std::string& listed, const std::string& wanted) {
    const auto is_ours = [listed, wanted](const fs::path& path) {
      const std::string found = fingerprint_of_file(path);
      return found == wanted || found == listed;
    };
    return Outputs::Unnamed{is_ours, "choose another folder, or move that file away"};
  };

  outputs.claim(listing_path, Outputs::ours_by_name());
  std::string listing;
  for (auto& [name, content] : set.files) {
    const std::string fingerprint = fingerprint_of(content);
    listing += fmt::format("{}\t{}\n", name, fingerprint);
    outputs.claim(folder / name, written_with(earlier[name], fingerprint));
    outputs.put(folder / name, std::move(content));
    earlier.erase(name);
  }
  for (const std::string& name : set.to_come) {
    outputs.claim(folder / name, written_with(earlier[name], ""));
    outputs.discard(folder / name);
    earlier.erase(name);
  }
  for (const auto& [name, fingerprint] : earlier) {
    Outputs::Unnamed old = written_with(fingerprint, "");
    std::error_code ignored;
    if (!fs::is_regular_file(folder / name, ignored) || !old.is_ours(folder / name) || outputs.is_input(folder / name))
      continue;
    outputs.claim(folder / name, std::move(old));
    outputs.discard(folder / name);
  }
  outputs.put(listing_path, std::move(listing));
  outputs.commit();
}

}  // namespace podsim
