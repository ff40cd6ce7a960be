#include <numeric>

#include "core/data/inputs.h"
#include "tests/support/array_files.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

using ClassList = std::vector<std::int32_t>;
using Pixels = std::vector<std::uint8_t>;

Dataset data_at(const Path& path, const Words& assignments = {}) {
    return Inputs().dataset_for(settings_of(Words{"data.path=" + path.string()} + assignments));
}

std::string fault_at(const Path& path, const Words& assignments = {}) {
    return refusal([&] { data_at(path, assignments); });
}

std::string whole_numbers(const Shape& shape, const std::vector<std::int64_t>& values) {
    return npy_of("<i8", shape, bytes_of(values));
}

/// Its red plane is `red`, and the others follow at 1 and 2 more. Only the second pixel of the first row is black.
std::string cifar_record(const std::string& labels, char red) {
    std::string record = labels;
    for (int plane = 0; plane < 3; ++plane) {
        record += std::string(1024, static_cast<char>(red + plane)).replace(1, 1, 1, '\0');
    }
    return record;
}

}  // namespace

class ArrayDataTest : public QObject {
    Q_OBJECT

    std::unique_ptr<Folder> folder_;

    [[nodiscard]] Path npz(const NpzMembers& members) const { return write_npz(*folder_ / "data.npz", members); }
    /// The same examples for training and testing.
    [[nodiscard]] Path npz_twice(const std::string& inputs, const std::string& labels) const {
        return npz({{"x_train", inputs}, {"y_train", labels}, {"x_test", inputs}, {"y_test", labels}});
    }

private slots:
    void init() { folder_ = std::make_unique<Folder>(); }

    void values_far_from_zero_keep_their_differences() {
        const std::string labels = whole_numbers({2}, {0, 1});
        for (const std::string& times : {whole_numbers({2, 1}, {1'700'000'001, 1'700'000'003}),
                                         npy_of("<f8", {2, 1}, bytes_of<double>({1.7e9 + 1, 1.7e9 + 3}))}) {
            const Dataset data = data_at(npz_twice(times, labels));
            QCOMPARE(data.features, (Floats{-1, 1, -1, 1}));
            QCOMPARE(data.origins, std::vector{1.7e9 + 2});
        }
    }

    void the_users_of_leaf_are_clients() {
        const auto users = [](const std::string& entries) {
            return R"({"users": ["f2", "f1"], "num_samples": [1, 1], "user_data": {)" + entries + "}}";
        };
        folder_->write("train/a.json", users(R"("f2": {"x": [[1, 2], [3, 4]], "y": [0, 7]})"));
        gzipped(*folder_ / "train/b.json.gz",
                users(R"("f1": {"x": [[5, 6.5]], "y": [7.0]}, "f3": {"x": [], "y": []})"));
        folder_->write("test/a.json", users(R"("f1": {"x": [[7, 8]], "y": [0]})"));
        const Dataset data = data_at(*folder_ / "");
        QCOMPARE(data.features, (Floats{1, 2, 3, 4, 5, 6.5F, 7, 8}));
        QCOMPARE(data.train_count, 3U);
        QCOMPARE(data.labels, (ClassList{0, 1, 1, 0}));
        QCOMPARE(data.client_names, (Words{"f1", "f2"}));
        QCOMPARE(data.clients, (ClassList{1, 1, 0, 0}));

        const auto fault = [&](const std::string& text) { return fault_at(folder_->write("one.json", text)); };
        VERIFY_CONTAINS(fault(users(R"("u": {"x": [[1], [2, 3]], "y": [0, 1]})")),
                        R"(user "u", example 2: its x has 2)");
        VERIFY_CONTAINS(fault(users(R"("u": {"x": ["To be"], "y": ["o"]})")), "must be a list of numbers");
        VERIFY_CONTAINS(fault(users(R"("u": {"x": [[1]], "y": []})")), "of one length");
        VERIFY_CONTAINS(fault("[1, 2]"), "LEAF's form");
        VERIFY_CONTAINS(fault(R"({"user_data": )"), "its JSON is damaged");
    }

