#include "core/data/numbering.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

#include "core/base/support/function_ref.h"
#include "core/base/support/lists.h"
#include "core/data/formats/text_file.h"

namespace gradwire {
namespace {

struct Spelling {
    std::string_view text;
    std::size_t uses = 0;  ///< Among the deciding texts.
    std::int32_t number = 0;
};

/// One thing's, the most common first.
using Spellings = std::vector<Spelling*>;

/// Infinite for a word, and beyond 15 digits, where two different ids could round to one number.
double value_of_name(std::string_view text) {
    const double value = parse_decimal(text).value_or(HUGE_VAL);
    return std::abs(value) < 1e15 ? value + 0.0 : HUGE_VAL;
}

std::string_view without_full_stop(std::string_view text) {
    return text.substr(0, text.size() - (text.size() > 1 && text.ends_with('.') ? 1 : 0));
}

/// Among words, 1.1 and 1.10 may be two versions, and 007 and 7 two codes.
std::string_view as_whole_number(std::string_view number) {
    number.remove_prefix(number.starts_with('+') ? 1 : 0);
    const std::size_t last = number.find_last_not_of('0');
    return last != std::string_view::npos && number[last] == '.' ? number.substr(0, last) : number;
}

bool is_short(std::string_view folded) { return folded.size() <= 2 && folded != "no" && folded != "ok"; }

/// Y, N, T, F and M alone are answers, which people type in either case.
bool is_code(const std::string& folded) {
    return is_short(folded) && !std::isfinite(value_of_name(folded)) &&
           (folded.size() == 2 || folded.find_first_of("yntfm") != 0);
}

bool has_capital_inside(const Spelling* spelling) {
    return spelling->uses != 0 && std::ranges::adjacent_find(spelling->text, [](char a, char b) {
                                      return a >= 'a' && a <= 'z' && b >= 'A' && b <= 'Z';
                                  }) != spelling->text.end();
}

std::map<std::string, Spellings> grouped_by(const Spellings& all, FunctionRef<std::string(std::string_view)> key_of) {
    std::map<std::string, Spellings> groups;
    for (Spelling* spelling : all) {
        groups[key_of(spelling->text)].push_back(spelling);
    }
    return groups;
}

}  // namespace

Numbering::Numbering(const std::vector<std::string>& texts, std::size_t deciding, Numbers equal)
    : Numbering(std::vector<std::string_view>(texts.begin(), texts.end()), deciding, equal) {}

Numbering::Numbering(std::span<const std::string_view> texts, std::size_t deciding, Numbers equal) {
    std::unordered_map<std::string_view, Spelling> spellings;
    for (std::size_t i = 0; i < texts.size(); ++i) {
        spellings.try_emplace(texts[i], Spelling{texts[i]}).first->second.uses += i < deciding ? 1 : 0;
    }
    Spellings all = transformed(spellings, [](auto& entry) { return &entry.second; });
    std::ranges::sort(all, {}, [](const Spelling* one) { return std::pair(~one->uses, one->text); });
    const auto is_number = [](std::string_view text) { return std::isfinite(value_of_name(text)); };
    const bool are_numbers = std::ranges::all_of(all, is_number, &Spelling::text);
    const auto key_of = [&](std::string_view text) {
        if (!is_number(text)) {
            return case_folded(without_full_stop(text));
        }
        return are_numbers && equal == Numbers::by_value
                   ? fmt::format("{}", value_of_name(text))
                   : std::string(equal == Numbers::by_value ? as_whole_number(text) : text);
    };

    std::vector<Spellings> things;
    std::map<std::string, Spellings> groups = grouped_by(all, key_of);
    const bool has_codes = std::ranges::any_of(groups, [](const auto& entry) { return is_code(entry.first); });
    for (auto& [key, group] : groups) {
        const auto by_case =
            grouped_by(group, [](std::string_view text) { return std::string(without_full_stop(text)); });
        const auto used = std::ranges::count_if(by_case, [](const auto& entry) { return entry.second[0]->uses != 0; });
        if (used > 1 && !is_number(group[0]->text) &&
            ((has_codes && is_short(key)) || std::ranges::any_of(group, has_capital_inside))) {
            kept_apart_ = {by_case.begin()->first, by_case.rbegin()->first};
            std::ranges::transform(by_case, std::back_inserter(things), [](const auto& entry) { return entry.second; });
        } else {
            things.push_back(std::move(group));
        }
    }
    std::ranges::sort(things, {}, [&](const Spellings& thing) {
        return std::pair(are_numbers ? value_of_name(thing[0]->text) : 0, thing[0]->text);
    });
    for (const Spellings& thing : things) {
        std::ranges::for_each(thing, [&](Spelling* one) { one->number = static_cast<std::int32_t>(names.size()); });
        names.emplace_back(thing[0]->text);
        if (thing.size() > 1 && joined_.empty()) {
            joined_ = {names.back(), std::string(thing[1]->text)};
        }
    }
    numbers = transformed(texts, [&](std::string_view text) { return spellings.at(text).number; });
}

void Numbering::note_spellings(std::string_view things, std::vector<std::string>& notes) const {
    if (!joined_.empty()) {
        notes.push_back(fmt::format("Among the {}, spellings such as {} and {} count as one.", things,
                                    excerpt(joined_[0]), excerpt(joined_[1])));
    }
    if (!kept_apart_.empty()) {
        notes.push_back(
            fmt::format("Among the {}, {} and {} are two, as letter case tells codes apart. If they mean the same, "
                        "spell them alike.",
                        things, excerpt(kept_apart_[0]), excerpt(kept_apart_[1])));
    }
}

}  // namespace gradwire
