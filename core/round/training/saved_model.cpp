#include "core/round/training/saved_model.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "core/base/support/hash.h"
#include "core/base/support/text.h"
#include "core/data/formats/text_file.h"

namespace gradwire {
namespace {

constexpr std::size_t digit_base = std::size_t{1} << 24U;

/// A whole number below 2⁴⁸ as two digits, each of which float32 holds exactly.
NamedArray number_array(const std::string& name, std::size_t number) {
    const std::size_t high = number / digit_base % digit_base;
    return {name, {2}, {static_cast<float>(high), static_cast<float>(number % digit_base)}};
}

NamedArray origin_array(const ModelParts& model) {
    return number_array("origin", std::stoull(fingerprint(model.origin).substr(0, 12), nullptr, 16));
}

/// Null if the file has none of that name.
const NamedArray* find_saved(const std::vector<NamedArray>& arrays, const std::string& name, const Shape& shape,
                             Parameter::Array::Role role, const Place& file) {
    const auto saved = std::ranges::find(arrays, name, &NamedArray::name);
    if (saved == arrays.end()) {
        return nullptr;
    }
    if (saved->shape != shape) {
        throw InputError(file, fmt::format("{} has shape {}, but the model needs {}.", name, shape_text(saved->shape),
                                           shape_text(shape)));
    }
    const auto is_valid = [role](float value) {
        if (role == Parameter::Array::Role::steps) {
            return value >= 0 && value <= static_cast<float>(digit_base);
        }
        // A sum of squares may have overflowed float16.
        return role == Parameter::Array::Role::square ? value >= 0 : std::isfinite(value);
    };
    if (const auto bad = std::ranges::find_if_not(saved->values, is_valid); bad != saved->values.end()) {
        throw InputError(file, fmt::format("{} holds the value {}, from which training cannot go on.", name, *bad));
    }
    return &*saved;
}

std::size_t saved_number(const std::vector<NamedArray>& arrays, const std::string& name, const Place& file) {
    const NamedArray* saved = find_saved(arrays, name, {2}, Parameter::Array::Role::steps, file);
    return saved == nullptr
               ? 0
               : (static_cast<std::size_t>(saved->values[0]) * digit_base) + static_cast<std::size_t>(saved->values[1]);
}

}  // namespace

std::vector<ArraySource> gather(const ModelParts& model, const std::optional<History>& with_state) {
    std::vector<ArraySource> sources;
    for (const Parameter* parameter : model.parameters) {
        for (const Parameter::Array& array : parameter->arrays()) {
            if (with_state || array.role == Parameter::Array::Role::values) {
                sources.push_back(
                    {array.name, array.shape, [parameter, &array](std::size_t first, std::span<float> into) {
                         parameter->save(array, first, into);
                     }});
            }
        }
    }
    std::ranges::transform(*model.constants, std::back_inserter(sources), ArraySource::of);
    sources.push_back(ArraySource::of(origin_array(model)));
    if (with_state) {
        sources.push_back(ArraySource::of(number_array("rounds", with_state->rounds)));
        sources.push_back(ArraySource::of(number_array("examples", with_state->examples)));
    }
    return sources;
}

Value describe_rows(const Examples& data) {
    Value::Table kinds;
    for (const auto& [kind, names] : data.names) {
        kinds.push_back({kind, Value::texts(names)});
    }
    Value description;
    if (!kinds.empty()) {
        description.data.emplace<Value::Table>().push_back({"names", {std::move(kinds)}});
    }
    return description;
}

SavedModel::SavedModel(const SavedWeights& weights, const ModelParts& model, const Place& file)
    : history_{saved_number(weights.arrays, "rounds", file), saved_number(weights.arrays, "examples", file)} {
    const std::vector<NamedArray>& arrays = weights.arrays;
    const Value* saved_names = model.data->names.empty() ? nullptr : weights.description.find("names");
    if (saved_names != nullptr) {
        match_names(*saved_names, model, file);
    }
    match_parameters(arrays, model, file);
    std::vector<std::string> known{"rounds", "examples", "origin"};
    for (NamedArray& constant : *model.constants) {
        known.push_back(constant.name);
        if (const NamedArray* saved =
                find_saved(arrays, constant.name, constant.shape, Parameter::Array::Role::values, file)) {
            constants_.emplace_back(&constant, saved);
        }
    }
    std::ranges::transform(model.parameters, std::back_inserter(known),
                           [](const Parameter* parameter) { return parameter->arrays().front().name; });
    for (const NamedArray& saved : arrays) {
        if (std::ranges::none_of(known,
                                 [&](const std::string& name) { return (saved.name + '.').starts_with(name + '.'); })) {
            throw InputError(file, fmt::format("it holds {}, for which the model has no place.", one_line(saved.name)));
        }
        if (saved_names == nullptr && saved.name == "origin" && saved.values != origin_array(model).values) {
            notes_.emplace_back(
                "the initial weights come from another model or other data, and have no names, so their rows are taken "
                "by number");
        }
    }
}

void SavedModel::match_names(const Value& saved_names, const ModelParts& model, const Place& file) {
    for (const auto& [kind, names] : model.data->names) {
        const Value* entry = saved_names.find(kind);
        const Value::List* saved = entry == nullptr ? nullptr : entry->as<Value::List>();
        if (saved == nullptr || std::ranges::equal(names, *saved, {}, {}, &Value::text)) {
            continue;
        }
        const auto table = std::ranges::find(model.parameters, kind + ".weight",
                                             [](const Parameter* one) { return one->arrays().front().name; });
        if (table == model.parameters.end()) {
            throw InputError(file,
                             fmt::format("its weights were trained for other {} names than this data has.", kind));
        }
        std::unordered_map<std::string, std::size_t> row_of;
        for (std::size_t row = 0; row < saved->size(); ++row) {
            row_of.emplace((*saved)[row].text(), row);
        }
        Move& move = moves_[*table] = {saved->size()};
        for (const std::string& name : names) {
            move.sources.push_back(row_of.contains(name) ? row_of.at(name) : Move::absent);
        }
        const auto fresh = static_cast<std::size_t>(std::ranges::count(move.sources, Move::absent));
        if (fresh == names.size()) {
            throw InputError(file, fmt::format("it has no {} of this data, such as {}.", kind, excerpt(names.front())));
        }
        notes_.push_back(fmt::format("the initial weights have {} of the {} {} names, and the others start anew",
                                     names.size() - fresh, names.size(), kind));
    }
}

void SavedModel::match_parameters(const std::vector<NamedArray>& arrays, const ModelParts& model, const Place& file) {
    for (Parameter* parameter : model.parameters) {
        for (const Parameter::Array& array : parameter->arrays()) {
            Shape shape = array.shape;
            shape[0] = moves_.contains(parameter) ? moves_.at(parameter).saved_rows : shape[0];
            matches_.push_back({parameter, &array, find_saved(arrays, array.name, shape, array.role, file)});
            if (matches_.back().saved == nullptr && array.role == Parameter::Array::Role::values) {
                throw InputError(file, fmt::format("the model needs {} of shape {}, but the file has no such array.",
                                                   array.name, shape_text(array.shape)));
            }
            history_ = matches_.back().saved == nullptr ? History{} : history_;
        }
    }
    std::erase_if(matches_, [&](const Match& match) {
        return history_.rounds == 0 && match.array->role != Parameter::Array::Role::values;
    });
}

std::string SavedModel::fingerprint() const {
    std::string parts = fmt::format("{} {} ", history_.rounds, history_.examples);
    for (const Match& match : matches_) {
        parts += gradwire::fingerprint(std::as_bytes(std::span(match.saved->values)));
        if (moves_.contains(match.parameter)) {
            parts += gradwire::fingerprint(std::as_bytes(std::span(moves_.at(match.parameter).sources)));
        }
    }
    for (const auto& [own, saved] : constants_) {
        parts += gradwire::fingerprint(std::as_bytes(std::span(saved->values)));
    }
    return parts;
}

void SavedModel::load() const {
    for (const Match& match : matches_) {
        if (!moves_.contains(match.parameter)) {
            match.parameter->load(*match.array, 0, match.saved->values);
            continue;
        }
        const std::vector<std::size_t>& sources = moves_.at(match.parameter).sources;
        std::vector<float> values(element_count(match.array->shape));
        match.parameter->save(*match.array, 0, values);
        const std::size_t length = values.size() / sources.size();
        for (std::size_t row = 0; row < sources.size(); ++row) {
            if (sources[row] != Move::absent) {
                std::copy_n(&match.saved->values[sources[row] * length], length, &values[row * length]);
            }
        }
        match.parameter->load(*match.array, 0, values);
    }
    for (const auto& [own, saved] : constants_) {
        own->values = saved->values;
    }
}

}  // namespace gradwire
