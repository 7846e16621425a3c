// Writes a Document as YAML.

#include <yaml-cpp/emitter.h>

#include "analysis/text/utf8.h"
#include "scenarios/input/document.h"

namespace podsim {
namespace {

using Kind = Document::Kind;

constexpr std::size_t kLongestLine = 120;

void emit_text(const std::string& text, YAML::Emitter& out) {
  // The emitter would leave these plain. Commas and brackets are quoted in block style too, so that any text that is
  // written can stand inside a list.
  const bool marks_a_document = text.starts_with("---") || text.starts_with("...");
  if (marks_a_document || text.find_first_of("\r,?[]{}") != std::string::npos) out << YAML::DoubleQuoted;
  // A file is read with plain spaces in place of these.
  if (std::ranges::any_of(kNoBreakSpaces, [&](const char* space) { return text.find(space) != std::string::npos; }))
    out << YAML::DoubleQuoted << YAML::EscapeNonAscii;
  out << as_utf8(text);
}

// In flow style, apart from quotes.
std::size_t flow_width(const Document& document) {
  std::size_t width = document.text.size() + (document.key.empty() ? 0 : document.key.size() + 2);
  for (const Document& item : document.items) width += flow_width(item) + 2;
  return width;
}

// Block style is for the maps of the top levels, and for whatever is too long for a line.
bool suits_one_line(const Document& document, int depth) {
  const bool is_list = document.kind == Kind::kList;
  if (document.items.empty() || (is_list && document.items[0].items.empty())) return true;
  return (is_list || depth > 2) && 2 * depth + flow_width(document) < kLongestLine + 2;
}

void emit(const Document& document, bool on_one_line, int depth, YAML::Emitter& out) {
  if (document.kind == Kind::kScalar) return emit_text(document.text, out);
  if (document.kind == Kind::kNull) {
    out << YAML::LowerNull << YAML::Null;
    return;
  }
  const bool is_map = document.kind == Kind::kMap;
  on_one_line = on_one_line || suits_one_line(document, depth);
  out << (on_one_line ? YAML::Flow : YAML::Block) << (is_map ? YAML::BeginMap : YAML::BeginSeq);
  for (const Document& item : document.items) {
    if (is_map) emit_text(item.key, out);
    emit(item, on_one_line, depth + 1, out);
  }
  out << (is_map ? YAML::EndMap : YAML::EndSeq);
}

std::string emitted(const Document& document, bool on_one_line) {
  YAML::Emitter out;
  emit(document, on_one_line, 0, out);
  return out.c_str();
}

}  // namespace

std::string Document::to_yaml() const { return emitted(*this, true); }
std::string Document::to_block_yaml() const { return emitted(*this, false) + "\n"; }
std::string yaml_scalar(const std::string& text) { return Document::scalar(text).to_yaml(); }

}  // namespace podsim
