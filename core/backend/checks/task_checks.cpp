#include <numeric>

#include "core/backend/checks/probe.h"

namespace gradwire::checks {
namespace {

void batches(Probe& probe, const Extent& extent, const Augmentation& augmentation) {
    constexpr std::size_t examples = 23;
    constexpr std::size_t batch = 9;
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
}

void losses(Probe& probe) {
    const auto spread = [](float value, std::size_t index) { return value * (index < 14 ? 200.0F : 3.0F); };
    const Batch logits = probe.floats(2, 28, spread);
    const Rows<std::int32_t> labels = probe.holding<std::int32_t>(2, {0, 6, 3, 3, 1, 2, 5, 4});
    const Rows<double> totals = probe.filled<double>(2, 2, 1);
    probe.backend().tasks().cross_entropy(logits, labels, probe.floats(2, 28), totals);
    probe.backend().tasks().cross_entropy(logits, labels, {}, totals);
    for (const Penalty penalty : {Penalty::half_square, Penalty::magnitude}) {
        const Batch values = probe.floats(2, 33);
        const Batch offsets = probe.floats(2, 33);
        probe.backend().vectors().copy(values.columns(0, 1), offsets.columns(0, 1));
        probe.backend().tasks().penalize(penalty, values, offsets, probe.filled<double>(2, 1, 4));
    }
}

}  // namespace

void add_task_checks(std::vector<Check>& checks) {
    checks.push_back({"batches of plain images", 1e-6, [](Probe& probe) { batches(probe, {7, 5, 1}, {}); }});
    checks.push_back({"batches of augmented images", 1e-6,
                      [](Probe& probe) { batches(probe, {4, 6, 3}, {5, true, {.seed = 2, .worker = 3}}); }});
    checks.push_back({"cross_entropy and penalize", 1e-6, losses});
}

}  // namespace gradwire::checks
