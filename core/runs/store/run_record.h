#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/base/settings/settings.h"

namespace gradwire {

using RunId = std::int64_t;

enum class Status : std::uint8_t { queued, running, interrupted, finished, diverged, failed };

std::string_view status_name(Status status);
Status parse_status(std::string_view name);

/// What a user has written about a run. It is no part of its identity.
struct Annotation {
    std::string title;  ///< Shown in place of the variant's name.
    std::vector<std::string> tags;
    std::string note;

    /// The distinct words between commas, without the spaces around them.
    static std::vector<std::string> tags_in(std::string_view text);
};

/// A run's part in one contest of [select].
struct Candidacy {
    std::string selection;           ///< Names the contest.
    std::vector<std::string> tuned;  ///< The keys in which its rivals differ.
    bool won = false;
};

struct RunRecord {
    RunId id = 0;
    std::string experiment;
    std::string variant;
    std::uint64_t seed = 0;
    std::string identity;  ///< A digest of the settings and the data. Runs that share it differ only in their seeds.
    Settings settings;
    std::size_t rounds = 0;
    Status status = Status::queued;
    std::string backend;
    std::string version;
    std::string message;  ///< Why it diverged or failed.
    std::string created;
    Annotation annotation;
    std::string device;  ///< The processor or card that it ran on; empty if that is not known.
    std::vector<Candidacy> candidacies;
    /// A digest of its data and initial weights. Format 1 did not keep it.
    std::optional<std::string> inputs;
    std::string former_identity;  ///< Of a planned run: what format 1 calls it.

    /// Whether it came to its end, well or badly, so that running it again would change nothing.
    [[nodiscard]] bool is_complete() const { return status == Status::finished || status == Status::diverged; }

    [[nodiscard]] bool is_same_run(const RunRecord& other) const {
        return seed == other.seed && experiment == other.experiment &&
               (identity == other.identity || former_identity == other.identity || identity == other.former_identity);
    }

    /// The resolved experiment, as the `config` column holds it: name, variant, seed and the tables.
    [[nodiscard]] Value config() const;
    static Settings settings_of(const Value& config);
};

// identity.cpp
/// A digest of every resolved setting, and of `inputs`, the digest of what the run reads. A file counts by its content,
/// so the settings that only say where and how to read it are left out.
std::string identity_of(const Settings& settings, const std::string& inputs);

/// What a run shares with longer and shorter ones.
Settings without_length(const Settings& settings);

}  // namespace gradwire