    void an_idx_folder_is_read_under_the_names_of_emnist() {
        folder_->write("emnist-letters-train-images-idx3-ubyte", idx_file({2, 1, 2}, "abcd"));
        folder_->write("emnist-letters-train-labels-idx1-ubyte", idx_file({2}, "\x1A\x01"));
        const Path test = folder_->write("emnist-letters-test-images-idx3-ubyte", idx_file({1, 1, 2}, "ef"));
        VERIFY_CONTAINS(fault_at(*folder_ / ""), "test-images-idx3-ubyte: its labels are missing");
        folder_->write("emnist-letters-test-labels-idx1-ubyte", idx_file({1}, "\x1A"));
        const Dataset data = data_at(*folder_ / "");
        QCOMPARE(data.extent, (Extent{1, 2, 1}));
        QCOMPARE(data.train_count, 2U);
        QCOMPARE(data.pixels, (Pixels{'a', 'b', 'c', 'd', 'e', 'f'}));
        QCOMPARE(data.labels, (ClassList{1, 0, 1}));
        QCOMPARE(data.class_names, (Words{"1", "26"}));
        QCOMPARE(data_at(*folder_ / "emnist-letters-train-images-idx3-ubyte", {"data.test_path=" + test.string()})
                     .fingerprint,
                 data.fingerprint);

        folder_->write("emnist-digits-train-images-idx3-ubyte", idx_file({2, 1, 2}, "abcd"));
        folder_->write("emnist-digits-train-labels-idx1-ubyte", idx_file({3}, "abc"));
        VERIFY_CONTAINS(fault_at(*folder_ / "emnist-digits-train-images-idx3-ubyte"), "3 labels for 2 images");
        folder_->write("emnist-digits-train-labels-idx1-ubyte", idx_file({2}, "ab"));
        VERIFY_CONTAINS(fault_at(*folder_ / ""), "several sets of images");
    }

    void cifar_10_joins_its_batches_and_moves_the_channels_last() {
        folder_->write("data_batch_2.bin", cifar_record("\x09", 20));
        folder_->write("data_batch_1.bin", cifar_record("\x03", 10));
        folder_->write("test_batch.bin", cifar_record("\x03", 30));
        folder_->write("batches.meta.txt", "airplane\n");
        const Dataset data = data_at(*folder_ / "");
        QCOMPARE(data.extent, (Extent{32, 32, 3}));
        QCOMPARE(data.train_count, 2U);
        QCOMPARE(data.labels, (ClassList{0, 1, 0}));
        QCOMPARE(Pixels(data.pixels.begin(), data.pixels.begin() + 9), (Pixels{10, 11, 12, 0, 0, 0, 10, 11, 12}));
        QCOMPARE(data.pixels[3072], 20);
        QCOMPARE(data.pixels.back(), 32);
        VERIFY_CONTAINS(fault_at(*folder_ / "", {"data.label=coarse"}), "only CIFAR-100");

        folder_->write("data_batch_2.bin", cifar_record("\x0A", 20));
        VERIFY_CONTAINS(fault_at(*folder_ / ""), "data_batch_2.bin: image 1 has label 10");
        folder_->write("data_batch_2.bin", cifar_record("\x01", 20).substr(1));
        VERIFY_CONTAINS(fault_at(*folder_ / ""), "no whole number of CIFAR records");
    }

    void cifar_100_has_fine_and_coarse_labels() {
        folder_->write("train.bin", cifar_record("\x13\x05", 1) + cifar_record("\x02\x63", 2));
        folder_->write("test.bin", cifar_record("\x13\x05", 3));
        QCOMPARE(data_at(*folder_ / "").class_names, (Words{"5", "99"}));
        const Dataset coarse = data_at(*folder_ / "", {"data.label=Coarse"});
        QCOMPARE(coarse.class_names, (Words{"2", "19"}));
        QCOMPARE(coarse.labels, (ClassList{1, 0, 1}));
    }

    void the_python_version_of_cifar_is_named_as_such() {
        folder_->write("data_batch_1", "\x80\x02}q");
        VERIFY_CONTAINS(fault_at(*folder_ / ""), "not CIFAR's binary version");
    }

    void npz_gives_one_result_whatever_its_names_types_and_order() {
        const std::string inputs = npy_file({2, 3}, {1, 2, 3, 4, 5, 6});
        const std::string labels = whole_numbers({2}, {1, 0});
        const Dataset plain = data_at(npz_twice(inputs, labels));
        QCOMPARE(plain.extent, (Extent{1, 1, 3}));
        QCOMPARE(plain.features, (Floats{1, 2, 3, 4, 5, 6, 1, 2, 3, 4, 5, 6}));
        QCOMPARE(plain.labels, (ClassList{1, 0, 1, 0}));

        const NpzMembers same_arrays{{npy_of("<f8", {2, 3}, bytes_of<double>({1, 4, 2, 5, 3, 6}), true), labels},
                                     {whole_numbers({2, 3}, {1, 2, 3, 4, 5, 6}), npy_file({2, 1}, {1, 0})},
                                     {inputs, npy_file({2, 2}, {0, 1, 1, 0})},
                                     {inputs, npy_of("|b1", {2}, std::string("\1\0", 2))}};
        for (const auto& [other_inputs, other_labels] : same_arrays) {
            QCOMPARE(data_at(npz_twice(other_inputs, other_labels)).fingerprint, plain.fingerprint);
        }
        QCOMPARE(
            data_at(npz({{"test_images", inputs}, {"Y_TEST", labels}, {"trainX", inputs}, {"train_labels", labels}}))
                .fingerprint,
            plain.fingerprint);
    }

