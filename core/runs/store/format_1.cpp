#include "core/runs/store/format_1.h"

#include <algorithm>

#include "core/base/support/text.h"
#include "core/runs/experiment/keys.h"
#include "core/runs/store/run_record.h"

namespace gradwire::format_1 {
namespace {

constexpr std::string_view defaults_text = R"(
[common]
model = { name = "mlp", hidden = [200, 200], dimension = 32, deviation = 0.1, negatives = 16, regularization = 0.0 }
compression = { compressor = "none", error_feedback = "none", two_way = false, granularity = "tensor", min_bytes = 0, start_round = 1 }
embedding = { exchange = "auto", partition = "remainder", values = "float32", placement = "device", store = "all" }
training = { mode = "data-parallel", workers = 8, batch_size = 32, rounds = 1000, precision = "float32" }

[common.data]
name = "fashion-mnist"
partition = "iid"
alpha = 0.5
cap_shares = false
classes_per_client = 2
standardize = true
validation = 0.0
augment = []
crop_padding = 4
reverse_edges = true
users = 10000
items = 2000
ratings = 500000

[common.optimizer]
name = "sgd"
learning_rate = 0.001
momentum = 0.0
nesterov = false
momentum_at = "server"
weight_decay = 0.0
weight_decay_mode = "coupled"
betas = [0.9, 0.999]
epsilon = 1e-8
state_dtype = "float32"
semantics = "dgl"
schedule = { kind = "constant", warmup = 0, final_factor = 0.0, factor = 0.1 }

[common.aggregation]
scheme = "plain"
matrix_size = 100
precision = "float32"
mixing = "uniform"
refresh_every = 0
bits = 32
bound = 1.0

[common.federated]
algorithm = "fedavg"
local_epochs = 1
server_learning_rate = 1.0
mu = 0.01
server_momentum = 0.9
server_betas = [0.9, 0.99]
server_epsilon = 0.001
dropout = 0.0

[common.network]
bandwidth = "1 Gbit/s"
latency = "1 ms"
topology = "parameter-server"
servers = 1
workers_per_node = 1
intra_bandwidth = "100 Gbit/s"
intra_compressor = "none"
device = "cpu"
host_bandwidth = "128 Gbit/s"

[models]
complex = { model.dimension = 128, data.name = "wordnet", training = { mode = "embedding", batch_size = 128 } }
distmult = { model.dimension = 128, data.name = "wordnet", training = { mode = "embedding", batch_size = 128 } }
factorization = { model.regularization = 0.1, data.name = "synthetic-ratings", training = { mode = "embedding", batch_size = 128 } }
quadratic.model = { dimension = 100, condition = 10.0, heterogeneity = 1.0, noise = 0.0 }
rgcn.model = { deviation = 0.01, hidden = [32, 32], bases = 0, fanout = 10, self_loop = true }
rgcn.data.name = "wordnet"
rgcn.training = { mode = "embedding", batch_size = 128 }
sign-stalls.training.workers = 1
top1-diverges.training.workers = 3
vgg11.model.batch_norm = true

[optimizers]
adagrad.optimizer = { learning_rate = 0.01, epsilon = 1e-10 }
sparse-adagrad.optimizer = { learning_rate = 0.01, epsilon = 1e-10 }

[compressors]
dithering.compression = { levels = 4, spacing = "linear", norm = "max" }
onebit.compression.scaling = true
powersgd.compression = { rank = 1, error_feedback = "vanilla" }
randomk.compression = { k = 0.01, unbiased = false, shared_seed = true }
topk.compression.k = 0.01

[later]
training.precision = "float32"
compression = { contract = false, rescale_residual = true }
federated.catch_up = "weights"
optimizer.small_squares = "rounded"
)";

const Settings& defaults() {
    static const Settings all(Settings::flatten(parse_toml(defaults_text, "the defaults of format 1")), {});
    return all;
}

/// A plugin's defaults were never gradwire's to keep, so they are taken from the plugin.
Value plugin_default(const std::string& compressor, const std::string& key) {
    const auto& known = methods_of(compressors);
    const bool was_built_in = compressor == "none" || compressor == "fp16" || compressor == "bf16" ||
                              !defaults().section("compressors." + compressor).values().empty();
    if (was_built_in || !known.contains(compressor)) {
        return {};
    }
    const Method& plugin = known.at(compressor);
    const auto option =
        std::ranges::find(plugin.options, key, [](const Option& one) { return compressors.key(one.key); });
    if (option != plugin.options.end()) {
        return option->preset;
    }
    return plugin.presets.contains(key) ? plugin.presets.at(key) : Value{};
}

Value default_of(const Settings& settings, const std::string& key) {
    const auto chosen = [&](const Family& family) {
        const std::string selector = family.key(family.selector);
        return settings.has(selector) ? settings.text(selector) : "";
    };
    if (Value own = key.starts_with("compression.") ? plugin_default(chosen(compressors), key) : Value{};
        !own.empty()) {
        return own;
    }
    for (const std::string& table :
         {"models." + chosen(models), "optimizers." + chosen(optimizers), "compressors." + chosen(compressors),
          std::string("common"), std::string("later")}) {
        if (const std::string full = join({table, key}, "."); defaults().has(full)) {
            return defaults().value(full);
        }
    }
    return {};
}

}  // namespace

Settings completed(Settings stored) {
    static const Settings later = defaults().section("later");
    for (const Option& option : common_options()) {
        if (later.has(option.key) && !stored.has(option.key) &&
            (option.condition.holds == nullptr ? stored.has("data.partition") : option.condition.holds(stored))) {
            stored.set(option.key, later.value(option.key));
        }
    }
    return stored;
}

bool was_default(const Settings& settings, const std::string& key) {
    return settings.value(key).toml() == default_of(settings, key).toml();
}

std::string identity_of(const Settings& settings, const std::string& inputs) {
    Settings::Map changed = settings.values();
    std::erase_if(changed, [&](const auto& entry) { return was_default(settings, entry.first); });
    return gradwire::identity_of({std::move(changed), {}}, inputs);
}

}  // namespace gradwire::format_1
