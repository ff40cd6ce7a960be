#include <fmt/core.h>

#include "core/backend/checks/probe.h"
#include "core/base/support/text.h"

namespace gradwire::checks {
namespace {

constexpr std::size_t workers = 2;

void activations(Probe& probe, std::size_t n) {
    LayerOps& layers = probe.backend().layers();
    const Batch x = probe.floats(workers, n);
    const Batch y = probe.floats(workers, n);
    layers.relu(x, y, probe.floats(workers, n));
    layers.dropout(x, 0.3F, {{.seed = 4, .worker = 2}}, probe.floats(workers, n));
    layers.dropout(x, 0.3F, {{.worker = 2}, probe.holding<std::uint64_t>(workers, {7, 5})}, probe.floats(workers, n));
    layers.relu(x, {}, x);
    layers.relu_backward(x, y, y);
}

void biases(Probe& probe, std::size_t lines, std::size_t channels) {
    const auto mostly_positive = [](float value, std::size_t /*index*/) { return value + 0.5F; };
    const Batch values = probe.floats(workers, lines * channels, mostly_positive);
    probe.backend().layers().sum_columns(values, probe.floats(workers, channels));
    probe.backend().layers().spread_bias(probe.floats(workers, channels), values);
}

void reshaping(Probe& probe, std::size_t examples, const Extent& small, const Extent& large) {
    const Batch images = probe.floats(workers, examples * large.size());
    probe.backend().layers().transpose(images, large.positions(), large.channels, probe.floats(workers, images.length));
    const Batch cut = probe.floats(workers, examples * small.size());
    probe.backend().layers().reframe(images, large, small, cut);
    probe.backend().layers().reframe(cut, small, large, probe.floats(workers, images.length));
}

Backward backward_tensors(Probe& probe, Batch input, std::size_t weights, Batch output, std::size_t channels,
                          std::size_t workspace_bytes) {
    return {input,
            probe.floats(1, weights).repeated(workers),
            probe.floats(workers, output.length),
            probe.floats(workers, input.length),
            probe.floats(workers, weights),
            probe.floats(workers, channels),
            probe.workspace(workers, workspace_bytes)};
}

void convolution(Probe& probe, const Convolution& shape) {
    LayerOps& layers = probe.backend().layers();
    const Batch input = probe.floats(workers, shape.examples * shape.in.size());
    const Batch output = probe.floats(workers, shape.examples * shape.out.size());
    const Backward pass = backward_tensors(probe, input, shape.weight_count(), output, shape.out.channels,
                                           layers.prepare_convolution(shape));
    layers.convolve(shape, input, pass.weights, probe.floats(workers, shape.out.channels), output, pass.workspace);
    layers.convolve(shape, input, probe.floats(workers, shape.weight_count()), {}, probe.floats(workers, output.length),
                    pass.workspace);
    layers.convolve_backward(shape, pass);
    layers.convolve_backward(shape, {input,
                                     pass.weights,
                                     pass.output_gradient,
                                     {},
                                     probe.floats(workers, shape.weight_count()),
                                     {},
                                     pass.workspace});
}

void pooling(Probe& probe, std::size_t examples, const Pooling& shape) {
    const auto tied = [](float value, std::size_t /*index*/) { return std::round(2 * value); };
    const Batch input = probe.floats(workers, examples * shape.in.size(), tied);
    const Batch output = probe.floats(workers, examples * shape.out.size());
    probe.backend().layers().pool_backward(shape, input, output, probe.floats(workers, input.length));
    probe.backend().layers().pool(shape, input, output);
}

void normalization(Probe& probe, const Normalization& shape) {
    LayerOps& layers = probe.backend().layers();
    const auto off_centre = [](float value, std::size_t /*index*/) { return value + 3; };
    const Batch input = probe.floats(workers, shape.sets * shape.rows * shape.channels, off_centre);
    const Batch output = probe.floats(workers, input.length);
    const Batch statistics = probe.floats(workers, 2 * shape.sets * shape.channels);
    const Backward pass =
        backward_tensors(probe, input, shape.channels, output, shape.channels, shape.workspace_bytes());
    layers.moments(shape, input, statistics);
    layers.normalize(shape, input, statistics, pass.weights, probe.floats(workers, shape.channels), output);
    layers.normalize_backward(shape, statistics, pass);
    Backward in_place = backward_tensors(probe, input, shape.channels, output, shape.channels, shape.workspace_bytes());
    in_place.output_gradient = in_place.input_gradient;
    layers.normalize_backward(shape, statistics, in_place);
}

/// Each worker uses so many of 150 examples.
void batch_norm(Probe& probe, std::size_t channels, const std::vector<std::uint32_t>& sizes) {
    normalization(probe, {.rows = 600,
                          .channels = channels,
                          .groups = channels,
                          .padding = {probe.holding(workers, sizes), 4},
                          .running = probe.floats(workers, 2 * channels),
                          .momentum = 0.2F});
}

void add_convolution(std::vector<Check>& checks, const Convolution& c) {
    // The error of a float sum grows with its terms, whatever the size of the result.
    const double tolerance = std::max(1e-4, 2e-8 * static_cast<double>(c.examples * c.out.positions()));
    checks.push_back({"convolution",
                      fmt::format("{} of {} × {}, {} to {} channels, kernel {}", counted(c.examples, "image"),
                                  c.in.height, c.in.width, c.in.channels, c.out.channels, c.kernel),
                      tolerance, [=](Probe& p) { convolution(p, c); }});
}

void add_normalization(std::vector<Check>& checks, const Normalization& s) {
    checks.push_back({"normalization",
                      fmt::format("{} × {} × {} in {}", s.sets, s.rows, s.channels, counted(s.groups, "group")),
                      std::max(1e-4, 2e-8 * static_cast<double>(s.rows)), [=](Probe& p) { normalization(p, s); }});
}

}  // namespace

void add_layer_checks(std::vector<Check>& checks, Depth depth) {
    for (const std::size_t n : awkward_lengths(depth)) {
        const std::string size = counted(n, "value");
        checks.push_back({"relu, dropout", size, 0, [=](Probe& p) { activations(p, n); }});
        checks.push_back({"biases", size, 1e-4, [=](Probe& p) { biases(p, n, 1); }});
        checks.push_back(
            {"transpose, reframe", counted(n, "image"), 0, [=](Probe& p) { reshaping(p, n, {1, 1, 1}, {1, 3, 1}); }});
        checks.push_back(
            {"pooling", counted(n, "image"), 1e-6, [=](Probe& p) { pooling(p, n, {{1, 2, 1}, {1, 1, 1}, 1, 2, 1}); }});
        if (n != 0) {
            add_convolution(checks, {1, {1, n, 1}, {1, n, 1}, 3, 1, 1});
            add_normalization(checks, {1, n, 1, 1});
        }
    }
    for (const std::size_t channels : {6U, 33U}) {
        checks.push_back(
            {"biases", fmt::format("811 × {}", channels), 1e-5, [=](Probe& p) { biases(p, 811, channels); }});
    }
    checks.push_back({"transpose, reframe", "5 channels", 0, [](Probe& p) { reshaping(p, 2, {3, 4, 5}, {7, 8, 5}); }});
    for (const Convolution& c :
         {Convolution{3, {12, 11, 1}, {8, 7, 6}, 5, 1, 0}, Convolution{2, {8, 8, 6}, {4, 4, 16}, 5, 1, 0},
          Convolution{2, {7, 7, 16}, {4, 4, 32}, 3, 2, 1}, Convolution{2, {8, 8, 16}, {4, 4, 32}, 1, 2, 0},
          Convolution{71, {4, 5, 3}, {4, 5, 5}, 3, 1, 1}, Convolution{1, {2, 2, 17}, {2, 2, 9}, 3, 1, 1},
          Convolution{10, {12, 13, 2}, {12, 13, 3}, 3, 1, 1},
          // Few channels and several examples, with every padding and channels that fill no block.
          Convolution{10, {9, 12, 6}, {5, 8, 16}, 5, 1, 0}, Convolution{33, {6, 9, 1}, {6, 9, 6}, 5, 1, 2},
          Convolution{5, {1, 4, 7}, {5, 8, 11}, 5, 1, 4}, Convolution{4, {3, 6, 5}, {1, 4, 1}, 3, 1, 0},
          // Tiles of 2 × 2 outputs: whole and cut ones, with every padding, and more than are taken at once.
          Convolution{5, {7, 6, 16}, {7, 6, 32}, 3, 1, 1}, Convolution{2, {5, 4, 48}, {3, 2, 16}, 3, 1, 0},
          Convolution{1, {1, 2, 16}, {3, 4, 16}, 3, 1, 2}}) {
        add_convolution(checks, c);
    }
    if (depth == Depth::full) {  // More patches than a GPU unfolds at once.
        add_convolution(checks, {43, {32, 32, 8}, {32, 32, 1}, 5, 1, 2});
    }
    for (const bool average : {false, true}) {
        for (const Pooling& s :
             {Pooling{{5, 7, 6}, {2, 3, 6}, 2, 2, 2, average}, Pooling{{7, 7, 21}, {3, 3, 21}, 3, 3, 2, average},
              Pooling{{3, 4, 1}, {1, 1, 1}, 3, 4, 3, average},
              // Windows that tile the image.
              Pooling{{4, 6, 6}, {2, 3, 6}, 2, 2, 2, average}, Pooling{{6, 3, 21}, {2, 1, 21}, 3, 3, 3, average}}) {
            checks.push_back({"pooling",
                              fmt::format("{} of {} channels", average ? "average" : "maximum", s.in.channels), 1e-6,
                              [=](Probe& p) { pooling(p, 3, s); }});
        }
    }
    for (const Normalization& s :
         {Normalization{1, 1001, 21, 21}, Normalization{1, 300, 70, 70}, Normalization{3, 125, 6, 2},
          Normalization{2, 7, 3, 3}, Normalization{4, 1, 333, 1}}) {
        add_normalization(checks, s);
    }
    checks.push_back({"normalization", "padded batches", 1e-4, [](Probe& p) {
                          batch_norm(p, 35, {3, 150});
                          batch_norm(p, 6, {0, 77});
                      }});
}

}  // namespace gradwire::checks
