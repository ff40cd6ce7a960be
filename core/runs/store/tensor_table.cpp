#include "core/runs/store/tensor_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "core/base/support/hash.h"
#include "core/base/support/lists.h"
#include "core/base/support/text.h"

namespace gradwire {
namespace {

/// SQLite notices no damage inside a value.
struct TensorDigest {
    TensorDigest(const std::string& name, const Shape& shape) : text(fingerprint(name + shape_text(shape))) {}
    void add(std::span<const std::byte> chunk) { text = fingerprint(text + fingerprint(chunk)); }

    std::string text;
};

}  // namespace

std::vector<TensorTable::Stored> TensorTable::list() const {
    std::map<std::string, std::string> saved;
    for (Statement row = database_.query("SELECT name, value FROM digest WHERE run = ? AND role = ?", run_, role_);
         row.next();) {
        saved[row.text(0)] = row.text(1);
    }
    std::vector<Stored> tensors;
    Statement rows = database_.query(
        "SELECT id, name, shape, (SELECT total(length(data)) FROM chunk WHERE tensor = id) FROM tensor "
        "WHERE run = ? AND role = ? ORDER BY id",
        run_, role_);
    while (rows.next()) {
        Stored& tensor = tensors.emplace_back(Stored{rows.integer(0), rows.text(1), {}, rows.size(3), ""});
        if (auto digest = saved.extract(tensor.name)) {
            tensor.digest = std::move(digest.mapped());
        }
        std::istringstream sides(rows.text(2));  // "[3, 4]". If that is damaged, the digest shows it.
        for (std::size_t side = 0; sides.ignore() >> side;) {
            tensor.shape.push_back(side);
        }
    }
    if (!saved.empty()) {
        report_damage(saved.begin()->first);
    }
    return tensors;
}

std::string TensorTable::read(const Stored& tensor, Take take) const {
    TensorDigest digest(tensor.name, tensor.shape);
    Statement chunks = database_.query("SELECT data FROM chunk WHERE tensor = ? ORDER BY first_byte", tensor.id);
    for (std::size_t offset = 0; chunks.next(); offset += chunks.blob(0).size()) {
        if (chunks.blob(0).size() > tensor.bytes - offset) {
            report_damage(tensor.name);
        }
        digest.add(chunks.blob(0));
        take(offset, chunks.blob(0));
    }
    if (!tensor.digest.empty() && digest.text != tensor.digest) {
        report_damage(tensor.name);
    }
    return digest.text;
}

void TensorTable::report_damage(const std::string& name) const {
    throw DamagedStore(database_.path(), fmt::format(R"("{}" in the {} of run {} is not what was saved)",
                                                     one_line(name), role_, std::abs(run_)));
}

std::int64_t TensorTable::add(const std::string& name, const Shape& shape) const {
    database_.execute("INSERT INTO tensor (run, role, name, shape) VALUES (?, ?, ?, ?)", run_, role_, name,
                      shape_text(shape));
    return database_.integer("SELECT last_insert_rowid()");
}

void TensorTable::seal(const std::string& name, const std::string& digest) const {
    database_.execute("INSERT INTO digest VALUES (?, ?, ?, ?)", run_, role_, name, digest);
}

void TensorTable::write(const std::string& name, const Shape& shape, std::size_t bytes,
                        FunctionRef<void(std::size_t, std::span<std::byte>)> give) const {
    const std::int64_t id = add(name, shape);
    TensorDigest digest(name, shape);
    Statement insert(database_, "INSERT INTO chunk VALUES (?, ?, ?)");
    std::vector<std::byte> chunk;
    for (std::size_t offset = 0; offset < bytes; offset += chunk_bytes) {
        chunk.resize(std::min(chunk_bytes, bytes - offset));
        give(offset, chunk);
        digest.add(chunk);
        insert.with(id, offset, std::span<const std::byte>(chunk)).next();
    }
    seal(name, digest.text);
}

void TensorTable::copy_to(const TensorTable& other) const {
    Statement insert(other.database_, "INSERT INTO chunk VALUES (?, ?, ?)");
    for (const Stored& tensor : list()) {
        const std::int64_t id = other.add(tensor.name, tensor.shape);
        other.seal(tensor.name, read(tensor, [&](std::size_t offset, std::span<const std::byte> chunk) {
                       insert.with(id, offset, chunk).next();
                   }));
    }
}

std::vector<std::string> TensorTable::digests() const {
    const auto skip = [](std::size_t /*offset*/, std::span<const std::byte> /*chunk*/) {};
    return transformed(list(), [&](const Stored& tensor) { return read(tensor, skip); });
}

void TensorTable::add_digests() const {
    const std::vector<std::string> found = digests();
    for (std::size_t index = 0; const Stored& tensor : list()) {
        seal(tensor.name, found[index++]);
    }
}

void TensorTable::clear() const {
    database_.execute("DELETE FROM tensor WHERE run = ? AND role = ?", run_, role_);
    database_.execute("DELETE FROM digest WHERE run = ? AND role = ?", run_, role_);
}

}  // namespace gradwire
