#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/base/support/hash.h"
#include "core/base/support/text.h"
#include "core/data/formats/text_file.h"
#include "core/data/speech/recordings.h"

namespace gradwire {
namespace {

constexpr std::size_t one_in = 5;

/// "word/name". Without the ending, a list still fits after its recordings were converted to FLAC.
std::string list_key(const Path& file) { return case_folded((file.parent_path().filename() / file.stem()).string()); }

std::set<std::string> read_list(const Path& path) {
    const InputFile file(path);
    if (constexpr std::size_t most_bytes = 64'000'000; file.size() > most_bytes) {
        file.refuse(fmt::format("it is larger than {}, the limit for a list of recordings.", bytes_text(most_bytes)));
    }
    std::string text = read_text_file(path);
    std::ranges::replace(text, '\\', '/');
    std::set<std::string> keys;
    for (std::string_view rest = text; !rest.empty();) {
        const std::string_view line = take_line(rest);
        if (const std::size_t begin = line.find_first_not_of(" \t\""); begin != std::string_view::npos) {
            keys.insert(list_key(line.substr(begin)));
        }
    }
    return keys;
}

/// Returns how many recordings `is_chosen` holds for.
std::size_t move_to_part(RecordingFolder& folder, SpeechPart part, const auto& is_chosen) {
    std::size_t count = 0;
    for (Utterance& utterance : folder.utterances) {
        if (is_chosen(utterance)) {
            utterance.part = part;
            ++count;
        }
    }
    return count;
}

std::size_t move_listed(RecordingFolder& folder, SpeechPart part, const Path& list) {
    const std::set<std::string> keys = read_list(list);
    return move_to_part(folder, part, [&](const Utterance& each) { return keys.contains(list_key(each.file)); });
}

bool has_list(const Path& list) {
    std::error_code ignored;
    return exists(symlink_status(list, ignored));
}

bool is_test_take(const Utterance& utterance) {
    const std::size_t first = utterance.take.find_first_not_of('0');
    return first == std::string::npos || (first + 1 == utterance.take.size() && utterance.take[first] <= '4');
}

/// Whole speakers where there are enough, as Speech Commands does. Returns what was held out, in words.
std::string hold_out_fifth(RecordingFolder& folder) {
    std::set<std::string> speakers;
    std::map<std::pair<std::string, std::string>, Utterance*> by_word;
    for (Utterance& utterance : folder.utterances) {
        if (utterance.part == SpeechPart::training) {
            speakers.insert(fingerprint(utterance.speaker));
            by_word.emplace(std::pair(utterance.word, utterance.shuffle_key()), &utterance);
        }
    }
    if (speakers.size() >= one_in) {
        const std::size_t count = speakers.size() / one_in;
        speakers.erase(std::next(speakers.begin(), static_cast<std::ptrdiff_t>(count)), speakers.end());
        move_to_part(folder, SpeechPart::test, [&](const Utterance& each) {
            return each.part == SpeechPart::training && speakers.contains(fingerprint(each.speaker));
        });
        return fmt::format("a fifth of the speakers ({})", count);
    }
    std::size_t seen = 0;
    for (const auto& [key, utterance] : by_word) {
        utterance->part = ++seen % one_in == 0 ? SpeechPart::test : SpeechPart::training;
    }
    return fmt::format("a fifth of the recordings ({})", seen / one_in);
}

}  // namespace

void hold_out_validation_set(RecordingFolder& folder, std::vector<std::string>& notes) {
    const Path list = folder.path / "validation_list.txt";
    if (folder.has_word_folders && has_list(list) && move_listed(folder, SpeechPart::validation, list) == 0) {
        notes.push_back(list.string() + " names none of the recordings, so it gives no validation set.");
    }
}

void hold_out_test_set(RecordingFolder& folder, std::vector<std::string>& notes) {
    const Path list = folder.path / "testing_list.txt";
    std::string lack;
    if (!folder.has_word_folders) {
        const std::size_t count = move_to_part(folder, SpeechPart::test, is_test_take);
        lack = count == 0 ? folder.path.string() + " has no takes 0 to 4" : "";
    } else if (!has_list(list)) {
        lack = list.string() + " is missing";
    } else if (move_listed(folder, SpeechPart::test, list) == 0) {
        lack = list.string() + " names none of the recordings";
    }
    if (!lack.empty()) {
        notes.push_back(fmt::format("{}, so {} is the test set.", lack, hold_out_fifth(folder)));
    }
}

}  // namespace gradwire
