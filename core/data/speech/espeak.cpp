#include "core/data/speech/sound.h"

#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <system_error>

#include "core/data/formats/text_file.h"

namespace gradwire {
namespace {

// Starting espeak-ng takes longer than a word does, so one process speaks them all, and the pauses tell them apart.
constexpr std::size_t pause_milliseconds = 900;
constexpr std::size_t shortest_pause = samples_per_second * 3 / 10;
constexpr float quietest_speech = 0.002F;

std::string speech_markup(const std::vector<WordToSpeak>& words) {
    std::string text = "<speak>";
    for (const auto& [word, speed, pitch] : words) {
        text += fmt::format(R"(<prosody rate="{}%" pitch="{}">{}</prosody><break time="{}ms"/>)", speed, pitch, word,
                            pause_milliseconds);
    }
    return text + "</speak>";
}

/// Returns false if there is no such program. It inherits the blocked signals: after Ctrl-C it ends its short work,
/// and the run stops as interrupted, not as failed.
bool run_espeak(std::vector<std::string> words, std::FILE* output) {
    words.insert(words.begin(), "espeak-ng");
    std::vector<char*> arguments(words.size() + 1);
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });

    // Even to write a file, espeak-ng would call the sound server. PulseAudio skips an address for another {machine}.
    std::string no_sound_server = "PULSE_SERVER={none}unix:none";
    std::vector<char*> environment{no_sound_server.data()};
    for (char** entry = environ; *entry != nullptr; ++entry) {
        if (!std::string_view(*entry).starts_with("PULSE_SERVER=")) {
            environment.push_back(*entry);
        }
    }
    environment.push_back(nullptr);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(output), STDOUT_FILENO);
    pid_t child = 0;
    const int problem = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environment.data());
    posix_spawn_file_actions_destroy(&actions);
    if (problem == ENOENT) {
        return false;
    }
    if (problem != 0) {
        throw std::system_error(problem, std::generic_category(), "espeak-ng cannot be started");
    }
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    if (status != 0) {
        throw std::runtime_error(WIFEXITED(status)
                                     ? fmt::format("espeak-ng failed with status {}.", WEXITSTATUS(status))
                                     : fmt::format("espeak-ng was ended by signal {}.", WTERMSIG(status)));
    }
    return true;
}

std::unique_ptr<std::FILE, FileCloser> espeak_output() {
    std::unique_ptr<std::FILE, FileCloser> output(std::tmpfile());
    if (!output) {
        throw std::system_error(errno, std::generic_category(), "no temporary file can be made for espeak-ng");
    }
    return output;
}

Path path_of_open(std::FILE* file) { return fmt::format("/proc/self/fd/{}", fileno(file)); }

/// From version 1.52 on, the breath in a voice is seeded by the clock unless -D is given. Older ones refuse that.
bool espeak_needs_seed() {
    const auto help = espeak_output();
    return run_espeak({"--help"}, help.get()) &&
           read_text_file(path_of_open(help.get())).find("\n-D") != std::string::npos;
}

std::vector<Sound> split_at_pauses(const Sound& sound) {
    std::vector<Sound> parts;
    auto spoken_until = sound.begin();
    for (auto sample = sound.begin(); sample != sound.end(); ++sample) {
        if (std::abs(*sample) < quietest_speech) {
            continue;
        }
        if (parts.empty() || static_cast<std::size_t>(sample - spoken_until) >= shortest_pause) {
            parts.emplace_back();
            spoken_until = sample;
        }
        parts.back().insert(parts.back().end(), spoken_until, sample + 1);
        spoken_until = sample + 1;
    }
    return parts;
}

}  // namespace

std::optional<std::vector<Sound>> speak_words(const std::string& voice, const std::vector<WordToSpeak>& words) {
    const auto output = espeak_output();
    std::vector<std::string> arguments{"--stdout", "-m", "-v", voice, speech_markup(words)};
    if (espeak_needs_seed()) {
        arguments.insert(arguments.begin(), "-D");
    }
    if (!run_espeak(arguments, output.get())) {
        return std::nullopt;
    }
    std::vector<Sound> sounds;
    try {
        const double most_seconds = 5 * static_cast<double>(words.size());
        sounds = split_at_pauses(read_sound(path_of_open(output.get()), most_seconds));
    } catch (const InputError& error) {  // Not the user's fault.
        throw std::runtime_error(fmt::format("espeak-ng's output is of no use. {}", error.what()));
    }
    if (sounds.size() != words.size()) {
        throw std::runtime_error(
            fmt::format("espeak-ng's voice {} made {} sounds of {} words.", voice, sounds.size(), words.size()));
    }
    return sounds;
}

}  // namespace gradwire
