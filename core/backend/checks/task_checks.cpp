#include <fmt/core.h>

#include <numeric>

#include "core/backend/checks/probe.h"
#include "core/base/support/text.h"

namespace gradwire::checks {
namespace {

/// Of two rows of `n`, the first counts a third and the second nothing.
Padding mostly_padding(Probe& probe, std::size_t n) {
    return {probe.holding<std::uint32_t>(2, {static_cast<std::uint32_t>(ceil_div(n, 3)), 0})};
}

void batches(Probe& probe, std::size_t batch, const Extent& extent, const Augmentation& augmentation) {
    constexpr std::size_t examples = 23;

    std::vector<std::uint8_t> pixels(examples * extent.size());
    std::vector<std::uint32_t> order(examples);
    std::vector<std::int32_t> labels(examples);
    std::iota(pixels.begin(), pixels.end(), 0);
    std::iota(order.rbegin(), order.rend(), 0);
    std::iota(labels.begin(), labels.end(), 0);
    const Draw draw{
        probe.holding(1, order), probe.holding<std::uint32_t>(1, {0, 8, 16, 23}), 5, {.seed = 1, .worker = 1}};
    const Images images{extent, probe.holding(1, pixels), probe.holding(1, labels),
                        probe.floats(1, 2 * extent.channels)};
    const Rows<std::uint32_t> chosen = probe.filled<std::uint32_t>(2, batch, 0);
    const Batch values = probe.floats(2, batch * extent.size());
    probe.backend().tasks().draw_examples(draw, chosen);
    probe.backend().tasks().load_images(images, chosen, augmentation, values, probe.filled<std::int32_t>(2, batch, 0));

    Draw of_clients = draw;
    of_clients.owners = probe.holding<std::uint32_t>(1, {1, 2, 0});
    of_clients.first_epoch = 3;
    const Rows<std::uint32_t> theirs = probe.filled<std::uint32_t>(2, batch, 0);
    probe.backend().tasks().draw_examples(of_clients, theirs);
    Draw padded = draw;
    padded.share_begin = probe.holding<std::uint32_t>(1, {0, 8, 23, 23});
    padded.batches = mostly_padding(probe, batch);
    probe.backend().tasks().draw_examples(padded, probe.filled<std::uint32_t>(2, batch, 9));
    if (extent.size() < 1000) {
        Augmentation seeded = augmentation;
        seeded.random.seeds = probe.holding<std::uint64_t>(2, {7, 5});
        const Images floats{extent, {}, images.labels, images.scaling, probe.floats(1, pixels.size())};
        probe.backend().tasks().load_images(floats, theirs, seeded, probe.floats(2, values.length),
                                            probe.filled<std::int32_t>(2, batch, 0));
    }
}

void losses(Probe& probe, std::size_t examples, std::size_t classes) {
    // Some scores would overflow exp(), and some examples have a tie for the best.
    const auto spread = [classes](float value, std::size_t index) {
        const std::size_t example = index / classes;
        return example % 3 == 2 ? std::round(value) : value * (example % 3 == 0 ? 200.0F : 3.0F);
    };
    const Batch logits = probe.floats(2, examples * classes, spread);
    std::vector<std::int32_t> truth(2 * examples);
    for (std::size_t i = 0; i < truth.size(); ++i) {
        truth[i] = static_cast<std::int32_t>(i / 2 % classes);
    }
    const Rows<std::int32_t> labels = probe.holding(2, truth);
    const Rows<double> totals = probe.filled<double>(2, 2, 1);
    probe.backend().tasks().cross_entropy(logits, labels, labels.length + 1, probe.floats(2, logits.length), totals,
                                          {});
    probe.backend().tasks().cross_entropy(logits, labels, labels.length, {}, totals, {});
    probe.backend().tasks().cross_entropy(logits, labels, labels.length, probe.floats(2, logits.length), totals,
                                          mostly_padding(probe, examples));
}

void squared_errors(Probe& probe, std::size_t n) {
    const Batch outputs = probe.floats(2, n);
    const Rows<double> totals = probe.filled<double>(2, 2, 1);
    probe.backend().tasks().squared_error(outputs, probe.floats(2, n), probe.floats(2, n), totals, {});
    probe.backend().tasks().squared_error(outputs, probe.floats(2, n), probe.floats(2, n), totals,
                                          mostly_padding(probe, n));
    probe.backend().tasks().squared_error(outputs, probe.floats(2, n), {}, totals, {});
}

void penalties(Probe& probe, std::size_t n) {
    for (const Penalty penalty : {Penalty::half_square, Penalty::magnitude, Penalty::softplus}) {
        const Batch values = probe.floats(2, n);
        const Batch offsets = probe.floats(2, n);
        const std::size_t equal = std::min<std::size_t>(n, 1);
        probe.backend().vectors().copy(values.columns(0, equal), offsets.columns(0, equal));
        probe.backend().tasks().penalize(penalty, values, offsets, probe.filled<double>(2, 1, 4), {});
    }
    probe.backend().tasks().penalize(Penalty::softplus, probe.floats(2, n), probe.floats(2, n),
                                     probe.filled<double>(2, 1, 4), mostly_padding(probe, n));
}

}  // namespace

void add_task_checks(std::vector<Check>& checks, Depth depth) {
    const std::string loading = "draw_examples, load_images";
    for (const std::size_t n : awkward_lengths(depth)) {
        if (n > 5000) {
            checks.push_back({loading, fmt::format("images of {} pixels", n), 1e-6,
                              [=](Probe& p) { batches(p, 2, {1, n, 1}, {}); }});
            // Their exponentials are added in float32.
            checks.push_back({"cross_entropy", fmt::format("{} classes", n), 2e-4, [=](Probe& p) { losses(p, 1, n); }});
        } else {
            checks.push_back({loading, counted(n, "image"), 1e-6, [=](Probe& p) { batches(p, n, {7, 5, 1}, {}); }});
        }
        if (n != 0 && n <= 5000) {
            checks.push_back({"cross_entropy", counted(n, "example"), 1e-6, [=](Probe& p) { losses(p, n, 7); }});
        }
        checks.push_back({"squared_error", counted(n, "example"), 1e-6, [=](Probe& p) { squared_errors(p, n); }});
        checks.push_back({"penalize", counted(n, "value"), 1e-6, [=](Probe& p) { penalties(p, n); }});
    }
    checks.push_back({"cross_entropy", "71 classes", 1e-6, [](Probe& p) { losses(p, 150, 71); }});
    checks.push_back({loading, "rows of a table", 1e-6, [](Probe& p) { batches(p, 9, {1, 1, 33}, {}); }});
    checks.push_back({loading, "augmented images", 1e-6,
                      [](Probe& p) { batches(p, 9, {4, 6, 3}, {5, true, {{.seed = 2, .worker = 3}}}); }});
}

}  // namespace gradwire::checks
