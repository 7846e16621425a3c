#pragma once

#include <google/protobuf/repeated_ptr_field.h>

#include <algorithm>
#include <functional>
#include <map>

namespace podsim {

// Gives each key one row of a list.
template <typename Key, typename Row>
class Grouper {
 public:
  explicit Grouper(google::protobuf::RepeatedPtrField<Row>& rows) : rows_(rows) {}

  Row& operator[](const Key& key) {
    Row*& row = row_of_[key];
    if (row == nullptr) row = rows_.Add();
    return *row;
  }

 private:
  google::protobuf::RepeatedPtrField<Row>& rows_;
  std::map<Key, Row*> row_of_;
};

// Largest first; equals keep their order.
template <typename Row, typename Size>
void rank(google::protobuf::RepeatedPtrField<Row>& rows, Size size) {
  std::stable_sort(rows.pointer_begin(), rows.pointer_end(),
                   [&](const Row* a, const Row* b) { return std::invoke(size, *a) > std::invoke(size, *b); });
}

}  // namespace podsim
