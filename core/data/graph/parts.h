#pragma once

#include <algorithm>
#include <array>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/settings/settings.h"
#include "core/base/support/files.h"
#include "core/base/support/hash.h"
#include "core/base/support/random.h"
#include "core/data/graph/graph.h"

namespace gradwire {

/// The training, validation and test examples.
template <class Example>
using PartLists = std::array<std::vector<Example>, 3>;

/// Returns how many were dropped.
template <class Example>
std::size_t sort_and_drop_repeats(std::vector<Example>& examples) {
    std::sort(examples.begin(), examples.end());
    const std::size_t before = examples.size();
    examples.erase(std::unique(examples.begin(), examples.end()), examples.end());
    return before - examples.size();
}

/// Moves `count` examples out of `from`. Both lists keep their order. The choice depends only on `draw` and the sizes.
template <class Example>
std::vector<Example> draw_examples(std::vector<Example>& from, std::size_t count, std::uint32_t draw) {
    const Permutation order(from.size(), RandomStream{.purpose = Purpose::validation, .item = draw}.digest());
    std::vector<bool> is_drawn(from.size());
    for (std::size_t i = 0; i < count; ++i) {
        is_drawn[order[i]] = true;
    }
    std::vector<Example> drawn;
    drawn.reserve(count);
    std::size_t kept = 0;
    for (std::size_t i = 0; i < from.size(); ++i) {
        if (is_drawn[i]) {
            drawn.push_back(from[i]);
        } else {
            from[kept++] = from[i];
        }
    }
    from.resize(kept);
    return drawn;
}

/// The parts' sizes once the missing ones are held out of the training examples and data.train_limit is applied.
Parts planned_parts(const Settings& data, Parts given, std::string_view noun, std::size_t most_held_out);

/// Completes the parts, sets their sizes, and returns them in one list. `noun` names an example, in messages.
template <class Example>
std::vector<Example> join_parts(const Settings& data, PartLists<Example> lists, std::string_view noun, Parts& parts,
                                std::size_t most_held_out = std::numeric_limits<std::size_t>::max()) {
    auto& [train, validation, test] = lists;
    parts = planned_parts(data, {train.size(), validation.size(), test.size()}, noun, most_held_out);
    if (test.empty()) {
        test = draw_examples(train, parts.test, 1);
    }
    if (const std::size_t used = parts.train + parts.validation - validation.size(); used < train.size()) {
        train = draw_examples(train, used, 2);
    }
    if (validation.size() < parts.validation) {
        validation = draw_examples(train, parts.validation, 3);
    }
    train.reserve(parts.train + parts.validation + parts.test);
    train.insert(train.end(), validation.begin(), validation.end());
    train.insert(train.end(), test.begin(), test.end());
    return std::move(train);
}

/// Says what the numbers of one kind stand for, and returns how many there are.
inline std::size_t name_kind(Examples& examples, const std::string& kind, std::vector<std::string> names) {
    return (examples.names[kind] = std::move(names)).size();
}

/// Sets the fingerprint, and a first note that says what was read. `sizes` is that note's end.
void summarize_examples(Examples& examples, std::string_view noun, const std::string& sizes,
                        const std::string& content_fingerprint);

// sources.cpp

/// The files of the training, validation and test examples. An empty path is a part without a file.
using PartFiles = std::array<Path, 3>;

/// Whether `data` names the built-in set rather than files. Refuses any other name, and a mix of the two.
bool names_built_in_set(const Settings& data, const std::string& name);

/// Empty if the key is absent.
Path file_named_by(const Settings& data, const std::string& key);

/// The files that `train_key`, data.validation_path and data.test_path name.
PartFiles part_files(const Settings& data, const std::string& train_key);

/// The same for data.path, which may also be a folder with files named after the parts.
PartFiles part_files_or_folder(const Settings& data, std::vector<std::string>& notes);

}  // namespace gradwire
