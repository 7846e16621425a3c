// A body is MLIR bytecode in base 64: https://mlir.llvm.org/docs/BytecodeFormat. Only its strings and its attributes
// are read.
#include "models/workloads/hlo/module/mosaic_body.h"

#include <algorithm>
#include <bit>
#include <map>

namespace podsim::hlo {
namespace {

struct MalformedBytecode {};

std::string from_base64(std::string_view text) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  unsigned pending = 0;
  unsigned bits = 0;
  for (const char letter : text) {
    const std::size_t digit = kDigits.find(letter);
    if (digit == std::string_view::npos) continue;
    pending = (pending << 6U) | static_cast<unsigned>(digit);
    bits += 6;
    if (bits < 8) continue;
    bits -= 8;
    bytes.push_back(static_cast<char>(pending >> bits));
  }
  return bytes;
}

struct BytecodeCursor {
  std::string_view rest;

  std::string_view take(std::uint64_t length) {
    if (length > rest.size()) throw MalformedBytecode();
    const std::string_view taken = rest.substr(0, length);
    rest.remove_prefix(length);
    return taken;
  }

  std::uint8_t byte() { return static_cast<std::uint8_t>(take(1).front()); }

  // The first byte's trailing zeros count the bytes that follow.
  std::uint64_t number() {
    const std::uint8_t first = byte();
    const auto more = static_cast<unsigned>(std::countr_zero(first));
    std::uint64_t high = 0;
    for (unsigned i = 0; i < more; ++i) high |= std::uint64_t{byte()} << (8 * i);
    return first == 0 ? high : (high << (7 - more)) | (std::uint64_t{first} >> (more + 1));
  }
};

class Bytecode {
 public:
  explicit Bytecode(std::string_view bytes) {
    constexpr unsigned kStrings = 0;
    constexpr unsigned kAttributes = 2;
    constexpr unsigned kSizesOfAttributes = 3;
    constexpr unsigned kIsAligned = 0x80;
    BytecodeCursor file{bytes};
    if (file.take(4) != "ML\xefR") throw MalformedBytecode();
    file.number();                        // The version.
    file.take(file.rest.find('\0') + 1);  // The producer.
    std::map<unsigned, BytecodeCursor> sections;
    while (!file.rest.empty()) {
      const unsigned id = file.byte();
      const std::uint64_t length = file.number();
      const std::uint64_t alignment = (id & kIsAligned) != 0 ? std::max<std::uint64_t>(1, file.number()) : 1;
      while ((bytes.size() - file.rest.size()) % alignment != 0) file.byte();
      sections[id & ~kIsAligned] = {file.take(length)};
    }
    read_strings(sections[kStrings]);
    read_attributes(sections[kSizesOfAttributes], sections[kAttributes]);
  }

  bool has_string(std::string_view text) const { return std::ranges::find(strings_, text) != strings_.end(); }

  // The strings that any dictionary has under this key.
  std::vector<std::string_view> values_of(std::string_view key) const {
    constexpr std::uint64_t kDictionary = 1;
    std::vector<std::string_view> values;
    for (BytecodeCursor attribute : attributes_) {
      if (attribute.rest.empty() || attribute.number() != kDictionary) continue;
      for (std::uint64_t left = attribute.number(); left > 0; --left) {
        const bool is_wanted = string_of(attribute.number()) == key;
        const std::uint64_t value = attribute.number();
        if (is_wanted) values.push_back(string_of(value));
      }
    }
    return values;
  }

 private:
  // Their lengths come first, from the last string's to the first's, and count a closing zero.
  void read_strings(BytecodeCursor section) {
    std::vector<std::uint64_t> lengths;
    for (std::uint64_t left = section.number(); left > 0; --left) lengths.push_back(section.number());
    std::ranges::reverse(lengths);
    for (const std::uint64_t length : lengths) strings_.push_back(section.take(length).substr(0, length - 1));
  }

  // They come in groups by dialect. One that is written as text is kept empty.
  void read_attributes(BytecodeCursor sizes, BytecodeCursor data) {
    const std::uint64_t count = sizes.number();
    sizes.number();  // Of types.
    while (attributes_.size() < count) {
      sizes.number();  // The dialect.
      for (std::uint64_t left = sizes.number(); left > 0; --left) {
        const std::uint64_t size_and_is_binary = sizes.number();
        const std::string_view attribute = data.take(size_and_is_binary / 2);
        attributes_.push_back({size_and_is_binary % 2 == 1 ? attribute : std::string_view()});
      }
    }
  }

  std::string_view string_of(std::uint64_t index) const {
    constexpr std::uint64_t kString = 2;
    if (index >= attributes_.size()) throw MalformedBytecode();
    BytecodeCursor attribute = attributes_[index];
    if (attribute.number() != kString) throw MalformedBytecode();
    const std::uint64_t string = attribute.number();
    if (string >= strings_.size()) throw MalformedBytecode();
    return strings_[string];
  }

  std::vector<std::string_view> strings_;
  std::vector<BytecodeCursor> attributes_;
};

}  // namespace

std::optional<MosaicBody> read_mosaic_body(const Instruction& call) {
  const std::string bytes = from_base64(nested_value(call.attributes["backend_config"], "body"));
  if (bytes.empty()) return std::nullopt;
  try {
    const Bytecode code(bytes);
    MosaicBody body{.has_iota = code.has_string("tpu.iota")};
    for (const std::string_view symbol : code.values_of("sym_name")) {
      // The others are the index maps of its blocks.
      if (symbol != "main" && !symbol.starts_with("transform_")) body.function = symbol;
    }
    return body;
  } catch (const MalformedBytecode&) {
    return std::nullopt;
  }
}

}  // namespace podsim::hlo
