#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/base/support/text.h"
#include "core/data/formats/text_file.h"
#include "core/data/speech.h"
#include "core/data/speech/recordings.h"

namespace gradwire {
namespace {

void refuse_table_keys(const Settings& data) {
    data.refuse_if(data.has("label"), "label",
                   "but recordings have no columns: the word is the label. Remove the key.");
    data.refuse_if(data.has("client"), "client",
                   R"(but recordings have no columns. For speakers as clients, partition = "natural" is )"
                   "enough. Remove the key.");
    data.refuse_if(data.has("ignore"), "ignore", "but recordings have no columns. Remove the key.");
    data.refuse_if(data.has("header") && !data.is("header", "auto"), "header",
                   "but recordings have no header row. Remove the key.");
}

void add_test_folder(RecordingFolder test, RecordingFolder& folder) {
    for (Utterance& utterance : test.utterances) {
        utterance.part = SpeechPart::test;
    }
    std::ranges::move(test.utterances, std::back_inserter(folder.utterances));
    std::ranges::move(test.left_out, std::back_inserter(folder.left_out));
}

std::set<std::string> words_of(const RecordingFolder& folder, SpeechPart part) {
    std::set<std::string> words;
    for (const Utterance& utterance : folder.utterances) {
        if (utterance.part == part) {
            words.insert(utterance.word);
        }
    }
    return words;
}

void check_parts(const Settings& data, const RecordingFolder& folder, std::vector<std::string>& notes) {
    std::string cause = folder.table_hint;
    if (!folder.left_out.empty()) {
        cause += fmt::format(" {} left out, such as {}", counted(folder.left_out.size(), "file"),
                             one_line(folder.left_out[0]));
    }
    const std::set<std::string> trained = words_of(folder, SpeechPart::training);
    const std::set<std::string> tested = words_of(folder, SpeechPart::test);
    if (folder.utterances.empty()) {
        data.refuse("path", "but none of its recordings can be used." + cause);
    }
    if (trained.empty()) {
        const char* held_out = data.has("test_path") ? "Those of data.test_path are for testing."
                               : folder.has_word_folders
                                   ? "Those in its two lists are held out."
                                   : "Takes 0 to 4 are for testing, unless data.test_path is given.";
        data.refuse("path", fmt::format("which leaves no recording for training. {}{}", held_out, cause));
    }
    if (trained.size() == 1) {
        data.refuse("path",
                    fmt::format(R"(but all its training recordings are of "{}". At least 2 words are needed.{})",
                                one_line(*trained.begin()), cause));
    }
    if (tested.empty()) {
        data.refuse(data.has("test_path") ? "test_path" : "path", "which leaves no recording for testing." + cause);
    }
    std::vector<std::string> unseen;
    std::ranges::set_difference(tested, trained, std::back_inserter(unseen));
    if (data.has("test_path") && unseen.size() == tested.size()) {
        data.refuse(
            "test_path",
            fmt::format(
                "which shares no word with data.path: it has {} where that has {}. Name the words alike in both.",
                excerpt(unseen.front()), excerpt(*trained.begin())));
    }
    if (!unseen.empty()) {
        notes.push_back(fmt::format(R"(the test set has {} that no training recording has, such as "{}".)",
                                    counted(unseen.size(), "word"), unseen.front()));
    }
}

void note_left_out(const std::vector<std::string>& left_out, std::vector<std::string>& notes) {
    const std::size_t named = std::min<std::size_t>(left_out.size(), 10);
    std::for_each_n(left_out.begin(), named, [&](const std::string& file) { notes.push_back("left out " + file); });
    if (named < left_out.size()) {
        notes.push_back(fmt::format("left out {}.", counted(left_out.size() - named, "more file")));
    }
}

std::string speech_counts(const Settings& data, const Dataset& speech) {
    return fmt::format("{}: {} ({} for training, {} for validation and {} for testing), {}, {}.", data.text("path"),
                       counted(speech.labels.size(), "recording"), speech.train_count - speech.validation_count,
                       speech.validation_count, speech.labels.size() - speech.train_count,
                       counted(speech.classes, "word"), counted(speech.client_names.size(), "speaker"));
}

}  // namespace

Dataset load_speech(const Settings& data) {
    refuse_table_keys(data);
    std::vector<std::string> notes;
    RecordingFolder folder(data, "path");
    std::string source = data.text("path");
    hold_out_validation_set(folder, notes);
    if (data.has("test_path")) {
        add_test_folder(RecordingFolder(data, "test_path"), folder);
        source += '\n' + data.text("test_path");
    }
    unify_letter_case(folder, notes);
    keep_one_file_per_take(folder, notes);
    if (!data.has("test_path")) {
        hold_out_test_set(folder, notes);
    }

    const RecordedImages recorded = read_images(source, folder.utterances);
    // Damaged recordings matter more than stray files, so they are named first.
    folder.left_out.insert(folder.left_out.begin(), recorded.left_out.begin(), recorded.left_out.end());
    check_parts(data, folder, notes);
    note_left_out(folder.left_out, notes);
    if (recorded.cut_count > 0) {
        notes.push_back(
            fmt::format("only the first second is used of {}.", counted(recorded.cut_count, "longer recording")));
    }
    Dataset dataset = speech_dataset(folder.utterances, recorded.images);
    notes.insert(notes.begin(), speech_counts(data, dataset));
    dataset.notes.insert(dataset.notes.begin(), notes.begin(), notes.end());
    return dataset;
}

}  // namespace gradwire
