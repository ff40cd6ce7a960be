#pragma once

#include <cstdint>
#include <string_view>

namespace gradwire {

enum class ColumnMeaning : std::uint8_t {
    unknown,
    unnamed,
    head,
    relation,
    tail,
    user,
    item,
    rating,
    node,
    label,
    weight,
    aside,  ///< Times and row numbers.
    other,  ///< Usual in a header, but not of one of the columns above.
};

/// What a column with that name usually holds, whatever its letter case and punctuation.
ColumnMeaning usual_meaning(std::string_view name);

}  // namespace gradwire
