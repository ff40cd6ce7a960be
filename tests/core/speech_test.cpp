#include "core/data/speech.h"

#include <fmt/core.h>

#include <bit>
#include <numbers>
#include <set>

#include "core/base/support/text.h"
#include "core/data/inputs.h"
#include "tests/support/caches.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

/// A sine in a WAV file. Further channels are silent.
struct Tone {
    double hertz = 1000;
    double seconds = 0.1;
    double amplitude = 0.5;
    std::uint32_t rate = 16'000;
    std::uint32_t bits = 16;
    std::uint32_t channels = 1;
    bool is_float = false;

    [[nodiscard]] std::uint32_t encoded(double sample) const {
        if (is_float) {
            return std::bit_cast<std::uint32_t>(static_cast<float>(sample));
        }
        return static_cast<std::uint32_t>(std::llround(std::ldexp(sample, static_cast<int>(bits) - 1)) +
                                          (bits == 8 ? 128 : 0));
    }

    [[nodiscard]] std::string wav() const {
        const auto little = [](std::size_t value, std::size_t count) {
            return std::string(reinterpret_cast<const char*>(&value), count);
        };
        std::string samples;
        for (long frame = 0; frame < std::lround(seconds * rate); ++frame) {
            const double sample =
                amplitude * std::sin(2 * std::numbers::pi * hertz * static_cast<double>(frame) / rate);
            for (std::uint32_t channel = 0; channel < channels; ++channel) {
                samples += little(encoded(channel == 0 ? sample : 0), bits / 8);
            }
        }
        const std::size_t frame_bytes = channels * bits / 8;
        return "RIFF" + little(36 + samples.size(), 4) + "WAVEfmt " + little(16, 4) + little(is_float ? 3 : 1, 2) +
               little(channels, 2) + little(rate, 4) + little(rate * frame_bytes, 4) + little(frame_bytes, 2) +
               little(bits, 2) + "data" + little(samples.size(), 4) + samples;
    }
};

std::string big_endian(std::uint64_t value, std::size_t count) {
    std::string bytes(reinterpret_cast<const char*>(&value), count);
    std::ranges::reverse(bytes);
    return bytes;
}

std::string with_crc(const std::string& bytes, std::size_t bits, std::uint64_t polynomial) {
    std::uint64_t crc = 0;
    for (const char byte : bytes) {
        crc ^= std::uint64_t{static_cast<unsigned char>(byte)} << (bits - 8);
        for (int bit = 0; bit < 8; ++bit) {
            crc = (crc << 1U) ^ (((crc >> (bits - 1)) & 1U) * polynomial);
        }
    }
    return bytes + big_endian(crc, bits / 8);
}

