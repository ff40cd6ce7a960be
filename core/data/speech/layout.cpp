#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>

#include "core/base/support/text.h"
#include "core/data/speech.h"
#include "core/data/speech/recordings.h"

namespace gradwire {
namespace {

constexpr auto command_pattern = "WORD/SPEAKER_nohash_N.wav";
constexpr auto digit_pattern = "DIGIT_SPEAKER_N.wav";

bool is_numeral(std::string_view text) {
    return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

std::optional<Utterance> as_command(const Path& top, const Path& file) {
    constexpr std::string_view marker = "_nohash_";
    const std::string stem = file.stem().string();
    const std::size_t at = stem.rfind(marker);
    if (!is_named_as_audio(file) || top / file.filename() == file || at == 0 || at == std::string::npos) {
        return std::nullopt;
    }
    return Utterance{.word = file.parent_path().filename().string(),
                     .speaker = stem.substr(0, at),
                     .take = stem.substr(at + marker.size()),
                     .file = file};
}

std::optional<Utterance> as_digit(const Path& file) {
    const std::string stem = file.stem().string();
    const std::size_t first = stem.find('_');
    const std::size_t last = stem.rfind('_');
    // A longer number in front is more likely a date or a counter than the word.
    if (!is_named_as_audio(file) || first > 2 || last < first + 2 || !is_numeral(stem.substr(0, first)) ||
        !is_numeral(stem.substr(last + 1))) {
        return std::nullopt;
    }
    return Utterance{.word = stem.substr(0, first),
                     .speaker = stem.substr(first + 1, last - first - 1),
                     .take = stem.substr(last + 1),
                     .file = file};
}

bool is_named_as_csv(const Path& file) {
    const std::string ending = ending_of(file);
    return ending == ".csv" || ending == ".tsv" || ending == ".data";
}

}  // namespace

RecordingFolder::RecordingFolder(const Settings& data, const std::string& key) : path(data.text(key)) {
    if (!is_folder(path)) {
        data.refuse(key, is_there(path) ? "which is a file. Name the folder that holds the recordings."
                                        : "but there is no such folder.");
    }
    const std::vector<Path> files = speech_files(path);
    has_word_folders = std::ranges::any_of(files, [&](const Path& file) { return as_command(path, file).has_value(); });
    std::set<Path> used_folders;
    std::vector<Path> others;
    for (const Path& file : files) {
        if (std::optional<Utterance> utterance = has_word_folders ? as_command(path, file) : as_digit(file)) {
            utterances.push_back(std::move(*utterance));
            used_folders.insert(file.parent_path());
        } else {
            others.push_back(file);
        }
    }
    if (key == "path" && std::ranges::any_of(others, is_named_as_csv)) {
        table_hint = R"( To read the folder's tables, set data.format = "csv".)";
    }
    if (utterances.empty()) {
        const auto audio = std::ranges::find_if(others, is_named_as_audio);
        data.refuse(key,
                    fmt::format("but no recording in it is named {} or {}.{}{}", command_pattern, digit_pattern,
                                audio == others.end() ? "" : " One is " + one_line(audio->string()) + '.', table_hint));
    }
    for (const Path& file : others) {
        if (is_named_as_audio(file)) {
            left_out.push_back(fmt::format("{}: it is not named {}.", file.string(),
                                           has_word_folders ? command_pattern : digit_pattern));
        } else if (used_folders.contains(file.parent_path())) {
            left_out.push_back(file.string() + ": it is not named as an audio file.");
        }
    }
}

}  // namespace gradwire
