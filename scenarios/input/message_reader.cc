#include "scenarios/input/message_reader.h"

#include <fmt/format.h>

#include <limits>
#include <set>

#include "analysis/text/scalars.h"
#include "engine/base/quantity.h"
#include "engine/base/reflection.h"
#include "engine/base/text.h"
#include "engine/field.pb.h"
#include "scenarios/input/schema_walk.h"

namespace podsim {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using Kind = Document::Kind;

std::vector<std::string> keys_of(const Descriptor& type) {
  std::vector<std::string> keys;
  for (const FieldDescriptor* field : typed_fields(type)) keys.emplace_back(field->name());
  return keys;
}

InputError unknown_key(const Descriptor& type, std::string_view key) {
  return {"", fmt::format("there is no field {} here", in_quotes(key)), suggest(key, keys_of(type))};
}

// `rules` has the limits. It is the field itself, or the map whose value the field is.
void check_range(const FieldDescriptor& field, const FieldDescriptor& rules, double value) {
  const auto& options = rules.options();
  const double least = options.GetExtension(field::least);
  const double most = largest_value(field, options);
  if (options.GetExtension(field::positive) && value <= 0) {
    throw InputError("", fmt::format("`{}` must be more than zero", rules.name()),
                     options.GetExtension(field::unit) == field::BYTES_PER_SECOND
                         ? "give a rate; for a dead link, use system.faults"
                         : "give a positive value");
  }
  if (!(value >= least))
    throw InputError("", fmt::format("`{}` is too small", rules.name()), fmt::format("give {:g} or more", least));
  if (value > most)
    throw InputError("", fmt::format("`{}` is past its limit", rules.name()),
                     fmt::format("give at most {}", most < 1e15 ? exact_number(most) : fmt::format("{:g}", most)));
}

void check_needed(const Message& message) {
  const Descriptor& type = *message.GetDescriptor();
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor* field = type.field(i);
    if (!field->options().GetExtension(field::needed)) continue;
    if (field->is_repeated() ? message.GetReflection()->FieldSize(message, field) > 0
                             : message.GetReflection()->HasField(message, field))
      continue;
    throw InputError("", fmt::format("`{}` is missing", field->name()), "the fields here are " + join(keys_of(type)));
  }
}

int read_enum(const FieldDescriptor& field, const std::string& text) {
  std::vector<std::string> names;
  for (int i = 0; i < field.enum_type()->value_count(); ++i) {
    const auto& value = *field.enum_type()->value(i);
    for (const std::string_view spelling : split(value.options().GetExtension(field::also), ' ')) {
      if (!spelling.empty() && spelling_key(spelling) == spelling_key(text)) return value.number();
    }
    if (spelling_key(value.name()) == spelling_key(text)) return value.number();
    names.push_back(lower_case(value.name()));
  }
  throw InputError("", fmt::format("{} is not a choice for `{}`", in_quotes(text), field.name()), suggest(text, names));
}

double read_real(field::Unit unit, const std::string& text) {
  switch (unit) {
    case field::SECONDS: return parse_seconds(text);
    case field::BYTES_PER_SECOND: return parse_bytes_per_second(text);
    case field::WATTS: return parse_metric(text, "W");
    case field::OPS_PER_SECOND: return parse_metric(text, "op/s");
    case field::HERTZ: return parse_metric(text, "Hz");
    default: return parse_number(text);
  }
}

void store(const std::string& text, Message& message, const FieldDescriptor& field, const FieldDescriptor& rules) {
  const auto& to = *message.GetReflection();
  const bool many = field.is_repeated();
  const field::Unit unit = field.options().GetExtension(field::unit);
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_STRING:
      return many ? to.AddString(&message, &field, text) : to.SetString(&message, &field, text);
    case FieldDescriptor::CPPTYPE_BOOL:
      return many ? to.AddBool(&message, &field, parse_bool(text)) : to.SetBool(&message, &field, parse_bool(text));
    case FieldDescriptor::CPPTYPE_ENUM:
      return many ? to.AddEnumValue(&message, &field, read_enum(field, text))
                  : to.SetEnumValue(&message, &field, read_enum(field, text));
    case FieldDescriptor::CPPTYPE_DOUBLE: {
      const double value = read_real(unit, text);
      check_range(field, rules, value);
      return many ? to.AddDouble(&message, &field, value) : to.SetDouble(&message, &field, value);
    }
    default: break;
  }
  const std::int64_t value = unit == field::BYTES ? parse_bytes(text) : parse_integer(text);
  check_range(field, rules, static_cast<double>(value));
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_INT64)
    return many ? to.AddInt64(&message, &field, value) : to.SetInt64(&message, &field, value);
  many ? to.AddInt32(&message, &field, static_cast<int>(value))
       : to.SetInt32(&message, &field, static_cast<int>(value));
}

