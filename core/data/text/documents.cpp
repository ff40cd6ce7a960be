#include <fmt/core.h>
#include <utf8proc.h>
#include <zlib.h>

#include <algorithm>

#include "core/base/support/random.h"
#include "core/base/support/text.h"
#include "core/data/formats/text_file.h"
#include "core/data/graph/graph.h"
#include "core/data/text/corpus.h"

namespace gradwire {
namespace {

constexpr unsigned piece_bytes = 1U << 20U;
constexpr std::size_t longest_json_line = 100'000'000;

/// Reads a file, gzipped or not, piece by piece.
class PieceReader {
public:
    /// With `by_lines`, a piece ends where a line does.
    PieceReader(const Path& path, bool is_utf8, bool by_lines)
        : file_(path), stream_(gzopen(path.c_str(), "rb"), gzclose), is_utf8_(is_utf8), by_lines_(by_lines) {
        if (!stream_) {
            file_.refuse("cannot be opened.");
        }
    }

    /// Empty at the end. It lasts until the next call.
    std::string_view next() {
        line_ += static_cast<std::size_t>(std::ranges::count(piece_, '\n'));
        const std::size_t last_end = piece_.rfind('\n');
        column_ = last_end == std::string::npos ? column_ + piece_.size() : piece_.size() - last_end;
        piece_.clear();
        while (piece_.empty() && !has_ended_) {
            read_more();
            const std::size_t length = has_ended_ ? pending_.size() : whole_length();
            piece_.assign(pending_, 0, length);
            pending_.erase(0, length);
        }
        if (piece_.find('\r') != std::string::npos) {
            drop_carriage_returns();
        }
        if (is_utf8_) {
            check_characters();
        }
        return piece_;
    }

    /// On which the piece begins.
    [[nodiscard]] std::size_t line() const { return line_; }

private:
    void read_more() {
        const std::size_t before = pending_.size();
        pending_.resize(before + piece_bytes);
        const int got = gzread(stream_.get(), &pending_[before], piece_bytes);
        int problem = Z_OK;
        gzerror(stream_.get(), &problem);
        if (problem != Z_OK) {
            file_.refuse("its compressed data is damaged or cut short. Get the file again.");
        }
        pending_.resize(before + static_cast<std::size_t>(got));
        has_ended_ = got < static_cast<int>(piece_bytes);
        if (!std::exchange(has_begun_, true)) {
            if (pending_.starts_with("\xFF\xFE") || pending_.starts_with("\xFE\xFF")) {
                file_.refuse("this is UTF-16 text. Save it as UTF-8.");
            }
            pending_.erase(0, pending_.starts_with("\xEF\xBB\xBF") ? 3 : 0);
        }
        if (pending_.size() > longest_json_line) {
            throw InputError(line_place(file_.place().source, line_),
                             fmt::format("this line is longer than {}, the limit.", bytes_text(longest_json_line)));
        }
    }

    /// What can be handed on without cutting a line, or else a character or a CRLF.
    [[nodiscard]] std::size_t whole_length() const {
        if (by_lines_) {
            return pending_.rfind('\n') + 1;
        }
        std::size_t length = pending_.size() - 1;
        while (pending_.size() - length < 4 && (pending_[length] & 0xC0) == 0x80) {
            --length;
        }
        return length - (pending_[length - 1] == '\r' ? 1 : 0);
    }

    void drop_carriage_returns() {
        std::size_t kept = 0;
        for (std::size_t i = 0; i < piece_.size(); ++i) {
            if (piece_[i] != '\r' || piece_[i + 1] != '\n') {
                piece_[kept++] = piece_[i];
            }
        }
        piece_.resize(kept);
    }

    void check_characters() const {
        for (std::size_t at = 0; at < piece_.size();) {
            if (static_cast<signed char>(piece_[at]) > 0) {
                ++at;
                continue;
            }
            utf8proc_int32_t character = 0;
            const utf8proc_ssize_t length =
                utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(&piece_[at]),
                                 static_cast<utf8proc_ssize_t>(piece_.size() - at), &character);
            if (length < 0 || character == 0) {
                refuse_byte(at);
            }
            at += static_cast<std::size_t>(length);
        }
    }

    [[noreturn]] void refuse_byte(std::size_t at) const {
        const std::string_view before = std::string_view(piece_).substr(0, at);
        const std::size_t last_end = before.rfind('\n');
        throw InputError({file_.place().source, line_ + static_cast<std::size_t>(std::ranges::count(before, '\n')),
                          last_end == std::string::npos ? column_ + at : at - last_end},
                         fmt::format("the byte 0x{:02X} here is not UTF-8 text. Save the file as UTF-8{}.",
                                     static_cast<unsigned char>(piece_[at]),
                                     by_lines_ ? "" : R"(, or set data.tokenizer = "bytes")"));
    }

