#include "core/models/metrics.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/base/support/error.h"
#include "core/base/support/text.h"

namespace gradwire {

std::span<const MetricInfo> known_metrics() {
    static constexpr auto all = std::to_array<MetricInfo>({
        {"round", "round", Unit::count, false, "Counts from 1. A column of the metrics view, not a row."},
        {"epoch", "epoch", Unit::plain, false, "Examples used so far, over the size of the training set."},
        {"tokens", "tokens seen", Unit::count, false, "That all workers have trained on so far, of a text."},
        {"train_loss", "training loss", Unit::plain, true,
         "The mean loss of the batches since the last evaluation. For an objective: its value at the current weights."},
        {"test_loss", "test loss", Unit::plain, true,
         "Mean cross-entropy on the test set, for a text in nats per token. For regression the mean squared error, and "
         "for ratings half of that."},
        {"test_perplexity", "test perplexity", Unit::plain, true, "e to the test loss, of a text."},
        {"test_accuracy", "test accuracy", Unit::fraction, false, "From 0 to 1."},
        {"validation_loss", "validation loss", Unit::plain, true, "With data.validation."},
        {"validation_perplexity", "validation perplexity", Unit::plain, true, "With data.validation."},
        {"validation_accuracy", "validation accuracy", Unit::fraction, false, "With data.validation."},
        {"test_mrr", "test MRR", Unit::plain, false, "The mean reciprocal of the filtered ranks of heads and tails."},
        {"test_hits_at_10", "test Hits@10", Unit::fraction, false, "The share of those ranks that are 10 or better."},
        {"test_rmse", "test RMSE", Unit::plain, false, "The root mean squared error of a regression or of ratings."},
        {"validation_mrr", "validation MRR", Unit::plain, false, "With validation triples."},
        {"validation_hits_at_10", "validation Hits@10", Unit::fraction, false, "With validation triples."},
        {"validation_rmse", "validation RMSE", Unit::plain, false, "With data.validation, or validation ratings."},
        {"distance_to_optimum", "distance to optimum", Unit::plain, true, "‖x − x*‖₂, for an objective."},
        {"suboptimality", "f(x) − f*", Unit::plain, true, R"(Of the model "convex", in double precision.)"},
        {"gradient_norm_squared", "squared gradient norm", Unit::plain, true, "‖∇f(x)‖², likewise."},
        {"smoothness", "smoothness", Unit::plain, false, "L of its f."},
        {"largest_smoothness", "largest smoothness", Unit::plain, false, "The largest of its workers' Lᵢ."},
        {"bits_per_worker", "bits per worker", Unit::count, true, "Its bytes_up in bits, over the workers."},
        {"consensus_distance", "consensus distance", Unit::plain, true,
         "The mean squared distance of the workers' weights from their mean, on a graph."},
        {"epsilon", "privacy loss ε", Unit::plain, false, "Of one client, for all rounds so far and privacy.delta."},
        {"noise_multiplier", "noise multiplier", Unit::plain, false,
         "z, as given or as solved from privacy.target_epsilon."},
        {"x1", "first weight", Unit::plain, false, "Of an objective with two weights."},
        {"x2", "second weight", Unit::plain, false, "Likewise."},
        {"bytes_up", "bytes up", Unit::bytes, true, "Sent by all machines so far, headers included."},
        {"bytes_down", "bytes down", Unit::bytes, true, "Received by all machines so far."},
        {"bytes_total", "bytes in total", Unit::bytes, true, "Each byte on a link between machines, counted once."},
        {"bytes_intra", "bytes inside machines", Unit::bytes, true,
         "Sent by workers to their machines, or through shared memory. Not part of the other counts."},
        {"recovery_error", "recovery error", Unit::plain, true,
         "‖applied − exact‖₂ / ‖exact‖₂ in this round, where exact is the mean of what the machines wanted to send, "
         "before error feedback."},
        {"accumulated_error", "accumulated error", Unit::plain, true,
         "The same for the sums over all rounds. Error feedback raises recovery_error and lowers this."},
        {"residual_norm", "residual norm", Unit::plain, true,
         "The root mean square over machines of ‖e‖₂; 0 without vanilla error feedback."},
        {"leakage", "leakage", Unit::plain, false,
         "The cosine between one sender's true update and what the server's decoder makes of its packets alone."},
        {"mask_condition", "condition of the mask", Unit::plain, true, "cond(A), with matrix masking."},
        {"clipped", "clipped values", Unit::plain, false,
         "Values beyond aggregation.bound so far, with secure aggregation."},
        {"reply_error", "reply error", Unit::plain, true,
         "‖decoded − change‖₂ / ‖change‖₂ of the server's change to the weights, in federated mode with two_way. "
         "In embedding mode, the same of the rows that workers pulled."},
        {"clients_reporting", "clients reporting", Unit::plain, false,
         "Whose reports the server used in this round, in federated mode."},
        {"dropouts", "dropouts", Unit::plain, false, "Sampled clients that never reported, so far."},
        {"late_clients", "late clients", Unit::plain, false, "Reports that missed the deadline, so far."},
        {"empty_rounds", "empty rounds", Unit::plain, false, "Rounds in which nobody reported, so far."},
        {"overrun_rounds", "overrun rounds", Unit::plain, false,
         "Rounds with more attackers than a robust rule's f, so far."},
        {"clipped_updates", "clipped updates", Unit::plain, false,
         "Updates beyond the radius of centered clipping, so far."},
        {"staleness", "staleness", Unit::plain, false,
         R"(The server's steps between a client's download and its update, with "fedbuff": the mean so far.)"},
        {"largest_staleness", "largest staleness", Unit::plain, false, "The most so far."},
        {"busiest_client", "busiest client's updates", Unit::plain, false,
         "Its share of all updates so far, over an even share."},
        {"rows_touched", "rows touched", Unit::plain, false, "Distinct rows of all tables, in this round."},
        {"shard_imbalance", "shard imbalance", Unit::plain, false,
         "The gradients that the busiest worker has received so far, over the mean."},
        {"underflows", "underflowed state entries", Unit::plain, false,
         "Squares that float16 state has turned into 0, so far."},
        {"bytes_to_device", "bytes to the device", Unit::bytes, true, "Of pinned and staged tables, so far, on a GPU."},
        {"bytes_to_host", "bytes to the host", Unit::bytes, true, "The same the other way."},
        {"modelled_bytes_to_device", "modelled bytes to the device", Unit::bytes, true,
         "What a GPU would count, on a CPU."},
        {"modelled_bytes_to_host", "modelled bytes to the host", Unit::bytes, true, "The same the other way."},
        {"memory_device", "device memory", Unit::bytes, true, "The run's buffers there, in embedding mode."},
        {"memory_pinned", "pinned memory", Unit::bytes, true,
         "Pinned tables and state, and the stages of host tables."},
        {"memory_host", "host memory", Unit::bytes, true, "Staged tables and state."},
        {"modelled_worker_memory", "modelled memory per worker", Unit::bytes, true,
         "What one real worker would hold of tables, state and dense gradients."},
        {"weight_norm", "weight norm", Unit::plain, false, "‖x‖₂ over all tensors."},
        {"learning_rate", "learning rate", Unit::plain, false, "In this round."},
        {"overflows", "overflows", Unit::plain, false,
         "Values that fp16 or bf16 made infinite. Stored only if there are any."},
        {"modelled_seconds", "modelled time", Unit::seconds, true,
         "The network model's time so far: the sum of the next four."},
        {"modelled_compute_seconds", "modelled compute time", Unit::seconds, true, "Forward and backward passes."},
        {"modelled_encode_seconds", "modelled encode time", Unit::seconds, true, "Encoding and error feedback."},
        {"modelled_wire_seconds", "modelled wire time", Unit::seconds, true,
         "Latency and transfer, less what overlaps with compute."},
        {"modelled_decode_seconds", "modelled decode time", Unit::seconds, true,
         "The server's work, and decoding its reply."},
        {"modelled_compute_share", "modelled compute share", Unit::fraction, false,
         "The share of the modelled time in which workers compute, in data-parallel mode."},
        {"wire_latencies", "latencies waited for", Unit::count, false,
         "The wire time, before any overlap, holds this many of network.latency."},
        {"wire_bytes", "bytes on the busiest link", Unit::bytes, true,
         "And these bytes at network.bandwidth. Both are missing where the time has no such form."},
        {"measured_seconds", "measured time", Unit::seconds, true,
         "With --distribute workers: what the rounds have taken on the real ranks, without evaluations and "
         "checkpoints."},
        {"measured_bytes", "bytes between ranks", Unit::bytes, true, "What those ranks have sent each other in them."},
        {"ranks", "ranks", Unit::count, false, "How many took part."},
        {"wall_seconds", "measured wall time", Unit::seconds, false,
         "What the simulation itself has taken so far. Runs side by side share the cores, so compare it with --threads "
         "1."},
    });
    return all;
}

const MetricInfo& metric_info(std::string_view name) {
    std::vector<std::string> names;
    for (const MetricInfo& metric : known_metrics()) {
        if (metric.name == lower_case(name)) {
            return metric;
        }
        names.emplace_back(metric.name);
    }
    const std::string of_test = "test_" + std::string(name);
    const std::string guess = std::ranges::count(names, of_test) != 0 ? of_test : nearest(name, names);
    throw InputError(fmt::format("{} is not a metric. Did you mean {}? `gradwire methods metrics` lists them.",
                                 one_line(name), guess));
}

std::string metric_text(const Metrics& metrics, const std::string& name) {
    return metrics.contains(name) ? metric_text(metrics.at(name), metric_info(name).unit) : "-";
}

std::string metric_text(double value, Unit unit) {
    switch (unit) {
        case Unit::fraction:
            return fmt::format("{:.2f}%", 100 * value);
        case Unit::bytes:
            return bytes_text(value);
        case Unit::seconds:
            return seconds_text(value);
        default:
            break;
    }
    if ((value == std::round(value) || std::abs(value) >= 99.95) && std::abs(value) < 1e7) {
        return fmt::format("{:.0f}", value);
    }
    return fmt::format("{:#.3g}", value);
}

}  // namespace gradwire
