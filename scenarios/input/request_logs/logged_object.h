#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "scenarios/input/request_logs/log_builder.h"

namespace podsim::request_logs {

using LogJson = nlohmann::json;

inline constexpr double kInfinity = 1e300;  // What Python's bare word for it is read as.

// One object of a JSON log, on its line.
class LoggedObject {
 public:
  LoggedObject(const LogJson& json, int line, const LogBuilder& builder)
      : json_(json), line_(line), builder_(builder) {}

  int line() const { return line_; }
  InputError error(const std::string& problem, std::string hint) const {
    return builder_.error(line_, problem, std::move(hint));
  }

  const LogJson* find(const std::string& key) const {
    return json_.contains(key) && !json_[key].is_null() ? &json_[key] : nullptr;
  }

  const LogJson* find_list(const std::string& key) const {
    const LogJson* list = find(key);
    if (list != nullptr && !list->is_array()) throw error(fmt::format("`{}` is no list", key), "write it in brackets");
    return list;
  }

  double number(const LogJson* value, const std::string& key, double most) const {
    if (value == nullptr)
      throw error(fmt::format("`{}` is missing", key), "see docs/serving.md for the forms of a log");
    if (value->is_number() && value->get<double>() >= 0 && value->get<double>() <= most) return value->get<double>();
    throw error(fmt::format("`{}` is no number, or is out of range", key),
                fmt::format("give 0 to {:g}, without quotes", most));
  }

  int count(const LogJson* value, const std::string& key) const {
    const double given = number(value, key, serving::kMostRequestTokens);
    if (given != std::floor(given)) throw error(fmt::format("`{}` is no whole number", key), "give a count");
    return static_cast<int>(given);
  }

  int count(const TableColumn& column) const {
    const auto name = std::ranges::find_if(column.names, [&](const std::string& key) { return find(key) != nullptr; });
    return name == column.names.end() ? count(nullptr, column.names.back()) : count(find(*name), *name);
  }

 private:
  const LogJson& json_;
  int line_;
  const LogBuilder& builder_;
};

}  // namespace podsim::request_logs
