#include "analysis/storage/hdf5_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <span>

#include "analysis/storage/crash_guard.h"
#include "analysis/storage/hdf5_checksum.h"
#include "analysis/storage/hdf5_handle.h"
#include "analysis/storage/hdf5_seal.h"
#include "analysis/storage/hdf5_writer.h"
#include "engine/base/text.h"

namespace podsim {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Hdf5Reader::Array, group, name, type, sides, dimensions, codes)

namespace {

using hdf5::checked;
using hdf5::Handle;
using Array = Hdf5Reader::Array;

constexpr double kMostCompression = 1100;  // Deflate's highest ratio, in elements for each byte.
constexpr std::uintmax_t kBytesCheckedEachSecond = 5'000'000;

// Reports any failure of HDF5 in `body` as a damaged file. None may be ignored: HDF5 reports a damaged header only
// once, and then continues with its intact part.
template <typename Body>
decltype(auto) reading(const Hdf5Reader& file, const std::string& part, Body&& body) {
  try {
    return body();
  } catch (const MachineError&) {
    throw file.damaged(part);
  }
}

std::string take_text(char* data) {
  std::string text = data == nullptr ? "" : data;
  H5free_memory(data);
  return text;
}

// Reads an attribute if it is there and holds one value.
bool read_attribute(hid_t object, const char* name, hid_t type, void* value) {
  if (checked(H5Aexists(object, name)) == 0) return false;
  const Handle attribute(H5Aopen(object, name, H5P_DEFAULT));
  return H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute))) == 1 && H5Aread(attribute, type, value) >= 0;
}

std::string text_attribute(hid_t object, const char* name) {
  char* data = nullptr;
  return read_attribute(object, name, hdf5::type_of<std::string>(), static_cast<void*>(&data)) ? take_text(data) : "";
}

std::vector<std::string> texts_in(hid_t dataset) {
  std::vector<char*> data(checked(H5Sget_simple_extent_npoints(Handle(H5Dget_space(dataset)))));
  if (data.empty()) return {};
  checked(
      H5Dread(dataset, hdf5::type_of<std::string>(), H5S_ALL, H5S_ALL, H5P_DEFAULT, static_cast<void*>(data.data())));
  std::vector<std::string> texts(data.size());
  std::transform(data.begin(), data.end(), texts.begin(), take_text);
  return texts;
}

// The path of each axis's first scale. H5DSis_attached would open every other array of that scale too.
std::vector<std::string> dimensions_of(hid_t dataset, std::map<hobj_ref_t, std::string>& known_paths) {
  if (checked(H5Aexists(dataset, "DIMENSION_LIST")) == 0) return {};
  const Handle attribute(H5Aopen(dataset, "DIMENSION_LIST", H5P_DEFAULT));
  std::vector<hvl_t> axes(checked(H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute)))));
  checked(H5Aread(attribute, Handle(H5Tvlen_create(H5T_STD_REF_OBJ)), axes.data()));
  std::vector<std::string> paths;
  for (const hvl_t& scales : axes) {
    if (scales.len == 0) continue;
    const hobj_ref_t scale = *static_cast<const hobj_ref_t*>(scales.p);
    H5free_memory(scales.p);
    std::string& path = known_paths[scale];
    if (path.empty()) {
      path.resize(checked(H5Rget_name(dataset, H5R_OBJECT, &scale, nullptr, 0)));
      checked(H5Rget_name(dataset, H5R_OBJECT, &scale, path.data(), path.size() + 1));
      path.erase(0, 1);
    }
    paths.push_back(path);
  }
  return paths;
}

// An object has no checksum in an older file, or if a user added it.
bool has_sound_text(hid_t object, const std::vector<std::string>& values = {},
                    const std::vector<std::string>& dimensions = {}) {
  if (checked(H5Aexists(object, hdf5::kChecksumAttribute)) == 0) return true;
  hdf5::TextChecksum checksum;
  for (const std::string& value : values) checksum.add(value);
  for (const std::string& dimension : dimensions) checksum.add(dimension);
  for (const char* name : hdf5::kTextAttributes) checksum.set_attribute(name, text_attribute(object, name));
  std::int64_t stored = 0;
  return read_attribute(object, hdf5::kChecksumAttribute, H5T_NATIVE_INT64, &stored) && stored == checksum.value();
}

std::vector<std::string> members_of(hid_t group) {
  H5G_info_t info;
  checked(H5Gget_info(group, &info));
  unsigned tracked = 0;
  checked(H5Pget_link_creation_order(Handle(H5Gget_create_plist(group)), &tracked));
  const H5_index_t order = tracked != 0 ? H5_INDEX_CRT_ORDER : H5_INDEX_NAME;
  std::vector<std::string> names;
  for (hsize_t i = 0; i < info.nlinks; ++i) {
    std::string name(checked(H5Lget_name_by_idx(group, ".", order, H5_ITER_INC, i, nullptr, 0, H5P_DEFAULT)), '\0');
    checked(H5Lget_name_by_idx(group, ".", order, H5_ITER_INC, i, name.data(), name.size() + 1, H5P_DEFAULT));
    H5L_info_t link;
    checked(H5Lget_info(group, name.c_str(), &link, H5P_DEFAULT));
    if (link.type == H5L_TYPE_HARD) names.push_back(std::move(name));  // Others could lead into any file.
  }
  return names;
}

