#include "core/data/formats/npy.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <utility>

#include "core/backend/backend.h"
#include "core/base/support/text.h"

namespace gradwire {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t longest_header = 65535;

/// What follows `'key':` in the header, a Python dictionary.
std::string_view field(const ByteSource& file, std::string_view header, const std::string& key) {
    const std::size_t colon = header.find(':', header.find('\'' + key + '\''));
    const std::size_t start = colon == std::string_view::npos ? colon : header.find_first_not_of(' ', colon + 1);
    if (start == std::string_view::npos) {
        file.refuse("its header has no " + key + ". Write the file with numpy.save.");
    }
    return header.substr(start);
}

Shape parse_shape(const ByteSource& file, std::string_view text) {
    Shape shape;
    for (text.remove_prefix(1); !text.starts_with(')');) {
        if (text.starts_with(' ') || text.starts_with(',')) {
            text.remove_prefix(1);
            continue;
        }
        const auto [rest, problem] = std::from_chars(text.begin(), text.end(), shape.emplace_back());
        if (problem != std::errc{}) {
            file.refuse("the shape in its header is damaged. Write the file with numpy.save.");
        }
        text = {rest, text.end()};
        text.remove_prefix(text.starts_with('L') ? 1 : 0);  // As Python 2 wrote long integers.
    }
    return shape;
}

/// Conversions go through a buffer of this many values.
constexpr std::size_t values_at_once = 1U << 16U;

}  // namespace

NpyReader::NpyReader(const Path& path, Holding holding) : NpyReader(std::make_unique<InputFile>(path), holding) {}

NpyReader::NpyReader(std::unique_ptr<ByteSource> source, Holding holding) : source_(std::move(source)) {
    const ByteSource& file = *source_;
    const std::string start = file.read_text(0, std::min<std::size_t>(file.size(), 12));
    if (start.size() < 12 || !start.starts_with(magic)) {
        refuse("this is not a .npy file. Write one array with numpy.save.");
    }
    const std::size_t length_bytes = start[magic.size()] == 1 ? 2 : 4;
    std::uint32_t header_length = 0;
    std::memcpy(&header_length, &start[8], length_bytes);
    if (header_length > longest_header) {
        refuse(fmt::format("its header claims {} bytes; the limit is {}.", header_length, longest_header));
    }
    const std::string header = file.read_text(8 + length_bytes, header_length);
    data_offset_ = 8 + length_bytes + header_length;
    parse_type(field(file, header, "descr"));
    if (holding == Holding::floats && !holds_floats()) {
        refuse(fmt::format(
            "its values have type {}, but must be float16, bfloat16, float32 or float64. Save array.astype('float32').",
            type_));
    }
    if (holding == Holding::integers && !holds_integers()) {
        refuse("its values must be integers, such as int32 or int64. Save array.astype('int64').");
    }
    shape_ = parse_shape(file, field(file, header, "shape"));
    is_fortran_ = !field(file, header, "fortran_order").starts_with("False") && shape_.size() > 1;
    if (value_bytes_ != 0 && element_count(shape_) > (file.size() - data_offset_) / value_bytes_) {
        refuse(fmt::format("its header claims shape {}, but only {} bytes of values follow. Was it copied whole?",
                           shape_text(shape_), file.size() - data_offset_));
    }
}

void NpyReader::parse_type(std::string_view text) {
    text = text.substr(0, std::min<std::size_t>(text.find(','), 40));
    type_ = one_line(text);
    if (std::uint32_t count = 0; text.size() > 4 && text[0] == '\'' &&
                                 std::from_chars(text.begin() + 3, text.end(), count).ptr == text.end() - 1) {
        is_big_endian_ = text[1] == '>';
        kind_ = text[2];
        value_bytes_ = std::size_t{count} * (kind_ == 'U' ? 4 : 1);
    }
}

/// NumPy has no bfloat16 of its own, and saves that of ml_dtypes and JAX as two opaque bytes.
bool NpyReader::holds_floats() const {
    return (kind_ == 'V' && value_bytes_ == 2) ||
           (kind_ == 'f' && (value_bytes_ == 2 || value_bytes_ == 4 || value_bytes_ == 8));
}

FloatType NpyReader::float_type() const {
    if (value_bytes_ == 2) {
        return kind_ == 'V' ? FloatType::bfloat16 : FloatType::float16;
    }
    return value_bytes_ == 4 ? FloatType::float32 : FloatType::float64;
}

bool NpyReader::holds_integers() const {
    return (kind_ == 'i' || kind_ == 'u' || kind_ == 'b') && std::has_single_bit(value_bytes_) && value_bytes_ <= 8;
}