std::string text_of(const Document& value, const FieldDescriptor& field) {
  if (value.kind == Kind::kScalar) return value.text;
  const field::Form form = field.options().GetExtension(field::form);
  if (form == field::VERBATIM) return value.to_yaml();
  if (value.kind == Kind::kNull)
    throw value.error(fmt::format("`{}` has no value", field.name()), "give one, or leave the field out");
  if (form == field::TEXT) {
    throw value.error(
        fmt::format("`{}` takes one value, not a {}", field.name(), value.kind == Kind::kList ? "list" : "map"),
        "to try several values, use a sweep; put quotes round text with braces");
  }
  std::vector<std::string> parts;
  parts.reserve(value.items.size());
  for (const Document& item : value.items)
    parts.push_back((item.key.empty() ? "" : item.key + "=") + text_of(item, field));
  return join(parts, form == field::SIDES ? "x" : ",");
}

void read_one(const Document& value, Message& message, const FieldDescriptor& field, const FieldDescriptor& rules) {
  const auto& reflection = *message.GetReflection();
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) {
    return read_message(value, field.is_repeated() ? *reflection.AddMessage(&message, &field)
                                                   : *reflection.MutableMessage(&message, &field));
  }
  const bool is_verbatim = rules.options().GetExtension(field::form) == field::VERBATIM;
  placed_in(value, [&] { store(is_verbatim ? value.to_yaml() : text_of(value, field), message, field, rules); });
}

void read_field(const Document& value, Message& message, const FieldDescriptor& field) {
  if (field.is_map()) {
    if (value.kind != Kind::kMap)
      throw value.error(fmt::format("`{}` takes a map", field.name()), "write {name: value}");
    std::set<std::string> seen;
    for (const Document& item : value.items) {
      if (!seen.insert(item.key).second)
        throw item.error(fmt::format("{} is given twice", in_quotes(item.key)), "keep one");
      Message& entry = *message.GetReflection()->AddMessage(&message, &field);
      store(item.key, entry, *field.message_type()->map_key(), field);
      read_one(item, entry, *field.message_type()->map_value(), field);
    }
  } else if (field.is_repeated() && value.kind == Kind::kList) {
    for (const Document& item : value.items) read_one(item, message, field, field);
  } else if (field.is_repeated() && value.kind == Kind::kScalar) {
    Document item = value;
    for (const std::string_view part : split(value.text, ',')) {
      item.text = trim(part);
      read_one(item, message, field, field);
    }
  } else {
    read_one(value, message, field, field);
  }
}

bool is_one_message(const FieldDescriptor& field) { return field.message_type() != nullptr && !field.is_repeated(); }

void check_needed_within(const Message& message) {
  for (const FieldDescriptor* field : present_fields(message)) {
    if (!is_one_message(*field)) continue;
    const Message& part = message.GetReflection()->GetMessage(message, field);
    is_inlined(*field) ? check_needed_within(part) : within(field->name(), [&] { check_needed_fields(part); });
  }
}

