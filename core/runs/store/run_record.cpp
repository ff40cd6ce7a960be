#include "core/runs/store/run_record.h"

#include <algorithm>
#include <array>

namespace gradwire {
namespace {

constexpr std::array<std::string_view, 6> status_names{"queued",   "running",  "interrupted",
                                                       "finished", "diverged", "failed"};

}  // namespace

std::string_view status_name(Status status) { return status_names.at(static_cast<std::size_t>(status)); }

Status parse_status(std::string_view name) {
    const auto* found = std::ranges::find(status_names, name);
    return found == status_names.end() ? Status::failed : static_cast<Status>(found - status_names.begin());
}

std::vector<std::string> Annotation::tags_in(std::string_view text) {
    std::vector<std::string> tags;
    for (std::size_t first = text.find_first_not_of(", "); first != std::string_view::npos;) {
        const std::size_t end = std::min(text.find(',', first), text.size());
        const std::string_view tag = text.substr(first, text.find_last_not_of(' ', end - 1) + 1 - first);
        if (std::ranges::count(tags, tag) == 0) {
            tags.emplace_back(tag);
        }
        first = text.find_first_not_of(", ", end);
    }
    return tags;
}

Value RunRecord::config() const {
    Value::Table table{{"name", {experiment}}, {"variant", {variant}}, {"seed", Value::whole(seed)}};
    const Value tables = settings.nested();
    std::ranges::copy(*tables.as<Value::Table>(), std::back_inserter(table));
    return {std::move(table)};
}

Settings RunRecord::settings_of(const Value& config) {
    if (config.as<Value::Table>() == nullptr) {
        throw InputError(config.place, "a run's config is not a JSON object. Was the store edited?");
    }
    Settings::Map values = Settings::flatten(config);
    std::erase_if(values, [](const auto& entry) { return entry.first.find('.') == std::string::npos; });
    return {std::move(values), config.place};
}

}  // namespace gradwire
