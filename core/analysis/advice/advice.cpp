#include "core/analysis/advice/advice.h"

#include <algorithm>
#include <cmath>

#include "core/base/support/lists.h"
#include "core/runs/choice/quality.h"

namespace gradwire {
namespace {

/// Bandwidths are searched from 1 kbit/s to 100 Tbit/s.
constexpr int lowest_bandwidth_decade = 3;
constexpr int highest_bandwidth_decade = 14;
constexpr int probes_a_decade = 20;

/// Where `holds` changes, between a point at which it is true and one at which it is not.
double boundary(double inside, double outside, FunctionRef<bool(double)> holds) {
    for (int halving = 0; halving < 50; ++halving) {
        const double middle = (inside + outside) / 2;
        (holds(middle) ? inside : outside) = middle;
    }
    return inside;
}

/// Overlap bends both times, so they may cross more than once.
std::vector<Advice::Interval> bandwidths_where(FunctionRef<bool(double)> is_faster) {
    std::vector<Advice::Interval> intervals;
    double previous = 0;
    bool was_faster = false;
    for (int probe = lowest_bandwidth_decade * probes_a_decade; probe <= highest_bandwidth_decade * probes_a_decade;
         ++probe) {
        const double bandwidth = std::pow(10, static_cast<double>(probe) / probes_a_decade);
        if (is_faster(bandwidth) != was_faster) {
            was_faster = !was_faster;
            if (was_faster) {
                intervals.push_back({previous == 0 ? 0 : boundary(bandwidth, previous, is_faster), HUGE_VAL});
            } else {
                intervals.back().high = boundary(previous, bandwidth, is_faster);
            }
        }
        previous = bandwidth;
    }
    return intervals;
}

/// Lower is more accurate. No compression loses nothing, whatever the seeds made of it.
std::tuple<bool, double, double> loss_of(const Candidate& candidate, const std::string& metric) {
    const double quality = candidate.quality ? (is_better(metric, 1, 0) ? -1 : 1) * *candidate.quality : HUGE_VAL;
    return {!candidate.is_baseline, quality, candidate.accumulated_error.value_or(HUGE_VAL)};
}

/// Times measured here count only if this is the kind of device that trains. An unknown one is taken for a GPU, and a
/// given compute time is that of an unknown one.
const DeviceProfile* profile_for(const Evidence& evidence, const Question& question) {
    if (question.device != "auto") {
        return profile_named(question.device);
    }
    const bool trains_on_gpu = evidence.model.device != "cpu" || question.compute_seconds;
    return trains_on_gpu == evidence.measured_on_gpu ? nullptr : profile_named(trains_on_gpu ? "gpu" : "cpu");
}

}  // namespace

Advice::Advice(const Evidence& evidence, const Question& question)
    : evidence_(evidence),
      setting_{question, step_times_for(evidence.model, question), evidence.value_bytes(),
               profile_for(evidence, question)},
      left_out_(evidence.left_out) {
    setting_.server_profile = setting_.profile == nullptr ? nullptr : profile_named(question.server_device);
    if (question.dtype.value_or(evidence.model.dtype) != evidence.model.dtype) {
        throw InputError(Place{evidence.model.name}, "stored runs have float32 gradients. Leave out --dtype.");
    }
    if (question.most_error && evidence.model.steps == 0 && evidence.quality_metric.empty()) {
        throw InputError(Place{evidence.model.name}, "--max-error needs gradients, and this gives shapes alone.");
    }
    StepSetting without_latency = setting_;
    without_latency.question.latency = 0;
    for (const Candidate& candidate : evidence.candidates) {
        if (question.is_ring() && candidate.settings.flag("compression.two_way") && !candidate.is_baseline &&
            std::ranges::any_of(candidate.parts, [](const Candidate::Part& part) { return !part.traits.linear; })) {
            left_out_.add(candidate.label, "a ring has no server for two_way");
            continue;
        }
        const StepModel step(candidate, setting_);
        const double error = candidate.accumulated_error.value_or(0);
        const bool has_diverged = candidate.diverged || !std::isfinite(error);
        const bool is_unbounded = question.most_error && candidate.alters_training();
        const bool may_win = candidate.is_baseline ||
                             (!has_diverged && !is_unbounded && error <= question.most_error.value_or(HUGE_VAL));
        if (!may_win) {
            left_out_.add(candidate.label, has_diverged ? "it diverged"
                                                        : (is_unbounded ? "it has no error for --max-error to bound"
                                                                        : "its error is above --max-error"));
        }
        rows_.push_back({&candidate, step, {candidate, without_latency}, step.seconds(question.bandwidth), may_win});
    }
    std::ranges::sort(rows_, {}, [](const Row& row) { return std::pair(row.seconds, row.candidate); });
    const auto best = rows_.begin() + (leaders().front() - rows_.data());
    std::rotate(rows_.begin(), best, best + 1);
    for (Row& row : rows_) {
        if (!row.candidate->is_baseline) {
            row.pays = bandwidths_where(
                [&](double bandwidth) { return timing(row, bandwidth).beats(timing(baseline(), bandwidth)); });
            if (const std::optional<double> factor = winning_codec_factor(row)) {
                row.wins_below = *factor * row.step.codec_seconds();
            }
        }
    }
}

const Advice::Row& Advice::baseline() const {
    return *std::ranges::find_if(rows_, [](const Row& row) { return row.candidate->is_baseline; });
}

Advice::Timing Advice::timing(const Row& row, double bandwidth, double codec_factor) const {
    const Row& plain = baseline();
    const double seconds = row.step.seconds(bandwidth, codec_factor);
    const double saved_by_bytes =
        plain.step_without_latency.seconds(bandwidth) - row.step_without_latency.seconds(bandwidth, codec_factor);
    if (takes_local_steps(row.candidate->settings)) {  // It waits for fewer latencies by sending less often.
        return {&row, seconds, seconds};
    }
    return {&row, seconds, std::max(seconds, plain.step.seconds(bandwidth) - saved_by_bytes)};
}

std::vector<const Advice::Row*> Advice::leaders(const Row* changed, double codec_factor) const {
    std::vector<Timing> timings;
    for (const Row& row : rows_) {
        if (row.may_win) {
            timings.push_back(timing(row, setting_.question.bandwidth, &row == changed ? codec_factor : 1));
        }
    }
    const Timing fastest = std::ranges::min(timings, {}, &Timing::earned_seconds);
    std::erase_if(timings, [&](const Timing& other) { return fastest.beats(other); });
    std::ranges::sort(timings, {}, [&](const Timing& one) {
        return std::tuple(loss_of(*one.row->candidate, evidence_.quality_metric), one.seconds, one.row->candidate);
    });
    return transformed(timings, &Timing::row);
}

std::optional<double> Advice::winning_codec_factor(const Row& row) const {
    const auto wins = [&](double factor) { return leaders(&row, factor).front() == &row; };
    if (row.step.codec_seconds() == 0 || !wins(0)) {
        return std::nullopt;
    }
    double too_slow = 1;
    while (wins(too_slow)) {
        too_slow *= 2;
    }
    return boundary(0, too_slow, wins);
}

}  // namespace gradwire
