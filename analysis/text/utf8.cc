#include "analysis/text/utf8.h"

namespace podsim {
namespace {

bool is_utf8(std::string_view bytes) {
  int awaited = 0;
  for (const unsigned char c : bytes) {
    if (c < 0x80 && awaited == 0) continue;
    if ((awaited > 0) != (c >> 6 == 2) || c > 0xf4) return false;
    awaited = awaited > 0 ? awaited - 1 : c >= 0xf0 ? 3 : c >= 0xe0 ? 2 : 1;
  }
  return awaited == 0;
}

}  // namespace

void append_utf8(std::string& text, char32_t code) {
  const int tail = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(tail == 0 ? code : (0xff80 >> tail) | (code >> (6 * tail)));
  for (int i = tail - 1; i >= 0; --i) text += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3f));
}

std::string as_utf8(std::string bytes) {
  if (is_utf8(bytes)) return bytes;
  std::string text;
  for (const unsigned char c : bytes) append_utf8(text, c);
  return text;
}

}  // namespace podsim
