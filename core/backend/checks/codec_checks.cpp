#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "core/backend/checks/probe.h"
#include "core/backend/formulas.h"
#include "core/base/support/text.h"

namespace gradwire::checks {
namespace {

using Shaping = std::function<float(float, std::size_t)>;

struct Size {
    std::size_t senders;
    std::size_t n;

    /// Then only a few variants are tried.
    [[nodiscard]] bool is_large() const { return senders * n > 1'000'000; }
};

float with_zeros(float value, std::size_t index) { return index % 7 == 0 ? std::copysign(0.0F, value) : value; }

/// Zeros, denormals, values beyond half precision, infinities and NaN among ordinary ones.
float with_extremes(float value, std::size_t index) {
    constexpr std::array gains{0.0F,
                               1e-40F,
                               1e-6F,
                               1e5F,
                               3.4e38F,
                               std::numeric_limits<float>::infinity(),
                               std::numeric_limits<float>::quiet_NaN()};
    return index % 29 < gains.size() ? value * gains.at(index % 29) : value;
}

/// Decodes both ways, and counts the bytes.
void decode(Probe& probe, const Packets& packets, const std::function<void(const Target&)>& add) {
    add(Target::mean(probe.floats(1, packets.values), packets.count()));
    add(Target::add(probe.floats(packets.count(), packets.values), -1));
    probe.backend().codecs().count_bytes(packets, probe.filled<std::uint64_t>(1, 1, 5));
    probe.backend().codecs().count_bytes(packets, probe.filled<std::uint64_t>(1, packets.count(), 5));
}

void halves(Probe& probe, const Size& size) {
    const auto [senders, n] = size;
    CodecOps& codecs = probe.backend().codecs();
    for (const Format format : {Format::float16, Format::bfloat16}) {
        const Batch values = probe.floats(senders, n, with_extremes);
        const Packets packets = probe.packets(senders, n, 2 * n);
        codecs.pack_halves(values, format, packets, probe.filled<std::uint64_t>(senders, 1, 2));
        decode(probe, packets, [&](const Target& target) { codecs.add_halves(packets, format, target); });
    }
}

void signs(Probe& probe, const Size& size, bool scaled) {
    const auto [senders, n] = size;
    CodecOps& codecs = probe.backend().codecs();
    const Batch values = probe.floats(senders, n, scaled ? with_zeros : with_extremes);
    const Packets packets = probe.packets(senders, n, sign_payload_bytes(n), !scaled);
    codecs.pack_signs(values, scaled, packets);
    decode(probe, packets, [&](const Target& target) { codecs.add_signs(packets, target); });

    const Packets fused = probe.packets(senders, n, sign_payload_bytes(n), !scaled);
    const Update update{.gradient = values,
                        .velocity = probe.floats(senders, n),
                        .momentum = 0.9F,
                        .nesterov = true,
                        .residual = probe.floats(senders, n),
                        .carry = 2};
    codecs.pack_signs_with_feedback(update, scaled, fused);
    decode(probe, fused, [&](const Target& target) { codecs.add_signs(fused, target); });
}

/// Misleads a search that starts from a sample into expecting too many large values.
Shaping large_where_sampled(std::size_t n) {
    std::vector<bool> is_sampled(n + formulas::top_k_samples);
    for (std::uint32_t number = 0; number < formulas::top_k_samples; ++number) {
        is_sampled[formulas::sample_place(number, static_cast<std::uint32_t>(n))] = true;
    }
    return [=](float value, std::size_t index) { return is_sampled[index % n] ? value + 3 : value; };
}

void largest(Probe& probe, const Size& size) {
    const auto [senders, n] = size;
    CodecOps& codecs = probe.backend().codecs();
    const auto tied = [](float value, std::size_t /*index*/) { return std::round(3 * value); };
    // The few large values lie together, where a sample says little about them.
    const auto clustered = [n = size.n](float value, std::size_t index) {
        return index % n < n / 90 ? value : value * 1e-3F;
    };
    std::vector<Shaping> shapes{{}, tied};
    std::vector<std::size_t> counts{ceil_div(n, 100)};
    if (!size.is_large()) {
        shapes.insert(shapes.end(), {with_extremes, clustered, large_where_sampled(n)});
        counts.insert(counts.end(), {std::min<std::size_t>(n, 1), ceil_div(n, 2), n});
    }
    for (const Shaping& shape : shapes) {
        const Batch values = probe.floats(senders, n, shape);
        for (const std::size_t k : counts) {
            const Packets packets = probe.packets(senders, n, sparse_payload_bytes(k));
            codecs.pack_largest(values, k, packets, probe.workspace(senders, codecs.largest_workspace(n, k)));
            decode(probe, packets, [&](const Target& target) { codecs.add_sparse(packets, target); });
            codecs.clear_sparse(packets, probe.filled(senders, n, 1.0F));
        }
        const std::size_t k = counts.front();
        const Update update{.gradient = values,
                            .weights = probe.floats(senders, n),
                            .decay = 1e-6F,
                            .velocity = probe.floats(senders, n, shape),
                            .momentum = 0.5F,
                            .nesterov = true,
                            .wanted = values,
                            .residual = probe.floats(senders, n, shape),
                            .carry = 2};
        codecs.pack_largest_with_feedback(update, k, probe.packets(senders, n, sparse_payload_bytes(k)),
                                          probe.workspace(senders, codecs.largest_workspace(n, k)));
    }
}

void sampled(Probe& probe, const Size& size) {
    const auto [senders, n] = size;
    CodecOps& codecs = probe.backend().codecs();
    for (const bool shared : {false, true}) {
        const std::size_t k = ceil_div(n, size.is_large() ? 30 : 3);
        const Batch values = probe.floats(senders, n);
        const Packets packets = probe.packets(senders, n, sampled_payload_bytes(k));
        codecs.pack_sampled(values, {k, 1.5F, shared, {.seed = 2, .round = 9}}, packets);
        decode(probe, packets, [&](const Target& target) { codecs.add_sampled(packets, target); });
        const Packets copy = probe.packets(1, n, sampled_payload_bytes(k));
        codecs.copy_prefix(packets, 8, copy);
        codecs.write_headers(packets, Format::factor, 4 * k);
    }
}

void dithered(Probe& probe, const Size& size, const Dithering& dithering) {
    const auto [senders, n] = size;
    CodecOps& codecs = probe.backend().codecs();
    const auto heavy_tailed = [](float value, std::size_t /*index*/) { return std::pow(value, 31.0F); };
    const auto zero = [](float /*value*/, std::size_t /*index*/) { return 0.0F; };
    std::vector<Shaping> shapes{with_zeros, heavy_tailed, with_extremes, zero};
    if (size.is_large()) {  // Dense and sparse blocks take turns.
        shapes = {[](float value, std::size_t index) { return index / 10'000 % 2 == 0 ? value : value / 50; }};
    }
    for (const Shaping& shape : shapes) {
        const Batch values = probe.floats(senders, n, shape);
        const Packets packets = probe.packets(senders, n, dithering.capacity(n));
        codecs.pack_dithered(values, dithering, {.seed = 6, .worker = 1}, packets);
        decode(probe, packets, [&](const Target& target) { codecs.add_dithered(packets, dithering, target); });
    }
}

Packets packed_as(Probe& probe, Format format, ConstBatch values) {
    CodecOps& codecs = probe.backend().codecs();
    const std::size_t n = values.length;
    const std::size_t k = ceil_div(n, 10);
    const Packets packets = probe.packets(values.count, n, 8 + (4 * n), false);
    if (format == Format::float32) {
        probe.backend().vectors().copy(values, packets.floats(0, n));
    } else if (format == Format::signs) {
        codecs.pack_signs(values, false, packets);
    } else if (format == Format::sparse) {
        codecs.pack_largest(values, k, packets, probe.workspace(values.count, codecs.largest_workspace(n, k)));
    } else {
        codecs.pack_halves(values, format, packets, probe.filled<std::uint64_t>(values.count, 1, 0));
    }
    return packets;
}

void arrivals(Probe& probe, const Size& size) {
    const auto [senders, n] = size;
    const auto positive = [](float value, std::size_t /*index*/) { return value + 1; };
    const Batch values = probe.floats(senders, n);
    const Batch mean = probe.floats(1, n);
    const Descent descent{mean, probe.floats(1, n), 0.1F, 0.01F};
    std::vector<OptimizerStep> steps{SgdStep{descent, probe.floats(1, n), probe.floats(1, n), 0.9F, true}};
    if (!size.is_large()) {
        steps.emplace_back(
            AdamStep{descent, probe.floats(1, n), probe.floats(1, n, positive), 0.1F, 0.001F, 1.2F, 3.0F, 1e-3F});
        steps.emplace_back(AdagradStep{descent, probe.floats(1, n, positive), 1e-3F});
    }
    for (const Format format : {Format::float32, Format::float16, Format::bfloat16, Format::signs, Format::sparse}) {
        const Packets packets = packed_as(probe, format, values);
        for (const OptimizerStep& step : steps) {
            const Batch copy = step.index() == 0 ? probe.floats(1, n) : Batch{};
            probe.backend().codecs().add_and_step(packets, format, {Target::mean(mean, senders), copy, step});
        }
    }
}

void blocks(Probe& probe, const Size& size, const BlockCode& code) {
    ChainOps& chains = probe.backend().chains();
    const Shaping rarely_extreme = [](float value, std::size_t index) {
        return index / 500 % 2 == 0 ? with_zeros(value, index) * static_cast<float>(1U << (index % 19))
                                    : with_extremes(value, index);
    };
    const Packets packets = probe.packets(size.senders, size.n, code.payload_bytes(size.n));
    chains.pack_blocks(probe.floats(size.senders, size.n, rarely_extreme), code, packets);
    decode(probe, packets, [&](const Target& target) { chains.add_blocks(packets, code, target); });
}

void bins(Probe& probe, const Size& size, const BinCode& code) {
    ChainOps& chains = probe.backend().chains();
    const Shaping long_tailed = [](float value, std::size_t /*index*/) { return std::pow(value, 5.0F); };
    const Packets packets = probe.packets(size.senders, size.n, code.payload_bytes(size.n), false);
    chains.pack_bins(probe.floats(size.senders, size.n, long_tailed), code, packets);
    decode(probe, packets, [&](const Target& target) { chains.add_bins(packets, code, target); });
}

/// Six tiles of `rows` × `columns`, from a matrix to their chosen values and their packed positions.
void tiles(Probe& probe, std::uint32_t rows, std::uint32_t columns, std::uint32_t k) {
    constexpr std::size_t senders = 3;
    ChainOps& chains = probe.backend().chains();
    const std::uint32_t tile = rows * columns;
    const std::size_t n = 6 * std::size_t{tile};
    const Shaping tied = [](float value, std::size_t index) {
        return index % 1000 < 500 ? std::round(4 * value) : with_extremes(value, index);
    };
    const Batch tiled = probe.floats(senders, n);
    const Reordering order{{2, 3, rows, columns}, {3 * tile, columns, 3 * columns, 1}};
    chains.reorder(probe.floats(senders, n, tied), order, tiled, false);
    chains.reorder(tiled, order, probe.floats(senders, n), true);

    const Packets chosen = probe.packets(senders, n, sparse_payload_bytes(6 * std::size_t{k}));
    chains.pack_largest_in_tiles(tiled, tile, k, chosen);
    chains.divide_by_senders(chosen, probe.filled<std::uint32_t>(1, n, 0), probe.floats(1, n));
    for (const PositionCode& code :
         {PositionCode{6 * k, static_cast<std::uint32_t>(std::bit_width(tile)), tile, k}, PositionCode{2}}) {
        constexpr std::size_t halves = 301;
        const Packets coded = probe.packets(senders, halves, 2 * halves);
        probe.backend().codecs().pack_halves(probe.floats(senders, halves), Format::float16, coded,
                                             probe.filled<std::uint64_t>(senders, 1, 0));
        const Packets packets = probe.packets(senders, n, code.bytes() + (2 * halves) + 8);
        chains.pack_chained(chosen, code, coded, packets);
        const Packets positions = probe.packets(senders, n, 4 * std::size_t{code.count});
        chains.unpack_chained(packets, code, positions, probe.packets(senders, halves, (2 * halves) + 8));
    }
}

void add_chain_checks(std::vector<Check>& checks, const std::vector<Size>& sizes) {
    for (const Size& size : sizes) {
        std::vector<BlockCode> codes{{4, 64}};
        if (size.n < 5000) {
            codes.insert(codes.end(), {{2, 1}, {3, 7}, {5, 100}, {6, 32}, {7, 3000}, {8, 16}, {8, 64, true}});
        } else if (!size.is_large()) {
            codes.push_back({8, 30'011});
        }
        for (const std::uint32_t bits : size.n < 5000 && size.senders < 9 ? std::vector{1U, 2U, 5U} : std::vector{2U}) {
            checks.push_back(
                {"packets of bins",
                 fmt::format("{} senders of {}, {}", size.senders, counted(size.n, "value"), counted(bits, "bit")),
                 1e-6, [=](Probe& p) { bins(p, size, {bits}); }});
        }
        for (const BlockCode& code : codes) {
            checks.push_back(
                {"packets of blocks",
                 fmt::format("{} senders of {}, {} {} bits in blocks of {}", size.senders, counted(size.n, "value"),
                             code.is_float ? "floats of" : "integers of", code.bits, code.block),
                 0, [=](Probe& p) { blocks(p, size, code); }});
        }
    }
    for (const std::array<std::uint32_t, 3> shape : {std::array{1U, 1U, 1U},
                                                     {1U, 33U, 33U},
                                                     {5U, 7U, 3U},
                                                     {64U, 64U, 32U},
                                                     {50U, 99U, 700U},
                                                     {129U, 131U, 900U}}) {
        checks.push_back({"tiles", fmt::format("{} of {} × {}", shape[2], shape[0], shape[1]), 0,
                          [=](Probe& p) { tiles(p, shape[0], shape[1], shape[2]); }});
    }
}

}  // namespace

void add_codec_checks(std::vector<Check>& checks, Depth depth) {
    std::vector<Size> sizes{{131, 33}};
    std::ranges::transform(awkward_lengths(depth), std::back_inserter(sizes), [](std::size_t n) { return Size{3, n}; });
    if (depth == Depth::full) {
        sizes.push_back({131, 32'771});  // So many that a GPU's blocks take several tiles each.
    }
    add_chain_checks(checks, sizes);
    for (const Size& size : sizes) {
        const std::string text = fmt::format("{} senders of {}", size.senders, counted(size.n, "value"));
        checks.push_back({"fp16 and bf16 packets", text, 0, [=](Probe& p) { halves(p, size); }});
        checks.push_back({"sign packets", text + ", scaled", 1e-6, [=](Probe& p) { signs(p, size, true); }});
        if (!size.is_large()) {
            checks.push_back({"sign packets", text, 0, [=](Probe& p) { signs(p, size, false); }});
        }
        checks.push_back({"top-k packets", text, 0, [=](Probe& p) { largest(p, size); }});
        checks.push_back({"random-k packets", text, 0, [=](Probe& p) { sampled(p, size); }});
        std::vector<Dithering> kinds{{4}};
        if (size.n < 5000) {
            kinds.insert(kinds.end(), {{1}, {4, false, true}, {32767}, {31, true}, {5, true, true}});
        }
        for (const Dithering& d : kinds) {
            checks.push_back({"dithered packets",
                              fmt::format("{}, {} {} levels", text, d.levels, d.natural ? "natural" : "linear"), 0,
                              [=](Probe& p) { dithered(p, size, d); }});
        }
        checks.push_back({"add_and_step", text, 1e-5, [=](Probe& p) { arrivals(p, size); }});
    }
}

}  // namespace gradwire::checks
