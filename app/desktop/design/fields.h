#pragma once

#include "core/base/settings/option.h"
#include "core/runs/experiment/draft.h"

namespace gradwire {

/// One key, as the form of one layer shows it.
struct Field {
    Option option;  ///< Under its full key.
    std::string group;
    Value own;        ///< What this layer says; for a sweep, the list.
    Value inherited;  ///< What holds without that.
    bool is_set = false;
    bool inherits_base = false;  ///< As opposed to the default.
    bool is_sweep = false;
    bool can_switch_sweep = false;
    bool applies = true;
    std::string error;  ///< About its own value alone.
};

/// The keys that apply to the layer or are set in it, group by group. The base has those of all variants.
std::vector<Field> fields_of(const Draft& draft, std::size_t layer);

/// The value that a user means by plain input such as `200, 200`; empty for none. It is not checked.
Value typed_value(const Field& field, const std::string& input);
/// The inverse.
std::string input_text(const Field& field, const Value& value);

/// An empty value resets the field.
void set_field(Draft& draft, std::size_t layer, const Field& field, const Value& value);
/// Turns its value into a sweep, or its sweep into the first value.
void switch_sweep(Draft& draft, std::size_t layer, const Field& field);

/// An error or a note, traced to the key that it concerns.
struct Remark {
    std::string text;  ///< Without its place.
    std::size_t line = 0;
    std::string key;
    std::optional<std::size_t> layer;  ///< Empty if it concerns every variant.
    bool stands_in_base = false;
};

/// `draft` is null if the document is not well formed.
Remark trace_remark(const std::string& message, const Path& file, const Draft* draft);

}  // namespace gradwire
