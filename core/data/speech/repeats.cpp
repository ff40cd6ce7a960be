#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "core/base/support/text.h"
#include "core/data/formats/text_file.h"
#include "core/data/speech/recordings.h"

namespace gradwire {
namespace {

void unify_spellings(std::vector<Utterance>& utterances, std::string Utterance::* name,
                     std::vector<std::string>& changes) {
    std::map<std::string, std::size_t> uses;
    for (const Utterance& utterance : utterances) {
        ++uses[utterance.*name];
    }
    std::map<std::string, std::string> commonest;
    for (const auto& [spelling, count] : uses) {
        std::string& best = commonest.try_emplace(case_folded(spelling), spelling).first->second;
        if (count > uses.at(best)) {
            best = spelling;
        }
    }
    for (const auto& [spelling, count] : uses) {
        if (const std::string& best = commonest.at(case_folded(spelling)); best != spelling) {
            changes.push_back(fmt::format("{} as {}", excerpt(spelling), excerpt(best)));
        }
    }
    for (Utterance& utterance : utterances) {
        utterance.*name = commonest.at(case_folded(utterance.*name));
    }
}

/// The lowest is kept: a test recording, then one outside a subfolder such as backup/, then a WAV file.
auto rank_among_copies(const Utterance& utterance) {
    const Path& file = utterance.file;
    return std::tuple(utterance.part != SpeechPart::test, std::distance(file.begin(), file.end()),
                      ending_of(file) != ".wav");
}

}  // namespace

void unify_letter_case(RecordingFolder& folder, std::vector<std::string>& notes) {
    std::vector<std::string> changes;
    unify_spellings(folder.utterances, &Utterance::word, changes);
    unify_spellings(folder.utterances, &Utterance::speaker, changes);
    if (!changes.empty()) {
        notes.push_back(fmt::format("letter case does not count, so it reads {}.", first_few(changes)));
    }
}

void keep_one_file_per_take(RecordingFolder& folder, std::vector<std::string>& notes) {
    std::map<std::tuple<std::string, std::string, std::string>, std::vector<const Utterance*>> takes;
    for (const Utterance& utterance : folder.utterances) {
        takes[{utterance.word, utterance.speaker, utterance.take}].push_back(&utterance);
    }
    std::vector<Utterance> kept;
    std::size_t also_tested = 0;
    for (const auto& [take, copies] : takes) {
        const Utterance* best =
            std::ranges::min(copies, {}, [](const Utterance* copy) { return rank_among_copies(*copy); });
        kept.push_back(*best);
        for (const Utterance* copy : copies) {
            if (best->part == SpeechPart::test && copy->part != SpeechPart::test) {
                ++also_tested;
            } else if (copy != best) {
                folder.left_out.push_back(fmt::format("{}: it has the word, speaker and take of {}.",
                                                      copy->file.string(), best->file.string()));
            }
        }
    }
    folder.utterances = std::move(kept);
    if (also_tested > 0) {
        notes.push_back(fmt::format("left out {} of data.path whose word, speaker and take are also in data.test_path.",
                                    counted(also_tested, "recording")));
    }
}

}  // namespace gradwire
