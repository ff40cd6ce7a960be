#include "core/doctor/round_checks.h"

#include "core/experiment/experiment.h"
#include "core/training/pipeline.h"

namespace gradwire {
namespace {

void rounds(checks::Probe& probe, const std::vector<std::string>& assignments) {
    constexpr std::size_t workers = 4;
    constexpr std::size_t round_count = 7;
    const Experiment experiment = parse_experiment("optimizer.schedule.warmup = 5", "doctor.toml", assignments);
    const std::vector<Tensor> tensors{{"matrix", {70, 67}, 0}, {"bias", {33}, std::size_t{70} * 67}};
    Backend& backend = probe.backend();
    RunMemory memory(backend);
    Pipeline pipeline(experiment.setups.front().settings, {tensors, workers, round_count}, 1, memory);
    for (std::uint32_t round = 1; round <= round_count; ++round) {
        pipeline.train(round, round == round_count, [&](Group group, Batch gradients) {
            backend.vectors().copy(pipeline.weights().repeated(group.count), gradients);
            backend.vectors().add_normal(gradients, 1,
                                         {1, Purpose::check, round, static_cast<std::uint32_t>(group.first)});
        });
    }
    probe.holding(1, backend.download(pipeline.weights()));
    const Metrics metrics = pipeline.metrics(round_count, 0, {});
    probe.holding<double>(1, {metrics.at("recovery_error"), metrics.at("accumulated_error")});
    probe.holding<std::uint64_t>(1, {static_cast<std::uint64_t>(metrics.at("bytes_total"))});
}

}  // namespace

std::vector<checks::Check> round_checks() {
    std::vector<checks::Check> all;
    for (const auto& [name, compressor] : methods_of(compressors)) {
        const std::string choice = "compression.compressor=" + name;
        const std::string operation = "rounds with " + name;
        std::vector<std::string> sgd{choice, "optimizer={learning_rate=0.1, momentum=0.9, momentum_at='worker'}"};
        if (name != "none") {
            sgd.emplace_back("compression.error_feedback=vanilla");
        }
        const std::vector<std::string> adam{choice, "optimizer={name='adam', learning_rate=0.1, epsilon=0.1}",
                                            "network={topology='ring', workers_per_node=2}"};
        all.push_back({operation, "SGD and a server", 1e-4, [=](checks::Probe& probe) { rounds(probe, sgd); }});
        all.push_back({operation, "Adam and a ring", 1e-4, [=](checks::Probe& probe) { rounds(probe, adam); }});
    }
    return all;
}

}  // namespace gradwire
