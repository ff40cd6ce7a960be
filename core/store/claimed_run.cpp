#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/store/owner.h"
#include "core/store/schema.h"
#include "core/store/store.h"
#include "core/store/tensor_table.h"
#include "core/support/version.h"

namespace gradwire {

Store::Claim Store::claim(RunId id, const std::string& backend, const std::string& device) {
    open_schema(database_, true);
    Transaction transaction(database_);
    if (!has(id)) {
        return Claim::gone;
    }
    const RunRecord current = run(id);
    if (current.status == Status::running) {
        return Claim::taken;
    }
    if (current.is_complete()) {
        return Claim::complete;
    }

    // A run that continues under another build, or on another backend, names both.
    const bool continues = database_.query("SELECT 1 FROM checkpoint WHERE run = ?", id).next();
    const auto history = [&](const std::string& before, const std::string& now) {
        if (!continues || before.empty()) {
            return now;
        }
        return before.ends_with(now) ? before : before + ", then " + now;
    };
    database_.execute(
        "UPDATE run SET status = 'running', owner = ?, backend = ?, device = ?, version = ?, message = '' WHERE id = ?",
        this_process(), history(current.backend, backend), history(current.device, device),
        history(current.version, program_version()), id);
    TensorTable(database_, id, "weights").clear();
    database_.execute("DELETE FROM client WHERE run = ?", id);
    database_.execute("DELETE FROM shard WHERE run = ?", id);
    database_.execute(
        "DELETE FROM metric WHERE run = ?1 AND round > ifnull((SELECT evaluated_round FROM checkpoint WHERE run = ?1), "
        "0)",
        id);
    transaction.commit();
    return Claim::granted;
}

Position Store::restore(RunId id, const RunMemory& memory) {
    Statement row = database_.query(
        "SELECT round, evaluated_round, wall_seconds, compute_seconds, encode_seconds, decode_seconds FROM checkpoint "
        "WHERE run = ?",
        id);
    if (!row.next()) {
        return {};
    }
    const TensorTable table(database_, id, "checkpoint");
    const std::vector<TensorTable::Stored> saved = table.list();
    for (const RunMemory::State& state : memory.states()) {
        const auto tensor = std::ranges::find(saved, state.name, &TensorTable::Stored::name);
        if (tensor == saved.end() && state.may_be_absent) {
            continue;
        }
        if (tensor == saved.end() || tensor->bytes != state.bytes) {
            throw std::runtime_error(
                fmt::format("its checkpoint lacks a fitting {}. --rerun starts it again.", state.name));
        }
        table.read(*tensor, [&](std::size_t offset, std::span<const std::byte> chunk) {
            memory.backend().write(state.site(), chunk, state.data + offset);
        });
    }
    return {
        row.size(0), row.size(1), row.real(2), {.compute = row.real(3), .encode = row.real(4), .decode = row.real(5)}};
}

void Store::add_metrics(RunId id, std::size_t round, const Metrics& metrics) {
    Transaction transaction(database_);
    Statement insert(database_, "INSERT INTO metric VALUES (?, ?, ?, ?)");
    for (const auto& [name, value] : metrics) {
        if (std::isfinite(value)) {
            insert.with(id, name, round, value).next();
        }
    }
    transaction.commit();
}

void Store::save_checkpoint(RunId id, const Position& position, const RunMemory& memory) {
    Transaction transaction(database_);
    drop_checkpoint(id);
    database_.execute("INSERT INTO checkpoint VALUES (?, ?, ?, ?, ?, ?, ?)", id, position.round,
                      position.evaluated_round, position.wall_seconds, position.timed.compute, position.timed.encode,
                      position.timed.decode);
    for (const RunMemory::State& state : memory.states()) {
        TensorTable(database_, id, "checkpoint")
            .write(state.name, {state.bytes}, state.bytes, [&](std::size_t offset, std::span<std::byte> chunk) {
                memory.backend().read(state.site(), state.data + offset, chunk);
            });
    }
    transaction.commit();
}

void Store::release(RunId id, Status status, const std::string& message, const std::vector<NamedArray>& weights) {
    Transaction transaction(database_);
    database_.execute("UPDATE run SET status = ?, message = ?, owner = '' WHERE id = ?", status_name(status), message,
                      id);
    const bool keeps_state = database_.query("SELECT 1 FROM kept_state WHERE run = ?", id).next();
    if ((status == Status::finished && !keeps_state) || status == Status::diverged) {
        drop_checkpoint(id);
    }
    for (const NamedArray& array : weights) {
        write_weights(id, ArraySource::of(array));
    }
    transaction.commit();
}

void Store::save_weights(RunId id, const std::vector<ArraySource>& weights) {
    Transaction transaction(database_);
    std::ranges::for_each(weights, [&](const ArraySource& array) { write_weights(id, array); });
    transaction.commit();
}

void Store::save_description(RunId id, const std::string& json) {
    database_.execute("INSERT OR REPLACE INTO description VALUES (?, ?)", id, json);
}

void Store::write_weights(RunId id, const ArraySource& array) {
    TensorTable(database_, id, "weights")
        .write(array.name, array.shape, element_count(array.shape) * sizeof(float),
               [&](std::size_t offset, std::span<std::byte> chunk) {
                   array.read(offset / sizeof(float),
                              {reinterpret_cast<float*>(chunk.data()), chunk.size() / sizeof(float)});
               });
}

void Store::drop_checkpoint(RunId id) {
    database_.execute("DELETE FROM checkpoint WHERE run = ?", id);
    TensorTable(database_, id, "checkpoint").clear();
}

}  // namespace gradwire
