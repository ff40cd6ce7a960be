#include "core/data/tables/examples.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/base/support/lists.h"
#include "core/base/support/random.h"
#include "core/base/support/text.h"
#include "core/data/formats/text_file.h"
#include "core/data/tables/limits.h"

namespace gradwire {
namespace {

struct TestOnly {
    std::size_t examples = 0;
    std::size_t first = 0;  ///< The first such example's class or client.
};

/// The test examples whose class or client no training example has.
TestOnly only_in_test(const std::vector<std::int32_t>& numbers, std::size_t distinct, std::size_t train_count) {
    std::vector<bool> is_trained(distinct);
    TestOnly found;
    for (std::size_t example = 0; example < numbers.size(); ++example) {
        const auto number = static_cast<std::size_t>(numbers[example]);
        if (example < train_count) {
            is_trained[number] = true;
        } else if (!is_trained[number] && found.examples++ == 0) {
            found.first = number;
        }
    }
    return found;
}

void check_class_count(const Settings& data, const std::string& label_source, const Dataset& table) {
    const Place place{data.text("path")};
    const std::string remedy = "Give every row its class there, or in a CSV file choose the column with data.label.";
    if (table.classes == 1) {
        throw InputError(place, fmt::format("{} is {} in every row, so there is nothing to learn. {}", label_source,
                                            excerpt(table.class_names.front()), remedy));
    }
    if (table.classes > table_limits::classes_among(table.labels.size())) {
        throw InputError(
            place, fmt::format("{} has {} different values in {} rows, too many for classes (at most {}, "
                               "with 2 rows each on average). {} To predict a number, set data.task = \"regression\".",
                               label_source, table.classes, table.labels.size(), table_limits::classes, remedy));
    }
}

void note_classes_of_one_row(Dataset& table) {
    std::vector<std::size_t> rows(table.classes);
    for (const std::int32_t label : table.labels) {
        ++rows[static_cast<std::size_t>(label)];
    }
    std::vector<std::string> names;
    for (std::size_t label = 0; label < table.classes; ++label) {
        if (rows[label] == 1) {
            names.push_back(excerpt(table.class_names[label]));
        }
    }
    if (!names.empty()) {
        table.notes.push_back(
            fmt::format("Classes with a single row, which may be a total or a mistyped label: {}.", first_few(names)));
    }
}

void check_test_examples(const Settings& data, Dataset& table) {
    const TestOnly classes = only_in_test(table.labels, table.classes, table.train_count);
    if (data.has("test_path") && classes.examples == table.labels.size() - table.train_count) {
        data.refuse("test_path", fmt::format("which shares no class with data.path: it has {} where that has {}. "
                                             "Spell the labels alike in both.",
                                             excerpt(table.class_names[classes.first]),
                                             excerpt(table.class_names[static_cast<std::size_t>(table.labels[0])])));
    }
    if (classes.examples > 0) {
        table.notes.push_back(fmt::format("No training row has the class of {}, such as {}.",
                                          counted(classes.examples, "test row"),
                                          excerpt(table.class_names[classes.first])));
    }
    if (const TestOnly clients = only_in_test(table.clients, table.client_names.size(), table.train_count);
        clients.examples > 0) {
        table.notes.push_back(fmt::format("No training row has the client of {}, such as {}.",
                                          counted(clients.examples, "test row"),
                                          excerpt(table.client_names[clients.first])));
    }
}

std::vector<double> targets_of(const Settings& data, const std::vector<std::string>& labels,
                               const std::string& label_source) {
    const std::vector<double> targets = transformed(labels, [&](const std::string& label) {
        const double number = parse_decimal(label).value_or(NAN);
        if (!fits_float32(2 * number)) {
            data.refuse("task", fmt::format("but {} holds {}, which is no number that float32 can hold.", label_source,
                                            excerpt(label)));
        }
        return number;
    });
    if (std::ranges::adjacent_find(targets, std::not_equal_to{}) == targets.end()) {
        data.refuse("task", fmt::format("but {} is {} in every row, so there is nothing to learn.", label_source,
                                        targets.front()));
    }
    return targets;
}

}  // namespace

HeldOut::HeldOut(const Settings& data, std::size_t count) : training(count - ((count + 2) / 5)) {
    if (count < 5) {
        data.refuse("path", fmt::format("which has {} with a label, too few to hold out a fifth. Add rows, or give "
                                        "data.test_path.",
                                        counted(count, "row")));
    }
    // The run's seed is left out, so that all runs are judged on the same rows.
    const Permutation rank(count, RandomStream{.purpose = Purpose::validation, .round = 1}.digest());
    order = filtered(indices_below(count), [&](std::size_t i) { return rank[i] < training; });
    std::ranges::copy_if(indices_below(count), std::back_inserter(order),
                         [&](std::size_t i) { return rank[i] >= training; });
}

std::size_t put_test_examples_last(const Settings& data, const std::vector<TableFile>& files,
                                   std::vector<TableExample>& examples) {
    if (data.has("test_path")) {
        const auto training = static_cast<std::size_t>(
            std::ranges::count_if(examples, [&](const TableExample& example) { return !files[example.file].is_test; }));
        if (training == 0 || training == examples.size()) {
            data.refuse(training == 0 ? "path" : "test_path", "which has no row with a label. Add the labels.");
        }
        return training;
    }
    const HeldOut held_out(data, examples.size());
    examples = transformed(held_out.order, [&](std::size_t i) { return std::move(examples[i]); });
    return held_out.training;
}

Extent row_extent(const Settings& data, std::size_t examples, std::size_t features) {
    data.refuse_if(features == 0, "path",
                   "which has no usable feature beside its labels. Add one of numbers or of repeated words.");
    if (features > table_limits::features || examples * features > table_limits::values) {
        data.refuse("path", fmt::format("which makes {} of {}, but the limits are {} features and {} values in all. "
                                        "Keep fewer rows or features.",
                                        counted(examples, "row"), counted(features, "feature"), table_limits::features,
                                        table_limits::values));
    }
    return {1, 1, features};
}

void classify_examples(const Settings& data, const std::vector<TableExample>& examples, const std::string& label_source,
                       Dataset& table) {
    const std::vector<std::string> labels = transformed(examples, &TableExample::label);
    std::vector<std::string> clients = transformed(examples, &TableExample::client);
    std::erase(clients, "");
    if (data.is("task", "regression")) {
        give_targets(table, targets_of(data, labels, label_source), clients);
    } else {
        label_examples(table, labels, clients);
        check_class_count(data, label_source, table);
        check_test_examples(data, table);
        note_classes_of_one_row(table);
    }
    table.notes.insert(
        table.notes.begin(),
        fmt::format("{}: {} and {}, {}, {} from {}{}.", data.text("path"), counted(table.train_count, "training row"),
                    counted(labels.size() - table.train_count, "test row"),
                    table.extent.positions() == 1
                        ? counted(table.extent.channels, "feature")
                        : fmt::format("images of {} × {} with {}", table.extent.height, table.extent.width,
                                      counted(table.extent.channels, "channel")),
                    table.targets.empty() ? fmt::format("{} classes", table.classes) : "a number to predict",
                    label_source, clients.empty() ? "" : ", " + counted(table.client_names.size(), "client")));
}

}  // namespace gradwire
