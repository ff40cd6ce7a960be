#pragma once

#include "core/backend/run_memory.h"
#include "core/base/support/tensor.h"
#include "core/methods/optimizers/row_optimizer.h"

namespace gradwire {

/// A table or another tensor with its optimizer's state, wherever they lie. The shards of a table are rows of this one
/// block, so nothing about it depends on the number of workers.
///
/// Operations reach device and pinned memory directly. Rows in ordinary host memory are staged: the host collects
/// them in a pinned buffer, which is copied to the device and, after a step, back.
class Parameter {
public:
    /// The values, or one of the arrays that the optimizer keeps.
    struct Array {
        enum class Role : std::uint8_t { values, mean, square, steps };

        Role role;
        std::string name;
        Shape shape;
        bool is_half;
        Rows<std::byte> rows;
        Rows<std::byte> pinned_stage;
        Rows<std::byte> device_stage;
    };

    /// The first side of `shape` counts its rows. At most `most_rows` are stepped at once, unless all are.
    Parameter(const std::string& name, const Shape& shape, const RowOptimizer& optimizer, RunMemory& memory,
              Site site = Site::device, std::size_t most_rows = 0);

    [[nodiscard]] std::size_t rows() const { return arrays_.front().rows.count; }
    [[nodiscard]] std::size_t length() const { return arrays_.front().rows.length / sizeof(float); }
    [[nodiscard]] Site site() const { return site_; }
    /// Of one row with its state.
    [[nodiscard]] std::size_t row_bytes() const;
    /// All values in one row. Not for the host site.
    [[nodiscard]] Batch flat() const;

    /// `into` has no gaps between its rows.
    void read(Indices rows, Batch into);
    /// Adds its own buffers to the step.
    void step(RowStep step);

    /// The values come first.
    [[nodiscard]] const std::vector<Array>& arrays() const { return arrays_; }
    /// An array's values from flat index `first` on, as float32.
    void load(const Array& array, std::size_t first, std::span<const float> values);
    void save(const Array& array, std::size_t first, std::span<float> values) const;

private:
    /// Brings the ids to the host, where they stay until the next call.
    std::span<const std::uint32_t> fetch(Indices rows);
    void stage(const Array& array, std::span<const std::uint32_t> rows, std::byte* to);
    void step_staged(RowStep step);
    void attach(RowStep& step, Rows<std::byte> Array::* buffer) const;

    Backend& backend_;
    Site site_;
    float scaled_below_;  // As in formulas::square_to_half().
    std::vector<Array> arrays_;
    Rows<std::uint32_t> staged_ids_;
};

}  // namespace gradwire
