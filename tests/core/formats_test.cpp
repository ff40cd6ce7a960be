#include "core/data/formats/array_file.h"
#include "core/data/formats/idx.h"
#include "core/data/formats/npy.h"
#include "tests/support/array_files.h"
#include "tests/support/caches.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

using namespace std::string_literals;

Floats npy_values(const Path& path) {
    const NpyReader reader(path);
    Floats values(element_count(reader.shape()));
    reader.read(0, values);
    return values;
}

}  // namespace

class FormatsTest : public QObject {
    Q_OBJECT

    Folder folder_;

private slots:
    void npy_is_written_as_numpy_writes_it() {
        const std::string dictionary = "{'descr': '<f4', 'fortran_order': False, 'shape': (3,), }";
        QCOMPARE(npy_header({3}), npy_with(dictionary + std::string(117 - dictionary.size(), ' ') + '\n', ""));
    }

    void npy_from_python_2_has_long_integers_in_its_shape() {
        const NpyReader reader(folder_.write(
            "old.npy",
            npy_with("{'descr': '<f4', 'fortran_order': False, 'shape': (1L, 2L), }", bytes_of(Floats{1, 2}))));
        QCOMPARE(reader.shape(), Shape({1, 2}));
    }

    void uint64_keeps_its_upper_half() {
        const NpyReader reader(
            folder_.write("ids.npy", npy_of("<u8", {2}, bytes_of<std::uint64_t>({1ULL << 63U, ~0ULL}))),
            NpyReader::Holding::integers);
        Floats values(2);
        reader.read(0, values);
        QCOMPARE(values, (Floats{0x1p63F, 0x1p64F}));
        QCOMPARE(reader.texts(), (Words{"9223372036854775808", "18446744073709551615"}));
        VERIFY_CONTAINS(refusal([&] { static_cast<void>(reader.integers()); }),
                        "9223372036854775808, which is too large");
    }

    void npy_reads_every_float_width() {
        const auto read = [&](const std::string& type, const std::string& data) {
            return npy_values(folder_.write(
                "a.npy", npy_with("{'descr': '" + type + "', 'fortran_order': False, 'shape': (1, 1)}", data)));
        };
        QCOMPARE(read("<f2", "\x00\xC1"s), Floats{-2.5F});
        QCOMPARE(read("<f4", "\x00\x00\x20\xC0"s), Floats{-2.5F});
        QCOMPARE(read("<f8", "\x00\x00\x00\x00\x00\x00\x04\xC0"s), Floats{-2.5F});
        VERIFY_CONTAINS(refusal([&] { read("<i8", "12345678"); }), "a.npy: its values have type '<i8'");
    }

    void npy_in_fortran_order_is_read_in_c_order() {
        // The value at [i, j, k] is 100i + 10j + k.
        const Floats stored{0, 100, 10, 110, 20, 120, 1, 101, 11, 111, 21, 121};
        QCOMPARE(npy_values(folder_.write("a.npy", npy_of("<f4", {2, 3, 2}, bytes_of(stored), true))),
                 (Floats{0, 1, 10, 11, 20, 21, 100, 101, 110, 111, 120, 121}));
    }

    void npy_refuses_what_it_cannot_hold() {
        const auto attempt = [&](const std::string& bytes) {
            return refusal([&] { npy_values(folder_.write("a.npy", bytes)); });
        };
        VERIFY_CONTAINS(attempt("1,2,3\n4,5,6\n7,8,9"), "not a .npy file");
        VERIFY_CONTAINS(attempt(npy_file({1U << 31U, 1U << 31U, 4}, {1})), "only 4 bytes of values follow");

        VERIFY_CONTAINS(attempt(npy_with("{'descr': '<f4', 'fortran_order': False, 'shape': (1,", "1234")), "damaged");
    }

    void safetensors_are_written_by_the_specification() {
        write_safetensors(folder_ / "w", {{"a", {1}, {-2.5F}}});
        QCOMPARE(read_file(folder_ / "w"),
                 safetensors_with(R"({"a":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}}  )", "\x00\x00\x20\xC0"s));
    }

    void safetensors_from_pytorch_are_read() {
        const auto [arrays, description] = read_safetensors(folder_.write(
            "w",
            safetensors_with(
                R"({"__metadata__":{"format":"pt"},"1.num_batches_tracked":{"dtype":"I64","shape":[],"data_offsets":[0,8]},)"
                R"("b":{"dtype":"BF16","shape":[1,1],"data_offsets":[8,10]}})",
                "12345678\x20\xC0")));
        QCOMPARE(arrays.size(), 1);
        QCOMPARE(arrays[0].shape, Shape({1, 1}));
        QCOMPARE(arrays[0].values, Floats{-2.5F});
    }

