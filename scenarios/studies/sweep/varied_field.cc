#include "scenarios/studies/sweep/varied_field.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/text.h"
#include "scenarios/input/message_reader.h"

namespace podsim {
namespace {

const Document* find_field(const Document& scenario, const std::string& name) {
  const Document* at = &scenario;
  for (const std::string_view part : split(name, '.')) at = at == nullptr ? nullptr : at->find(part);
  return at;
}

}  // namespace

std::string VariedField::name_for(const std::string& path, const Document& scenario) {
  std::string name;
  const google::protobuf::Descriptor* type = Scenario::descriptor();
  for (const std::string_view part : split(path, '.')) {
    const std::string_view key = part.substr(0, part.find('['));
    const auto fields = typed_fields(*type);
    const auto found = std::ranges::find_if(fields, [&](const auto* field) { return field->name() == key; });
    std::string inner = join_fields(name, key);
    if (found == fields.end()) return inner;
    // A merge would silently replace one kind of workload with another, where reading both refuses them.
    if ((*found)->containing_oneof() != nullptr && find_field(scenario, inner) == nullptr) return name;
    name = inner;
    type = (*found)->message_type();
    if (type == nullptr || (*found)->is_repeated() || key != part) break;
  }
  return name;
}

VariedField::VariedField(std::string name, Document& scenario, const Document& at) : name_(std::move(name)) {
  if (const Document* own = find_field(scenario, name_)) written_.set(name_, *own);
  scenario.set(name_, {.place = at.place});
  if (const Document* again = find_field(scenario, name_))
    throw InputError(again->key_place.location(), fmt::format("`{}` is given twice", name_), "keep one");
}

bool VariedField::holds(const std::string& path) const {
  return path == name_ || path.starts_with(name_ + '.') || path.starts_with(name_ + '[');
}

std::shared_ptr<const VariedField::Value> VariedField::value_for(const std::vector<Assignment>& assignments) const {
  constexpr std::size_t kLargestKept = 4096;  // In bytes. A long list of ops is not kept for each of its variants.
  std::vector<const Document*> key;
  key.reserve(assignments.size());
  for (const Assignment& assignment : assignments) key.push_back(assignment.value);
  const std::lock_guard lock(mutex_);
  if (const auto known = parsed_.find(key); known != parsed_.end()) return known->second;

  Document document = written_;
  for (const auto& [path, value] : assignments) document.set(*path, *value);
  const auto value = std::make_shared<Value>();
  try {
    read_partial_message(document, value->change);
  } catch (const InputError& error) {
    value->error = error;
  }
  if (value->change.ByteSizeLong() <= kLargestKept) parsed_.emplace(std::move(key), value);
  return value;
}

}  // namespace podsim
