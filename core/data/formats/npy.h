#pragma once

#include <optional>

#include "core/base/support/files.h"
#include "core/base/support/tensor.h"
#include "core/data/formats/float_type.h"

struct zip;

namespace gradwire {

/// A NumPy array, read piece by piece in C order. One in Fortran order is held in memory from its first read on.
class NpyReader {
public:
    /// Floats are float16, bfloat16, float32 or float64. `anything` refuses a type only when it is read.
    enum class Holding : std::uint8_t { floats, integers, anything };

    explicit NpyReader(const Path& path, Holding holding = Holding::floats);
    NpyReader(std::unique_ptr<ByteSource> source, Holding holding);

    [[nodiscard]] const Shape& shape() const { return shape_; }
    /// As the header has it: '<f4'.
    [[nodiscard]] const std::string& type() const { return type_; }
    [[nodiscard]] bool holds_floats() const;
    /// Only if it holds floats.
    [[nodiscard]] FloatType float_type() const;
    /// Truth values count as such.
    [[nodiscard]] bool holds_integers() const;
    [[nodiscard]] bool holds_bytes() const { return kind_ == 'u' && value_bytes_ == 1; }
    [[nodiscard]] bool holds_text() const { return (kind_ == 'U' || kind_ == 'S') && value_bytes_ != 0; }

    [[nodiscard]] std::size_t value_bytes() const { return value_bytes_; }
    /// Where its values begin, if they lie there little-endian and in C order.
    [[nodiscard]] std::optional<std::size_t> plain_offset() const {
        return is_big_endian_ || (is_fortran_ && shape_.size() > 1) ? std::nullopt : std::optional(data_offset_);
    }

    /// Whether more follows its values.
    [[nodiscard]] bool leaves_bytes() const {
        return value_bytes_ != 0 && data_offset_ + (element_count(shape_) * value_bytes_) < source_->size();
    }

    /// Floats or integers, from flat index `first` on.
    void read(std::size_t first, std::span<float> into) const;
    void read(std::size_t first, std::span<double> into) const;
    /// Refuses a uint64 that int64 cannot hold.
    [[nodiscard]] std::vector<std::int64_t> integers() const;
    /// In UTF-8. Integers are written out.
    [[nodiscard]] std::vector<std::string> texts() const;
    /// The values as they are stored, but little-endian.
    void read_bytes(std::size_t first, std::span<std::byte> into) const;
    [[noreturn]] void refuse(const std::string& cause) const { source_->refuse(cause); }

private:
    void parse_type(std::string_view text);
    /// Gives `take` each of the places with its value, as int64 or, if the type has no sign, as uint64.
    void for_each_integer(std::size_t first, auto& places, const auto& take) const;
    void reorder() const;

    std::unique_ptr<ByteSource> source_;
    Shape shape_;
    std::string type_;
    char kind_ = 0;
    std::size_t value_bytes_ = 0;  // 0 for a type that is not known.
    bool is_big_endian_ = false;
    bool is_fortran_ = false;
    std::size_t data_offset_ = 0;
    mutable std::vector<std::byte> in_c_order_;
};

/// What precedes the float32 values of a .npy file.
std::string npy_header(const Shape& shape);

// npz.cpp
/// What numpy.savez and numpy.savez_compressed write: a zip archive of .npy files.
class NpzFile {
public:
    explicit NpzFile(const Path& path);

    /// In the order written, without ".npy".
    [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
    /// Reading forward is fast; going back starts the array's unpacking again.
    [[nodiscard]] NpyReader open(const std::string& name) const;

private:
    Path path_;
    std::shared_ptr<zip> archive_;
    std::vector<std::string> names_;
};

}  // namespace gradwire