    void safetensors_that_lie_are_refused() {
        const auto attempt = [&](const std::string& bytes) {
            return refusal([&] { read_safetensors(folder_.write("w", bytes)); });
        };
        VERIFY_CONTAINS(attempt("PK\x03\x04 a pickled checkpoint"), "not a safetensors file");
        VERIFY_CONTAINS(
            attempt(safetensors_with(
                R"({"a":{"dtype":"F32","shape":[1000000000000],"data_offsets":[0,4000000000000]}})", "1234")),
            "does not fit");
        VERIFY_CONTAINS(attempt(safetensors_with(R"({"a":{"dtype":"F32","shape":[-1],"data_offsets":[0,4]}})", "1234")),
                        "no valid shape");
        VERIFY_CONTAINS(attempt(safetensors_with(R"({"a":{"dtype":"I32","shape":[1],"data_offsets":[0,4]}})", "1234")),
                        "a has type I32");
        VERIFY_CONTAINS(attempt(safetensors_with("{\"a\":", "")), "JSON is damaged");
    }

    void idx_reads_plain_and_gzipped_files() {
        const std::string bytes = idx_file({2, 3}, "abcdef");
        for (const Path& path : {folder_.write("a", bytes), gzipped(folder_ / "a.gz", bytes)}) {
            QCOMPARE(read_idx(path, 2).shape, Shape({2, 3}));
            QCOMPARE(read_idx(path, 2).values.back(), 'f');
        }
        VERIFY_CONTAINS(
            refusal([&] { read_idx(folder_.write("cut.gz", read_file(folder_ / "a.gz").substr(0, 22)), 2); }),
            "damaged or cut short");
        VERIFY_CONTAINS(refusal([&] { read_idx(folder_ / "a", 3); }), "not an IDX file of bytes with 3 dimensions");
        VERIFY_CONTAINS(refusal([&] { read_idx(folder_.write("b", idx_file({1'000'000'000}, "a")), 1); }),
                        "another number of values");
        VERIFY_CONTAINS(refusal([&] { load_idx_folder(folder_ / "nowhere"); }), "dataset-fashion-mnist");
    }

    void a_large_gzipped_idx_file_is_unpacked_once_and_never_stale() {
        const ScopedVariable home("XDG_CACHE_HOME", folder_ / "cache");
        const auto text_of = [](const Path& path) {
            const IdxArray array = read_idx(path, 1);
            return std::string(array.values.begin(), array.values.end());
        };
        std::string values(5'000'000, 'a');
        const Path path = gzipped(folder_ / "large.gz", idx_file({values.size()}, values));
        QVERIFY(text_of(path) == values);
        const Path cache = only_file_in(folder_ / "cache/gradwire");
        const ino_t written = inode_of(cache);
        QVERIFY(text_of(path) == values);
        QVERIFY(written != 0 && inode_of(cache) == written);

        write_file(cache, "b" + read_file(cache).substr(1));
        QVERIFY(text_of(path) == values);

        const auto time = last_write_time(path);
        values.assign(values.size(), 'c');
        last_write_time(gzipped(path, idx_file({values.size()}, values)), time);
        QVERIFY(text_of(path) == values);
        QCOMPARE(only_file_in(folder_ / "cache/gradwire"), cache);
    }

    void no_cut_or_changed_byte_crashes_a_reader() {
        write_safetensors(folder_ / "w", {{"a", {2}, {1, 2}}});
        const std::vector<std::pair<std::string, std::function<void(const Path&)>>> readers{
            {npy_file({2}, {1, 2}), npy_values},
            {read_file(folder_ / "w"), read_safetensors},
            {idx_file({2}, "ab"), [](const Path& path) { read_idx(path, 1); }}};
        for (const auto& reader : readers) {
            for (std::size_t at = 0; at < reader.first.size(); ++at) {
                QVERIFY(refusal([&] { reader.second(folder_.write("cut", reader.first.substr(0, at))); }) !=
                        "no error");
                for (const char byte : {'\0', '9', '\xFF'}) {
                    const std::string message = refusal([&] {
                        reader.second(folder_.write("bad", std::string(reader.first).replace(at, 1, 1, byte)));
                    });
                    QVERIFY(message == "no error" || message.find("bad: ") != std::string::npos);
                }
            }
        }
    }

    void an_unfinished_file_leaves_the_old_one() {
        const Folder folder;
        const Path path = folder.write("out", "old");
        OutputFile(path).write("new");
        QCOMPARE(read_file(path), "old");
        QCOMPARE(std::distance(std::filesystem::directory_iterator(folder / ""), {}), 1);
    }
};

QTEST_GUILESS_MAIN(FormatsTest)
#include "formats_test.moc"
