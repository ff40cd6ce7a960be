#include "core/store/tensor_table.h"

#include <algorithm>

#include "core/support/text.h"

namespace gradwire {

std::vector<TensorTable::Stored> TensorTable::list() const {
    std::vector<Stored> tensors;
    Statement rows = database_.query(
        "SELECT id, name, shape, (SELECT total(length(data)) FROM chunk WHERE tensor = id) FROM tensor "
        "WHERE run = ? AND role = ? ORDER BY id",
        run_, role_);
    while (rows.next()) {
        tensors.push_back({rows.integer(0), rows.text(1), {}, rows.size(3)});
        const Value sides = parse_json(rows.text(2), Place{database_.path().string()});
        for (const Value& side : std::get<Value::List>(sides.data)) {
            tensors.back().shape.push_back(static_cast<std::size_t>(side.number()));
        }
    }
    return tensors;
}

void TensorTable::read(const Stored& tensor, FunctionRef<void(std::size_t, std::span<const std::byte>)> take) const {
    Statement chunks = database_.query("SELECT data FROM chunk WHERE tensor = ? ORDER BY first_byte", tensor.id);
    for (std::size_t offset = 0; chunks.next(); offset += chunks.blob(0).size()) {
        if (chunks.blob(0).size() > tensor.bytes - offset) {
            throw std::runtime_error(database_.path().string() + ": a tensor changed while it was read. Try again.");
        }
        take(offset, chunks.blob(0));
    }
}

void TensorTable::write(const std::string& name, const Shape& shape, std::size_t bytes,
                        FunctionRef<void(std::size_t, std::span<std::byte>)> give) const {
    database_.execute("INSERT INTO tensor (run, role, name, shape) VALUES (?, ?, ?, ?)", run_, role_, name,
                      shape_text(shape));
    const std::int64_t id = database_.integer("SELECT last_insert_rowid()");
    Statement insert(database_, "INSERT INTO chunk VALUES (?, ?, ?)");
    std::vector<std::byte> chunk;
    for (std::size_t offset = 0; offset < bytes; offset += chunk_bytes) {
        chunk.resize(std::min(chunk_bytes, bytes - offset));
        give(offset, chunk);
        insert.with(id, offset, std::span<const std::byte>(chunk)).next();
    }
}

void TensorTable::clear() const { database_.execute("DELETE FROM tensor WHERE run = ? AND role = ?", run_, role_); }

}  // namespace gradwire
