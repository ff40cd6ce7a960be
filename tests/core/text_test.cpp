#include <set>

#include "core/backend/formulas.h"
#include "core/backend/sequence_ops.h"
#include "core/data/text/windows.h"
#include "tests/support/array_files.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

using Numbers = std::vector<std::uint32_t>;

Settings text_settings(const Path& path, const Words& more = {}) {
    return settings_of(Words{"model.name=gpt", "data.path=" + path.string()} + more);
}

Corpus corpus_at(const Path& path, const Words& more = {}) {
    return load_corpus(text_settings(path, more).section("data"));
}

Numbers tokens_in(const Corpus& corpus, const StoredTokens& stored) {
    const Tokens tokens{{stored.mapping.bytes().data(), 1},
                        stored.width,
                        {corpus.meanings.empty() ? nullptr : corpus.meanings.data(), 1}};
    return transformed(indices_below(stored.count()), [&](std::size_t place) { return tokens.at(place); });
}

std::string spelt_out(const Corpus& corpus) {
    std::string text;
    std::ranges::for_each(tokens_in(corpus, corpus.train),
                          [&](std::uint32_t token) { text += corpus.characters.at(token); });
    return text;
}

/// One pass over the places at which a worker's examples begin.
std::multiset<std::uint32_t> starts_of(const Windows& windows, std::uint32_t worker) {
    const Draw draw{.share_begin = {windows.share_begins.data(), 1},
                    .random = {.worker = worker},
                    .share_size = {windows.share_sizes.data(), 1},
                    .run_length = windows.run_length,
                    .run_distance = windows.run_distance};
    std::multiset<std::uint32_t> starts;
    for (std::size_t i = 0; i < windows.share_sizes[worker]; ++i) {
        starts.insert(formulas::drawn_example(draw, 0, i));
    }
    return starts;
}

}  // namespace

class TextTest : public QObject {
    Q_OBJECT

    Folder folder_;

    [[nodiscard]] Windows windows_of(const Path& path, const Words& words, std::size_t context) const {
        return {text_settings(path, words), corpus_at(path, words), context};
    }
    [[nodiscard]] std::string complaint(const std::string& name, const std::string& content,
                                        const Words& words = {}) const {
        return refusal([&] { static_cast<void>(windows_of(folder_.write(name, content), words, 4)); });
    }

private slots:
    void characters_are_sorted_by_code_point_over_both_files() {
        const Corpus corpus =
            corpus_at(folder_.write("a.txt", "béa😀b"), {"data.test_path=" + folder_.write("b.txt", "€Z").string()});
        QCOMPARE(corpus.characters, (Words{"Z", "a", "b", "é", "€", "😀"}));
        QCOMPARE(tokens_in(corpus, corpus.train), (Numbers{2, 3, 1, 5, 2}));
        QCOMPARE(tokens_in(corpus, corpus.test), (Numbers{4, 0}));
    }

    void an_alphabet_may_have_more_than_256_characters() {
        std::string text;
        for (int character = 0x400; character < 0x540; ++character) {
            text += {static_cast<char>(0xC0 + (character / 64)), static_cast<char>(0x80 + (character % 64))};
        }
        const Corpus corpus = corpus_at(folder_.write("wide.txt", text));
        QCOMPARE(tokens_in(corpus, corpus.train), indices_below<std::uint32_t>(0x140));
    }

    void bytes_need_no_encoding() {
        const Corpus corpus = corpus_at(folder_.write("latin.txt", "a\xE9"), {"data.tokenizer=bytes"});
        QCOMPARE(corpus.vocabulary, 256);
        QCOMPARE(tokens_in(corpus, corpus.train), (Numbers{97, 233}));
    }

    void a_text_is_the_same_however_it_was_saved() {
        const std::string clean = "one line\nand two\n";
        const Corpus expected = corpus_at(folder_.write("clean.txt", clean));
        QCOMPARE(spelt_out(expected), clean);
        make_folder(folder_ / "parts" / "deeper");
        folder_.write("parts/1.txt", "one line");
        folder_.write("parts/deeper/2.txt", "and two\n");
        folder_.write("parts/README.md", "no part of it");
        for (const Path& path :
             {folder_.write("windows.TXT", "\xEF\xBB\xBFone line\r\nand two\r\n"),
              gzipped(folder_ / "packed.txt.gz", clean), folder_ / "parts",
              folder_.write("lines.jsonl", "{\"text\": \"one line\"}\r\n\n{\"id\": 2, \"Text\": \"and two\\n\"}")}) {
            QCOMPARE(corpus_at(path).fingerprint, expected.fingerprint);
        }
        QVERIFY(corpus_at(folder_.write("other.txt", "one line\nand tow\n")).fingerprint != expected.fingerprint);
    }

