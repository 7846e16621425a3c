#pragma once

#include <string>

#include "engine/base/text.h"
#include "models/chips/chip.pb.h"

namespace podsim {

inline double bytes_per_element(DataType type) {
  switch (type) {
    case F32:
    case INT32: return 4;
    case BF16:
    case F16: return 2;
    case FP8:
    case INT8: return 1;
    case FP4:
    case INT4: break;
  }
  return 0.5;
}

// The type that programs use on this chip unless told otherwise.
inline DataType usual_type(const Chip& chip) { return chip.has_peak_bf16() ? BF16 : chip.has_peak_f16() ? F16 : INT8; }

inline std::string name_of(DataType type) { return lower_case(DataType_Name(type)); }

}  // namespace podsim
