#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/support/files.h"

namespace gradwire {

/// docs/graphs.md states these.
namespace graph_limits {

constexpr std::size_t names = 20'000'000;  ///< Of nodes, of users and of items in files.
constexpr std::size_t relations = 65'536;

}  // namespace graph_limits

struct SortedNames {
    std::vector<std::string> names;
    std::vector<std::uint32_t> ranks;  ///< Per number in the NameIndex: the name's position here.
};

/// Numbers ids as they come. Unlike in a Numbering they stay text, so "007" and "7" are two. "<a>" and "a" are one, as
/// are "7.0" and "7".
class NameIndex {
public:
    /// `plural` says what the names stand for, in messages.
    NameIndex(std::string plural, std::size_t limit) : plural_(std::move(plural)), limit_(limit) {}

    /// Refuses `file` if the name is one too many.
    std::uint32_t add(std::string_view name, const Path& file);

    [[nodiscard]] bool contains(std::string_view name) const;
    [[nodiscard]] std::size_t size() const { return names_.size(); }
    [[nodiscard]] const std::string& name(std::uint32_t number) const { return names_[number]; }

    /// In numerical order if all are numbers.
    [[nodiscard]] SortedNames sorted() const;

    /// Points out likely slips among distinct names: a few words among numbers, and spellings that differ only in
    /// letter case or a final full stop. The names stay as they are, since ids such as "aB" and "Ab" must.
    void note_slips(std::string_view plural, std::vector<std::string>& notes) const;

private:
    /// Most ids fit in `start`, so that finding one touches no other memory.
    struct Slot {
        static constexpr std::uint32_t vacant = UINT32_MAX;

        std::uint64_t start = 0;
        std::uint32_t length = 0;
        std::uint32_t number = vacant;
    };

    /// Of the slot that has the name, or else of the vacant one that would take it.
    [[nodiscard]] std::size_t position_of(std::string_view name) const;
    void enter(std::uint32_t number);

    std::string plural_;
    std::size_t limit_;
    std::vector<std::string> names_;
    std::vector<Slot> slots_ = std::vector<Slot>(16);  ///< Open addressing: a power of two, at most half full.
};

}  // namespace gradwire
