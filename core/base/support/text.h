#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace gradwire {

std::string lower_case(std::string_view text);

std::string join(const std::vector<std::string>& parts, std::string_view separator);

/// "a", "a or b", "a, b or c".
std::string alternatives(const std::vector<std::string>& parts, std::string_view conjunction = "or");

/// The candidate with the fewest edits from `word`; empty if there is none.
std::string nearest(std::string_view word, const std::vector<std::string>& candidates);

/// "1 run", "2 runs".
std::string counted(std::size_t count, std::string_view noun);

/// Three significant digits in decimal units: "1.25 GB".
std::string bytes_text(double bytes);

/// "850 ms", "12.3 s", "4.5 min", "2.1 h".
std::string seconds_text(double seconds);

/// "[200, 784]".
std::string shape_text(const std::vector<std::size_t>& shape);

/// The text with control characters as spaces, so that a user's name cannot break a line or steer a terminal.
std::string one_line(std::string_view text);

/// The columns that UTF-8 text takes in a terminal.
std::size_t text_width(std::string_view text);

}  // namespace gradwire
