#pragma once

#include <fmt/format.h>

#include <concepts>
#include <cstddef>
#include <vector>

namespace podsim {

// The index of one kind of thing. It reads as an int, for arithmetic and subscripts, but neither an int nor the id of
// another kind can be passed for it. An id that may be absent is a std::optional.
template <typename Tag>
class Id {
 public:
  constexpr Id() = default;
  template <std::integral Integer>
  constexpr explicit Id(Integer index) : index_(static_cast<int>(index)) {}

  constexpr operator int() const { return index_; }
  constexpr Id& operator++() {
    ++index_;
    return *this;
  }

  template <typename OtherTag>
  requires(!std::same_as<Tag, OtherTag>) bool operator==(Id<OtherTag>) const = delete;

 private:
  int index_ = 0;
};

// A vector that only one kind of id can subscript.
template <typename Key, typename Value>
class IdVector : public std::vector<Value> {
 public:
  using std::vector<Value>::vector;

  Value& operator[](Key id) { return std::vector<Value>::operator[](id); }
  const Value& operator[](Key id) const { return std::vector<Value>::operator[](id); }

  Key end_id() const { return Key(this->size()); }
  Key add(Value value) {
    this->push_back(std::move(value));
    return Key(this->size() - 1);
  }
};

}  // namespace podsim

template <typename Tag>
struct fmt::formatter<podsim::Id<Tag>> : fmt::formatter<int> {};
