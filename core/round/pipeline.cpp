#include "core/round/pipeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/base/support/text.h"

namespace gradwire {

Pipeline::Pipeline(const Settings& settings, const Size& size, std::uint64_t seed, RunMemory& memory, Courier& courier)
    : backend_(memory.backend()),
      network_(settings, size.workers),
      schedule_(settings, size.rounds),
      rescales_residual_(settings.flag("compression.rescale_residual")),
      final_decay_(settings.is("optimizer.weight_decay_mode", "coupled") ? 0
                                                                         : settings.single("optimizer.weight_decay")),
      weights_(memory.state("weights", 1, total_length(size.tensors))),
      weight_squares_(memory.scratch<double>(1, 1)),
      exchange_(settings, size.tensors, network_, size.workers, seed, memory, courier, size.gradients),
      meter_(exchange_, memory),
      optimizer_(RegisteredOptimizer::factory(settings.text("optimizer.name"))(settings.section("optimizer"), memory,
                                                                               weights_.length)) {
    notes_ = setting_notes(settings, size.tensors, size.rounds, exchange_.is_lossless());
}

float Pipeline::carry(std::size_t round) const {
    return round == 1 || !rescales_residual_ ? 1
                                             : static_cast<float>(schedule_.rate(round - 1) / schedule_.rate(round));
}

void Pipeline::step(std::size_t round, bool keep, LocalWork local_work) {
    const Descent descent{exchange_.aggregate(), weights_, static_cast<float>(schedule_.rate(round)), final_decay_};
    exchange_.run({weights_, carry(round), keep, optimizer_->step_for(descent, round)}, local_work);
}

void Pipeline::train(std::size_t round, bool measured, LocalWork local_work) {
    exchange_.before_round(round);
    const auto whole_round = [&] {
        meter_.before_round(carry(round));
        step(round, measured || meter_.needs_wanted(measured), local_work);
        if (measured) {
            exchange_.collect();
        }
        meter_.after_round(measured);
        if (measured && exchange_.courier().leads()) {
            exchange_.measure_leakage();
        }
    };
    if (exchange_.waits()) {
        whole_round();
    } else {
        backend_.run_round(whole_round);
    }
}

double Pipeline::replay(std::size_t round) {
    exchange_.before_round(round);
    meter_.before_round(carry(round));
    backend_.synchronize();
    const Stopwatch stopwatch;
    step(round, true, [](Group /*workers*/, Batch /*gradients*/) {});
    backend_.synchronize();
    const double seconds = stopwatch.seconds();
    meter_.after_round(true);
    exchange_.measure_leakage();
    return seconds;
}

Metrics Pipeline::metrics(std::size_t round, double flops_per_round, const PhaseSeconds& timed,
                          FunctionRef<void(Traffic&, Load&)> add_more) {
    Traffic traffic = exchange_.traffic();
    Load load = exchange_.load(round);
    add_more(traffic, load);
    load.compute = {flops_per_round * static_cast<double>(round), 0};
    Metrics metrics = exchange_metrics(network_.bytes(traffic), meter_.read(), network_.seconds(traffic, load, timed));
    backend_.vectors().sum_squares(weights_, weight_squares_);
    metrics["weight_norm"] = std::sqrt(backend_.download(weight_squares_).front());
    metrics["learning_rate"] = schedule_.rate(round);
    exchange_.report(metrics);
    network_.wire_load(traffic, load).report(metrics);
    if (traffic.intra != 0) {
        metrics["bytes_intra"] = static_cast<double>(traffic.intra);
    }
    if (const std::uint64_t overflows = exchange_.overflows(); overflows != 0) {
        metrics["overflows"] = static_cast<double>(overflows);
    }
    return metrics;
}

std::vector<std::string> setting_notes(const Settings& settings, const std::vector<Tensor>& tensors, std::size_t rounds,
                                       bool is_lossless) {
    std::vector<std::string> notes;
    const auto note_if = [&](bool applies, const char* note) {
        if (applies) {
            notes.emplace_back(note);
        }
    };
    const auto comes_late = [&](const Value& round) { return round.number() >= static_cast<double>(rounds); };
    note_if(is_lossless && !settings.is("compression.compressor", "none"),
            "nothing is compressed: every tensor is below min_bytes, or would not shrink");
    note_if(settings.count_or("compression.start_round", 1) > rounds,
            "nothing is compressed: start_round lies after the last round");
    note_if(settings.count("optimizer.schedule.warmup") > rounds, "the warm-up outlasts the run");
    note_if(std::ranges::any_of(settings.list("optimizer.schedule.rounds"), comes_late),
            "the run ends before a step of its schedule");
    for (const Value& rule : settings.list("compression.rules")) {
        if (std::ranges::none_of(tensors, [&](const Tensor& tensor) { return fits_rule(rule, tensor.name); })) {
            notes.push_back(fmt::format(R"(no tensor fits the rule {}; their names are like "{}")",
                                        rule.find("match")->toml(), tensors.front().name));
        }
    }
    return notes;
}

Metrics exchange_metrics(const LinkBytes& bytes, const Recovery& recovery, const PhaseSeconds& seconds) {
    return {{"bytes_up", bytes.up},
            {"bytes_down", bytes.down},
            {"bytes_total", bytes.total},
            {"recovery_error", recovery.round_error},
            {"accumulated_error", recovery.accumulated_error},
            {"residual_norm", recovery.residual_norm},
            {"modelled_seconds", seconds.total()},
            {"modelled_compute_seconds", seconds.compute},
            {"modelled_encode_seconds", seconds.encode},
            {"modelled_wire_seconds", seconds.wire},
            {"modelled_decode_seconds", seconds.decode}};
}

std::string overflow_warning(const Metrics& metrics) {
    if (metrics.contains("clipped") && metrics.at("clipped") != 0) {
        return counted(static_cast<std::size_t>(metrics.at("clipped")), "value") +
               " lay beyond aggregation.bound and had to be clipped";
    }
    if (metrics.contains("underflows") && (metrics.at("underflows") != 0 || metrics.contains("overflows"))) {
        return fmt::format(
            "float16 turned {:.0f} squares into 0 and {:.0f} values into infinity. If training suffers, use float32",
            metrics.at("underflows"), metrics.contains("overflows") ? metrics.at("overflows") : 0);
    }
    if (!metrics.contains("overflows")) {
        return "";
    }
    return counted(static_cast<std::size_t>(metrics.at("overflows")), "value") +
           " overflowed 16 bits and became infinite (fp16 ends at 65,504; bf16 at 3.4e38)";
}

}  // namespace gradwire
