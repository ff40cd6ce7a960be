#pragma once

#include "core/base/settings/settings.h"

namespace gradwire {

/// What a file says, by dotted key: first its base tables, then each variant.
using Layers = std::vector<Settings::Map>;
inline constexpr std::size_t base_layer = 0;
/// Stands in the base layer as an empty table, because it counts even without keys.
inline constexpr const char* tuning_table = "select";

/// "sweep.model.name" for "model.name", and back.
std::string swept(const std::string& key);
std::string unswept(const std::string& key);

/// Edits the lines of a well-formed experiment file. It knows the usual layouts only, so check what it returns.
class DraftText {
public:
    explicit DraftText(std::string text);

    /// With `key` as `wanted` has it, or lacks it.
    [[nodiscard]] std::string with_key(std::size_t layer, const std::string& key, const Settings::Map& wanted) const;
    [[nodiscard]] std::string with_table(const std::string& table, const std::string& body) const;
    [[nodiscard]] std::string without_table(const std::string& table) const;
    [[nodiscard]] std::string variant_text(std::size_t layer) const;
    [[nodiscard]] std::string with_variant(const std::string& lines) const;
    [[nodiscard]] std::string without_variant(std::size_t layer) const;
    /// The leading comment, then `layers` in a clean layout. This one is always right.
    [[nodiscard]] std::string rewritten(const Layers& layers) const;

private:
    /// A table's header, or a key with its value. The positions are offsets into the text.
    struct Statement {
        std::size_t layer = base_layer;
        std::string table;
        std::string key;  ///< In full; empty for a header.
        std::size_t begin = 0;
        std::size_t value_begin = 0;
        std::size_t value_end = 0;
        std::size_t end = 0;  ///< After its line's end.
    };

    [[nodiscard]] std::string with_new_key(std::size_t layer, const std::string& key, const Value& value) const;
    [[nodiscard]] std::string without_key(const Statement& removed) const;
    template <class Predicate>
    [[nodiscard]] std::string without(Predicate is_removed) const;
    [[nodiscard]] std::size_t leading_comment_end() const;

    std::string text_;
    std::vector<Statement> statements_;
};

}  // namespace gradwire
