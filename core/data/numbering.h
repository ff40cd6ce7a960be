#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gradwire {

/// Numbers the things that some texts name, in sorted order, which is numerical if all are numbers.
///
/// Spellings that differ only in letter case or a final full stop name one thing, and so do "1", "+1" and "1.0". Case
/// counts where it carries meaning: among codes of one or two letters, and where it changes inside a word, as in
/// "AaBb".
struct Numbering {
    enum class Numbers : std::uint8_t { by_value, as_written };

    /// The first `deciding` texts alone show whether case counts, and which spelling is the usual one.
    explicit Numbering(std::span<const std::string_view> texts, std::size_t deciding = SIZE_MAX,
                       Numbers equal = Numbers::by_value);
    explicit Numbering(const std::vector<std::string>& texts, std::size_t deciding = SIZE_MAX,
                       Numbers equal = Numbers::by_value);

    /// Says which spellings were joined, and which were not. `things` are "classes", or "categories of column 3".
    void note_spellings(std::string_view things, std::vector<std::string>& notes) const;

    std::vector<std::int32_t> numbers;  ///< Per text.
    std::vector<std::string> names;     ///< Per number: its most common spelling.

private:
    std::vector<std::string> joined_;  ///< Two examples, or none.
    std::vector<std::string> kept_apart_;
};

}  // namespace gradwire
