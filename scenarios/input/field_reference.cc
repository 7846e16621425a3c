#include "scenarios/input/field_reference.h"

#include <fmt/format.h>

#include <cctype>
#include <deque>
#include <map>
#include <set>

#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "engine/field.pb.h"
#include "models/chips/chip.pb.h"
#include "models/stacks/stack.pb.h"
#include "scenarios/input/message_reader.h"
#include "scenarios/input/message_writer.h"
#include "scenarios/input/schema_comments.h"
#include "scenarios/scenario.pb.h"

namespace podsim {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::EnumDescriptor;
using google::protobuf::FieldDescriptor;

constexpr std::size_t kFewestRowsToReferTo = 3;
constexpr std::string_view kReferenceIntroduction = R"(# Reference of fields

This page lists every field that a scenario can have. [Scenarios and commands](scenarios.md) explains how to write one.
`podsim schema --markdown -o docs/reference.md` makes the page from the comments in the `.proto` files, so change those.

Sizes, times and rates carry their units, as in `1 GiB`, `10 us` and `50 GB/s`. No number may be negative unless its row
says so. Where a field takes a list, a single value stands for a list of one. A *dtype* is one of {}.
A chip file has the fields of [`system.override`](#systemoverride), and a `base` that names the chip that it starts from.
)";

const char* unit_noun(field::Unit unit) {
  switch (unit) {
    case field::BYTES: return "size";
    case field::SECONDS: return "time";
    case field::BYTES_PER_SECOND: return "bytes a second";
    case field::WATTS: return "power";
    case field::OPS_PER_SECOND: return "operations a second";
    default: return "frequency";
  }
}

std::string number_type(const FieldDescriptor& field, const google::protobuf::FieldOptions& rules) {
  const field::Unit unit = rules.GetExtension(field::unit);
  if (unit != field::PLAIN) return unit_noun(unit);
  const char* noun = field.cpp_type() == FieldDescriptor::CPPTYPE_DOUBLE ? "number" : "integer";
  const double least = rules.GetExtension(field::least);
  const bool is_positive = rules.GetExtension(field::positive);
  if (rules.HasExtension(field::most)) {
    return fmt::format("{}, {} to {}", noun, is_positive ? "above 0 and up" : exact_number(least),
                       exact_number(rules.GetExtension(field::most)));
  }
  if (least < 0) return fmt::format("{}, which may be negative", noun);
  return is_positive ? fmt::format("{} above 0", noun) : least > 0 ? fmt::format("{} from {}", noun, least) : noun;
}

std::string heading_anchor(const std::string& title) {
  std::string anchor = replace_all(lower_case(title), " ", "-");
  std::erase_if(anchor, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_' && c != '-'; });
  return anchor;
}

std::string value_names(const EnumDescriptor& type) {
  std::vector<std::string> names(type.value_count());
  for (int i = 0; i < std::ssize(names); ++i) names[i] = "`" + lower_case(type.value(i)->name()) + "`";
  return join(names);
}

class ReferenceWriter {
 public:
  // A type that is used in several places gets one table, under its shortest path.
  void add_root(const Descriptor& root, const std::string& title, const std::string& prefix) {
    places_[&root] = {title, prefix};
    for (std::deque<const Descriptor*> queue = {&root}; !queue.empty(); queue.pop_front()) {
      for (const FieldDescriptor* field : typed_fields(*queue.front())) {
        const Descriptor* inner = value_of(*field).message_type();
        const std::string path =
            join_fields(places_.at(queue.front()).path, field->name()) + (field->is_repeated() ? "[]" : "");
        if (inner != nullptr && places_.try_emplace(inner, Place{"`" + path + "`", path, field}).second)
          queue.push_back(inner);
      }
    }
    write(root);
  }

  const std::string& text() const { return text_; }

 private:
  struct Place {
    std::string title;
    std::string path;
    const FieldDescriptor* field = nullptr;
  };

  static const FieldDescriptor& value_of(const FieldDescriptor& field) {
    return *(field.is_map() ? field.message_type()->map_value() : &field);
  }

  std::string value_type(const FieldDescriptor& field, const google::protobuf::FieldOptions& rules) const {
    switch (field.cpp_type()) {
      case FieldDescriptor::CPPTYPE_MESSAGE:
        return fmt::format("[fields](#{})", heading_anchor(places_.at(field.message_type()).title));
      case FieldDescriptor::CPPTYPE_BOOL: return "boolean";
      case FieldDescriptor::CPPTYPE_ENUM:
        return field.enum_type() == DataType_descriptor() ? "dtype" : value_names(*field.enum_type());
      case FieldDescriptor::CPPTYPE_STRING: {
        const field::Form form = rules.GetExtension(field::form);
        return form == field::SIDES      ? "sides, as in `4x4x8`"
               : form == field::AXES     ? "axes, as in `fsdp=-1,tensor=4`"
               : form == field::VERBATIM ? "any value"
                                         : "text";
      }
      default: return number_type(field, rules);
    }
  }

  static std::string default_of(const FieldDescriptor& field) {
    if (field.options().GetExtension(field::needed)) return "; required";
    if (!field.has_default_value()) return "";
    const auto& blank = *google::protobuf::MessageFactory::generated_factory()->GetPrototype(field.containing_type());
    return "; default `" + quantity_text(blank, field) + "`";
  }

  std::string meaning_of(const FieldDescriptor& field) const {
    std::string meaning = comments_.of(field);
    for (int i = 0; field.enum_type() != nullptr && i < field.enum_type()->value_count(); ++i) {
      const auto& value = *field.enum_type()->value(i);
      if (const std::string own = comments_.of(value); !own.empty())
        meaning += fmt::format("{}`{}`: {}", meaning.empty() ? "" : "<br>", lower_case(value.name()), own);
    }
    return replace_all(meaning, "|", "\\|");
  }

  std::string row_of(const FieldDescriptor& field) const {
    const char* const many = field.is_map() ? "map from names: " : field.is_repeated() ? "list: " : "";
    return fmt::format("| `{}` | {}{}{} | {} |\n", field.name(), many, value_type(value_of(field), field.options()),
                       default_of(field), meaning_of(field));
  }

  // Several fields that an earlier table has too are only named.
  void write_fields(const Descriptor& type, const std::vector<const FieldDescriptor*>& fields) {
    std::map<std::string, std::vector<std::string>> names_in;  // By the title of the first table that has them.
    for (const FieldDescriptor* field : fields) {
      const auto [first, is_new] = table_of_row_.try_emplace(row_of(*field), places_.at(&type).title);
      if (!is_new) names_in[first->second].push_back("`" + field->name() + "`");
    }
    std::erase_if(names_in, [](const auto& table) { return table.second.size() < kFewestRowsToReferTo; });
    for (const auto& [title, names] : names_in)
      text_ += fmt::format("\nThese fields are as in [{}](#{}): {}.\n", title, heading_anchor(title), join(names));
    std::string rows;
    for (const FieldDescriptor* field : fields) {
      if (const std::string row = row_of(*field); !names_in.contains(table_of_row_.at(row))) rows += row;
    }
    if (!rows.empty()) text_ += "\n| field | value | meaning |\n|---|---|---|\n" + rows;
  }

  void write(const Descriptor& type) {
    const std::string about = comments_.of(type);
    text_ += fmt::format("\n## {}\n{}", places_.at(&type).title, about.empty() ? "" : "\n" + about + "\n");
    const std::vector<const FieldDescriptor*> fields = typed_fields(type);
    write_fields(type, fields);
    for (const FieldDescriptor* field : fields) {
      const Descriptor* inner = value_of(*field).message_type();
      if (inner != nullptr && places_.at(inner).field == field && written_.insert(inner).second) write(*inner);
    }
  }

  SchemaComments comments_;
  std::map<const Descriptor*, Place> places_;
  std::set<const Descriptor*> written_;
  std::map<std::string, std::string> table_of_row_;
  std::string text_;
};

}  // namespace

std::string field_reference() {
  ReferenceWriter writer;
  writer.add_root(*Scenario::descriptor(), "A scenario", "");
  writer.add_root(*StackFile::descriptor(), "A stack file", "stack");
  return fmt::format(kReferenceIntroduction, value_names(*DataType_descriptor())) + writer.text();
}

}  // namespace podsim
