#pragma once

#include "core/analysis/advice/evidence.h"
#include "core/round/rhythm.h"

namespace gradwire {

/// The model's times as the question changes and completes them. Refuses if neither has any.
StepTimes step_times_for(const RecordedModel& model, const Question& question);

/// What all candidates share in a step.
struct StepSetting {
    Question question;
    StepTimes times;  ///< With a lead for every tensor.
    double value_bytes = 4;
    const DeviceProfile* profile = nullptr;         ///< Null for the measured codec times.
    const DeviceProfile* server_profile = nullptr;  ///< Null if the other is.
};

/// One training step with one codec: buckets go through device, link, servers, link and device, each of which takes
/// one at a time. With local steps it is the mean step, and a bucket is a fragment. A bucket's bytes and wire time are
/// the network model's. docs/advice.md has the rules.
class StepModel {
public:
    StepModel(const Candidate& candidate, const StepSetting& setting);

    /// At that bandwidth in bits a second, if all codec work took `codec_factor` times as long.
    [[nodiscard]] double seconds(double bandwidth, double codec_factor = 1) const;
    /// Of a step in which nothing is exchanged.
    [[nodiscard]] double compute_seconds() const { return backward_end_ + update_seconds_; }
    /// On the way from one machine's gradient to its mean, the servers' share included.
    [[nodiscard]] double codec_seconds() const;
    /// By one machine.
    [[nodiscard]] double sent_bytes() const { return sent_bytes_ / period_; }
    /// Of one sender: its state, its packets, and the others' packets of one gathered bucket.
    [[nodiscard]] double extra_memory() const { return own_bytes_ + gathered_bytes_; }
    [[nodiscard]] std::size_t bucket_count() const { return buckets_.size(); }

private:
    /// Its time on one direction of the link is `seconds` + bits / bandwidth.
    struct Leg {
        double seconds = 0;
        double bits = 0;
    };
    struct Bucket {
        double ready = 0;
        double encode = 0;
        Leg up;  ///< Or around the ring.
        double serve = 0;
        Leg down;
        double decode = 0;
    };

    void fill_buckets(const Candidate& candidate, const StepSetting& setting, const NetworkModel& network);
    void add_bucket(const Candidate& candidate, std::span<const std::size_t> parts, double lead,
                    const StepSetting& setting, const NetworkModel& network);

    double backward_end_;
    double update_seconds_;
    bool steps_alone_;
    double period_;   // Steps from one exchange of a bucket to its next,
    double overlap_;  // and those that go on during it.
    bool is_relayed_;
    std::vector<Bucket> buckets_;
    double sent_bytes_ = 0;
    double own_bytes_ = 0;
    double gathered_bytes_ = 0;
};

}  // namespace gradwire