void NpyReader::reorder() const {
    const std::size_t count = element_count(shape_);
    if (count * value_bytes_ > host_memory_bytes() / 2) {
        refuse(fmt::format(
            "its {} are in Fortran order, which must be rearranged in memory. Save numpy.ascontiguousarray(array).",
            bytes_text(static_cast<double>(count * value_bytes_))));
    }
    std::vector<std::byte> arranged(count * value_bytes_);
    Shape strides(shape_.size(), value_bytes_);
    for (std::size_t side = shape_.size() - 1; side > 0; --side) {
        strides[side - 1] = strides[side] * shape_[side];
    }
    Shape index(shape_.size());
    std::size_t place = 0;
    std::vector<std::byte> piece;
    for (std::size_t done = 0; done < count; done += values_at_once) {
        piece.resize(std::min(values_at_once, count - done) * value_bytes_);
        source_->read(data_offset_ + (done * value_bytes_), piece);
        for (std::size_t at = 0; at < piece.size(); at += value_bytes_) {
            std::memcpy(&arranged[place], &piece[at], value_bytes_);
            for (std::size_t side = 0; side < shape_.size(); ++side) {  // In the file, the first index runs fastest.
                place += strides[side];
                if (++index[side] < shape_[side]) {
                    break;
                }
                place -= std::exchange(index[side], 0) * strides[side];
            }
        }
    }
    in_c_order_ = std::move(arranged);
}

void NpyReader::read_bytes(std::size_t first, std::span<std::byte> into) const {
    if (is_fortran_ && !into.empty()) {
        if (in_c_order_.empty()) {
            reorder();
        }
        std::copy_n(&in_c_order_[first * value_bytes_], into.size(), into.begin());
    } else {
        source_->read(data_offset_ + (first * value_bytes_), into);
    }
    const std::size_t unit = kind_ == 'U' ? 4 : value_bytes_;
    for (std::size_t at = 0; is_big_endian_ && at < into.size(); at += unit) {
        std::ranges::reverse(into.subspan(at, unit));
    }
}

void NpyReader::for_each_integer(std::size_t first, auto& places, const auto& take) const {
    if (!holds_integers()) {
        refuse(fmt::format("its values have type {}, but must be numbers.", type_));
    }
    const std::size_t spare_bits = 64 - (8 * value_bytes_);
    std::vector<std::byte> stored;
    for (std::size_t done = 0; done < places.size();) {
        stored.resize(std::min(values_at_once, places.size() - done) * value_bytes_);
        read_bytes(first + done, stored);
        for (std::size_t at = 0; at < stored.size(); at += value_bytes_) {
            std::uint64_t bits = 0;
            std::memcpy(&bits, &stored[at], value_bytes_);
            auto& place = places[done++];
            kind_ == 'i' ? take(place, static_cast<std::int64_t>(bits << spare_bits) >> spare_bits) : take(place, bits);
        }
    }
}

void NpyReader::read(std::size_t first, std::span<float> into) const {
    if (holds_floats()) {
        read_floats([&](std::size_t done, std::span<std::byte> bytes) { read_bytes(first + done, bytes); },
                    float_type(), into);
    } else {
        for_each_integer(first, into, [](float& place, auto value) { place = static_cast<float>(value); });
    }
}

void NpyReader::read(std::size_t first, std::span<double> into) const {
    if (!holds_floats()) {
        for_each_integer(first, into, [](double& place, auto value) { place = static_cast<double>(value); });
    } else if (float_type() == FloatType::float64) {
        read_bytes(first, std::as_writable_bytes(into));
    } else {
        std::vector<float> piece;
        for (std::size_t done = 0; done < into.size(); done += values_at_once) {
            piece.resize(std::min(values_at_once, into.size() - done));
            read(first + done, piece);
            std::ranges::copy(piece, &into[done]);
        }
    }
}

std::vector<std::int64_t> NpyReader::integers() const {
    std::vector<std::int64_t> all(holds_integers() ? element_count(shape_) : 0);
    for_each_integer(0, all, [&](std::int64_t& place, auto value) {
        if (!std::in_range<std::int64_t>(value)) {
            refuse(fmt::format("its value at index {} is {}, which is too large.", &place - all.data(), value));
        }
        place = static_cast<std::int64_t>(value);
    });
    return all;
}

std::vector<std::string> NpyReader::texts() const {
    std::vector<std::string> all(element_count(shape_));
    if (holds_integers()) {
        for_each_integer(0, all, [](std::string& place, auto value) { place = std::to_string(value); });
        return all;
    }
    std::vector<std::int32_t> letters(all.empty() ? 0 : (value_bytes_ / 4) + 1);
    for (std::size_t i = 0; i < all.size(); ++i) {
        std::ranges::fill(letters, 0);  // The spare room ends a text that fills its place.
        read_bytes(i, std::as_writable_bytes(std::span(letters)).first(value_bytes_));
        if (kind_ == 'U') {
            const auto length = std::ranges::find(letters, 0) - letters.begin();
            if (!std::all_of(letters.begin(), letters.begin() + length, utf8proc_codepoint_valid)) {
                refuse(fmt::format("its text at index {} is not Unicode.", i));
            }
            utf8proc_reencode(letters.data(), length, {});
        }
        all[i] = reinterpret_cast<const char*>(letters.data());
    }
    return all;
}

std::string npy_header(const Shape& shape) {
    std::string text = fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}{}), }}",
                                   fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
    text.resize(round_up(10 + text.size() + 1, 64) - 10, ' ');
    text.back() = '\n';
    return std::string(magic) +
           std::string{1, 0, static_cast<char>(text.size() % 256), static_cast<char>(text.size() / 256)} + text;
}

}  // namespace gradwire
