#include "analysis/text/utf8.h"

#include <utf8.h>

#include <iterator>

namespace podsim {

std::string as_utf8(std::string bytes) {
  if (utf8::is_valid(bytes.begin(), bytes.end())) return bytes;
  std::string text;
  for (const unsigned char c : bytes) utf8::append(c, std::back_inserter(text));
  return text;
}

std::string from_utf16(std::string_view bytes, std::endian order) {
  const std::size_t high = order == std::endian::big ? 0 : 1;
  std::u16string units(bytes.size() / 2, 0);
  for (std::size_t i = 0; i < units.size(); ++i)
    units[i] =
        static_cast<unsigned char>(bytes[2 * i + high]) << 8 | static_cast<unsigned char>(bytes[2 * i + 1 - high]);
  while (!units.empty() && units.back() >> 10 == 0xd800 >> 10) units.pop_back();  // The file ends within a character.
  std::string text;
  utf8::unchecked::utf16to8(units.begin(), units.end(), std::back_inserter(text));
  return utf8::replace_invalid(text);
}

}  // namespace podsim
