#pragma once

#include "core/base/support/files.h"
#include "core/runs/experiment/draft_text.h"

namespace gradwire {

/// An experiment file that is being edited. It need not be valid, only well formed. An edit touches as few lines as it
/// can; where the layout is too unusual for that, all but the leading comment is written anew.
class Draft {
public:
    /// Throws an InputError if it is not TOML, or its variants are not tables.
    Draft(std::string text, Path file);

    [[nodiscard]] const std::string& text() const { return text_; }
    [[nodiscard]] const Path& file() const { return file_; }
    [[nodiscard]] const Layers& layers() const { return layers_; }
    /// Empty if that layer does not hold the key.
    [[nodiscard]] Value value(std::size_t layer, const std::string& key) const;
    [[nodiscard]] std::string variant_name(std::size_t layer) const;
    [[nodiscard]] bool is_tuned() const { return layers_[base_layer].contains(tuning_table); }

    /// An empty value removes the key. Any other drops the key's rival, as epochs does rounds.
    void set(std::size_t layer, const std::string& key, const Value& value);
    /// Adds or removes [select].
    void set_tuned(bool tuned);
    /// These two append the new variant.
    void add_variant();
    void duplicate_variant(std::size_t layer);
    void remove_variant(std::size_t layer);
    /// Relative paths go on meaning the same files.
    void move_to(const Path& file);

private:
    /// Takes the `attempt` only if it really says what is `wanted`.
    void adopt(const Layers& wanted, const std::string& attempt);
    void put(std::size_t layer, const std::string& key, const Value& value);
    [[nodiscard]] std::string unused_name(const std::string& stem, std::size_t number) const;

    std::string text_;
    Path file_;
    Layers layers_;
};

}  // namespace gradwire
