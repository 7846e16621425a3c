#pragma once

// For the sources that call HDF5 themselves; no other header includes it.

#include <hdf5.h>

#include <mutex>
#include <string>
#include <utility>

#include "engine/base/errors.h"

namespace podsim::hdf5 {

// Serialises calls, since not every build of HDF5 is thread-safe, and stops HDF5 from printing its error stack.
inline std::unique_lock<std::recursive_mutex> lock_library() {
  static std::recursive_mutex library;
  std::unique_lock lock(library);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  return lock;
}

template <typename Result>
Result checked(Result result) {
  if (result < 0) throw MachineError("the HDF5 library failed; the temporary folder (TMPDIR) may be full");
  return result;
}

class Handle {
 public:
  explicit Handle(hid_t id) : id_(checked(id)) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle& operator=(Handle&&) = delete;
  ~Handle() {
    if (id_ >= 0) H5Idec_ref(id_);
  }

  // Unlike the destructor, this reports a failure.
  void close() { checked(H5Idec_ref(std::exchange(id_, H5I_INVALID_HID))); }

  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

template <typename T>
Handle type_of() {
  if constexpr (std::is_same_v<T, std::string>) {
    Handle text(H5Tcopy(H5T_C_S1));
    checked(H5Tset_size(text, H5T_VARIABLE));
    checked(H5Tset_cset(text, H5T_CSET_UTF8));
    return text;
  } else if constexpr (std::is_floating_point_v<T>) {
    return Handle(H5Tcopy(sizeof(T) == 4 ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE));
  } else {
    return Handle(H5Tcopy(sizeof(T) == 1 ? H5T_NATIVE_INT8 : sizeof(T) == 4 ? H5T_NATIVE_INT32 : H5T_NATIVE_INT64));
  }
}

}  // namespace podsim::hdf5
