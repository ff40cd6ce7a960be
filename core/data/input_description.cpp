#include "core/data/split.h"

#include "core/base/support/lists.h"

namespace gradwire {
namespace {

Value describe_column(const FeatureColumn& column) {
    Value::Table entries{{"number", Value::whole(column.number)}, {"name", {column.name}}};
    if (column.categories.empty()) {
        entries.push_back({"missing", {column.stand_in}});
        entries.push_back({"percent", {column.is_percent}});
    } else {
        entries.push_back({"missing", {column.categories[static_cast<std::size_t>(column.stand_in)]}});
        entries.push_back({"categories", Value::texts(column.categories)});
    }
    return {std::move(entries)};
}

}  // namespace

Value::Table describe_inputs(const Dataset& data, const std::vector<Standardization>& channels) {
    Value::List shape{Value::whole(data.extent.channels)};
    if (data.extent.positions() > 1) {
        shape.insert(shape.end(), {Value::whole(data.extent.height), Value::whole(data.extent.width)});
    }
    Value::List means;
    Value::List deviations;
    for (std::size_t channel = 0; channel < channels.size(); ++channel) {
        means.push_back({channels[channel].centre + (data.origins.empty() ? 0 : data.origins[channel])});
        deviations.push_back({channels[channel].unit});
    }
    Value::Table entries{
        {"input_shape", {std::move(shape)}}, {"mean", {std::move(means)}}, {"deviation", {std::move(deviations)}}};
    if (data.targets.empty()) {
        entries.insert(entries.begin(), {"classes", Value::texts(data.class_names)});
    }
    if (!data.columns.empty()) {
        entries.push_back({"columns", {transformed(data.columns, describe_column)}});
    }
    return entries;
}

}  // namespace gradwire
