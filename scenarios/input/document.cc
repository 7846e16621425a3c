#include "scenarios/input/document.h"

#include <fmt/format.h>
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "analysis/text/json.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

using Kind = Document::Kind;

constexpr int kDeepestNesting = 100;
constexpr std::int64_t kMostAliasedValues = 1'000'000;

class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(const std::string& file, bool has_lines)
      : file_(std::make_shared<const std::string>(file)), has_lines_(has_lines) {
    root_.place = place(YAML::Mark());
  }

  Document take() { return std::move(root_); }
  Document::Place place(const YAML::Mark& mark) const {
    return {file_, has_lines_ ? std::max(mark.line, 0) + 1 : 0, std::max(mark.column, 0) + 1};
  }
  InputError too_deep(const YAML::Mark& mark) const {
    return {place(mark).location(), fmt::format("values nest past the limit of {} levels", kDeepestNesting),
            "check the brackets"};
  }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { add({{.place = place(mark)}, anchor}); }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& value) override {
    add({{.kind = Kind::kScalar, .text = value, .place = place(mark)}, anchor, 1 + std::ssize(value) / 64});
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Kind::kList, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Kind::kMap, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto target = anchored_.find(anchor);
    if (target == anchored_.end())
      throw InputError(place(mark).location(), "an alias stands inside its own anchor", "write the value out");
    if (std::ssize(open_) + target->second.depth > kDeepestNesting) throw too_deep(mark);
    if ((aliased_ += target->second.values) > kMostAliasedValues) {
      throw InputError(place(mark).location(),
                       fmt::format("aliases expand past the limit of {} values", format_count(kMostAliasedValues)),
                       "use `repeat` in place of nested aliases");
    }
    Built copy = target->second;
    copy.anchor = YAML::NullAnchor;
    add(std::move(copy));
  }

 private:
  struct Built {
    Document document;
    YAML::anchor_t anchor = YAML::NullAnchor;
    std::int64_t values = 1;
    int depth = 1;
    bool awaits_value = false;
  };

  void open(Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    if (std::ssize(open_) == kDeepestNesting) throw too_deep(mark);
    open_.push_back({{.kind = kind, .place = place(mark)}, anchor});
  }

  void close() {
    Built built = std::move(open_.back());
    open_.pop_back();
    if (built.document.kind == Kind::kMap) merge_keys(built.document);
    add(std::move(built));
  }

  // "<<: *defaults" brings in the keys that the map lacks.
  static void merge_keys(Document& map) {
    const auto merge =
        std::find_if(map.items.begin(), map.items.end(), [](const Document& item) { return item.key == "<<"; });
    if (merge == map.items.end()) return;
    const std::vector<Document> sources = merge->kind == Kind::kList ? merge->items : std::vector<Document>{*merge};
    map.items.erase(merge);
    for (const Document& source : sources) {
      if (source.kind != Kind::kMap)
        throw source.error("only maps can be merged", "write <<: *name, for the anchor of a map");
      for (const Document& item : source.items) {
        if (map.find(item.key) == nullptr) map.items.push_back(item);
      }
    }
  }

  void add(Built built) {
    if (built.anchor != YAML::NullAnchor) anchored_[built.anchor] = built;
    if (open_.empty()) {
      if (root_.kind != Kind::kNull && built.document.kind != Kind::kNull)
        throw built.document.error("a second document begins here", "keep one to a file");
      if (built.document.kind != Kind::kNull) root_ = std::move(built.document);
      return;
    }
    Built& parent = open_.back();
    std::vector<Document>& items = parent.document.items;
    parent.values += built.values;
    parent.depth = std::max(parent.depth, built.depth + 1);
    if (parent.document.kind == Kind::kList) return items.push_back(std::move(built.document));
    if (parent.awaits_value) {
      built.document.key = std::move(items.back().key);
      built.document.key_place = items.back().key_place;
      if (built.document.kind == Kind::kNull) built.document.place = built.document.key_place;
      items.back() = std::move(built.document);
    } else if (built.document.kind == Kind::kScalar) {
      items.push_back({.key = built.document.text, .key_place = built.document.place});
    } else {
      throw built.document.error("a key must be plain text",
                                 "put quotes round a value that holds braces, as in \"step-{devices}.hlo\"");
    }
    parent.awaits_value = !parent.awaits_value;
  }

  std::shared_ptr<const std::string> file_;
  bool has_lines_;
  Document root_;
  std::vector<Built> open_;
  std::map<YAML::anchor_t, Built> anchored_;
  std::int64_t aliased_ = 0;
};

