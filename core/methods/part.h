#pragma once

#include <algorithm>
#include <memory>
#include "core/base/settings/catalog.h"
#include "core/base/support/text_table.h"

namespace gradwire {

/// The places in a round, in order. A round has at most one part in each, but any number of stages and codecs.
enum class Role : std::uint8_t { cadence, local, attack, stage, codec, wire, reducer, optimizer };

/// What some parts need, and others rule out.
enum class Asset : std::uint8_t {
    server,
    same_senders,
    exact_mean,
    single_updates,
    all_updates,      ///< They meet in one place.
    known_senders,    ///< Those of a round are known when it begins.
    bounded_senders,  ///< Each sender adds one clipped vector of its own to a sum, and that is all.
};

/// How a part of a round describes itself, beside its code.
struct Part {
    /// A refusal reads "KEY is VALUE, but NEED, and LACK".
    struct Claim {
        Asset asset;
        std::string text;
    };

    std::string name;
    std::string help;
    std::string key;                            ///< The setting that a refusal points at.
    bool (*picked)(const Settings&) = nullptr;  ///< Null if only recipes name it.
    std::vector<Claim> needs;
    std::vector<Claim> lacks;
    void (*check)(const Settings&) = nullptr;  ///< Refuses settings that it cannot follow.
    const Family* family = nullptr;            ///< If it works through the chosen one of these.
    int rank = 0;                              ///< Its order among stages or codecs.
    std::vector<std::string> absorbs;          ///< Parts whose work it does itself.
    bool needs_model = false;                  ///< Recorded gradients will not do.
    bool alters_training = false;              ///< What it sends is no estimate of a step's gradient.
    bool is_relayed = false;                   ///< A server may pass the packets on, for each machine to reduce.
    Role role = Role::codec;
};

/// By name.
const std::map<std::string, Part>& known_parts();
bool add_part(const Part& part);

/// Parts in the order of a round.
using Recipe = std::vector<const Part*>;

/// Those of the mode, replaced or joined by those that keys pick, and then by those of the algorithm or method.
Recipe recipe_of(const Settings& settings);
inline bool any_part(const Recipe& recipe, bool Part::* trait) { return std::ranges::any_of(recipe, trait); }
/// Refuses parts that do not go together.
void check_recipe(const Settings& settings);
/// A row for each part.
TextTable recipe_table(const Settings& settings);
/// The same for all that are known.
TextTable part_table();

/// Defining one of these at namespace scope makes a part known. `Kind` is the interface of its role.
template <class Kind>
class RegisteredPart {
public:
    using Factory = std::unique_ptr<Kind>(const typename Kind::Context&);

    RegisteredPart(Part part, Factory* factory) {
        part.role = Kind::role;
        if (add_part(part)) {
            factories()[part.name] = factory;
        }
    }

    static std::unique_ptr<Kind> make(const std::string& name, const typename Kind::Context& context) {
        return factories().at(name)(context);
    }
    static std::unique_ptr<Kind> make(const Recipe& recipe, const typename Kind::Context& context) {
        return make((*std::ranges::find(recipe, Kind::role, &Part::role))->name, context);
    }

private:
    static std::map<std::string, Factory*>& factories() {
        static std::map<std::string, Factory*> known;
        return known;
    }
};

/// The factory for a class of part.
template <class Concrete>
std::unique_ptr<typename Concrete::Kind> make_part(const typename Concrete::Context& context) {
    return std::make_unique<Concrete>(context);
}

}  // namespace gradwire
