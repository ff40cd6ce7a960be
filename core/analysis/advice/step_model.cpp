#include "core/analysis/advice/step_model.h"

#include <algorithm>

#include "core/base/support/lists.h"

namespace gradwire {
namespace {

/// Unless it is given a size, DDP keeps its first bucket small, so that the link starts early.
constexpr double first_bucket_bytes = 1U << 20U;

/// On this device one operation takes a second, so that measured times can stand as work.
constexpr DeviceProfile stopwatch_device{"", 1, 1, ""};

CodecWork work_of(const Candidate& candidate, const Candidate::Part& part, const StepSetting& setting) {
    if (candidate.is_baseline) {
        return {};
    }
    const TensorTrial& trial = part.trial;
    return setting.profile != nullptr ? part.work
                                      : CodecWork{{trial.encode_seconds}, {trial.decode_seconds}, {trial.add_seconds}};
}

}  // namespace

StepTimes step_times_for(const RecordedModel& model, const Question& question) {
    if (!model.times && !question.compute_seconds) {
        throw InputError(
            Place{model.name},
            R"(it has no step times. Give the time of one forward and backward pass, as in --compute-time "120 ms".)");
    }
    StepTimes times = model.times.value_or(StepTimes());
    if (question.compute_seconds) {
        const double factor = times.pass_seconds > 0 ? *question.compute_seconds / times.pass_seconds : 0;
        times.pass_seconds = *question.compute_seconds;
        times.update_seconds *= factor;
        std::ranges::for_each(times.lead_seconds, [&](double& lead) { lead *= factor; });
    }
    times.accumulation = question.accumulation.value_or(times.accumulation);
    if (times.lead_seconds.empty()) {  // The backward pass is two thirds of the work, and ends with the first tensor.
        for (const Tensor& tensor : model.tensors) {
            times.lead_seconds.push_back(times.pass_seconds * 2 / 3 * static_cast<double>(tensor.offset) /
                                         static_cast<double>(total_length(model.tensors)));
        }
    }
    return times;
}

StepModel::StepModel(const Candidate& candidate, const StepSetting& setting)
    : backward_end_(static_cast<double>(setting.times.accumulation) * setting.times.pass_seconds),
      update_seconds_(setting.times.update_seconds),
      steps_alone_(takes_local_steps(candidate.settings)),
      period_(static_cast<double>(Rhythm(candidate.settings, 0).every)),
      overlap_(static_cast<double>(Rhythm(candidate.settings, 0).overlap)) {
    const Question& question = setting.question;
    const NetworkModel network(question.network(), question.machines * question.workers_per_machine);
    const std::vector<Tensor> tensors =
        transformed(candidate.parts, [](const Candidate::Part& part) { return part.trial.tensor; });
    const double bytes = sum_of(candidate.parts, [](const Candidate::Part& part) { return part.trial.bytes; });
    is_relayed_ =
        !question.is_ring() && relays_packets(recipe_of(candidate.settings),
                                              static_cast<double>(question.machines) * bytes, total_length(tensors));
    if (!steps_alone_) {
        fill_buckets(candidate, setting, network);
        return;
    }
    const std::vector<std::size_t> all = indices_below(tensors.size());
    for (const Group fragment : cut_into_fragments(tensors, Rhythm(candidate.settings, 0).fragments)) {
        add_bucket(candidate, std::span(all).subspan(fragment.first, fragment.count), 0, setting, network);
    }
    // The shared weights, and their momentum.
    own_bytes_ +=
        (candidate.settings.has("method.outer_momentum") ? 8 : 4) * static_cast<double>(total_length(tensors));
}

void StepModel::fill_buckets(const Candidate& candidate, const StepSetting& setting, const NetworkModel& network) {
    const Question& question = setting.question;
    const bool overlaps = question.overlaps && candidate.parts.size() == setting.times.lead_seconds.size();
    const auto lead_of = [&](std::size_t part) { return overlaps ? setting.times.lead_seconds[part] : 0; };
    std::vector<std::size_t> order = indices_below(candidate.parts.size());
    std::ranges::sort(order, std::greater{}, [&](std::size_t part) { return std::pair(lead_of(part), part); });

    double filled = 0;
    for (std::size_t begin = 0, end = 1; end <= order.size(); ++end) {
        filled += setting.value_bytes * static_cast<double>(candidate.parts[order[end - 1]].trial.tensor.length());
        const double limit =
            buckets_.empty() && question.has_usual_buckets() ? first_bucket_bytes : question.bucket_bytes;
        if (end == order.size() || (overlaps && filled >= limit)) {
            add_bucket(candidate, std::span(order).subspan(begin, end - begin), lead_of(order[end - 1]), setting,
                       network);
            begin = end;
            filled = 0;
        }
    }
}

void StepModel::add_bucket(const Candidate& candidate, std::span<const std::size_t> parts, double lead,
                           const StepSetting& setting, const NetworkModel& network) {
    const Question& question = setting.question;
    const auto machines = static_cast<double>(question.machines);
    const auto whole = [](double bytes) { return static_cast<std::uint64_t>(std::llround(bytes)); };
    const bool two_way = !question.is_ring() && candidate.settings.flag("compression.two_way");
    // The replay had fewer senders, whose packets its server may have passed on.
    const bool is_dense_reply = any_part(recipe_of(candidate.settings), &Part::is_relayed);
    const auto dense_bytes = [](const Candidate::Part& part) {
        return static_cast<double>(sizeof(PacketHeader) + (4 * part.trial.tensor.length()));
    };
    Traffic traffic;
    Load load{.rounds = 1};
    for (const std::size_t index : parts) {
        const Candidate::Part& part = candidate.parts[index];
        (part.traits.summable ? traffic.summable : traffic.gathered) += whole(machines * part.trial.bytes);
        traffic.replies += whole(is_relayed_ ? machines * part.trial.bytes
                                             : (is_dense_reply ? dense_bytes(part) : part.trial.reply_bytes));
        load.model_bytes += setting.value_bytes * static_cast<double>(part.trial.tensor.length());
        add_route(load, part.traits, work_of(candidate, part, setting),
                  is_relayed_ ? Reply::relayed : reply_for(part.traits, question.is_ring(), two_way),
                  question.machines);
        own_bytes_ += part.is_compressed && !candidate.is_baseline ? part.state_bytes + part.trial.bytes : 0;
    }
    traffic.intra = whole(load.model_bytes) * question.machines * question.workers_per_machine;
    if (question.is_ring() || is_relayed_) {
        gathered_bytes_ = std::max(gathered_bytes_, (machines - 1) / machines * static_cast<double>(traffic.gathered));
    }

    const LinkBytes bytes = network.bytes(traffic);
    sent_bytes_ += bytes.up / machines;
    const double bits = 8 * network.wire_load(traffic, load).bytes;
    const double fixed = std::max(network.seconds(traffic, load, {}).wire - (bits / question.bandwidth), 0.0);
    const DeviceProfile& device = setting.profile != nullptr ? *setting.profile : stopwatch_device;
    Bucket bucket{.ready = backward_end_ - std::min(lead, setting.times.pass_seconds),
                  .encode = device.seconds(load.encode),
                  .up = {fixed, bits},
                  .decode = device.seconds(load.decode)};
    if (!question.is_ring()) {
        bucket.up = {fixed / 2, bits * bytes.up / bytes.total};
        bucket.serve = (setting.server_profile != nullptr ? *setting.server_profile : device).seconds(load.serve) /
                       static_cast<double>(question.servers.value_or(question.machines));
        bucket.down = {fixed / 2, bits * bytes.down / bytes.total};
    }
    buckets_.push_back(bucket);
}

double StepModel::codec_seconds() const {
    return sum_of(buckets_, [](const Bucket& bucket) { return bucket.encode + bucket.serve + bucket.decode; }) /
           period_;
}

double StepModel::seconds(double bandwidth, double codec_factor) const {
    if (steps_alone_) {
        const double waiting = sum_of(buckets_, [&](const Bucket& bucket) {
            const double travel =
                bucket.up.seconds + bucket.down.seconds + ((bucket.up.bits + bucket.down.bits) / bandwidth);
            return std::max(travel - (overlap_ * compute_seconds()), 0.0);
        });
        return compute_seconds() + (waiting / period_) + (codec_factor * codec_seconds());
    }
    // Encoding shares the device with the backward pass, and so delays it. Decoding waits until both are over.
    double device_free = backward_end_;
    for (const Bucket& bucket : buckets_) {
        device_free += codec_factor * bucket.encode;
    }
    double encoding_so_far = 0;
    double up_free = 0;
    double servers_free = 0;
    double down_free = 0;
    for (const Bucket& bucket : buckets_) {
        encoding_so_far += codec_factor * bucket.encode;
        up_free = std::max(up_free, bucket.ready + encoding_so_far) + bucket.up.seconds + (bucket.up.bits / bandwidth);
        servers_free = std::max(servers_free, up_free) + (codec_factor * bucket.serve);
        down_free = std::max(down_free, servers_free) + bucket.down.seconds + (bucket.down.bits / bandwidth);
        device_free = std::max(device_free, down_free) + (codec_factor * bucket.decode);
    }
    return device_free + update_seconds_;
}

}  // namespace gradwire
