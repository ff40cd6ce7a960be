#include "core/data/graph/parts.h"

#include <fmt/core.h>

#include <cmath>

#include "core/base/support/text.h"

namespace gradwire {

Parts planned_parts(const Settings& data, Parts given, std::string_view noun, std::size_t most_held_out) {
    Parts parts = given;
    if (given.test == 0) {
        if (given.train < 2) {
            data.refuse(
                data.has("labels_path") ? "labels_path"
                : data.has("path")      ? "path"
                                        : "name",
                fmt::format("which has only {}. Training and testing need one each.", counted(given.train, noun)));
        }
        parts.test = std::clamp<std::size_t>(given.train / 5, 1, most_held_out);
        parts.train -= parts.test;
    }
    parts.train = std::min(parts.train, data.count_or("train_limit", parts.train));
    data.refuse_if(parts.train == 0, "train_limit", "which leaves nothing to train on. Give 1 or more.");
    if (const double share = data.has("validation") ? data.real("validation") : 0; share > 0) {
        parts.validation = static_cast<std::size_t>(std::llround(share * static_cast<double>(parts.train)));
        if (parts.validation == 0 || parts.validation >= parts.train) {
            data.refuse("validation", fmt::format("which holds out {} of the {} for training.",
                                                  parts.validation == 0 ? "none" : "all", counted(parts.train, noun)));
        }
        parts.train -= parts.validation;
    }
    return parts;
}

void summarize_examples(Examples& examples, std::string_view noun, const std::string& sizes,
                        const std::string& content_fingerprint) {
    const auto [train, validation, test] = examples.parts;
    examples.fingerprint = fingerprint(fmt::format("{} {} {} {}", train, validation, test, content_fingerprint));
    examples.notes.insert(examples.notes.begin(),
                          fmt::format("{} for training, {} for validation and {} for testing; {}.",
                                      counted(train, noun), validation, test, sizes));
}

}  // namespace gradwire
