#include "core/round/tables/parameter.h"

#include <algorithm>

#include "core/backend/row_formulas.h"

namespace gradwire {
namespace {

Batch as_floats(Rows<std::byte> bytes) {
    return {reinterpret_cast<float*>(bytes.data), bytes.count, bytes.length / sizeof(float),
            bytes.stride / sizeof(float)};
}

}  // namespace

Parameter::Parameter(const std::string& name, const Shape& shape, const RowOptimizer& optimizer, RunMemory& memory,
                     Site site, std::size_t most_rows)
    : backend_(memory.backend()),
      site_(site),
      scaled_below_(optimizer.scales_small_squares() ? formulas::least_normal_half : 0) {
    const auto add = [&](Array::Role role, const std::string& ending, const Shape& sides, bool is_half) {
        const std::size_t row_bytes =
            saturating_product(element_count({sides.begin() + 1, sides.end()}), is_half ? 2 : 4);
        Array array{role, name + ending, sides, is_half, memory.joined<std::byte>(sides.front(), row_bytes, site)};
        memory.keep(array.name, array.rows, site);
        if (site == Site::host) {
            array.pinned_stage = memory.joined<std::byte>(most_rows, row_bytes, Site::pinned);
            array.device_stage = memory.joined<std::byte>(most_rows, row_bytes);
        }
        arrays_.push_back(std::move(array));
    };
    // The endings are PyTorch's names for this state.
    add(Array::Role::values, "", shape, false);
    if (optimizer.rule() == RowRule::adam) {
        add(Array::Role::mean, ".exp_avg", shape, optimizer.has_half_state());
        add(Array::Role::square, ".exp_avg_sq", shape, optimizer.has_half_state());
    } else if (optimizer.rule() == RowRule::adagrad) {
        add(Array::Role::square, ".sum", shape, optimizer.has_half_state());
    }
    if (optimizer.counts_steps_per_row()) {
        add(Array::Role::steps, ".step", {shape.front()}, false);
    }
    if (site == Site::host) {
        staged_ids_ = memory.joined<std::uint32_t>(1, most_rows, Site::pinned);
    }
}

std::size_t Parameter::row_bytes() const {
    return sum_of(arrays_, [](const Array& array) { return array.rows.length; });
}

Batch Parameter::flat() const { return as_floats(arrays_.front().rows).flat(); }

std::span<const std::uint32_t> Parameter::fetch(Indices rows) {
    const std::span ids(staged_ids_.data, rows.length);
    backend_.start_download(reinterpret_cast<const std::byte*>(rows.data), std::as_writable_bytes(ids));
    backend_.finish_copies();  // Earlier uploads have then left the stages too.
    return ids;
}

void Parameter::stage(const Array& array, std::span<const std::uint32_t> rows, std::byte* to) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
        std::copy_n(array.rows[rows[i]], array.rows.length, array.pinned_stage[i]);
    }
    backend_.start_upload({array.pinned_stage.data, rows.size() * array.rows.length}, to);
}

void Parameter::read(Indices rows, Batch into) {
    if (site_ != Site::host) {
        backend_.embeddings().sum_segments({as_floats(arrays_.front().rows), Segments::each_of(rows)},
                                           into.rows(0, rows.length));
        return;
    }
    for (std::size_t first = 0; first < rows.length; first += staged_ids_.length) {
        const Indices part = rows.columns(first, std::min(staged_ids_.length, rows.length - first));
        stage(arrays_.front(), fetch(part), reinterpret_cast<std::byte*>(into[first]));
    }
}

void Parameter::attach(RowStep& step, Rows<std::byte> Array::* buffer) const {
    for (const Array& array : arrays_) {
        if (array.role == Array::Role::values || array.role == Array::Role::steps) {
            (array.role == Array::Role::values ? step.table : step.steps) = as_floats(array.*buffer);
        } else {
            (array.role == Array::Role::mean ? step.mean : step.square) = array.*buffer;
        }
    }
}

void Parameter::step(RowStep step) {
    if (site_ == Site::host) {
        step_staged(step);
    } else {
        attach(step, &Array::rows);
        backend_.embeddings().step_rows(step);
    }
}

void Parameter::step_staged(RowStep step) {
    const std::span<const std::uint32_t> rows = fetch(std::exchange(step.rows, {}));
    for (const Array& array : arrays_) {
        stage(array, rows, array.device_stage.data);
    }
    attach(step, &Array::device_stage);
    backend_.embeddings().step_rows(step);
    for (const Array& array : arrays_) {
        backend_.start_download(array.device_stage.data, {array.pinned_stage.data, rows.size() * array.rows.length});
    }
    backend_.finish_copies();  // Until then, the stages still hold the rows from before the step.
    for (const Array& array : arrays_) {
        for (std::size_t i = 0; i < rows.size(); ++i) {
            std::copy_n(array.pinned_stage[i], array.rows.length, array.rows[rows[i]]);
        }
    }
}

void Parameter::load(const Array& array, std::size_t first, std::span<const float> values) {
    if (!array.is_half) {
        backend_.write(site_, std::as_bytes(values), array.rows.data + (first * sizeof(float)));
        return;
    }
    std::vector<std::uint16_t> halves(values.size());
    std::ranges::transform(values, halves.begin(), [&](float value) {
        return array.role == Array::Role::square ? formulas::square_to_half(value, scaled_below_)
                                                 : formulas::to_float16(value);
    });
    backend_.write(site_, std::as_bytes(std::span(halves)), array.rows.data + (first * sizeof(std::uint16_t)));
}

void Parameter::save(const Array& array, std::size_t first, std::span<float> values) const {
    if (!array.is_half) {
        backend_.read(site_, array.rows.data + (first * sizeof(float)), std::as_writable_bytes(values));
        return;
    }
    std::vector<std::uint16_t> halves(values.size());
    backend_.read(site_, array.rows.data + (first * sizeof(std::uint16_t)), std::as_writable_bytes(std::span(halves)));
    std::ranges::transform(halves, values.begin(),
                           array.role == Array::Role::square ? formulas::square_from_half : formulas::from_float16);
}

}  // namespace gradwire
