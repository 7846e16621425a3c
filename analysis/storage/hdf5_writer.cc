#include "analysis/storage/hdf5_writer.h"

#include <hdf5_hl.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "analysis/storage/hdf5_checksum.h"
#include "analysis/storage/hdf5_handle.h"
#include "analysis/storage/hdf5_seal.h"
#include "analysis/storage/version.h"
#include "analysis/text/utf8.h"
#include "engine/base/check.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

using hdf5::checked;
using hdf5::Handle;

constexpr hsize_t kChunkElements = 1 << 16;
constexpr hsize_t kSmallestCompressed = 512;  // Below this, a chunk index is larger than the data.

Handle creation_list(hid_t kind) {
  constexpr unsigned kTracked = H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED;
  Handle list(H5Pcreate(kind));
  checked(H5Pset_obj_track_times(list, false));
  checked(H5Pset_attr_creation_order(list, kTracked));
  if (kind != H5P_DATASET_CREATE) checked(H5Pset_link_creation_order(list, kTracked));
  return list;
}

hid_t create_file(const std::string& path, hid_t access) {
  // The superblock has a checksum since HDF5 1.8, and a chunk index since 1.10. The superblock stays that of 1.8, since
  // a later one shuts readers out once an editor has failed to close the file.
  checked(H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V110));
  const hid_t file = checked(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation_list(H5P_FILE_CREATE), access));
  checked(H5Fset_libver_bounds(file, H5F_LIBVER_V110, H5F_LIBVER_V110));
  return file;
}

// Closing the file fills `image`, as far as it reaches. H5Fget_file_image would spoil the superblock's checksum.
hid_t create_in_memory(std::string& image) {
  H5FD_file_image_callbacks_t callbacks{};
  callbacks.image_free = [](void* bytes, H5FD_file_image_op_t /*occasion*/, void* target) {
    std::string& copy = *static_cast<std::string*>(target);
    std::copy_n(static_cast<const char*>(bytes), copy.size(), copy.begin());
    return H5free_memory(bytes);
  };
  callbacks.udata_copy = [](void* target) { return target; };
  callbacks.udata_free = [](void* /*target*/) { return 0; };
  callbacks.udata = &image;
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  checked(H5Pset_fapl_core(access, 1 << 20, false));
  checked(H5Pset_file_image_callbacks(access, &callbacks));
  return create_file("/dev/null/names-no-file", access);
}

void write_attribute(hid_t object, const std::string& name, hid_t type, hid_t space, const void* data) {
  checked(H5Awrite(Handle(H5Acreate2(object, name.c_str(), type, space, H5P_DEFAULT, H5P_DEFAULT)), type, data));
}

void write_text_attribute(hid_t object, const std::string& name, const std::string& text) {
  const char* data = text.c_str();
  write_attribute(object, name, hdf5::type_of<std::string>(), Handle(H5Screate(H5S_SCALAR)),
                  static_cast<const void*>(&data));
}

template <typename T>
void write_block(hid_t dataset, const hsize_t* start, const hsize_t* count, int rank, const std::vector<T>& values) {
  const Handle in_file(H5Dget_space(dataset));
  checked(H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, nullptr, count, nullptr));
  const Handle in_memory(H5Screate_simple(rank, count, nullptr));
  if constexpr (std::is_same_v<T, std::string>) {
    std::vector<const char*> texts(values.size());
    std::transform(values.begin(), values.end(), texts.begin(), [](const std::string& text) { return text.c_str(); });
    checked(
        H5Dwrite(dataset, hdf5::type_of<T>(), in_memory, in_file, H5P_DEFAULT, static_cast<const void*>(texts.data())));
  } else {
    checked(H5Dwrite(dataset, hdf5::type_of<T>(), in_memory, in_file, H5P_DEFAULT, values.data()));
  }
}

