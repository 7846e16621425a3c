#include "scenarios/input/field_reference.h"

#include <fmt/format.h>

#include <cctype>
#include <deque>
#include <map>
#include <set>

#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "engine/field.pb.h"
#include "models/stacks/stack.pb.h"
#include "scenarios/input/message_reader.h"
#include "scenarios/input/message_writer.h"
#include "scenarios/input/schema_comments.h"
#include "scenarios/scenario.pb.h"

namespace podsim {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;

constexpr const char* kReferenceIntroduction = R"(# Reference of fields

This page lists every field that a scenario can have. [Scenarios and commands](scenarios.md) explains how to write one.
`podsim schema --markdown -o docs/reference.md` makes the page from the comments in the `.proto` files, so change those.

Sizes, times and rates carry their units, as in `1 GiB`, `10 us` and `50 GB/s`. No number may be negative unless its row
says so. Where a field takes a list, a single value stands for a list of one. A chip file has the fields of
[`system.override`](#systemoverride), and a `base` that names the built-in chip whose figures stand where it gives none.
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
      case FieldDescriptor::CPPTYPE_BOOL: return "`true`, `false`";
      case FieldDescriptor::CPPTYPE_ENUM: {
        std::vector<std::string> names(field.enum_type()->value_count());
        for (int i = 0; i < std::ssize(names); ++i)
          names[i] = "`" + lower_case(field.enum_type()->value(i)->name()) + "`";
        return join(names);
      }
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
    if (field.options().GetExtension(field::needed)) return "required";
    if (!field.has_default_value()) return "";
    const auto& blank = *google::protobuf::MessageFactory::generated_factory()->GetPrototype(field.containing_type());
    return "`" + quantity_text(blank, field) + "`";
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

  void write(const Descriptor& type) {
    const std::string about = comments_.of(type);
    text_ += fmt::format("\n## {}\n\n{}| field | value | default | meaning |\n|---|---|---|---|\n",
                         places_.at(&type).title, about.empty() ? "" : about + "\n\n");
    const std::vector<const FieldDescriptor*> fields = typed_fields(type);
    for (const FieldDescriptor* field : fields) {
      text_ += fmt::format("| `{}` | {}{} | {} | {} |\n", field->name(),
                           field->is_map()        ? "map from names: "
                           : field->is_repeated() ? "list: "
                                                  : "",
                           value_type(value_of(*field), field->options()), default_of(*field), meaning_of(*field));
    }
    for (const FieldDescriptor* field : fields) {
      const Descriptor* inner = value_of(*field).message_type();
      if (inner != nullptr && places_.at(inner).field == field && written_.insert(inner).second) write(*inner);
    }
  }

  SchemaComments comments_;
  std::map<const Descriptor*, Place> places_;
  std::set<const Descriptor*> written_;
  std::string text_ = kReferenceIntroduction;
};

}  // namespace

std::string field_reference() {
  ReferenceWriter writer;
  writer.add_root(*Scenario::descriptor(), "A scenario", "");
  writer.add_root(*StackFile::descriptor(), "A stack file", "stack");
  return writer.text();
}

}  // namespace podsim