void read_fields(const Document& document, Message& message, bool is_partial) {
  const Descriptor& type = *message.GetDescriptor();
  if (document.kind != Kind::kMap && document.kind != Kind::kNull) {
    if (!is_only_a_list(type))
      throw document.error("expected fields here, as in `name: value`", "the fields are " + join(keys_of(type)));
    return read_field(document, message, *type.field(0));
  }
  std::set<const FieldDescriptor*> seen;
  for (const Document& item : document.items) {
    const SourceLocation place = item.key_place.location();
    const auto path = path_to(type, item.key);
    if (path.empty()) {
      InputError error = unknown_key(type, item.key);
      error.locate(place);
      throw InputError(error);
    }
    const FieldDescriptor& field = *path.back();
    if (!seen.insert(&field).second)
      throw InputError(place, fmt::format("`{}` is given twice", field.name()), "keep one");
    Message* owner = &message;
    for (std::size_t i = 0; i + 1 < path.size(); ++i) owner = owner->GetReflection()->MutableMessage(owner, path[i]);
    if (const auto* choice = field.containing_oneof();
        choice != nullptr && owner->GetReflection()->HasOneof(*owner, choice)) {
      throw InputError(
          place,
          fmt::format("`{}` and `{}` cannot stand together",
                      owner->GetReflection()->GetOneofFieldDescriptor(*owner, choice)->name(), field.name()),
          "keep one; in a list of ops, begin each op with a dash");
    }
    if (field.options().GetExtension(field::not_empty) && item.kind != Kind::kScalar && item.items.empty()) {
      throw InputError(place, fmt::format("`{}` is empty", field.name()),
                       "list something, or leave the field out for its default");
    }
    const bool is_empty_list = item.kind == Kind::kNull && field.is_repeated();
    if (is_partial && is_one_message(field)) {
      read_fields(item, *owner->GetReflection()->MutableMessage(owner, &field), true);
    } else if (!is_empty_list) {
      read_field(item, *owner, field);
    }
  }
}

}  // namespace

std::vector<const FieldDescriptor*> typed_fields(const Descriptor& type) {
  std::vector<const FieldDescriptor*> fields;
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor* field = type.field(i);
    const auto own = is_inlined(*field) ? typed_fields(*field->message_type()) : std::vector{field};
    fields.insert(fields.end(), own.begin(), own.end());
  }
  return fields;
}

double largest_value(const FieldDescriptor& field, const google::protobuf::FieldOptions& rules) {
  if (rules.HasExtension(field::most)) return rules.GetExtension(field::most);
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_INT32) return std::numeric_limits<int>::max();
  return field.cpp_type() == FieldDescriptor::CPPTYPE_INT64 ? static_cast<double>(kLargestSize) : 1e100;
}

bool is_only_a_list(const Descriptor& type) { return type.field_count() == 1 && type.field(0)->is_repeated(); }

void read_message(const Document& document, Message& message) {
  read_fields(document, message, false);
  placed_in(document, [&] { check_needed(message); });
}

void read_partial_message(const Document& document, Message& message) { read_fields(document, message, true); }

// An inlined message's own needed fields are left to its owner, which may fill them in.
void check_needed_fields(const Message& message) {
  check_needed_within(message);
  check_needed(message);
}

std::string usual_path(const Descriptor& type, std::string_view path) {
  std::vector<std::string> parts;
  const Descriptor* within = &type;
  for (const std::string_view part : split(trim(path), '.')) {
    parts.emplace_back(part);
    if (within == nullptr || to_integer(part)) continue;
    const std::string key(part.substr(0, part.find('[')));
    const auto fields = path_to(*within, key);
    if (fields.empty()) throw unknown_key(*within, key);
    parts.back().replace(0, key.size(), fields.back()->name());
    within = fields.back()->is_map() ? nullptr : fields.back()->message_type();
  }
  return join(parts, ".");
}

void check_message(const Message& message) {
  const auto& reflection = *message.GetReflection();
  if (!reflection.GetUnknownFields(message).empty()) {
    throw InputError("", "the file has fields that this podsim does not know",
                     "it is damaged, is something else, or needs a newer podsim");
  }
  check_needed(message);
  for (const FieldDescriptor* field : present_fields(message)) {
    const auto type = field->cpp_type();
    const bool is_number = type == FieldDescriptor::CPPTYPE_INT32 || type == FieldDescriptor::CPPTYPE_INT64 ||
                           type == FieldDescriptor::CPPTYPE_DOUBLE;
    const int count = field->is_map() ? 0 : field->is_repeated() ? reflection.FieldSize(message, field) : 1;
    for (int i = 0; i < count; ++i) {
      try {
        if (is_number)
          check_range(*field, *field, parse_number(scalar_text(message, *field, field->is_repeated() ? i : -1)));
        if (type != FieldDescriptor::CPPTYPE_MESSAGE) continue;
        check_message(field->is_repeated() ? reflection.GetRepeatedMessage(message, field, i)
                                           : reflection.GetMessage(message, field));
      } catch (InputError& error) {
        error.nest_in(field->is_repeated() ? fmt::format("{}[{}]", field->name(), i) : std::string(field->name()));
        throw;
      }
    }
  }
}

}  // namespace podsim