template <typename T, typename Value>
Handle write_array(hid_t file, const std::string& path, const std::vector<hsize_t>& sides, const Value& value) {
  const int rank = static_cast<int>(sides.size());
  const hsize_t rows = sides[0];
  const hsize_t columns = rank == 2 ? sides[1] : 1;
  const hsize_t chunk_columns = std::clamp<hsize_t>(columns, 1, kChunkElements / Hdf5Writer::kRowsInBand);
  const hsize_t chunk[] = {std::clamp<hsize_t>(rows, 1, kChunkElements / chunk_columns), chunk_columns};
  const Handle list = creation_list(H5P_DATASET_CREATE);
  if (rows * columns < kSmallestCompressed) {
    checked(H5Pset_layout(list, H5D_COMPACT));  // In the object's header, and so under its checksum.
  } else if (!std::is_same_v<T, std::string>) {
    checked(H5Pset_chunk(list, rank, chunk));
    checked(H5Pset_shuffle(list));
    checked(H5Pset_deflate(list, 1));
    checked(H5Pset_fletcher32(list));
  }
  Handle dataset(H5Dcreate2(file, path.c_str(), hdf5::type_of<T>(),
                            Handle(H5Screate_simple(rank, sides.data(), nullptr)), H5P_DEFAULT, list, H5P_DEFAULT));
  std::vector<T> block;
  for (hsize_t top = 0; top < rows; top += chunk[0]) {
    for (hsize_t left = 0; left < columns; left += chunk[1]) {
      const hsize_t start[] = {top, left};
      const hsize_t count[] = {std::min(chunk[0], rows - top), std::min(chunk[1], columns - left)};
      block.clear();
      for (hsize_t row = top; row < top + count[0]; ++row) {
        for (hsize_t column = left; column < left + count[1]; ++column) block.push_back(value(row, column));
      }
      write_block(dataset, start, count, rank, block);
    }
  }
  return dataset;
}

}  // namespace

struct Hdf5Writer::State {
  std::unique_lock<std::recursive_mutex> lock = hdf5::lock_library();
  Spool on_disk;
  std::string image;
  Handle file;
  std::map<std::string, std::pair<Handle, hsize_t>> dimensions;
  std::map<std::string, hdf5::TextChecksum> checksums;  // By path.

  explicit State(bool is_large) : file(is_large ? create_on_disk() : create_in_memory(image)) {}

  hid_t create_on_disk() {
    hid_t id = H5I_INVALID_HID;
    on_disk =
        Spool::written_by([&](const std::string& path) { id = create_file(path, Handle(H5Pcreate(H5P_FILE_ACCESS))); });
    return id;
  }

  Handle open(const std::string& path) const { return Handle(H5Oopen(file, path.c_str(), H5P_DEFAULT)); }

  void set_text_attribute(hid_t object, const std::string& path, const std::string& name, const std::string& text) {
    check_invariant(std::ranges::count(hdf5::kTextAttributes, name) == 1, "a text attribute has a checksum");
    write_text_attribute(object, name, text);
    checksums[path].set_attribute(name, text);
  }

  void annotate(hid_t dataset, const std::string& path, const Notes& notes) {
    if (!notes.units.empty()) set_text_attribute(dataset, path, "units", notes.units);
    if (!notes.meaning.empty()) set_text_attribute(dataset, path, "long_name", notes.meaning);
    if (notes.codes.empty()) return;
    std::vector<std::int8_t> values(notes.codes.size());
    std::iota(values.begin(), values.end(), 0);
    const hsize_t count = values.size();
    write_attribute(dataset, "flag_values", H5T_NATIVE_INT8, Handle(H5Screate_simple(1, &count, nullptr)),
                    values.data());
    set_text_attribute(dataset, path, "flag_meanings", join(notes.codes, " "));
  }

  void make_dimension(const std::string& path, Handle dataset, hsize_t length) {
    checked(H5DSset_scale(dataset, path.substr(path.rfind('/') + 1).c_str()));
    dimensions.emplace(path, std::pair(std::move(dataset), length));
  }

  template <typename T, typename Value>
  void add_array(const std::string& path, const std::vector<std::string>& over, const Notes& notes,
                 const Value& value) {
    std::vector<hsize_t> sides(over.size());
    for (std::size_t i = 0; i < over.size(); ++i) sides[i] = dimensions.at(over[i]).second;
    hdf5::TextChecksum& checksum = checksums[path];
    const Handle dataset = write_array<T>(file, path, sides, [&](hsize_t row, hsize_t column) {
      T one = value(row, column);
      if constexpr (std::is_same_v<T, std::string>) checksum.add(one = as_utf8(std::move(one)));
      return one;
    });
    for (unsigned i = 0; i < over.size(); ++i) {
      checked(H5DSattach_scale(dataset, dimensions.at(over[i]).first, i));
      checksum.add(over[i]);
    }
    annotate(dataset, path, notes);
  }
};

Hdf5Writer::Hdf5Writer(FileFormat format, bool is_large) : state_(std::make_unique<State>(is_large)) {
  set_attribute("/", "format", format.name);
  set_attribute("/", "format_version", std::int64_t{format.version});
  set_attribute("/", "podsim_version", version());
  write_text_attribute(state_->open("/"), hdf5::kSealAttribute, std::string(hdf5::kBlankSeal));
}