    InputFile file_;
    std::unique_ptr<gzFile_s, int (*)(gzFile)> stream_;
    bool is_utf8_;
    bool by_lines_;
    bool has_begun_ = false;
    bool has_ended_ = false;
    std::string pending_;
    std::string piece_;
    std::size_t line_ = 1;
    std::size_t column_ = 1;  // In bytes.
};

bool holds_json_lines(const Path& file) {
    const std::string ending = ending_of(without_gz(file));
    return ending == ".jsonl" || ending == ".ndjson" || ending == ".json";
}

const Value& field_of(const Value& document, const Settings& data, const std::string& key) {
    const auto* fields = document.as<Value::Table>();
    if (fields == nullptr) {
        throw InputError(document.place, R"(each line must be one JSON object, such as {"text": "…"}.)");
    }
    const std::string name = data.has(key) ? data.text(key) : "text";
    if (const Value* exact = document.find(name)) {
        return *exact;
    }
    const auto found =
        std::ranges::find(*fields, case_folded(name), [](const Entry& field) { return case_folded(field.key); });
    if (found == fields->end()) {
        throw InputError(
            document.place,
            one_line(fmt::format("this line has no field {}. Name one with data.{}; it has {}.", excerpt(name), key,
                                 fields->empty() ? "none" : first_few(transformed(*fields, &Entry::key)))));
    }
    return found->value;
}

void visit_document(const Value& document, const Settings& data, const std::string& file_owner, TextVisitor visit) {
    const Value& field = field_of(document, data, "text_field");
    if (field.empty()) {
        return;
    }
    const auto* text = field.as<std::string>();
    if (text == nullptr) {
        throw InputError(document.place, "this line's text is not a string in quotes.");
    }
    const std::string owner = file_owner.empty() ? field_of(document, data, "client").text() : file_owner;
    if (owner.empty()) {
        throw InputError(document.place, "this line's client is empty. Name one, or remove the line.");
    }
    if (!text->empty()) {
        visit(owner, text->ends_with('\n') ? *text : *text + '\n');
    }
}

/// Without an owner, each line names its own.
void read_json_lines(const Path& path, const Settings& data, const std::string& owner, TextVisitor visit) {
    PieceReader reader(path, true, true);
    for (std::string_view rest = reader.next(); !rest.empty(); rest = reader.next()) {
        for (std::size_t number = reader.line(); !rest.empty(); ++number) {
            const std::string_view line = stripped(take_line(rest), " \t");
            if (line == "[" || line == "{") {
                throw InputError(
                    line_place(path, number),
                    R"(this is one JSON document, but each line must be an object, such as {"text": "…"}.)");
            }
            if (!line.empty()) {
                visit_document(parse_json(line, line_place(path, number)), data, owner, visit);
            }
        }
    }
}

/// The topics are mixed, so that the last tenth is like the rest.
void read_dictionary(TextVisitor visit) {
    const std::vector<Definition> definitions = read_definitions();
    const Permutation order(definitions.size(), RandomStream{.purpose = Purpose::validation, .round = 2}.digest());
    for (std::size_t i = 0; i < definitions.size(); ++i) {
        visit(fmt::format("topic {:02}", definitions[order[i]].topic), definitions[order[i]].line);
    }
}

/// Even as bytes, these would teach nothing.
void refuse_other_formats(const Path& file) {
    const auto has_ending = [ending = ending_of(without_gz(file))](std::initializer_list<std::string_view> endings) {
        return std::ranges::count(endings, ending) != 0;
    };
    const Place place{file.string()};
    if (holds_tokens(without_gz(file)) || has_ending({".zip", ".tar", ".tgz", ".xz", ".bz2", ".zst", ".7z"})) {
        throw InputError(place, "this is packed, and only gzipped text is read as it is. Unpack the file.");
    }
    if (has_ending({".parquet", ".arrow", ".pkl", ".pt", ".npz", ".pdf", ".docx", ".epub", ".png", ".jpg", ".jpeg"})) {
        throw InputError(place, "this is no plain text. Export its text, as a file or as JSON lines, or move it away.");
    }
}

}  // namespace

void for_each_piece(const Settings& data, const std::string& key, TextVisitor visit) {
    if (!data.has("path")) {
        read_dictionary(visit);
        return;
    }
    const std::vector<Path> files = corpus_files(data, key);
    const bool names_clients = data.has("client") && key == "path";
    for (const Path& file : files) {
        refuse_other_formats(file);
        const std::string owner = key == "path" ? owner_of(data, file) : "test";
        if (holds_json_lines(file)) {
            read_json_lines(file, data, names_clients ? "" : owner, visit);
            continue;
        }
        data.refuse_if(names_clients, "client", "but only JSON lines have fields. In a folder, each file is a client.");
        data.refuse_if(data.has("text_field") && files.size() == 1 && key == "path", "text_field",
                       "but only JSON lines have fields. Save the column as such, with a name that ends in .jsonl.");
        PieceReader reader(file, !data.is("tokenizer", "bytes"), false);
        bool ends_its_line = true;
        for (std::string_view piece = reader.next(); !piece.empty(); piece = reader.next()) {
            visit(owner, piece);
            ends_its_line = piece.ends_with('\n');
        }
        if (!ends_its_line && files.size() > 1) {
            visit(owner, "\n");
        }
    }
}

}  // namespace gradwire
