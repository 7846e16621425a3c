// Reads YAML and JSON into a Document.

#include <fmt/format.h>
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "engine/base/quantity.h"
#include "scenarios/input/document.h"

namespace podsim {
namespace {

using Kind = Document::Kind;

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
    return {place(mark).location(), fmt::format("values nest past the limit of {} levels", Document::kDeepestNesting),
            "check the brackets"};
  }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { add({{.place = place(mark)}, anchor}); }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& value) override {
    add({Document::scalar(value, place(mark)), anchor, 1 + std::ssize(value) / 64});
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
    if (std::ssize(open_) + target->second.depth > Document::kDeepestNesting) throw too_deep(mark);
    if ((aliased_ += target->second.values) > kMostAliasedValues) {
      throw InputError(place(mark).location(),
                       fmt::format("aliases expand past the limit of {} values", format_count(kMostAliasedValues)),
                       "use `repeat` in place of nested aliases");
    }
    Built copy = target->second;
    copy.anchor = YAML::NullAnchor;
    add(std::move(copy));
  }

  void open(Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    if (std::ssize(open_) == Document::kDeepestNesting) throw too_deep(mark);
    open_.push_back({{.kind = kind, .place = place(mark)}, anchor});
  }

  void close() {
    Built built = std::move(open_.back());
    open_.pop_back();
    if (built.document.kind == Kind::kMap) merge_keys(built.document);
    add(std::move(built));
  }

 private:
  struct Built {
    Document document;
    YAML::anchor_t anchor = YAML::NullAnchor;
    std::int64_t values = 1;
    int depth = 1;
    bool awaits_value = false;
  };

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

// Hands JSON to a TreeBuilder, which needs the place of each value. The parser reports none, so it is found from how
// far the parser has read.
class JsonEvents final : public nlohmann::json::json_sax_t {
 public:
  JsonEvents(const std::string& text, TreeBuilder& builder) : text_(text), stream_(text), builder_(builder) {}

  // False if the text is not JSON. The parser would take a zero byte for the end.
  bool parse() { return nlohmann::json::sax_parse(stream_, this) && text_.find('\0') == std::string_view::npos; }

  bool null() override {
    builder_.OnNull(next_token(), YAML::NullAnchor);
    return true;
  }
  bool boolean(bool /*value*/) override { return as_written(); }
  bool number_integer(number_integer_t /*value*/) override { return as_written(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return as_written(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return as_written(); }
  bool string(string_t& value) override { return scalar(next_token(), value); }
  bool key(string_t& name) override { return string(name); }
  bool start_object(std::size_t /*size*/) override { return open(Kind::kMap); }
  bool start_array(std::size_t /*size*/) override { return open(Kind::kList); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    return false;
  }

 private:
  // Where the token that was just read begins: after the last one, past blanks and separators.
  YAML::Mark next_token() {
    const std::size_t start = std::min(text_.find_first_not_of(" \t\r\n,:", read_), text_.size());
    for (; mark_.pos < static_cast<int>(start); ++mark_.pos) {
      const bool ends_line = text_[mark_.pos] == '\n';
      mark_.line += ends_line ? 1 : 0;
      mark_.column = ends_line ? 0 : mark_.column + 1;
    }
    catch_up();
    return mark_;
  }
  void catch_up() { read_ = stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in); }

  bool scalar(const YAML::Mark& mark, const std::string& value) {
    builder_.OnScalar(mark, "", YAML::NullAnchor, value);
    return true;
  }
  bool as_written() {
    const YAML::Mark mark = next_token();
    const std::string_view rest = text_.substr(mark.pos);
    return scalar(mark, std::string(rest.substr(0, rest.find_first_of(" \t\r\n,]}"))));
  }
  bool open(Kind kind) {
    builder_.open(kind, next_token(), YAML::NullAnchor);
    return true;
  }
  bool close() {
    catch_up();
    builder_.close();
    return true;
  }

  std::string_view text_;
  std::istringstream stream_;
  TreeBuilder& builder_;
  std::size_t read_ = 0;
  YAML::Mark mark_;
};

Document parse_yaml(const std::string& text, const std::string& file, bool has_lines) {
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
    const bool is_json = file.ends_with(".json");
    throw InputError(builder.place(error.mark).location(),
                     fmt::format("this is not valid {}: {}", is_json ? "JSON" : "YAML", error.msg),
                     is_json ? "check the commas, brackets and quotes near here; JSON has no comments"
                     : text.find('\t') != std::string::npos ? "indent with spaces, not tabs"
                                                            : "check the indentation, brackets and quotes near here");
  }
  return builder.take();
}

// yaml-cpp refuses some JSON, such as a character that is escaped as a surrogate pair.
Document parse(const std::string& text, const std::string& file, bool has_lines) {
  TreeBuilder builder(file, has_lines);
  return JsonEvents(text, builder).parse() ? builder.take() : parse_yaml(text, file, has_lines);
}

}  // namespace

Document parse_document(const std::string& text, const std::string& file) {
  constexpr std::size_t kLargest = std::size_t{32} << 20;  // Its values take up to 100 times their size in memory.
  if (text.size() > kLargest) {
    throw InputError(SourceLocation{file}, "this file passes the limit of 32 MiB for YAML and JSON",
                     "use `repeat`, a table of flows, or a program in the binary form, which may have 2 GiB");
  }
  return parse(text, file, true);
}

Document parse_stored_scenario(const std::string& text) { return parse(text, "", true); }
Document parse_argument(const std::string& text, const std::string& origin) { return parse(text, origin, false); }

Document parse_list_argument(const std::string& text, const std::string& origin) {
  return parse_argument(text.starts_with('[') ? text : "[" + text + "]", origin);
}

}  // namespace podsim
