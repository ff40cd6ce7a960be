#include "core/data/graph/name_slips.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "core/data/formats/decimal.h"
#include "core/data/formats/text_file.h"

namespace gradwire {

void note_name_slips(const std::vector<std::string>& names, std::string_view plural, std::vector<std::string>& notes) {
    const auto is_word = [](const std::string& name) { return !std::isfinite(parse_decimal(name).value_or(HUGE_VAL)); };
    const auto words = static_cast<std::size_t>(std::ranges::count_if(names, is_word));
    if (words == 0) {
        return;
    }
    if (10 * words <= names.size()) {
        notes.push_back(fmt::format("Most {} are numbers, but {} is not. It counts as one of them.", plural,
                                    excerpt(*std::ranges::find_if(names, is_word))));
    }
    std::unordered_map<std::string, std::string_view> spellings;
    for (const std::string_view name : names) {
        const auto [first, is_new] =
            spellings.emplace(case_folded(name.substr(0, name.size() - (name.ends_with('.') ? 1 : 0))), name);
        if (!is_new) {
            notes.push_back(
                fmt::format("{} and {} count as different {}.", excerpt(first->second), excerpt(name), plural));
            return;
        }
    }
}

}  // namespace gradwire
