#include "core/data/formats/text_file.h"

#include <fmt/core.h>
#include <utf8proc.h>
#include <zlib.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <memory>

#include "core/base/support/text.h"

namespace gradwire {
namespace {

/// Nothing if the bytes are not UTF-8.
std::optional<std::string> unicode_mapped(std::string_view bytes, int options) {
    utf8proc_uint8_t* mapped = nullptr;
    // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): the library's options are bits.
    const auto flags = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | options);
    const utf8proc_ssize_t length = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(bytes.data()),
                                                 static_cast<utf8proc_ssize_t>(bytes.size()), &mapped, flags);
    const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(mapped, std::free);
    if (length < 0) {
        return std::nullopt;
    }
    return std::string(reinterpret_cast<const char*>(mapped), static_cast<std::size_t>(length));
}

}  // namespace

std::string read_unpacked(const Path& path, std::size_t enough) {
    const InputFile file(path);
    const auto check_size = [&](std::size_t bytes) {
        if (bytes > most_text_bytes) {
            file.refuse(fmt::format("it holds more than {}, which is the limit. Keep a part of the data.",
                                    bytes_text(most_text_bytes)));
        }
    };
    check_size(file.size());
    const std::unique_ptr<gzFile_s, int (*)(gzFile)> stream(gzopen(path.c_str(), "rb"), gzclose);
    if (!stream) {
        file.refuse("cannot be opened.");
    }
    constexpr unsigned block = 1U << 16U;
    std::string bytes;
    bytes.reserve(std::min(file.size(), enough) + (2 * std::size_t{block}));
    for (int got = 1; got > 0 && bytes.size() <= enough;) {
        const std::size_t before = bytes.size();
        bytes.resize(before + block);
        got = gzread(stream.get(), &bytes[before], block);
        bytes.resize(before + static_cast<std::size_t>(std::max(got, 0)));
    }
    int problem = Z_OK;
    gzerror(stream.get(), &problem);
    if (problem != Z_OK) {
        file.refuse("its compressed data is damaged or cut short. Get the file again.");
    }
    check_size(bytes.size());
    return bytes;
}

Path without_gz(Path path) { return ending_of(path) == ".gz" ? path.replace_extension() : path; }

bool is_also_unpacked(const Path& file) { return ending_of(file) == ".gz" && is_there(without_gz(file)); }

std::string read_text_file(const Path& path) {
    const std::string bytes = read_unpacked(path);
    std::string text;
    text.reserve(bytes.size() + 1);
    for (std::string_view rest = bytes; !rest.empty(); text += '\n') {
        std::string_view line = take_line(rest);
        line.remove_suffix(line.ends_with('\r') ? 1 : 0);
        // Mapping would leave such a line as it is, and take longer than parsing it.
        if (std::ranges::all_of(line, [](unsigned char byte) { return byte != 0 && byte != '\r' && byte < 0x80; })) {
            text += line;
            continue;
        }
        const std::optional<std::string> mapped = unicode_mapped(line, UTF8PROC_NLF2LF | UTF8PROC_IGNORE);
        if (!mapped || line.find('\0') != std::string_view::npos) {
            throw InputError(line_place(path, static_cast<std::size_t>(std::ranges::count(text, '\n')) + 1),
                             fmt::format("this line {}. Unpack the file if it is an archive, or save it as UTF-8 text "
                                         "(in a spreadsheet, \"CSV UTF-8\").",
                                         mapped ? "has a NUL byte, so it is not plain text" : "is not UTF-8 text"));
        }
        text += *mapped;
    }
    return text;
}

std::string_view take_line(std::string_view& text) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    return line;
}

std::string_view stripped(std::string_view text, std::string_view blanks) {
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::string case_folded(std::string_view text) {
    return unicode_mapped(text, UTF8PROC_CASEFOLD | UTF8PROC_COMPAT).value_or(std::string(text));
}

std::string excerpt(std::string_view text) {
    std::size_t length = std::min<std::size_t>(text.size(), 60);
    while (length > 0 && length < text.size() && (text[length] & 0xC0) == 0x80) {  // Inside a character.
        --length;
    }
    return fmt::format("\"{}{}\"", one_line(text.substr(0, length)), length < text.size() ? "…" : "");
}

std::string first_few(std::vector<std::string> names) {
    const std::size_t count = names.size();
    names.resize(std::min<std::size_t>(count, 5));
    return join(names, ", ") + (count > names.size() ? fmt::format(" and {} more", count - names.size()) : "");
}

Place line_place(const Path& path, std::size_t line) { return {fmt::format("{}:{}", path.string(), line)}; }

std::optional<double> parse_decimal(std::string_view text) {
    text.remove_prefix(text.starts_with('+') && !text.starts_with("+-") ? 1 : 0);
    double number = HUGE_VAL;
    const auto [rest, problem] = std::from_chars(text.begin(), text.end(), number);
    if (problem == std::errc::invalid_argument || rest != text.end()) {
        return std::nullopt;
    }
    const bool underflows = problem == std::errc::result_out_of_range && text.find('-', 1) != std::string_view::npos;
    return underflows ? 0 : number;
}

bool fits_float32(double number) { return std::abs(number) <= std::numeric_limits<float>::max(); }

}  // namespace gradwire
