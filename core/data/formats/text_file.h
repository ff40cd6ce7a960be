#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/support/files.h"

namespace gradwire {

/// Of a text file, unpacked.
inline constexpr std::size_t most_text_bytes = 500'000'000;

/// A file's bytes, unpacked if it is gzipped. Stops once it has more than `enough`.
std::string read_unpacked(const Path& path, std::size_t enough = most_text_bytes);

/// "a.csv.gz" as "a.csv".
Path without_gz(Path path);

/// Whether a gzipped file lies beside its unpacked form, so that a folder's reader must skip it.
bool is_also_unpacked(const Path& file);

/// A UTF-8 file, gzipped or not, in composed form (NFC) and without invisible marks such as a BOM. Every line ends in
/// '\n'.
std::string read_text_file(const Path& path);

/// Removes the first line from `text`, and returns it without its end.
std::string_view take_line(std::string_view& text);

/// Without any of the `blanks` at either end.
std::string_view stripped(std::string_view text, std::string_view blanks);

/// The same for all texts that differ only in letter case or character width.
std::string case_folded(std::string_view text);

/// The start of a user's text in quotes, fit for a message.
std::string excerpt(std::string_view text);

/// "a, b, c, d, e and 3 more".
std::string first_few(std::vector<std::string> names);

/// "FILE:LINE".
Place line_place(const Path& path, std::size_t line);

/// The number that the whole text spells, such as "+1", ".5" or "2e-3". One that no double holds is infinite.
std::optional<double> parse_decimal(std::string_view text);

/// False for NaN too.
bool fits_float32(double number);

}  // namespace gradwire
