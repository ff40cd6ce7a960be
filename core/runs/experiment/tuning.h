#pragma once

#include "core/base/settings/option.h"

namespace gradwire {

/// The [select] table. A variant's settings that differ only in tuned keys form a contest: all of them are tried on the
/// first seeds, and only the best on the others.
struct Tuning {
    std::string metric;  ///< "auto" for the validation metric that suits the model.
    std::size_t seeds = 1;
    std::vector<std::string> listed;  ///< Keys and tables to tune. Empty for those that set the optimizer's steps.

    [[nodiscard]] bool tunes(const std::string& key) const;
    /// Equal for the setups of one contest. `swept` are the keys that the setup's sweep sets.
    [[nodiscard]] std::string contest_of(const std::string& variant, const Settings& settings,
                                         const std::vector<std::string>& swept) const;
};

/// Its keys, by their full names.
std::vector<Option> tuning_options();

/// Removes the table from `values`; empty if there is none.
std::optional<Tuning> take_tuning(Settings::Map& values, std::size_t seeds);

}  // namespace gradwire
