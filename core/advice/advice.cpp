#include "core/advice/advice.h"

#include <algorithm>
#include <cmath>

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
std::vector<Advice::Interval> where_faster(const StepModel& step, const StepModel& baseline) {
    const auto is_faster = [&](double bandwidth) {
        return step.seconds(bandwidth) < baseline.seconds(bandwidth) * (1 - 1e-12);
    };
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

std::optional<double> codec_time_to_beat(const StepModel& step, double bandwidth, double seconds) {
    const auto beats = [&](double factor) { return step.seconds(bandwidth, factor) < seconds; };
    if (step.codec_seconds() == 0 || !beats(0)) {
        return std::nullopt;
    }
    double too_slow = 1;
    while (beats(too_slow)) {
        too_slow *= 2;
    }
    return boundary(0, too_slow, beats) * step.codec_seconds();
}

const DeviceProfile* profile_named(const std::string& name) {
    const auto* profile = std::ranges::find(device_profiles, name, &DeviceProfile::name);
    return profile == device_profiles.end() ? nullptr : profile;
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
               profile_for(evidence, question)} {
    setting_.server_profile = setting_.profile == nullptr ? nullptr : profile_named(question.server_device);
    if (question.dtype.value_or(evidence.model.dtype) != evidence.model.dtype) {
        throw InputError(Place{evidence.model.name}, "stored runs have float32 gradients. Leave out --dtype.");
    }
    if (question.most_error && evidence.model.steps == 0 && evidence.quality_metric.empty()) {
        throw InputError(Place{evidence.model.name}, "--max-error needs gradients, and this gives shapes alone.");
    }
    for (const Candidate& candidate : evidence.candidates) {
        if (question.is_ring() && candidate.settings.flag("compression.two_way") && !candidate.is_baseline &&
            std::ranges::any_of(candidate.parts, [](const Candidate::Part& part) { return !part.traits.linear; })) {
            left_out_.push_back(candidate.label);
            continue;
        }
        const StepModel step(candidate, setting_);
        const double error = candidate.accumulated_error.value_or(0);
        const bool is_sound =
            !candidate.diverged && std::isfinite(error) && error <= question.most_error.value_or(HUGE_VAL);
        rows_.push_back({&candidate, step, step.seconds(question.bandwidth), candidate.is_baseline || is_sound});
    }
    std::ranges::sort(rows_, {}, [](const Row& row) {
        return std::tuple(row.seconds, row.candidate->accumulated_error.value_or(0), row.candidate);
    });
    const auto plain = rows_.begin() + (&baseline() - rows_.data());
    if (const Row* rival = rival_of(*plain);
        rival != nullptr && rival < &*plain && handicapped(*plain) <= rival->seconds) {
        std::rotate(rows_.begin() + (rival - rows_.data()), plain, plain + 1);
    }
    for (Row& row : rows_) {
        if (!row.candidate->is_baseline) {
            row.pays = where_faster(row.step, baseline().step);
            row.wins_below = row.may_win ? codec_time_to_beat(row.step, question.bandwidth, handicapped(*rival_of(row)))
                                         : std::nullopt;
        }
    }
}

double Advice::handicapped(const Row& row) { return row.seconds * (row.candidate->is_baseline ? 1 - least_gain : 1); }

const Advice::Row& Advice::baseline() const {
    return *std::ranges::find_if(rows_, [](const Row& row) { return row.candidate->is_baseline; });
}

const Advice::Row* Advice::rival_of(const Row& row) const {
    const Row* rival = nullptr;
    for (const Row& other : rows_) {
        if (other.may_win && &other != &row && (rival == nullptr || handicapped(other) < handicapped(*rival))) {
            rival = &other;
        }
    }
    return rival;
}

}  // namespace gradwire
