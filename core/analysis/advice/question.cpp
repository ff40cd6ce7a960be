#include "core/analysis/advice/question.h"

#include <fmt/core.h>

#include "core/backend/device_profile.h"
#include "core/base/support/lists.h"
#include "core/base/support/text.h"

namespace gradwire {

const std::vector<Option>& question_options() {
    static const std::vector<Option> options = [] {
        const Range workers = Range::between(1, most_advised_workers);
        const auto profiles =
            transformed(device_profiles, [](const DeviceProfile& profile) { return std::string(profile.name); });
        std::vector<std::string> devices{"auto", std::string(measured_device)};
        devices.insert(devices.end(), profiles.begin(), profiles.end());
        Option topology = Option::choice("topology", {"ring", "parameter-server"}, "How machines are joined.");
        topology.hints = {{"ps", "parameter-server"},
                          {"byteps", "parameter-server"},
                          {"ddp", "ring"},
                          {"all-reduce", "ring"},
                          {"allreduce", "ring"}};
        return std::vector<Option>{
            Option::integer("machines", 8, workers, "Machines in the cluster."),
            Option::integer("workers-per-machine", 1, workers,
                            "Such as its GPUs. They average before the machine sends."),
            Option::quantity("bandwidth", Dimension::bandwidth, "10 Gbit/s", "Per machine, in each direction."),
            Option::quantity("latency", Dimension::time, "50 us", "One way."),
            topology,
            Option::integer("servers", {}, workers, "Parameter servers; by default one for each machine."),
            Option::quantity("intra-bandwidth", Dimension::bandwidth, "100 Gbit/s", "Inside a machine."),
            Option::real("bucket-mb", usual_bucket_mebibytes, Range::above(0, 1e6),
                         "MiB of gradients that travel together, as in DDP."),
            Option::choice("overlap", {"yes", "no"}, "Whether buckets travel during the backward pass."),
            Option::integer("accumulation", {}, Range::between(1, 1e6),
                            "Backward passes a step; by default as recorded."),
            Option::quantity("compute-time", Dimension::time, "",
                             "Of one forward and backward pass; by default as recorded."),
            Option::choice("device", devices, "Where codec times come from: this machine, or a profile."),
            Option::choice("server-device", profiles, "The servers' profile, if the workers have one."),
            Option::choice("dtype", {"auto", "float32", "float16", "bfloat16"},
                           "Of uncompressed gradients; by default as recorded or stored."),
            Option::real("max-error", {}, Range::between(0, 1e6),
                         "A codec with a larger accumulated error cannot win."),
        };
    }();
    return options;
}

Settings::Map read_answers(const std::map<std::string, std::string>& typed) {
    Settings::Map answers;
    for (const Option& option : question_options()) {
        if (typed.contains(option.key)) {
            const std::string& text = typed.at(option.key);
            answers[option.key] = option.checked(
                parse_toml_value(text, {fmt::format("--{} {}", option.key, one_line(text))}), option.key);
        }
    }
    return answers;
}

Question::Question(const Settings::Map& answers, const Settings::Map& known) {
    Settings::Map values = answers;
    values.insert(known.begin(), known.end());
    for (const Option& option : question_options()) {
        if (!option.preset.empty()) {
            values.try_emplace(option.key, option.preset);
        }
    }
    const Settings all(values, {"the cluster"});
    const auto count_if_given = [&](const char* key) {
        return all.has(key) ? std::optional(all.count(key)) : std::nullopt;
    };
    machines = all.count("machines");
    workers_per_machine = all.count("workers-per-machine");
    bandwidth = all.quantity("bandwidth", Dimension::bandwidth);
    intra_bandwidth = all.quantity("intra-bandwidth", Dimension::bandwidth);
    latency = all.quantity("latency", Dimension::time);
    topology = all.text("topology");
    servers = count_if_given("servers");
    bucket_bytes = all.real("bucket-mb") * (1U << 20U);
    overlaps = all.is("overlap", "yes");
    accumulation = count_if_given("accumulation");
    compute_seconds =
        all.has("compute-time") ? std::optional(all.quantity("compute-time", Dimension::time)) : std::nullopt;
    device = all.text("device");
    server_device = all.text("server-device");
    dtype = all.is("dtype", "auto") ? std::nullopt : std::optional(all.text("dtype"));
    most_error = all.has("max-error") ? std::optional(all.real("max-error")) : std::nullopt;
    if (machines * workers_per_machine > most_advised_workers) {
        throw InputError(fmt::format("{} of {} are {} workers, but the limit is {}.", counted(machines, "machine"),
                                     counted(workers_per_machine, "worker"), machines * workers_per_machine,
                                     most_advised_workers));
    }
    if (is_ring() && answers.contains("servers")) {
        all.refuse("servers", "but a ring has none. Add --topology parameter-server.");
    }
}

Settings Question::network() const {
    Settings settings({{"network.workers_per_node", Value::whole(workers_per_machine)},
                       {"network.bandwidth", {quantity_text(bandwidth, Dimension::bandwidth)}},
                       {"network.intra_bandwidth", {quantity_text(intra_bandwidth, Dimension::bandwidth)}},
                       {"network.latency", {quantity_text(latency, Dimension::time)}},
                       {"network.device", {std::string(measured_device)}}},
                      {});
    if (!is_ring()) {
        settings.set("network.servers", Value::whole(servers.value_or(machines)));
    }
    return settings;
}

std::string Question::text() const {
    const std::string inside = fmt::format(" of {} workers ({} inside)", workers_per_machine,
                                           quantity_text(intra_bandwidth, Dimension::bandwidth));
    return fmt::format("{}{}, {}, {} latency, {}", counted(machines, "machine"), workers_per_machine > 1 ? inside : "",
                       quantity_text(bandwidth, Dimension::bandwidth), quantity_text(latency, Dimension::time),
                       is_ring() ? "ring" : counted(servers.value_or(machines), "parameter server"));
}

}  // namespace gradwire
