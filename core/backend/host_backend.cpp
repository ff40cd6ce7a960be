#include "core/backend/host_backend.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "core/base/support/host_memory.h"

namespace gradwire {

std::size_t host_memory_bytes() {
    const auto installed = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    static const std::optional<std::size_t> limit = cgroup_memory_limit();
    rlimit address_space{RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &address_space);
    return std::min<std::size_t>({installed, limit.value_or(installed), address_space.rlim_cur});
}

Allocation allocate_on_host(std::size_t bytes) {
    const std::size_t unit = bytes >= huge_page ? huge_page : Backend::alignment;
    const std::size_t rounded = round_up(std::max<std::size_t>(bytes, 1), unit);
    void* block = std::aligned_alloc(unit, rounded);
    if (block == nullptr) {
        throw OutOfMemory(bytes);
    }
    ask_for_huge_pages(block, rounded);
    std::memset(block, 0, bytes);
    return {static_cast<std::byte*>(block), [](std::byte* memory) { std::free(memory); }};
}

void Backend::write(Site site, std::span<const std::byte> from, std::byte* to) {
    if (site == Site::device) {
        upload_bytes(from, to);
    } else {
        synchronize();
        std::copy_n(from.data(), from.size(), to);
    }
}

void Backend::read(Site site, const std::byte* from, std::span<std::byte> to) {
    if (site == Site::device) {
        download_bytes(from, to);
    } else {
        synchronize();
        std::copy_n(from, to.size(), to.begin());
    }
}

void HostBackend::upload_rows(std::span<const std::byte> from, Rows<std::byte> to) {
    for (std::size_t row = 0; row < to.count; ++row) {
        std::copy_n(from.data() + (row * to.length), to.length, to[row]);
    }
}

void HostBackend::download_rows(Rows<const std::byte> from, std::span<std::byte> to) {
    for (std::size_t row = 0; row < from.count; ++row) {
        std::copy_n(from[row], from.length, to.data() + (row * from.length));
    }
}

void HostVectorOps::move_rows(ConstBatch from, std::span<const RowMove> moves, Batch to, bool adds) {
    for (std::size_t i = 0; i < moves.size(); ++i) {
        const RowMove& move = moves[i];
        const bool overwrites = !adds && (i == 0 || moves[i - 1].to != move.to);
        if (overwrites && move.weight == 1) {
            copy(from.row(move.from), to.row(move.to));
        } else if (overwrites && from[move.from] == to[move.to]) {
            combine(move.weight, to.row(move.to), 0, to.row(move.to), to.row(move.to));
        } else {
            add_rows(from.row(move.from), {to.row(move.to), move.weight, overwrites});
        }
    }
}

void HostVectorOps::draw_uniform(Batch values, float bound, const RandomStream& random) {
    for (std::size_t row = 0; row < values.count; ++row) {
        for (std::size_t i = 0; i < values.length; ++i) {
            values[row][i] = bound * random.for_row(row).uniform(i);
        }
    }
}

void HostVectorOps::take_step(const OptimizerStep& step) {
    const std::size_t rows = std::visit([](const auto& rule) { return rule.descent.weights.count; }, step);
    for (std::size_t row = 0; row < rows; ++row) {
        const OptimizerStep own = row_of(step, row);
        if (const auto* sgd = std::get_if<SgdStep>(&own)) {
            sgd_step(*sgd);
        } else if (const auto* adam = std::get_if<AdamStep>(&own)) {
            adam_step(*adam);
        } else {
            adagrad_step(std::get<AdagradStep>(own));
        }
    }
}

void HostCodecOps::write_headers(const Packets& packets, Format format, std::size_t payload_bytes) {
    for (std::size_t row = 0; row < packets.count(); ++row) {
        packets.set_header(row, format, payload_bytes);
    }
}

void HostCodecOps::copy_prefix(const Packets& from, std::size_t bytes, const Packets& to) {
    std::copy_n(from.bytes[0], sizeof(PacketHeader) + bytes, to.bytes[0]);
}

void HostCodecOps::count_bytes(const Packets& packets, Rows<std::uint64_t> total) {
    for (std::size_t row = 0; row < packets.count(); ++row) {
        total[0][total.length == 1 ? 0 : row] += sizeof(PacketHeader) + packets.header(row).payload_bytes;
    }
}

void HostCodecOps::add_and_step(const Packets& packets, Format format, const Arrival& arrival) {
    if (format == Format::float32) {
        vectors_.add_rows(packets.floats(0, arrival.mean.rows.length), arrival.mean);
    } else if (format == Format::signs) {
        add_signs(packets, arrival.mean);
    } else if (format == Format::sparse) {
        add_sparse(packets, arrival.mean);
    } else {
        add_halves(packets, format, arrival.mean);
    }
    if (arrival.copy) {
        vectors_.copy(arrival.mean.rows, arrival.copy);
    }
    vectors_.take_step(arrival.step);
}

void HostMatrixOps::widen(ConstBatch from, Matrix to) {
    for (std::size_t row = 0; row < to.count; ++row) {
        std::copy_n(from[row], to.length, to[row]);
    }
}

void HostMatrixOps::narrow(Matrix from, Batch to) {
    for (std::size_t row = 0; row < to.count; ++row) {
        std::transform(from[row], from[row] + to.length, to[row],
                       [](double value) { return static_cast<float>(value); });
    }
}

void HostMatrixOps::multiply(double alpha, Matrix a, Matrix b, double beta, Matrix c) {
    if (a.length == b.count) {
        multiply_once(alpha, a, b, beta, c);
        return;
    }
    const std::size_t lines = a.length / b.count;
    for (std::size_t row = 0; row < c.count; ++row) {
        multiply_once(alpha, a.row(row).split(lines), b, beta, c.row(row).split(lines));
    }
}

void HostMatrixOps::sum_rows(Matrix from, std::span<const RowMove> moves, Matrix sum) {
    double one = 1;
    for (const RowMove& move : moves) {
        multiply_once(move.weight, {&one, 1, 1, 1}, from.row(move.from), &move == moves.data() ? 0 : 1, sum);
    }
}

void require_finite(Matrix matrix) {
    for (std::size_t row = 0; row < matrix.count; ++row) {
        if (!std::all_of(matrix[row], matrix[row] + matrix.length, [](double value) { return std::isfinite(value); })) {
            throw FactorizationError::not_finite();
        }
    }
}

}  // namespace gradwire