/// The samples of Tone{}.wav() as one verbatim frame (RFC 9639): 16 kHz, one channel, 16 bits.
std::string flac_tone() {
    std::string samples = Tone{}.wav().substr(44);
    const std::size_t count = samples.size() / 2;
    for (std::size_t i = 0; i < count; ++i) {
        std::swap(samples[2 * i], samples[(2 * i) + 1]);
    }
    const std::string stream_info = big_endian(count, 2) + big_endian(count, 2) + std::string(6, '\0') +
                                    big_endian((16'000ULL << 44U) | (15ULL << 36U) | count, 8) + std::string(16, '\0');
    const std::string frame_header = with_crc(big_endian(0xFF'F8'70'08'00, 5) + big_endian(count - 1, 2), 8, 0x07);
    return "fLaC" + big_endian(0x80'00'00'22, 4) + stream_info + with_crc(frame_header + '\x02' + samples, 16, 0x8005);
}

/// Recordings under "data" in a temporary folder.
struct Recordings : Folder {
    explicit Recordings(const Words& names = {"0_ann_5.wav", "1_ann_5.wav", "0_ann_0.wav"}) {
        for (const std::string& name : names) {
            put(name, Tone{}.wav());
        }
    }

    void put(const std::string& name, std::string_view content) const { write("data/" + name, content); }
    [[nodiscard]] std::string key(const std::string& name, const std::string& folder) const {
        return fmt::format("data.{}='{}'", name, (*this / folder).string());
    }
    [[nodiscard]] Dataset load(const Words& more = {}) const {
        return load_speech(settings_of(Words{key("path", "data")} + more).section("data"));
    }
    [[nodiscard]] std::string refused(const Words& more = {}) const {
        return refusal([&] { static_cast<void>(load(more)); });
    }
};

/// [32 bands, 32 frames]
Floats tone_image(const Tone& tone) {
    const Recordings recordings;
    recordings.put("0_ann_0.wav", tone.wav());
    const Floats features = recordings.load().features;
    return {features.end() - 1024, features.end()};
}

std::size_t loudest_band(const Floats& image, std::size_t frame) {
    std::size_t loudest = 0;
    for (std::size_t band = 0; band < 32; ++band) {
        loudest = image[(32 * band) + frame] > image[(32 * loudest) + frame] ? band : loudest;
    }
    return loudest;
}

double frame_power(const Floats& image, std::size_t frame) {
    double power = 0;
    for (std::size_t band = 0; band < 32; ++band) {
        power += std::exp(static_cast<double>(image[(32 * band) + frame]));
    }
    return power;
}

/// 34 points lie evenly on the mel scale from 0 to 8 kHz; the inner ones are the bands' peaks.
double band_peak(std::size_t band) {
    return 700 * (std::pow(1 + (8000.0 / 700), static_cast<double>(band + 1) / 33) - 1);
}

/// Parseval: half of N · Σ(hann · sine)² = N · (3N/8) · a²/2. Between the outer peaks, the triangles add up to 1.
double tone_power(double amplitude) { return 3.0 * 1024 * 1024 * amplitude * amplitude / 32; }

/// "training | validation | test", each a sorted list of word:speaker.
std::string speech_parts(const Dataset& data) {
    std::vector<Words> parts(3);
    for (std::size_t i = 0; i < data.labels.size(); ++i) {
        parts[(i >= data.train_count - data.validation_count ? 1 : 0) + (i >= data.train_count ? 1 : 0)].push_back(
            data.class_names[data.labels[i]] + ':' + data.client_names[data.clients[i]]);
    }
    Words texts;
    for (Words& part : parts) {
        std::ranges::sort(part);
        texts.push_back(join(part, " "));
    }
    return join(texts, " | ");
}

Words command_names(std::size_t speakers, std::size_t takes) {
    Words names;
    for (std::size_t i = 0; i < 2 * speakers * takes; ++i) {
        names.push_back(fmt::format("{}/s{}_nohash_{}.wav", i % 2 == 0 ? "no" : "yes", i / 2 / takes, i / 2 % takes));
    }
    return names;
}

Dataset synthetic_speech() { return make_synthetic_words(settings_of({"data.name=synthetic-words"}).section("data")); }

}  // namespace

class SpeechTest : public QObject {
    Q_OBJECT

    Folder cache_;
    ScopedVariable cache_home_{"XDG_CACHE_HOME", cache_ / ""};
    const float silence_ = static_cast<float>(std::log(1e-6));

private slots:
    void initTestCase() {
        if (lacking(Recordings().refused(), "built without speech").empty()) {
            QSKIP("GRADWIRE_SPEECH is off");
        }
    }

    void a_tone_lies_in_its_band_with_its_power() {
        for (const std::size_t band : {1U, 10U, 20U, 30U}) {
            const Floats image = tone_image({.hertz = band_peak(band), .seconds = 1});
            QCOMPARE(loudest_band(image, 16), band);
            VERIFY_NEAR(frame_power(image, 16) / tone_power(0.5), 1, 1e-3);
        }
    }

    void rate_width_and_channels_do_not_matter() {
        for (Tone tone :
             {Tone{.rate = 8000, .bits = 8}, Tone{.rate = 11'025}, Tone{.rate = 44'100, .bits = 24, .channels = 2},
              Tone{.rate = 48'000, .bits = 32, .channels = 6}, Tone{.rate = 96'000, .bits = 32, .is_float = true}}) {
            tone.hertz = band_peak(12);
            tone.seconds = 1;
            const Floats image = tone_image(tone);
            QCOMPARE(loudest_band(image, 16), 12U);
            VERIFY_NEAR(frame_power(image, 16) / tone_power(0.5 / tone.channels), 1, 0.01);
        }
    }

    void a_tone_above_8_kilohertz_does_not_alias() {
        QVERIFY(frame_power(tone_image({.hertz = 11'000, .seconds = 1, .rate = 44'100}), 16) < 1e-6 * tone_power(0.5));
    }

    void clips_are_padded_or_cut_to_a_second() {
        // Frame t covers samples 512(t − 1) to 512(t + 1), and 0.3 s ends at 4,800.
        const Floats brief = tone_image({.seconds = 0.3});
        VERIFY_NEAR(frame_power(brief, 8) / tone_power(0.5), 1, 1e-3);
        QVERIFY(frame_power(brief, 10) > 1);
        VERIFY_NEAR(frame_power(brief, 11), 32e-6, 1e-9);
        VERIFY_NEAR(distance(tone_image({.seconds = 3}), tone_image({.seconds = 1})), 0, 1e-3);

        const Recordings recordings;
        recordings.put("1_ann_6.wav", Tone{.seconds = 3}.wav());
        recordings.put("1_ann_7.wav", Tone{.seconds = 1, .rate = 44'100}.wav());
        QCOMPARE(recordings.load().notes.at(1), "only the first second is used of 1 longer recording.");
    }

    void features_are_finite_at_the_extremes() {
        QCOMPARE(tone_image({.seconds = 1, .amplitude = 0}), Floats(1024, silence_));
        QCOMPARE(tone_image({.seconds = 1 / 48e3, .rate = 48'000}), Floats(1024, silence_));
        QVERIFY(std::isfinite(norm(tone_image({.amplitude = 1e30, .bits = 32, .is_float = true}))));
    }

    void files_that_cannot_be_used_are_named_every_time() {
        const Recordings recordings;
        const std::string clean = recordings.load().fingerprint;
        recordings.put("1_bob_5.wav", "<html>Not found</html>");
        recordings.put("1_bob_6.wav", "");
        recordings.put("1_bob_7.wav", Tone{.seconds = 0}.wav());
        recordings.put("1_bob_8.wav", Tone{.amplitude = NAN, .bits = 32, .is_float = true}.wav());
        recordings.put("1_bob_9.wav", Tone{.seconds = 1e-8, .rate = 2'000'000'000}.wav());
        QCOMPARE(mkfifo((recordings / "data/1_bob_10.wav").c_str(), 0600), 0);
        recordings.put("memo.wav", Tone{}.wav());
        recordings.put("notes.txt", "take 5 was loud");
        recordings.put("._0_ann_5.wav", "hidden");
        for (int time = 0; time < 2; ++time) {
            const Dataset data = recordings.load();
            QCOMPARE(data.fingerprint, clean);
            QCOMPARE(data.notes.size(), 9U);
            for (const char* part :
                 {"1_bob_5.wav: it is not audio", "1_bob_6.wav: it is not audio", "1_bob_7.wav: it holds no",
                  "1_bob_8.wav: some of its samples", "1_bob_9.wav: its rate", "1_bob_10.wav: cannot be read",
                  "memo.wav: it is not named DIGIT", "notes.txt"}) {
                VERIFY_CONTAINS(join(data.notes, "\n"), part);
            }
        }
    }

    void spoken_digits_test_on_takes_0_to_4() {
        const Recordings recordings({"recordings/0_ann_4.wav", "recordings/0_ann_5.wav", "recordings/7_mary_jo_00.WAV",
                                     "recordings/7_mary_jo_10.wav", "recordings/7_bob_40.wav"});
        recordings.put("README.md", "about");
        QVERIFY(has_recordings(recordings / "data") && !has_recordings(recordings / ""));
        const Dataset data = recordings.load();
        QCOMPARE(speech_parts(data), "0:ann 7:bob 7:mary_jo |  | 0:ann 7:mary_jo");
        QVERIFY(data.extent == (Extent{32, 32, 1}) && data.notes.size() == 1);
        QCOMPARE(recordings.load({recordings.key("path", "data/recordings/")}).fingerprint, data.fingerprint);
    }

    void speech_commands_follow_their_lists() {
        const Recordings recordings(command_names(3, 1) + Words{"_background_noise_/hum_nohash_0.wav"});
        for (const char* list : {"no/s2_nohash_0.wav\nup/absent_nohash_0.wav\nyes/s2_nohash_0.wav\n",
                                 "\xEF\xBB\xBFno\\s2_nohash_0.wav\r\n\r\n  .\\yes\\s2_nohash_0.wav "}) {
            recordings.put("testing_list.txt", list);
            recordings.put("validation_list.txt", "yes/s1_nohash_0.wav\nyes/s2_nohash_0.wav\n");
            const Dataset data = recordings.load();
            QCOMPARE(speech_parts(data), "no:s0 no:s1 yes:s0 | yes:s1 | no:s2 yes:s2");
            QCOMPARE(data.notes.size(), 1U);
            VERIFY_CONTAINS(data.notes[0],
                            "6 recordings (3 for training, 1 for validation and 2 for testing), 2 words, 3 speakers.");
        }
        recordings.put("testing_list.txt", std::string("\xFF\xFEn\0o\0", 6));
        VERIFY_CONTAINS(recordings.refused(), "testing_list.txt:1: this line is not UTF-8");
        recordings.put("testing_list.txt", "no/s2_nohash_0.wav\ns\xED/s2_nohash_0.wav\n");
        VERIFY_CONTAINS(recordings.refused(), "testing_list.txt:2: this line is not UTF-8");
    }

    void without_a_list_a_fifth_is_held_out() {
        const Dataset many = Recordings(command_names(10, 2)).load();
        VERIFY_CONTAINS(many.notes.at(1), "testing_list.txt is missing, so a fifth of the speakers (2)");
        QCOMPARE(many.train_count, 32U);
        QCOMPARE(std::set(many.clients.begin(), many.clients.begin() + 32).size(), 8U);

        const Recordings few(command_names(2, 5));
        few.put("testing_list.txt", "up/absent_nohash_0.wav\n");
        const Dataset data = few.load();
        VERIFY_CONTAINS(data.notes.at(1), "names none of the recordings, so a fifth of the recordings (4)");
        QCOMPARE(std::count(data.labels.begin() + 16, data.labels.end(), 0), 2);
    }

    void training_examples_are_shuffled() {
        const Dataset data = Recordings(command_names(1, 25)).load();
        QCOMPARE(std::set(data.labels.begin(), data.labels.begin() + 10).size(), 2U);
    }

    void a_test_folder_is_the_whole_test_set() {
        const Recordings recordings({"0_ann_0.wav", "1_ann_5.wav", "held/1_bob_9.wav", "held/2_bob_0.wav"});
        const Dataset data = recordings.load({recordings.key("test_path", "data/held")});
        QCOMPARE(speech_parts(data), "0:ann 1:ann |  | 1:bob 2:bob");
        VERIFY_CONTAINS(data.notes.back(), R"(1 word that no training recording has, such as "2")");
        VERIFY_CONTAINS(recordings.refused({recordings.key("test_path", "data")}), "no recording for training");
        VERIFY_CONTAINS(recordings.refused({recordings.key("test_path", "absent")}), "no such folder");
    }

    void the_content_decides_the_format() {
        const Recordings recordings({"0_ann_5.wav", "1_ann_5.wav"});
        recordings.put("0_ann_0.flac", flac_tone());
        recordings.put("1_ann_6.au", std::string(500, 'x'));
        recordings.put("1_ann_7.mp3", std::string(500, 'x'));
        const Dataset data = recordings.load();
        QCOMPARE(data.fingerprint, Recordings().load().fingerprint);
        for (const std::string name : {"1_ann_6.au", "1_ann_7.mp3"}) {
            VERIFY_CONTAINS(join(data.notes, "\n"),
                            name + ": it is not audio that can be read. libsndfile says: Format not recognised");
        }
    }

    void copies_in_the_test_folder_do_not_train() {
        const Recordings recordings({"0_ann_0.wav", "0_ann_5.wav", "1_ann_5.wav", "1_bob_5.wav"});
        recordings.write("copies/0_ann_0.flac", flac_tone());
        recordings.write("copies/1_Bob_5.wav", Tone{}.wav());
        const Dataset data = recordings.load({recordings.key("test_path", "copies")});
        QCOMPARE(speech_parts(data), "0:ann 1:ann |  | 0:ann 1:Bob");
        VERIFY_CONTAINS(data.notes.back(), "left out 2 recordings of data.path");

        recordings.write("others/zero/bob_nohash_0.wav", Tone{}.wav());
        VERIFY_CONTAINS(recordings.refused({recordings.key("test_path", "others")}), "shares no word");
    }

    void each_take_counts_once() {
        const Recordings recordings({"0_ann_5.wav", "1_ann_5.wav", "0_ann_0.wav", "0-backup/1_ann_5.wav"});
        recordings.put("0_ann_5.flac", flac_tone());
        const Dataset data = recordings.load();
        QCOMPARE(speech_parts(data), "0:ann 1:ann |  | 0:ann");
        VERIFY_CONTAINS(data.notes.at(1), "0_ann_5.flac: it has the word, speaker and take of");
        VERIFY_CONTAINS(data.notes.at(2), "0-backup/1_ann_5.wav: it has the word");
    }

    void letter_case_makes_no_other_word_or_speaker() {
        const Dataset data = Recordings(command_names(1, 5) + Words{"Yes/S0_nohash_9.wav"}).load();
        QCOMPARE(data.class_names, (Words{"no", "yes"}));
        QCOMPARE(data.client_names, Words{"s0"});
        QCOMPARE(data.labels.size(), 11U);
        VERIFY_CONTAINS(data.notes.at(1), R"("Yes" as "yes", "S0" as "s0")");
    }

    void a_recording_among_tables_points_to_the_format() {
        for (const char* name : {"memo.wav", "0_ann_5.wav"}) {
            const Recordings recordings(Words{name});
            recordings.put("site.csv", "1,0\n");
            VERIFY_CONTAINS(recordings.refused(), R"(data.format = "csv")");
        }
    }

    void what_cannot_train_is_refused() {
        const Recordings recordings;
        VERIFY_CONTAINS(recordings.refused({"data.label=2"}), "data.label is 2, but recordings have no columns");
        VERIFY_CONTAINS(recordings.refused({"data.client=speaker"}), R"(partition = "natural")");
        VERIFY_CONTAINS(recordings.refused({"data.ignore=[1]"}), "no columns");
        VERIFY_CONTAINS(recordings.refused({"data.header=yes"}), "no header row");
        VERIFY_CONTAINS(
            refusal([&] { Inputs().dataset_for(settings_of({recordings.key("path", "data/0_ann_0.wav")})); }),
            "which is a file. Name the folder");
        VERIFY_CONTAINS(Recordings({"yes/2024_01_05.wav"}).refused(),
                        "WORD/SPEAKER_nohash_N.wav or DIGIT_SPEAKER_N.wav");
        VERIFY_CONTAINS(Recordings({"0_ann_0.wav", "1_ann_4.wav"}).refused(), "Takes 0 to 4 are for testing");
        VERIFY_CONTAINS(Recordings({"0_ann_0.wav", "0_ann_5.wav"}).refused(), "At least 2 words");
        recordings.put("0_ann_0.wav", "text");
        VERIFY_CONTAINS(recordings.refused(), "no recording for testing");
        VERIFY_CONTAINS(recordings.refused(), "0_ann_0.wav: it is not audio");
    }

    void the_cache_is_used_and_follows_the_recordings() {
        const Recordings recordings;
        const ScopedVariable home("XDG_CACHE_HOME", recordings / "cache");
        const Floats first = recordings.load().features;
        const Path cache = only_file_in(recordings / "cache/gradwire");
        const ino_t written = inode_of(cache);
        QVERIFY(same_bits(recordings.load().features, first));
        QVERIFY(written != 0 && inode_of(cache) == written);

        const Path changed = recordings / "data/0_ann_0.wav";
        const auto time = last_write_time(changed);
        recordings.put("0_ann_0.wav", Tone{.amplitude = 0}.wav());
        last_write_time(changed, time);
        QCOMPARE(recordings.load().features.at((2 * 1024) + (32 * 11) + 1), silence_);
        QCOMPARE(only_file_in(recordings / "cache/gradwire"), cache);
    }

    void a_damaged_or_unwritable_cache_changes_nothing() {
        const Recordings recordings;
        const ScopedVariable home("XDG_CACHE_HOME", recordings / "cache");
        const Floats first = recordings.load().features;
        const Path cache = only_file_in(recordings / "cache/gradwire");
        const std::string whole = read_file(cache);
        for (const std::string& damaged : {std::string(), whole.substr(0, 5000), "abcd" + whole.substr(4)}) {
            write_file(cache, damaged);
            QVERIFY(same_bits(recordings.load().features, first));
            QVERIFY(read_file(cache) == whole);
        }
        // Permissions would not stop root; a file in the folder's place does.
        const ScopedVariable blocked("XDG_CACHE_HOME", cache);
        QVERIFY(same_bits(recordings.load().features, first));
    }

    void synthetic_words_need_espeak_only_once() {
        const Folder folder;
        const auto without_espeak = [&] {
            const ScopedVariable path("PATH", folder / "");
            return synthetic_speech();
        };
        VERIFY_CONTAINS(refusal(without_espeak), "Install Debian's package espeak-ng");
        const Dataset data = synthetic_speech();
        QVERIFY(data.classes == 10 && data.client_names.size() == 8 && data.train_count == 800);
        QCOMPARE(data.features.size(), 960U * 1024);
        VERIFY_CONTAINS(data.notes.at(0), "synthetic");
        QCOMPARE(without_espeak().fingerprint, data.fingerprint);

        const ScopedVariable fresh("XDG_CACHE_HOME", folder / "cache");
        QCOMPARE(synthetic_speech().fingerprint, data.fingerprint);
    }

    void synthetic_words_can_be_learned_with_speakers_as_workers() {
        const Trained trained = train({"data.name=synthetic-words", "data.partition=natural", "model.name=lenet",
                                       "training.batch_size=4", "training.rounds=300", "training.evaluate_every=300",
                                       "optimizer.name=adam", "optimizer.learning_rate=0.003"});
        QVERIFY(trained.last("test_accuracy") > 0.7);
    }
};

QTEST_GUILESS_MAIN(SpeechTest)
#include "speech_test.moc"