Hdf5Writer::~Hdf5Writer() = default;

void Hdf5Writer::add_group(const std::string& path) {
  const Handle group(H5Gcreate2(state_->file, path.c_str(), H5P_DEFAULT, creation_list(H5P_GROUP_CREATE), H5P_DEFAULT));
}

void Hdf5Writer::set_attribute(const std::string& path, const std::string& name, const std::string& value) {
  state_->set_text_attribute(state_->open(path), path, name, value);
}

void Hdf5Writer::set_attribute(const std::string& path, const std::string& name, double value) {
  write_attribute(state_->open(path), name, H5T_NATIVE_DOUBLE, Handle(H5Screate(H5S_SCALAR)), &value);
}

void Hdf5Writer::set_attribute(const std::string& path, const std::string& name, std::int64_t value) {
  write_attribute(state_->open(path), name, H5T_NATIVE_INT64, Handle(H5Screate(H5S_SCALAR)), &value);
}

void Hdf5Writer::add_text(const std::string& path, const std::string& text) {
  const Handle type = hdf5::type_of<std::string>();
  const Handle list = creation_list(H5P_DATASET_CREATE);
  checked(H5Pset_layout(list, H5D_COMPACT));
  const Handle dataset(
      H5Dcreate2(state_->file, path.c_str(), type, Handle(H5Screate(H5S_SCALAR)), H5P_DEFAULT, list, H5P_DEFAULT));
  state_->checksums[path].add(text);
  const char* data = text.c_str();
  checked(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, static_cast<const void*>(&data)));
}

void Hdf5Writer::add_dimension(const std::string& path, std::size_t length, const std::function<int(std::size_t)>& id) {
  const auto index = [&](hsize_t row, hsize_t /*column*/) { return id ? id(row) : static_cast<std::int32_t>(row); };
  state_->make_dimension(path, write_array<std::int32_t>(state_->file, path, {length}, index), length);
}

void Hdf5Writer::add_time_dimension(const std::string& path, std::size_t length, double first, double step) {
  const auto start = [&](hsize_t row, hsize_t /*column*/) { return first + static_cast<double>(row) * step; };
  Handle dataset = write_array<double>(state_->file, path, {length}, start);
  state_->annotate(dataset, path, {"s", "start of the bin"});
  state_->make_dimension(path, std::move(dataset), length);
}

template <typename T>
void Hdf5Writer::add_column(const std::string& path, const std::string& dimension, const Notes& notes,
                            const std::function<T(std::size_t)>& value) {
  state_->add_array<T>(path, {dimension}, notes, [&](hsize_t row, hsize_t /*column*/) { return value(row); });
}

template <typename T>
void Hdf5Writer::add_matrix(const std::string& path, const std::string& rows, const std::string& columns,
                            const Notes& notes, const std::function<T(std::size_t, std::size_t)>& value) {
  state_->add_array<T>(path, {rows, columns}, notes, value);
}

Spool Hdf5Writer::finish() {
  for (const auto& [path, checksum] : state_->checksums)
    set_attribute(path, hdf5::kChecksumAttribute, checksum.value());
  state_->dimensions.clear();
  checked(H5Fflush(state_->file, H5F_SCOPE_GLOBAL));
  const bool is_on_disk = state_->on_disk.is_on_disk();
  if (!is_on_disk) state_->image.resize(checked(H5Fget_file_image(state_->file, nullptr, 0)));
  state_->file.close();
  Spool bytes = is_on_disk ? std::move(state_->on_disk) : Spool(std::move(state_->image));
  hdf5::fill_in_seal(bytes);
  return bytes;
}

using Path = const std::string&;
template <typename T>
using ByRow = const std::function<T(std::size_t)>&;
template <typename T>
using ByCell = const std::function<T(std::size_t, std::size_t)>&;
template void Hdf5Writer::add_column(Path, Path, const Notes&, ByRow<std::int8_t>);
template void Hdf5Writer::add_column(Path, Path, const Notes&, ByRow<std::int32_t>);
template void Hdf5Writer::add_column(Path, Path, const Notes&, ByRow<std::int64_t>);
template void Hdf5Writer::add_column(Path, Path, const Notes&, ByRow<double>);
template void Hdf5Writer::add_column(Path, Path, const Notes&, ByRow<std::string>);
template void Hdf5Writer::add_matrix(Path, Path, Path, const Notes&, ByCell<std::int64_t>);
template void Hdf5Writer::add_matrix(Path, Path, Path, const Notes&, ByCell<float>);

}  // namespace podsim
