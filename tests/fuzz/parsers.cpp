#include "tests/fuzz/parsers.h"

#include <unistd.h>

#include "core/data/formats/array_file.h"
#include "core/data/formats/idx.h"
#include "core/data/formats/npy.h"
#include "core/data/graph/graph.h"
#include "core/data/tables/table.h"
#include "core/data/text/corpus.h"
#include "core/methods/link/channel.h"
#include "core/round/ranks/message.h"
#include "core/runs/experiment/experiment.h"

namespace gradwire::testing {
namespace {

using Bytes = std::span<const std::byte>;

class FuzzedFile {
public:
    explicit FuzzedFile(Bytes bytes) { write_file(path, {reinterpret_cast<const char*>(bytes.data()), bytes.size()}); }
    FuzzedFile(const FuzzedFile&) = delete;
    FuzzedFile& operator=(const FuzzedFile&) = delete;
    ~FuzzedFile() { unlink(path.c_str()); }

    [[nodiscard]] Settings as_data(const std::string& more = "") const {
        const Value table = parse_toml("[data]\npath = " + Value{path.string()}.toml() + '\n' + more, "fuzz.toml");
        return Settings(Settings::flatten(table), {"fuzz.toml"}).section("data");
    }

    const Path path = std::filesystem::temp_directory_path() / ("gradwire-fuzz-" + std::to_string(getpid()));
};

bool accepts(FunctionRef<void()> read) {
    try {
        read();
        return true;
    } catch (const InputError&) {
        return false;
    }
}

bool parse_npy(Bytes bytes) {
    const FuzzedFile file(bytes);
    return accepts([&] {
        const NpyReader reader(file.path, NpyReader::Holding::anything);
        if (reader.holds_text()) {
            static_cast<void>(reader.texts());
        } else if (reader.holds_integers()) {
            static_cast<void>(reader.integers());
        } else {
            static_cast<void>(open_array_file(file.path).floats.at(0).whole());
        }
    });
}

bool parse_safetensors(Bytes bytes) {
    const FuzzedFile file(bytes);
    return accepts([&] { read_safetensors(file.path); });
}

bool parse_idx(Bytes bytes) {
    const FuzzedFile file(bytes);
    return accepts([&] { read_idx(file.path, 1); }) || accepts([&] { read_idx(file.path, 3); });
}

bool parse_table_as(Bytes bytes, const std::string& format) {
    static const Settings::Map defaults =
        parse_experiment("data.path = 'x.csv'", "fuzz.toml").setups.at(0).settings.values();
    const FuzzedFile file(bytes);
    Settings::Map values = defaults;
    values["data.path"] = Value{file.path.string()};
    values["data.format"] = Value{format};
    return accepts([&] { load_table(Settings(values, {"fuzz.toml"}).section("data")); });
}

bool parse_edges(Bytes bytes) {
    const FuzzedFile file(bytes);
    const bool are_ratings = accepts([&] { load_ratings(file.as_data()); });
    return accepts([&] { load_triples(file.as_data()); }) || are_ratings;
}

bool parse_text(Bytes bytes) {
    const FuzzedFile file(bytes);
    const Path as_lines = file.path.string() + ".jsonl";
    create_symlink(file.path, as_lines);
    Settings lines = file.as_data("partition = 'natural'\nclient = 'who'");
    lines.set("path", {as_lines.string()});
    const bool has_clients = accepts([&] { load_corpus(lines); });
    unlink(as_lines.c_str());
    return accepts([&] { load_corpus(file.as_data()); }) || has_clients;
}

bool parse_experiment_file(Bytes bytes) {
    const FuzzedFile file(bytes);
    return accepts([&] { load_experiment(file.path); });
}

std::vector<Settings> fuzzed_codecs() {
    std::vector<Settings> all;
    for (const std::string options :
         {"'none'", "'fp16'", "'bf16'", "'onebit'", "'topk', k = 0.1", "'randomk', k = 0.1", "'dithering'",
          "'dithering', norm = 'l2'", "'dithering', norm = 'l2', levels = 32767",
          "'dithering', norm = 'l2', spacing = 'natural', levels = 31"}) {
        all.push_back(parse_experiment("compression = { compressor = " + options + " }", "fuzz.toml")
                          .setups.at(0)
                          .settings.section("compression"));
    }
    return all;
}

/// Changes a packet by entries of three bytes: a place, and the bits to flip there. A place past its end appends.
Ranks::Bytes damaged(Bytes packet, Bytes changes) {
    Ranks::Bytes bytes(packet.begin(), packet.end());
    for (; changes.size() >= 3; changes = changes.subspan(3)) {
        const auto place = std::to_integer<std::size_t>(changes[0]) + (256 * std::to_integer<std::size_t>(changes[1]));
        bytes.resize(std::max(bytes.size(), place + 1));
        bytes[place] ^= changes[2];
    }
    return bytes;
}

/// The first byte picks the codec and backend, the second the length and the third the density. The rest is damage.
bool parse_packet(Bytes bytes) {
    static const std::vector<Settings> codecs = fuzzed_codecs();
    static const std::array backends{make_cpu_backend(1), make_reference_backend()};
    if (bytes.size() < 3) {
        return false;
    }
    const auto choice = [&](std::size_t index) { return std::to_integer<std::size_t>(bytes[index]); };
    const Settings& options = codecs[choice(0) % codecs.size()];
    Backend& backend = *backends.at(choice(0) / codecs.size() % 2);
    std::vector<float> values(1 + (choice(1) * choice(1) / 7));
    for (std::size_t i = 0; i < values.size(); i += 1 + choice(2)) {
        values[i] = RandomStream{}.uniform(i) - 0.5F;
    }

    RunMemory memory(backend);
    const auto channels = make_channels(options, {{"tensor", {values.size()}, 0}}, memory, 1);
    const Channel& channel = channels.front();
    const Batch row = memory.scratch(1, values.size());
    const Step step{backend, {}, {1, Purpose::codec, 1}, memory.scratch<std::uint64_t>(1, 1)};
    backend.upload(values, row);
    channel.codec->encode(step, row, channel.packets);
    Message sent;
    sent.put_packets(backend, channel.packets);
    try {
        Message(damaged(sent.bytes(), bytes.subspan(3))).take_packets(backend, channel.packets);
    } catch (const std::runtime_error&) {
        if (bytes.size() < 6) {  // It is as it was encoded.
            throw;
        }
        return false;
    }
    channel.codec->decode(step, channel.packets, Target::sum(row));
    return true;
}

}  // namespace

const std::map<std::string, Parser>& parsers() {
    static const std::map<std::string, Parser> all{
        {"edges", parse_edges},
        {"experiment", parse_experiment_file},
        {"idx", parse_idx},
        {"libsvm", [](Bytes bytes) { return parse_table_as(bytes, "libsvm"); }},
        {"npy", parse_npy},
        {"packet", parse_packet},
        {"safetensors", parse_safetensors},
        {"table", [](Bytes bytes) { return parse_table_as(bytes, "csv"); }},
        {"text", parse_text}};
    return all;
}

}  // namespace gradwire::testing