    void a_test_file_in_the_training_folder_is_not_trained_on_under_any_name() {
        make_folder(folder_ / "both");
        folder_.write("both/first.txt", "ab");
        const Path test = folder_.write("both/val.txt", "cd");
        create_directory_symlink(folder_ / "both", folder_ / "a-link-with-a-longer-name");
        QCOMPARE(spelt_out(corpus_at(folder_ / "a-link-with-a-longer-name", {"data.test_path=" + test.string()})),
                 "ab");
    }

    void a_folders_own_split_is_kept() {
        make_folder(folder_ / "split");
        folder_.write("split/wiki.train.raw", "ab");
        folder_.write("split/wiki.valid.raw", "cc");
        folder_.write("split/wiki.test.raw", "bba");
        folder_.write("split/meta.pkl", "\x80");
        const Corpus corpus = corpus_at(folder_ / "split");
        QCOMPARE(spelt_out(corpus), "ab");
        QCOMPARE(tokens_in(corpus, corpus.test), (Numbers{1, 1, 0}));
        folder_.write("split/train.bin", "ab");
        VERIFY_CONTAINS(refusal([&] { corpus_at(folder_ / "split"); }), "both tokens (train.bin) and text");
    }

    // A file is read a mebibyte at a time.
    void no_character_or_line_end_is_cut_between_two_pieces() {
        for (std::size_t gap = 1; gap < 8; ++gap) {
            const std::string start((1U << 20U) - gap, 'a');
            QVERIFY(spelt_out(corpus_at(folder_.write("long.txt", start + "😀\r\nend"))) == start + "😀\nend");
        }
    }

    void bad_text_is_refused_with_its_place() {
        VERIFY_CONTAINS(complaint("a.txt", "good\nca\xE9 au lait"), "a.txt:2:3: the byte 0xE9 here is not UTF-8");
        VERIFY_CONTAINS(complaint("b.txt", "x\n" + std::string(3'000'000, 'a') + "\xFF"), "b.txt:2:3000001:");
        VERIFY_CONTAINS(complaint("c.txt", std::string("a\0b", 3)), "c.txt:1:2: the byte 0x00");
        VERIFY_CONTAINS(complaint("d.txt", "cut \xE2\x82"), "d.txt:1:5:");
        VERIFY_CONTAINS(complaint("wide.txt", "\xFF\xFEx"), "this is UTF-16");
        VERIFY_CONTAINS(complaint("a.txt.xz", "x", {"data.tokenizer=bytes"}), "Unpack the file");
        VERIFY_CONTAINS(complaint("e.txt", ""), "which has no text");
        VERIFY_CONTAINS(complaint("f.jsonl", "{\"text\": \"a\"}\n{\"body\": \"b\"}"),
                        R"(f.jsonl:2: this line has no field "text")");
        VERIFY_CONTAINS(complaint("g.jsonl", "{\"text\": \"a\"}\n\n{\"text\": "), "g.jsonl:3: its JSON is damaged");
        VERIFY_CONTAINS(complaint("h.json", "[\n{\"text\": \"a\"}\n]"), "each line must be an object");
        VERIFY_CONTAINS(complaint("i.txt", std::string(20, 'a'), {"training.workers=1"}),
                        "the test text, has 2 tokens");
        VERIFY_CONTAINS(complaint("j.txt", std::string(99, 'a'), {"data.partition=natural"}),
                        "this text has one owner");
        VERIFY_CONTAINS(complaint("k.txt", "a", {"data.tokenizer=gpt2/tokenizer.json"}), "give its ids as data.path");
    }

