#include "core/models/embedding/model.h"

#include <numeric>

namespace gradwire {

List Stretch::part(std::size_t offset, std::size_t most) const {
    List numbers(std::min(most, count - offset));
    std::iota(numbers.begin(), numbers.end(), position(first + offset));
    return numbers;
}

Method embedding_model(Method own, std::size_t dimension, double deviation, const std::string& data_name) {
    own.options.insert(own.options.begin(), {Option::integer("dimension", dimension, Range::between(1, 65536),
                                                             "The numbers in a row of its tables."),
                                             Option::real("deviation", deviation, Range::between(0, 1e6),
                                                          "Of the normal values that the tables start at.")});
    own.presets = {{"training.mode", {std::string("embedding")}},
                   {"training.batch_size", Value::whole(128)},
                   {"data.name", {data_name}}};
    own.without.insert(own.without.end(),
                       {"data.format", "data.client", "data.ignore", "data.partition", "data.standardize",
                        "data.augment", "training.precision", "optimizer.momentum_at", "aggregation.",
                        "network.topology", "network.workers_per_node"});
    return own;
}

Option regularization_option(double preset) {
    return Option::real("regularization", preset, Range::between(0, 1e6),
                        "λ: each touch of a row x adds ½λ‖x‖² to its example's loss.");
}

std::size_t batch_size_of(const Settings& settings, const Examples& data) {
    return settings.is("training.batch_size", "full") ? ceil_div(data.parts.train, settings.count("training.workers"))
                                                      : settings.count("training.batch_size");
}

Lookup make_lookup(const TableShape& shape, const TaskContext& context, std::size_t spare_rows) {
    const std::size_t workers = context.settings.count("training.workers");
    Lookup lookup{shape,
                  {},
                  context.memory.joined(std::max(shape.most_touches, spare_rows), shape.length),
                  context.memory.joined(shape.most_touches, shape.length)};
    for (std::size_t worker = 0; worker <= workers; ++worker) {
        lookup.touches.worker_begins.push_back(position(shape.most_touches / workers * worker));
    }
    return lookup;
}

void regularize(Backend& backend, const TouchedRows& touched, float factor) {
    if (factor != 0) {
        backend.vectors().combine(1, touched.gradients.flat(), factor, touched.rows.flat(), touched.gradients.flat());
    }
}

double take_total(Backend& backend, Rows<double> totals) {
    const double total = backend.download(totals).front();
    backend.upload(std::vector<double>(totals.length), totals);
    return total;
}

}  // namespace gradwire