Array describe(hid_t dataset, const std::string& group, const std::string& name) {
  const Handle type(H5Dget_type(dataset));
  const H5T_class_t kind = H5Tget_class(type);
  Array array{group, name,
              kind == H5T_STRING       ? Array::Type::kText
              : kind == H5T_INTEGER    ? Array::Type::kInteger
              : H5Tget_size(type) == 4 ? Array::Type::kFloat
                                       : Array::Type::kDouble};
  hsize_t sides[H5S_MAX_RANK];
  const int rank = checked(H5Sget_simple_extent_dims(Handle(H5Dget_space(dataset)), sides, nullptr));
  array.sides.assign(sides, sides + rank);
  const std::string codes = text_attribute(dataset, "flag_meanings");
  for (const std::string_view code : split(codes, ' ')) {
    if (!code.empty()) array.codes.emplace_back(code);
  }
  return array;
}

}  // namespace

struct Hdf5Reader::State {
  std::unique_lock<std::recursive_mutex> lock = hdf5::lock_library();  // Before the fork: a child could not take it.
  std::unique_ptr<Handle> file;

  void open_file(const std::string& path) {
    const Handle access(H5Pcreate(H5P_FILE_ACCESS));
    checked(H5Pset_file_locking(access, false, true));  // Clusters' file systems may have no locks.
    file = std::make_unique<Handle>(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access));
  }

  Handle open(const std::string& path) const { return Handle(H5Oopen(*file, ("/" + path).c_str(), H5P_DEFAULT)); }
};

Hdf5Reader::Hdf5Reader(const std::filesystem::path& path) : name_(path.string()), state_(std::make_unique<State>()) {
  std::error_code failure;
  size_ = std::filesystem::file_size(path, failure);
  std::ifstream stream;
  if (!failure) stream.open(path, std::ios::binary);
  if (!failure && !stream) failure.assign(errno, std::generic_category());
  if (failure) throw error(fmt::format("cannot read it: {}; give a file that `podsim run` wrote", failure.message()));
  std::string signature(4, '\0');
  stream.read(signature.data(), std::ssize(signature));
  if (signature != "\x89HDF") throw error("this is no HDF5 file; give one that `podsim run` wrote");

  // HDF5 can crash, loop or corrupt memory on damaged strings and dimension lists, before their checksums can be
  // verified. So only a child process reads those, and this one reads numbers.
  const std::optional<std::string> packed =
      result_in_child([&] { return read_contents(); }, static_cast<int>(2 + size_ / kBytesCheckedEachSecond));
  const auto contents = nlohmann::json::from_cbor(packed.value_or(""), true, false);
  if (contents.is_discarded()) throw damaged();
  if (contents.is_string()) throw error(contents.get<std::string>());
  contents.at("format").get_to(format_);
  contents.at("scenario").get_to(scenario_);
  contents.at("is_sealed").get_to(is_sealed_);
  contents.at("arrays").get_to(arrays_);
  contents.at("texts").get_to(texts_);
  reading(*this, "", [&] { state_->open_file(name_); });
}

Hdf5Reader::~Hdf5Reader() = default;

// Returns everything but the numeric arrays as CBOR, or an error's message as a CBOR string.
std::string Hdf5Reader::read_contents() {
  nlohmann::json contents;
  try {
    state_->open_file(name_);
    check_format();
    list("");
    check_dimensions();
    scenario_ = is(kSweepFormat) ? text_attribute(state_->open(""), "scenario") : text("scenario");
    is_sealed_ = checked(H5Aexists(state_->open(""), hdf5::kSealAttribute)) > 0;
    state_->file->close();
    contents = {{"format", format_},
                {"scenario", scenario_},
                {"is_sealed", is_sealed_},
                {"arrays", arrays_},
                {"texts", texts_}};
  } catch (const InputError& problem) {
    contents = problem.what();
  }
  std::string packed;
  nlohmann::json::to_cbor(contents, packed);
  return packed;
}

void Hdf5Reader::check_format() {
  const Handle root = state_->open("");
  if (checked(H5Aexists(root, "format")) > 0 && !has_sound_text(root)) throw damaged();
  format_ = text_attribute(root, "format");
  const auto* known = std::find_if(kFileFormats.begin(), kFileFormats.end(), [&](FileFormat one) { return is(one); });
  if (known == kFileFormats.end()) throw error("this HDF5 file is not podsim's; give one that `podsim run` wrote");
  const double version = attribute("", "format_version");
  if (version > known->version) {
    throw error(fmt::format("its format version {:g} is newer than this podsim's {}; read it with a newer podsim",
                            version, known->version));
  }
}

