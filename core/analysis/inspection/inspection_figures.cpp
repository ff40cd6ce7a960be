#include "core/analysis/inspection/inspection.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/base/support/error.h"
#include "core/data/numbering.h"

namespace gradwire {
namespace {

using Panel = FigureData::Panel;
using Field = FigureData::Field;

constexpr std::size_t most_cells_a_side = 600;
constexpr std::size_t values_drawn = 120;

Curve counted_curve(const std::vector<double>& values, double first = 1) {
    std::vector<double> places(values.size());
    std::iota(places.begin(), places.end(), first);
    return Curve::through(std::move(places), values);
}

/// Of a larger matrix, every few rows and columns are shown.
template <class T>
Panel matrix_panel(const std::string& title, std::span<const T> values, std::size_t rows,
                   Field::Shades shades = Field::Shades::around_zero) {
    const std::size_t columns = values.size() / rows;
    const std::size_t down = ceil_div(rows, most_cells_a_side);
    const std::size_t across = ceil_div(columns, most_cells_a_side);
    Field field{ceil_div(columns, across), ceil_div(rows, down), {}, shades};
    for (std::size_t row = 0; row < rows; row += down) {
        for (std::size_t column = 0; column < columns; column += across) {
            field.values.push_back(values[(row * columns) + column]);
        }
    }
    field.x = {0, static_cast<double>((field.columns - 1) * across)};
    field.y = {0, static_cast<double>((field.rows - 1) * down)};
    return {.x = FigureData::Axis::counting("column"),
            .y = FigureData::Axis::counting("row"),
            .title = title,
            .field = std::move(field)};
}

FigureData gradient_figure(const Inspection& inspection, const Tensor& tensor) {
    FigureData figure;
    Panel first_values{
        FigureData::Axis::counting("position"), FigureData::Axis::plain("value"), {}, "The first values"};
    for (const auto& [label, all] : {std::pair("wanted", &inspection.wanted), std::pair("decoded", &inspection.decoded),
                                     std::pair("residual", &inspection.residual)}) {
        if (all->empty()) {
            continue;
        }
        const auto values = std::span(*all).subspan(tensor.offset, tensor.length());
        const auto drawn = values.first(std::min(values.size(), values_drawn));
        figure.labels.emplace_back(label);
        first_values.curves.push_back(counted_curve({drawn.begin(), drawn.end()}, 0));
        if (tensor.shape.size() > 1) {
            figure.panels.push_back(matrix_panel(label, values, tensor.shape.front()));
        }
    }
    figure.panels.push_back(std::move(first_values));
    figure.caption = {fmt::format(
        "{} in round {}: what the first sender wanted to send, and what the server decodes from its packets alone.{}",
        tensor.name, inspection.round,
        inspection.residual.empty() ? ""
                                    : " The packets hold that plus the last residual; the new one is what is still "
                                      "owed. Each picture has its own scale.")};
    return figure;
}

Panel bar_panel(const std::string& title, FigureData::Axis x, FigureData::Axis y, const std::vector<double>& values) {
    const double first = x.categories.empty() ? 1 : 0;
    return {std::move(x), std::move(y), {counted_curve(values, first)}, title, Panel::Style::bars};
}

FigureData layers_figure(const Inspection& inspection) {
    FigureData::Axis sent = FigureData::Axis::counting("packet");
    std::vector<double> bytes;
    for (const Inspection::Packet& packet : inspection.packets) {
        sent.categories.push_back(packet.tensor);
        bytes.push_back(static_cast<double>(packet.bytes));
    }
    FigureData::Axis layers = FigureData::Axis::counting("tensor");
    std::vector<double> errors;
    for (const Tensor& tensor : inspection.tensors) {
        double difference = 0;
        double exact = 0;
        for (std::size_t i = tensor.offset; i < tensor.offset + tensor.length(); ++i) {
            difference += std::pow(double{inspection.decoded[i]} - inspection.wanted[i], 2);
            exact += std::pow(double{inspection.wanted[i]}, 2);
        }
        layers.categories.push_back(tensor.name);
        errors.push_back(exact == 0 ? 0 : std::sqrt(difference / exact));
    }
    return {.panels = {bar_panel("Bytes sent", sent, FigureData::Axis::plain("bytes", Unit::bytes), bytes),
                       bar_panel("Error", layers, FigureData::Axis::plain("‖decoded − wanted‖ / ‖wanted‖"), errors)},
            .caption = {fmt::format("The first sender's packets in round {}, headers included.", inspection.round)}};
}

FigureData clients_figure(const Inspection& inspection) {
    std::vector<std::string> seen;
    std::vector<double> accuracies;
    for (const ClientReport& client : inspection.clients) {
        std::ranges::transform(client.label_counts, std::back_inserter(seen),
                               [](const auto& count) { return count.first; });
        accuracies.push_back(
            client.examples == 0 ? 0 : static_cast<double>(client.correct) / static_cast<double>(client.examples));
    }
    const std::vector<std::string> labels = Numbering(seen, seen.size(), Numbering::Numbers::as_written).names;
    std::vector<double> counts;
    for (const std::string& label : labels) {
        for (const ClientReport& client : inspection.clients) {
            counts.push_back(client.label_counts.contains(label) ? static_cast<double>(client.label_counts.at(label))
                                                                 : 0);
        }
    }
    Panel held = matrix_panel("Examples", std::span<const double>(counts), labels.size(), Field::Shades::rising);
    held.x = FigureData::Axis::counting("client");
    std::ranges::transform(inspection.clients, std::back_inserter(held.x.categories), &ClientReport::name);
    held.y = FigureData::Axis::counting("label");
    held.y.categories = labels;
    return {.panels = {held, bar_panel("Accuracy on its own examples", held.x,
                                       FigureData::Axis::plain("accuracy", Unit::fraction), accuracies)},
            .caption = {fmt::format("The shared model after round {}. A client without examples has no bar.",
                                    inspection.round)}};
}

FigureData masks_figure(const Inspection::Mask& mask) {
    Panel spectrum{FigureData::Axis::counting("rank"),
                   FigureData::Axis::plain("singular value"),
                   {counted_curve(mask.singular_values)},
                   "Singular values of A"};
    spectrum.y.logarithmic = true;
    return {.panels = {matrix_panel("Mixing matrix A", std::span(mask.mixing), mask.size),
                       matrix_panel("Encoder", std::span(mask.encoder), mask.size), spectrum},
            .caption = {fmt::format("A block of {} values times the encoder is sent. The encoder's last third is near "
                                    "0; those places carry a random "
                                    "offset. cond(A) = {:.3g} is how much "
                                    "decoding can amplify rounding.",
                                    mask.size, mask.singular_values.front() / mask.singular_values.back())}};
}

FigureData rows_figure(const Inspection& inspection) {
    Panel popular{FigureData::Axis::counting("rank of the row"),
                  FigureData::Axis::counting("touches"),
                  {},
                  "Popularity in this round"};
    Panel load{FigureData::Axis::counting("shard"),
               FigureData::Axis::plain("gradients received"),
               {},
               "Load so far",
               Panel::Style::bars};
    popular.x.logarithmic = popular.y.logarithmic = true;
    FigureData figure{.caption = {fmt::format("Round {}.", inspection.round)}};
    for (const Inspection::Popularity& table : inspection.popularity) {
        std::vector<double> received;
        for (const ShardReport& shard : inspection.shards) {
            if (shard.table == table.table) {
                received.push_back(static_cast<double>(shard.received));
            }
        }
        figure.labels.push_back(table.table + " table");
        popular.curves.push_back(counted_curve(table.touches));
        load.curves.push_back(counted_curve(received, 0));
    }
    figure.panels = inspection.shards.empty() ? std::vector{popular} : std::vector{popular, load};
    return figure;
}

}  // namespace

std::vector<Topic> topics_of(const Inspection& inspection) {
    std::vector<Topic> topics;
    for (const auto& [topic, is_empty] :
         {std::pair(Topic::gradient, inspection.wanted.empty()), std::pair(Topic::layers, inspection.wanted.empty()),
          std::pair(Topic::clients, inspection.clients.empty()), std::pair(Topic::masks, inspection.mask.size == 0),
          std::pair(Topic::rows, inspection.popularity.empty())}) {
        if (!is_empty) {
            topics.push_back(topic);
        }
    }
    return topics;
}

std::string topic_title(Topic topic) {
    constexpr std::array titles{"Gradient", "Layers", "Clients", "Masks", "Rows"};
    return titles.at(static_cast<std::size_t>(topic));
}

FigureData inspection_figure(const Inspection& inspection, Topic topic, std::size_t tensor) {
    switch (topic) {
        case Topic::gradient:
            return gradient_figure(inspection, inspection.tensors.at(tensor));
        case Topic::layers:
            return layers_figure(inspection);
        case Topic::clients:
            return clients_figure(inspection);
        case Topic::masks:
            return masks_figure(inspection.mask);
        case Topic::rows:
            break;
    }
    return rows_figure(inspection);
}

std::vector<double> rebuilt_input(const Inspection& inspection, const std::vector<float>& update) {
    const std::vector<Tensor>& tensors = inspection.tensors;
    if (update.empty() || tensors.size() < 2 || tensors[0].shape.size() != 2 ||
        tensors[1].shape != Shape{tensors[0].shape[0]}) {
        throw InputError("an input can be rebuilt only from a model that begins with a linear layer and its bias.");
    }
    const auto biases = std::span(update).subspan(tensors[1].offset, tensors[1].length());
    const auto strongest = std::ranges::max_element(biases, {}, [](float bias) { return std::abs(bias); });
    const std::size_t length = tensors[0].shape[1];
    std::vector<double> input;
    for (const double value :
         std::span(update).subspan(static_cast<std::size_t>(strongest - biases.begin()) * length, length)) {
        input.push_back(*strongest == 0 ? 0 : value / *strongest);
    }
    return input;
}

}  // namespace gradwire