    void npz_images_may_have_their_channels_first() {
        const std::string labels = whole_numbers({2}, {0, 1});
        const Dataset first = data_at(npz_twice(npy_of("|u1", {2, 2, 1, 3}, "abcABCdefDEF"), labels));
        QCOMPARE(first.extent, (Extent{1, 3, 2}));
        QCOMPARE(std::string(first.pixels.begin(), first.pixels.begin() + 12), "aAbBcCdDeEfF");
        VERIFY_CONTAINS(fault_at(npz_twice(npy_of("|u1", {2, 2, 1, 2}, "abcdefgh"), labels)),
                        "the channels could be the second side or the last");
    }

    void npz_without_a_test_set_holds_some_out_and_keeps_rows_together() {
        Floats inputs(20);
        std::iota(inputs.begin(), inputs.end(), 0.0F);
        std::vector<char32_t> kinds;
        std::vector<std::int64_t> sites;
        for (std::int64_t row = 0; row < 20; ++row) {
            kinds.push_back(row % 2 == 0 ? U'a' : U'é');
            sites.push_back(row / 10);
        }
        const Dataset data = data_at(npz({{"X", npy_file({20, 1}, inputs)},
                                          {"kind", npy_of("<U1", {20}, bytes_of(kinds))},
                                          {"site", whole_numbers({20}, sites)}}),
                                     {"data.label=kind", "data.client=site"});
        QCOMPARE(data.train_count, 16U);
        QCOMPARE(data.class_names, (Words{"a", "é"}));
        for (std::size_t row = 0; row < 20; ++row) {
            QCOMPARE(data.labels[row], static_cast<int>(data.features[row]) % 2);
            QCOMPARE(data.clients[row], static_cast<int>(data.features[row]) / 10);
        }
    }

    void bad_npz_files_are_refused_with_the_array_and_the_cause() {
        const std::string inputs = npy_file({2, 1}, {1, 2});
        const std::string labels = whole_numbers({2}, {1, 0});
        VERIFY_CONTAINS(fault_at(npz({{"a", inputs}, {"b", labels}})), "its arrays are a, b, but it needs x and y");
        VERIFY_CONTAINS(fault_at(npz({{"x", inputs}, {"images", inputs}, {"y", labels}})), "could both be meant");
        VERIFY_CONTAINS(fault_at(npz({{"arr_0", inputs}, {"arr_1", labels}, {"arr_2", inputs}})), "Name them");
        VERIFY_CONTAINS(fault_at(npz_twice(inputs, whole_numbers({1}, {1}))), "array y_train: its shape is");
        VERIFY_CONTAINS(fault_at(npz_twice(inputs, npy_file({2}, {0, 0.5}))), "index 1 is neither a whole number");
        VERIFY_CONTAINS(fault_at(npz_twice(npy_file({2, 1}, {1, NAN}), labels)), "the example at index 1 holds nan");
        VERIFY_CONTAINS(fault_at(npz_twice(inputs, npy_of("|O", {2}, "pickled"))), "Save array.astype(str)");
        VERIFY_CONTAINS(fault_at(npz_twice(npy_file({2, 1'000'000'000}, {1}), labels)), "only 4 bytes");
        VERIFY_CONTAINS(fault_at(folder_->write("text.npz", "1,2\n")), "text.npz: this is not a whole .npz file");
    }

    void no_changed_byte_of_an_npz_file_changes_the_data_silently() {
        const Path path = npz_twice(npy_file({2, 1}, {1, 2}), whole_numbers({2}, {1, 0}));
        const std::string bytes = read_file(path);
        const Floats features = data_at(path).features;
        for (std::size_t at = 0; at < bytes.size(); ++at) {
            std::string changed = bytes;
            changed[at] ^= 4;
            Floats read = features;
            const std::string message = refusal([&] { read = data_at(folder_->write("bad.npz", changed)).features; });
            QVERIFY2(message == "no error" || message.find("bad.npz") != std::string::npos, message.c_str());
            QCOMPARE(read, features);
        }
    }
};

QTEST_GUILESS_MAIN(ArrayDataTest)
#include "array_data_test.moc"