void Hdf5Reader::list(const std::string& group) {
  std::map<hobj_ref_t, std::string> scales;
  for (const std::string& name : members_of(state_->open(group))) {
    const std::string path = Array{group, name}.path();
    const Handle object = state_->open(path);
    if (H5Iget_type(object) == H5I_GROUP && group.empty()) list(name);
    if (H5Iget_type(object) != H5I_DATASET) continue;
    Array one = describe(object, group, name);
    one.dimensions = dimensions_of(object, scales);
    double elements = 1;
    for (const std::size_t side : one.sides) elements *= static_cast<double>(std::max<std::size_t>(side, 1));
    if (elements > kMostCompression * static_cast<double>(size_)) throw damaged(path);
    std::vector<std::string> texts;
    const bool has_texts = checked(H5Tis_variable_str(Handle(H5Dget_type(object)))) > 0;
    if (has_texts) texts = reading(*this, path, [&] { return texts_in(object); });
    if (!has_sound_text(object, texts, one.dimensions)) throw damaged(path);
    if (has_texts) texts_.emplace(path, std::move(texts));
    arrays_.push_back(std::move(one));
  }
}

void Hdf5Reader::check_dimensions() const {
  for (const Array& one : arrays_) {
    for (std::size_t axis = 0; axis < one.dimensions.size(); ++axis) {
      if (axis >= one.sides.size() || array(one.dimensions[axis]).sides != std::vector{one.sides[axis]})
        throw damaged(one.path());
    }
  }
}

const Array& Hdf5Reader::array(const std::string& path) const {
  const auto found = std::find_if(arrays_.begin(), arrays_.end(), [&](const Array& one) { return one.path() == path; });
  if (found == arrays_.end()) throw damaged(path);
  return *found;
}

InputError Hdf5Reader::damaged(const std::string& part) const {
  return error(fmt::format("the file is damaged{}; copy it again, or run its scenario again",
                           part.empty() ? " or cut short" : " at " + in_quotes("/" + part)));
}

bool Hdf5Reader::has(const std::string& path) const {
  return std::ranges::any_of(arrays_, [&](const Array& one) { return one.path() == path; });
}

bool Hdf5Reader::is_as_written() const {
  if (is_sealed_) return hdf5::has_whole_seal(name_);
  return std::ranges::all_of(arrays_, [&](const Array& one) {
    const auto runs_along_it = [&](const Array& other) { return std::ranges::count(other.dimensions, one.path()) > 0; };
    return one.path() == "scenario" || one.path() == "summary" || !one.dimensions.empty() ||
           std::ranges::any_of(arrays_, runs_along_it);
  });
}

double Hdf5Reader::attribute(const std::string& path, const std::string& name) const {
  double value = 0;
  if (reading(*this, path,
              [&] { return read_attribute(state_->open(path), name.c_str(), H5T_NATIVE_DOUBLE, &value); }) &&
      value >= 0 && value < 1e100)
    return value;
  throw damaged(path + "@" + name);
}

template <>
std::vector<std::string> Hdf5Reader::read(const std::string& path, std::size_t first_row, std::size_t most_rows) const {
  const auto found = texts_.find(path);
  if (found == texts_.end()) throw damaged(path);
  const std::vector<std::string>& texts = found->second;
  const std::vector<std::size_t>& sides = array(path).sides;
  if (sides.empty() || texts.empty()) return texts;
  const std::span rest = std::span(texts).subspan(first_row * (texts.size() / sides[0]));
  const std::span asked = rest.first(std::min(sides[0] - first_row, most_rows) * (texts.size() / sides[0]));
  return {asked.begin(), asked.end()};
}

std::string Hdf5Reader::text(const std::string& path) const {
  if (!array(path).sides.empty()) throw damaged(path);
  return read<std::string>(path).front();
}

std::size_t Hdf5Reader::rows_in_band(std::size_t columns) {
  return std::max(Hdf5Writer::kRowsInBand, (std::size_t{1} << 18) / std::max<std::size_t>(columns, 1));
}

template <typename T>
std::vector<T> Hdf5Reader::read(const std::string& path, std::size_t first_row, std::size_t most_rows) const {
  const std::vector<std::size_t>& sides = array(path).sides;
  return reading(*this, path, [&] {
    const Handle dataset = state_->open(path);
    const Handle in_file(H5Dget_space(dataset));
    std::vector<hsize_t> start(sides.size());
    std::vector<hsize_t> count(sides.begin(), sides.end());
    if (!sides.empty()) {
      start[0] = first_row;
      count[0] = std::min(sides[0] - first_row, most_rows);
      checked(H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr));
    }
    const Handle in_memory(H5Screate_simple(static_cast<int>(count.size()), count.data(), nullptr));
    std::vector<T> values(checked(H5Sget_simple_extent_npoints(in_memory)));
    if (values.empty()) return values;
    checked(H5Dread(dataset, hdf5::type_of<T>(), in_memory, in_file, H5P_DEFAULT, values.data()));
    return values;
  });
}

template std::vector<int> Hdf5Reader::read(const std::string&, std::size_t, std::size_t) const;
template std::vector<std::int64_t> Hdf5Reader::read(const std::string&, std::size_t, std::size_t) const;
template std::vector<double> Hdf5Reader::read(const std::string&, std::size_t, std::size_t) const;

}  // namespace podsim
