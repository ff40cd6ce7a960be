#include "core/data/speech.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace gradwire {
namespace {

// Their features take 1 GB. Speech Commands 0.02 has 105,829 recordings.
constexpr std::size_t most_speech_files = 250'000;

void list_speech_files(const Path& top, const Path& folder, std::vector<Path>& files) {
    std::error_code problem;
    for (std::filesystem::directory_iterator entry(folder, problem), end; entry != end; entry.increment(problem)) {
        const std::string name = entry->path().filename().string();
        if (name.starts_with('.') || name == "_background_noise_" || name == "lost+found") {
            continue;
        }
        if (std::error_code ignored; !entry->is_directory(ignored)) {
            files.push_back(entry->path());
        } else if (folder == top) {
            list_speech_files(top, entry->path(), files);
        }
        if (files.size() > most_speech_files) {
            throw InputError(Place{top.string()},
                             fmt::format("it holds more than {} files, which is the limit.", most_speech_files));
        }
    }
    if (problem) {
        throw InputError(Place{folder.string()}, "the folder cannot be read: " + problem.message());
    }
}

}  // namespace

bool is_named_as_audio(const Path& file) {
    constexpr std::array endings{".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff", ".au", ".caf"};
    return std::ranges::count(endings, ending_of(file)) != 0;
}

std::vector<Path> speech_files(const Path& folder) {
    std::vector<Path> files;
    list_speech_files(folder, folder, files);
    std::ranges::sort(files);
    return files;
}

bool has_recordings(const Path& folder) { return std::ranges::any_of(speech_files(folder), is_named_as_audio); }

#ifdef GRADWIRE_WITHOUT_SPEECH  // Otherwise speech/ has these two.
constexpr auto without_speech =
    "but this program was built without speech. Build it with -DGRADWIRE_SPEECH=ON, which needs libsndfile, soxr and "
    "KissFFT.";

Dataset load_speech(const Settings& data) { data.refuse("path", without_speech); }
Dataset make_synthetic_words(const Settings& data) { data.refuse("name", without_speech); }
#endif

}  // namespace gradwire