    void tokens_come_from_npy_and_bin_files() {
        const Numbers expected{3, 50256, 0, 7};
        const std::string halves = bytes_of(std::vector<std::uint16_t>{3, 50256, 0, 7});
        std::vector<std::uint32_t> header(256);
        header[0] = 20240520;
        for (const Path& path :
             {folder_.write("train.bin", halves), folder_.write("llm.bin", bytes_of(header) + halves),
              folder_.write("a.npy", npy_of("<u2", {2, 2}, halves)),
              folder_.write("b.npy", npy_of("<i8", {4}, bytes_of(std::vector<std::int64_t>{3, 50256, 0, 7})))}) {
            const Corpus corpus = corpus_at(path);
            QCOMPARE(tokens_in(corpus, corpus.train), expected);
            QCOMPARE(corpus.vocabulary, 50257);
        }
        QCOMPARE(corpus_at(folder_ / "train.bin", {"data.vocabulary=50304"}).vocabulary, 50304);
        VERIFY_CONTAINS(complaint("c.bin", halves, {"data.vocabulary=100"}),
                        "index 1 is 50256, but must be from 0 to 99");
        VERIFY_CONTAINS(complaint("d.npy", npy_of("<i2", {2}, bytes_of(std::vector<std::int16_t>{1, -1}))),
                        "index 1 is -1");
        VERIFY_CONTAINS(complaint("wide.bin", bytes_of(Numbers(500, 100'277))), "seem to have 32 bits");
        VERIFY_CONTAINS(complaint("packed.bin.gz", halves), "Unpack the file");
        VERIFY_CONTAINS(complaint("e.bin", "abc"), "no whole number of 16-bit tokens");
    }

    // Of 10,000 tokens, 9,000 train, 1,000 of them validate, and windows of 7 have 8 tokens.
    void workers_draw_from_the_training_text_alone_and_never_the_same_window() {
        const Path path = folder_.write("even.txt", std::string(10'000, 'a'));
        const Words words{"training.workers=3", "data.validation=0.11111"};
        const Windows random = windows_of(path, words, 7);
        const Windows full = windows_of(path, words + Words{"training.batch_size=full"}, 7);
        std::multiset<std::uint32_t> all;
        std::multiset<std::uint32_t> aligned;
        for (std::uint32_t worker = 0; worker < 3; ++worker) {
            const std::multiset<std::uint32_t> own = starts_of(random, worker);
            QVERIFY(*own.begin() < 400 && *own.rbegin() > 7600);
            all.insert(own.begin(), own.end());
            aligned.merge(starts_of(full, worker));
        }
        QVERIFY(all.size() > 7900 && *all.rbegin() + 7 < 8000 && std::ranges::adjacent_find(all) == all.end());
        QCOMPARE(Numbers(aligned.begin(), aligned.end()),
                 transformed(indices_below<std::uint32_t>(7999 / 7), [](std::uint32_t window) { return 7 * window; }));
        QCOMPARE(full.shares, (std::vector<std::size_t>{381, 381, 380}));
        QCOMPARE(random.validation_count, 142);
        QCOMPARE(random.held_out.size(), 284);
        QCOMPARE((Numbers{random.held_out[0], random.held_out[142], random.held_out.back()}),
                 (Numbers{8000, 9000, 9987}));
        QCOMPARE(windows_of(path, {"data.test_tokens=20"}, 10).held_out, (Numbers{9000, 9490}));
    }

    void a_client_has_its_own_lines_and_keeps_their_last_tenth_for_the_test() {
        const auto line = [](const char* who, char letter, std::size_t count) {
            return std::string(R"({"who": ")") + who + R"(", "text": ")" + std::string(count, letter) + "\"}\n";
        };
        const Path path = folder_.write("who.jsonl", line("bo", 'b', 99) + line("al", 'a', 99) + line("bo", 'b', 99));
        const Words words{"data={client='who', partition='natural'}"};
        QCOMPARE(spelt_out(corpus_at(path, words)).substr(98, 4), "a\nbb");
        const Windows windows = windows_of(path, words, 4);
        QCOMPARE(windows.shares, (std::vector<std::size_t>{22, 44}));
        QCOMPARE(
            (Numbers{*starts_of(windows, 0).rbegin(), *starts_of(windows, 1).begin(), *starts_of(windows, 1).rbegin()}),
            (Numbers{85, 100, 275}));
        QCOMPARE(windows.held_out, (Numbers{90, 94, 280, 284, 288, 292}));
    }

    // WordNet 3.0 has 117,659 synsets in 45 lexicographer files.
    static void the_dictionary_has_a_line_for_each_synset() {
        const Corpus corpus = load_corpus(settings_of({"model.name=gpt", "data.partition=natural"}).section("data"));
        const std::string text = spelt_out(corpus);
        QCOMPARE(std::ranges::count(text, '\n'), 117'659);
        QCOMPARE(corpus.owners.size(), 45);
        QVERIFY(text.find("\ndog, domestic dog, Canis familiaris: a member of the genus Canis") != std::string::npos);
    }
};

QTEST_GUILESS_MAIN(TextTest)
#include "text_test.moc"