Document parse(const std::string& text, const std::string& file, bool has_lines) {
  constexpr int kMostDocuments = 16;  // Of which all but one are empty. yaml-cpp can yield them without end.
  TreeBuilder builder(file, has_lines);
  std::istringstream stream(text);
  try {
    YAML::Parser parser(stream);
    for (int count = 0; parser.HandleNextDocument(builder); ++count) {
      if (count == kMostDocuments) throw YAML::ParserException(YAML::Mark(), "stray punctuation");
    }
  } catch (const YAML::DeepRecursion& error) {
    throw builder.too_deep(error.mark);
  } catch (const YAML::Exception& error) {
    throw InputError(builder.place(error.mark).location(), "this is not valid YAML: " + error.msg,
                     text.find('\t') != std::string::npos ? "indent with spaces, not tabs"
                     : text.find("\u00a0") != std::string::npos
                         ? "the text has no-break spaces; write plain ones"
                         : "check the indentation, brackets and quotes near here");
  }
  return builder.take();
}

// Takes "name", ".name" or "[3]" off the front of a field.
std::string_view take_part(std::string_view& field) {
  if (field.starts_with('.')) field.remove_prefix(1);
  const std::string_view part = field.substr(0, field.find_first_of(".[", 1));
  field.remove_prefix(part.size());
  return part;
}

std::optional<std::size_t> index_in(std::string_view part) {
  const auto index = to_integer(part.starts_with('[') && part.ends_with(']') ? part.substr(1, part.size() - 2) : part);
  return index && *index >= 0 ? std::optional<std::size_t>(*index) : std::nullopt;
}

}  // namespace

Document parse_document(const std::string& text, const std::string& file) { return parse(text, file, true); }
Document parse_argument(const std::string& text, const std::string& origin) { return parse(text, origin, false); }

const Document* Document::find(std::string_view name) const {
  if (kind != Kind::kMap) return nullptr;
  const std::string wanted = spelling_key(name);
  const auto found =
      std::find_if(items.begin(), items.end(), [&](const Document& item) { return spelling_key(item.key) == wanted; });
  return found == items.end() ? nullptr : &*found;
}

const Document& Document::nearest(std::string_view field) const {
  if (field.empty()) return *this;
  if (const Document* dotted = find(field.substr(field.starts_with('.') ? 1 : 0))) return *dotted;
  const std::string_view part = take_part(field);
  const auto index = index_in(part);
  if (kind == Kind::kList && index && *index < items.size()) return items[*index].nearest(field);
  if (kind != Kind::kList && index == 0U) return nearest(field);  // One item, written without its list.
  const Document* item = find(part);
  return item == nullptr ? *this : item->nearest(field);
}

void Document::set(std::string_view field, Document value) {
  if (std::count(field.begin(), field.end(), '.') > kDeepestNesting)
    throw value.error("the path is past the limit of nesting", "check it");
  const std::string_view part = take_part(field);
  const bool removes = value.kind == Kind::kNull;
  if (kind == Kind::kMap && part == "[0]" && !field.empty())
    return set(field, std::move(value));  // One item, without its list.
  if (removes && kind != Kind::kList && !part.starts_with('[') && kind != Kind::kScalar && find(part) == nullptr)
    return;
  Document* item = nullptr;
  if (kind == Kind::kList || part.starts_with('[')) {
    const auto index = index_in(part);
    if (kind != Kind::kList || !index || *index >= items.size()) {
      throw value.error(fmt::format("{} is no index into `{}`", in_quotes(part), key),
                        fmt::format("that list has {} items, from [0]", kind == Kind::kList ? items.size() : 0));
    }
    item = &items[*index];
  } else {
    if (kind == Kind::kScalar)
      throw value.error(fmt::format("`{}` is one value, and has no {}", key, in_quotes(part)), "set it as a whole");
    kind = Kind::kMap;
    const Document* known = find(part);
    if (known == nullptr)
      known = &items.emplace_back(Document{.key = std::string(part), .place = value.place, .key_place = value.place});
    item = &items[known - items.data()];
  }
  if (!field.empty()) return item->set(field, std::move(value));
  value.key = item->key;
  value.key_place = value.place;
  *item = std::move(value);
  if (removes) items.erase(items.begin() + (item - items.data()));
}

std::string yaml_scalar(const std::string& text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-+./= ").find(static_cast<char>(c)) != std::string_view::npos;
  };
  const bool needs_quotes = text.empty() || text != trim(text) || text == "-" || text.starts_with("- ") ||
                            text.starts_with("--") || lower_case(text) == "null" ||
                            !std::all_of(text.begin(), text.end(), is_plain);
  return needs_quotes ? json_string(text) : text;
}

std::string Document::to_yaml() const {
  if (kind == Kind::kNull) return "null";
  if (kind == Kind::kScalar) return yaml_scalar(text);
  std::vector<std::string> parts;
  parts.reserve(items.size());
  for (const Document& item : items)
    parts.push_back((kind == Kind::kMap ? yaml_scalar(item.key) + ": " : "") + item.to_yaml());
  return kind == Kind::kMap ? "{" + join(parts) + "}" : "[" + join(parts) + "]";
}

}  // namespace podsim
