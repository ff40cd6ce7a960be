#include "core/runs/experiment/keys.h"

#include <algorithm>
#include <cmath>

#include "core/backend/device_profile.h"
#include "core/base/support/text.h"

namespace gradwire {
namespace {

constexpr double most_rounds = 1e9;
constexpr double most_workers = 65536;

bool crops(const Settings& settings) {
    return std::ranges::count(settings.list("data.augment"), "crop", &Value::text) != 0;
}

bool draws_proportions(const Settings& settings) {
    return settings.is("data.partition", "dirichlet") || settings.is("data.partition", "quantity");
}

bool decays(const Settings& settings) { return settings.real("optimizer.weight_decay") > 0; }

bool has_server(const Settings& settings) { return settings.is("network.topology", "parameter-server"); }

bool shares_machines(const Settings& settings) { return settings.count_or("network.workers_per_node", 1) > 1; }

bool has_unbiased_draws(const Settings& settings) { return any_codec(settings, "unbiased", "true"); }
bool has_plain_draws(const Settings& settings) { return any_codec(settings, "unbiased", "false"); }

bool feeds_back_unbiased(const Settings& settings) {
    const bool is_unbiased = has_unbiased_draws(settings) || any_codec(settings, "compressor", "dithering");
    return is_unbiased &&
           ((settings.has("compression.error_feedback") && !settings.is("compression.error_feedback", "none")) ||
            settings.is("federated.algorithm", "scaffold"));
}

bool has_residual_under_schedule(const Settings& settings) {
    return settings.is("compression.error_feedback", "vanilla") &&
           (!settings.is("optimizer.schedule.kind", "constant") || settings.count("optimizer.schedule.warmup") > 0);
}

bool rate_nears_zero(const Settings& settings) {
    const Settings schedule = settings.section("optimizer.schedule");
    if (!schedule.is("kind", "step")) {
        return schedule.is("kind", "cosine") && schedule.real("final_factor") < 0.1;
    }
    const auto steps = static_cast<double>(schedule.list("rounds").size());
    return std::pow(schedule.real("factor"), steps) < 0.0999;
}

/// They come after the federated keys, which their conditions read.
std::vector<Option> late_options() {
    return {
        Option::integer(
            "aggregation.neighbours", {}, Range::between(2, 998),
            "How many others each client shares masks with; by default all. With auto, as few as the bounds "
            "of Bell et al. 2020 allow.")
            .or_word("auto")
            .or_word("all")
            .only({[](const Settings& s) { return s.is("aggregation.scheme", "secure"); }, R"(with "secure")"})
            .but({has_many_clients, "if a round may have over 100 clients, without a threshold"},
                 {std::string("auto")}),
        Option::flag("compression.contract", true,
                     "Shrink an unbiased compressor's packets, so that their error is smaller than their input.")
            .only({feeds_back_unbiased, R"(for dithering and unbiased random-k, with error feedback or "scaffold")"}),
        Option::flag("compression.rescale_residual", true,
                     "A residual stands for a weight change that keeps its size when the rate moves. Without this, it "
                     "stands for gradients, which count at the rate of the round that sends them.")
            .only({has_residual_under_schedule, R"(with "vanilla" feedback and a schedule)"})
            .but({rate_nears_zero, "if the rate ends below a tenth of itself"}, {false}),
    };
}

std::vector<std::string> device_names() {
    std::vector<std::string> names =
        transformed(device_profiles, [](const DeviceProfile& profile) { return std::string(profile.name); });
    names.emplace_back(measured_device);
    return names;
}

double share_of_usual_round(const Settings& settings) {
    return settings.is("training.batch_size", "full")
               ? 1
               : std::min(1.0, settings.real("training.workers") * settings.real("training.batch_size") / 1024);
}

bool has_momentum(const Settings& settings) {
    return settings.is("optimizer.name", "sgd") && settings.real("optimizer.momentum") > 0.5;
}

double share_for_momentum(const Settings& settings) { return has_momentum(settings) ? 0.2 : 1; }

Option rate_option() {
    const auto when = [](bool (*holds)(const Settings&), const char* text) { return Condition{holds, text}; };
    // A table's row has a small part in a mean loss, so plain steps on it must be long.
    return Option::real(
               "optimizer.learning_rate", 0.1, Range::above(0, 1e6),
               R"(The rate before the schedule acts. With "theory", the method's proven step for the model "convex".)")
        .or_word("theory")
        .but(when([](const Settings& s) { return has_tables(s) && s.has("optimizer.betas"); }, "with Adam on tables"),
             {0.01})
        .but(when([](const Settings& s) { return has_tables(s) && s.has("optimizer.epsilon"); },
                  "with Adagrad on tables"),
             {0.1})
        .but(when([](const Settings& s) { return s.is("model.name", "factorization"); },
                  R"(with SGD on "factorization", and in proportion for under 1,024 examples a round)"),
             {100.0}, share_of_usual_round)
        .but(when(has_tables, "with SGD on other tables, likewise"), {300.0}, share_of_usual_round)
        .but(
            when(
                [](const Settings& s) {
                    return s.is("method.name", "marina") && s.is("optimizer.name", "sgd") &&
                           !s.is("compression.compressor", "none");
                },
                R"(with SGD and a compressor under "marina", a fifth of that on random-k, and a fifth again with a momentum above 0.5)"),
            {0.01}, [](const Settings& s) { return share_for_momentum(s) * (has_unbiased_draws(s) ? 0.2 : 1); })
        .but(when([](const Settings& s) { return has_unbiased_draws(s) && s.is("optimizer.name", "sgd"); },
                  "with SGD on unbiased random-k, or a fifth of that with a momentum above 0.5"),
             {0.01}, share_for_momentum)
        .but(when([](const Settings& s) { return has_plain_draws(s) && has_momentum(s); },
                  "with other random-k and such a momentum"),
             {0.002})
        .but(when([](const Settings& s) { return has_plain_draws(s) && s.is("optimizer.name", "sgd"); },
                  "with SGD on other random-k"),
             {0.05})
        .but(when([](const Settings& s) { return s.is("data.task", "regression") && s.is("optimizer.name", "sgd"); },
                  "with SGD on a regression, or a fifth of that with such a momentum"),
             {0.02}, share_for_momentum)
        .but(when(has_momentum, "with such a momentum otherwise"), {0.02});
}

std::vector<Option> general_options() {
    const Condition on_shared_machines{shares_machines, "with several workers per node"};
    const Condition by_matrix{[](const Settings& settings) { return settings.is("aggregation.scheme", "matrix-mask"); },
                              R"(with "matrix-mask")"};
    const Condition secure{[](const Settings& settings) { return settings.is("aggregation.scheme", "secure"); },
                           R"(with "secure")"};
    const Condition own_data{[](const Settings& settings) { return settings.has("data.path"); }, "with data.path"};
    Option bound =
        Option::real("aggregation.bound", {}, Range::between(1e-12, 1e12),
                     "Values are clipped to ± this. With auto nothing is clipped: each round agrees on a range "
                     "that holds its sum.")
            .or_word("auto");
    bound.preset = {std::string("auto")};
    return {
        Option::path("data.path", "Your own data: a table, a text, images, recordings, edges, triples or ratings."),
        Option::choice("data.name", {"fashion-mnist", "dictionary", "synthetic-words", "wordnet", "synthetic-ratings"},
                       "A ready data set. That of a model of text is dictionary.")
            .only({[](const Settings& settings) { return !settings.has("data.path"); }, "without data.path"}),
        Option::path("data.test_path",
                     "Its test set. Without one, a fifth of a table's rows is held out, or a text's last tenth.")
            .only(own_data),
        Option::choice("data.format", {"auto", "csv", "libsvm", "speech", "idx", "npz", "cifar", "leaf"},
                       "What data.path holds.")
            .only(own_data),
        Option::choice("data.header", {"auto", "yes", "no"}, "Whether a CSV file's first row names its columns.")
            .only(own_data),
        Option::column("data.label",
                       "The column of a CSV file that holds the class; by default the last. The labels' array in a "
                       ".npz file. \"coarse\" for CIFAR-100's 20 groups.")
            .only(own_data),
        Option::choice("data.task", {"classification", "regression"},
                       "Whether the label is a class, as by default, or a number to predict.")
            .optional()
            .only({[](const Settings& s) { return s.has("data.path") && !has_tables(s); },
                   "with data.path, outside embedding mode"}),
        Option::column("data.client", "The column, array or field that says whose row it is. It is not a feature.")
            .only(own_data),
        Option::column("data.ignore", "Columns of a CSV file that are left out of its features.")
            .list("")
            .only(own_data),
        Option::choice("data.partition", {"iid", "dirichlet", "shards", "quantity", "natural"},
                       "How examples are dealt to workers: evenly; each class in Dirichlet proportions; a few classes "
                       "each; unequal amounts; or by the data's own clients."),
        Option::real("data.alpha", 0.5, Range::between(1e-6, 1e6),
                     "The Dirichlet concentration; smaller is more unequal.")
            .only({draws_proportions, R"(with "dirichlet" or "quantity")"}),
        Option::flag("data.cap_shares", false,
                     "A worker that holds its even share gets no further class, as in NIID-Bench.")
            .only({[](const Settings& settings) { return settings.is("data.partition", "dirichlet"); },
                   R"(with "dirichlet")"}),
        Option::integer("data.classes_per_client", 2, Range::between(1, 1e6), "How many classes each worker holds.")
            .only(
                {[](const Settings& settings) { return settings.is("data.partition", "shards"); }, R"(with "shards")"}),
        Option::flag("data.standardize", true, "Use the training set's mean and deviation, per channel or column.")
            .but({is_private, "with [privacy]"}, {false}),
        Option::integer("data.train_limit", {}, Range::between(1, 4e9), "Use only the first training examples."),
        Option::real("data.validation", 0, Range::below(0, 1),
                     "The share of training examples held out; the same ones for every seed."),
        Option::choice("data.augment", {"crop", "flip"}, "Random shifts and left-right mirroring.").list("[]"),
        Option::integer("data.crop_padding", 4, Range::between(1, 64), "The largest shift, in pixels.")
            .only({crops, "with \"crop\" in data.augment"}),

        Option::path("model.initial_weights",
                     "A safetensors file, named as by the equivalent torch.nn.Sequential, or by nanoGPT."),

        Option::choice("training.mode", {"data-parallel", "federated", "embedding"},
                       "Every worker sends a gradient in every round; sampled clients train on their own; or workers "
                       "share out the "
                       "rows of embedding tables."),
        Option::integer("training.workers", 8, Range::between(1, most_workers), "Simulated workers or clients.")
            .only({[](const Settings& settings) { return !settings.is("data.partition", "natural"); },
                   "where the data does not name its clients"}),
        Option::integer("training.batch_size", 32, Range::between(1, 1e7), "Examples per worker and round.")
            .or_word("full"),
        Option::integer("training.rounds", 1000, Range::between(1, most_rounds), "How long to train."),
        Option::real("training.epochs", {}, Range::above(0, 1e6),
                     "In place of rounds: passes over the training set, rounded up to a whole round."),
        Option::integer("training.evaluate_every", {}, Range::between(1, most_rounds),
                        "Rounds between evaluations; by default a twentieth of the run, rounded up to "
                        "method.sync_every. The last is always evaluated."),
        Option::choice("training.precision", {"float32", "tf32", "bf16"},
                       "Of the model's products and convolutions. tf32 rounds their inputs to 11 significant bits, and "
                       "bf16 to 8. Both need a GPU of compute capability 8.0 or later.")
            .suggesting({{"bfloat16", "bf16"}, {"float16", "bf16"}, {"fp16", "bf16"}, {"fp32", "float32"}}),

        // Their codecs have a say in the defaults that follow.
        Option::choice("compression.granularity", {"tensor", "model"}, "Compress each tensor, or all as one vector."),
        Option::rules("compression.rules",
                      "The first whose shell pattern fits a tensor's name gives that tensor its codec.")
            .only({[](const Settings& settings) { return settings.is("compression.granularity", "tensor"); },
                   "for each tensor"}),

        rate_option(),
        Option::real("optimizer.weight_decay", 0, Range::between(0, 1e6), "λ."),
        Option::choice("optimizer.weight_decay_mode", {"coupled", "plain", "momentum"},
                       "Add λx to the gradient, to the final step, or to the final step through its own momentum.")
            .only({decays, "with a weight decay above 0"}),
        Option::choice("optimizer.decay_on", {"all", "matrices"},
                       "By default all tensors decay; matrices spares those of one side.")
            .optional()
            .only({decays, "with a weight decay above 0"}),
        Option::real("optimizer.clip_norm", {}, Range::between(1e-30, 1e30),
                     "The most that the ℓ₂ norm of all gradients may be where the optimizer takes them: of the "
                     "aggregate, or of a worker's own in local steps."),
        Option::choice("optimizer.momentum_at", {"server", "worker"},
                       "Apply momentum after aggregation, or before compression."),
        Option::integer("optimizer.schedule.warmup", 0, Range::between(0, most_rounds),
                        "Rounds over which the rate first rises in equal steps."),

        Option::choice("compression.error_feedback", {"none", "vanilla", "ef21"},
                       "How senders make up for what compression lost.")
            .but({has_plain_draws, "for random-k that is not unbiased"}, {std::string("vanilla")}),
        Option::flag("compression.two_way", false, "The server compresses its reply too."),
        Option::integer("compression.min_bytes", 0, Range::between(0, 1e12), "Smaller tensors travel uncompressed."),
        Option::integer("compression.start_round", 1, Range::between(1, most_rounds),
                        "Earlier rounds travel uncompressed."),

        Option::choice(
            "aggregation.scheme", {"plain", "matrix-mask", "secure"},
            "How updates reach the server: as they are, mixed by a matrix, or under masks that cancel in the sum."),
        Option::integer("aggregation.matrix_size", 100, Range::between(1, 2000),
                        "m: the values that are mixed together.")
            .only(by_matrix),
        Option::choice("aggregation.precision", {"float32", "float64"}, "Of the matrices and the packets.")
            .only(by_matrix),
        Option::choice("aggregation.mixing", {"uniform", "orthogonal"}, "How A is drawn.").only(by_matrix),
        Option::integer("aggregation.refresh_every", 0, Range::between(0, most_rounds),
                        "Rounds between new matrices; 0 keeps them.")
            .only(by_matrix),
        Option::integer(
            "aggregation.threshold", {}, Range::between(2, 1000),
            "How many clients must report, of the round or of each client and its neighbours; by default a majority.")
            .only(secure),
        Option::integer("aggregation.bits", 32, Range::between(8, 48), "Per value; a multiple of 8.").only(secure),
        bound.only({[](const Settings& s) { return s.is("aggregation.scheme", "secure") && !is_private(s); },
                    R"(with "secure", without [privacy])"}),

        Option::quantity("network.bandwidth", Dimension::bandwidth, "1 Gbit/s", "Per machine, in each direction."),
        Option::quantity("network.latency", Dimension::time, "1 ms", "One way."),
        Option::choice("network.topology", {"parameter-server", "ring"}, "How machines are joined."),
        Option::integer("network.servers", 1, Range::between(1, most_workers), "Servers that share the tensors evenly.")
            .only({has_server, "with a parameter server"}),
        Option::integer("network.workers_per_node", 1, Range::between(1, most_workers),
                        "Workers that average their updates inside one machine, which then acts as one worker."),
        Option::quantity("network.intra_bandwidth", Dimension::bandwidth, "100 Gbit/s", "Inside a machine.")
            .only({[](const Settings& settings) { return shares_machines(settings) || has_tables(settings); },
                   "with several workers per node, and in embedding mode"}),
        Option::choice("network.intra_compressor", {"none", "fp16"}, "How updates travel inside a machine.")
            .only(on_shared_machines),
        Option::choice("network.device", device_names(), "Where compute and codec time come from."),
        Option::quantity(
            "network.compute_time", Dimension::time, "",
            "One worker's time for a gradient (in federated mode, for a local step), in place of the device's."),
    };
}

}  // namespace

bool any_codec(const Settings& settings, const std::string& option, std::string_view word) {
    const auto has_it = [&](const Settings& codec) {
        return codec.is(option, word) || codec.is("values." + option, word);
    };
    return has_it(settings.section("compression")) ||
           std::ranges::any_of(settings.list("compression.rules"),
                               [&](const Value& rule) { return has_it({Settings::flatten(rule), {}}); });
}

const std::vector<Option>& common_options() {
    static const std::vector<Option> options = [] {
        std::vector<Option> all = privacy_options();
        std::ranges::copy(general_options(), std::back_inserter(all));
        std::ranges::copy(text_options(), std::back_inserter(all));
        std::ranges::copy(federated_options(), std::back_inserter(all));
        std::ranges::copy(late_options(), std::back_inserter(all));
        std::ranges::copy(embedding_options(), std::back_inserter(all));
        return all;
    }();
    return options;
}

std::vector<const Family*> families_in_use() {
    std::vector<const Family*> families(run_families.begin(), run_families.end());
    if (!methods_of(own_stages).empty()) {
        families.push_back(&own_stages);
    }
    return families;
}

std::vector<std::string> all_keys() {
    std::vector<std::string> keys;
    for (const Family* family : families_in_use()) {
        keys.push_back(family->key(family->selector));
        for (const auto& [name, method] : methods_of(*family)) {
            std::ranges::transform(method.options, std::back_inserter(keys),
                                   [&](const Option& option) { return family->key(option.key); });
        }
    }
    std::ranges::transform(common_options(), std::back_inserter(keys), &Option::key);
    return keys;
}

bool has_many_clients(const Settings& settings) {
    const std::size_t clients = most_workers_a_round(settings, settings.count_or("training.workers", 65536));
    return clients > 100 && !settings.has("aggregation.threshold");
}

std::string nearest_key(const std::string& key, const std::vector<std::string>& candidates) {
    static const std::map<std::string, std::string> other_names{
        {"lr", "learning_rate"}, {"eps", "epsilon"}, {"ratio", "k"},       {"fraction", "k"},
        {"clients", "workers"},  {"drop", "ignore"}, {"dim", "dimension"}, {"embedding_dim", "dimension"}};
    std::string last = key.substr(key.rfind('.') + 1);
    last = other_names.contains(last) ? other_names.at(last) : last;
    for (const Family* family : run_families) {
        if (key == family->key(last) && (last == "name" || last == "type" || last == "kind" || last == "method")) {
            return family->key(family->selector);
        }
    }
    // A right name under the wrong table is the nearest of all.
    std::vector<std::string> misplaced;
    std::ranges::copy_if(candidates, std::back_inserter(misplaced),
                         [&](const std::string& known) { return known.ends_with('.' + last); });
    return nearest(key, misplaced.empty() ? candidates : misplaced);
}

bool is_data_path(std::string_view key) { return key.ends_with("path"); }

std::string setting_label(const std::string& key, const Value& value) {
    const std::string name = key.ends_with(".name") ? key.substr(0, key.find('.')) : key.substr(key.find('.') + 1);
    const std::string text = key == "model.initial_weights" || is_data_path(key)
                                 ? value.text().substr(value.text().rfind('/') + 1)
                                 : value.text();
    return name + " = " + (text.size() > 48 ? "…" : text);
}

}  // namespace gradwire
