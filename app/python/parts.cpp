#include <fmt/core.h>

#include <cstring>
#include <set>

#include "app/python/engine.h"
#include "core/methods/codecs/host_codec.h"
#include "core/methods/masks/schemes.h"
#include "core/methods/reducers/robust_rule.h"
#include "core/models/tasks/batching.h"
#include "core/runs/experiment/keys.h"

// Codecs, stages and reducers that are written in Python. python/gradwire/_parts.py is their other half.
namespace gradwire::python {
namespace {

/// `options` is the family's table.
Guest instantiate(const Family& family, const Settings& options) {
    Guest made;
    Engine::current().has_python_parts = true;
    Engine::current().in_python([&] {
        made = keep(nb::module_::import_("gradwire._parts")
                        .attr("instantiate")(std::string(family.noun), options.text(std::string(family.selector)),
                                             to_json(options.nested(), false)));
    });
    return made;
}

void require_host(const Family& family, const Settings& settings, const RunMemory& memory) {
    settings.refuse_if(memory.backend().is_gpu(), family.key(family.selector),
                       R"(which runs in Python, and so needs backend="cpu".)");
}

void copy_result(nb::handle result, std::span<float> into) {
    std::ranges::copy(values_of(nb::cast<Floats>(result), into.size()), into.begin());
}

std::size_t capacity_of(const Guest& codec, const Tensor& tensor) {
    std::size_t bytes = 0;
    Engine::current().in_python([&] { bytes = nb::cast<std::size_t>(codec->attr("capacity")(tensor.shape)); });
    return bytes;
}

class PythonCodec final : public HostCodec {
public:
    PythonCodec(const CodecContext& context, Guest codec)
        : HostCodec(context, capacity_of(codec, context.tensor)), codec_(std::move(codec)) {}

    std::size_t pack(std::span<const float> values, const RandomStream& random,
                     std::span<std::byte> payload) const override {
        std::size_t length = 0;
        engine_.in_python([&] {
            const auto packet =
                nb::cast<nb::bytes>(codec_->attr("encode")(to_numpy({values.begin(), values.end()}), random.digest()));
            length = packet.size();
            std::memcpy(payload.data(), packet.c_str(), std::min(length, payload.size()));
        });
        return length;
    }

    void unpack(std::span<const std::byte> payload, std::span<float> values) const override {
        engine_.in_python(
            [&] { copy_result(codec_->attr("decode")(nb::bytes(payload.data(), payload.size())), values); });
    }

private:
    const Engine& engine_ = Engine::current();
    Guest codec_;
};

std::unique_ptr<Codec> make_python_codec(const CodecContext& context) {
    return std::make_unique<PythonCodec>(context, instantiate(compressors, context.options));
}

class PythonStage final : public Stage {
public:
    explicit PythonStage(const Context& context) : stage_(instantiate(own_stages, context.settings.section("stage"))) {
        const Settings& settings = context.settings;
        require_host(own_stages, settings, context.memory);
        std::vector<std::string> names;
        engine_.in_python([&] {
            names = nb::cast<std::vector<std::string>>(stage_->attr("states"));
            settles_ = nb::cast<bool>(stage_->attr("settles"));
        });
        settings.refuse_if(!names.empty() && context.holding != Holding::by_sender, "stage.name",
                           "which keeps state, but a federated client keeps only its error feedback between rounds.");
        settings.refuse_if(settles_ && is_masked(settings), "stage.name",
                           "which decodes its own packets, but these are masked.");
        states_ = transformed(names, [&](const std::string& name) { return context.state("stage." + name); });
    }

    [[nodiscard]] Traits traits() const override { return {.is_fused = !settles_}; }

    void alter(const Sending& sending, Batch update) const override {
        for (std::size_t row = 0; row < update.count; ++row) {
            call("apply", sending, row, update.row(row));
        }
    }

    void settle(const Sending& sending, const Packets& packets) const override {
        if (!settles_) {
            return;
        }
        const std::size_t length = sending.channel.length;
        std::vector<float> values(packets.count() * length);
        const Batch decoded{values.data(), packets.count(), length, length};
        sending.channel.codec->decode(sending.step, packets, Target::add(decoded, 1));
        for (std::size_t row = 0; row < decoded.count; ++row) {
            call("settle", sending, row, decoded.row(row));
        }
    }

private:
    /// Python changes copies of the values and of one sender's states.
    void call(const char* method, const Sending& sending, std::size_t row, Batch values) const {
        std::vector<Batch> all{values};
        std::ranges::transform(states_, std::back_inserter(all),
                               [&](Batch state) { return sending.own(state).row(row); });
        engine_.in_python([&] {
            const auto arrays = transformed(all, [](Batch one) { return to_numpy({one.data, one.data + one.length}); });
            stage_->attr(method)(arrays, sending.channel.tensor.shape, sending.step.random.for_row(row).digest());
            for (std::size_t index = 0; index < all.size(); ++index) {
                copy_result(arrays[index], {all[index].data, all[index].length});
            }
        });
    }

    const Engine& engine_ = Engine::current();
    Guest stage_;
    bool settles_ = false;
    std::vector<Batch> states_;
};

class PythonReducer final : public Reducer {
public:
    explicit PythonReducer(const Context& context)
        : reducer_(instantiate(reducers, context.settings.section("aggregation"))),
          counts_examples_(is_federated(context.settings)),
          update_(context.memory.scratch(1, context.length)) {
        require_host(reducers, context.settings, context.memory);
        context.memory.expect(4 * context.senders * context.length);
    }

    void reduce(const Link& link, std::span<const Reporter> reporters, Batch aggregate) const override {
        std::vector<float> updates;
        updates.reserve(reporters.size() * update_.length);
        for (const Reporter& reporter : reporters) {
            link.reveal(reporter.place, update_);
            updates.insert(updates.end(), update_.data, update_.data + update_.length);
        }
        engine_.in_python([&] {
            copy_result(reducer_->attr("reduce")(to_numpy(std::move(updates)),
                                                 to_numpy(transformed(reporters, &Reporter::weight))),
                        {aggregate.data, aggregate.length});
        });
    }

    [[nodiscard]] float weight(std::size_t examples) const override {
        return counts_examples_ ? static_cast<float>(examples) : 1;
    }

private:
    const Engine& engine_ = Engine::current();
    Guest reducer_;
    bool counts_examples_;
    Batch update_;
};

const RegisteredPart<Stage> python_stage{
    {.name = "python-stage", .key = "stage.name", .family = &own_stages, .rank = -3}, make_part<PythonStage>};

const RegisteredPart<Reducer> python_reducer{rule_part("python-reducer"), make_part<PythonReducer>};

/// Its default's type says what it takes.
Option option_for(const Entry& preset) {
    const std::string help = "An argument of the class.";
    Option option = Option::text(preset.key, "", help);
    if (preset.value.as<bool>() != nullptr) {
        option = Option::flag(preset.key, false, help);
    } else if (preset.value.as<std::int64_t>() != nullptr) {
        option = Option::integer(preset.key, {}, Range::between(-1e15, 1e15), help);
    } else if (preset.value.is_number()) {
        option = Option::real(preset.key, {}, Range::between(-1e300, 1e300), help);
    }
    option.preset = preset.value;
    return option;
}

/// In place of an earlier one of the same name, as when a notebook's cell runs again.
void register_part(const std::string& noun, const std::string& name, const std::string& help,
                   const std::string& presets, const std::string& digest) {
    const std::array families{&compressors, &own_stages, &reducers};
    const Family& family = **std::ranges::find(families, noun, &Family::noun);
    const Place place{fmt::format(R"({} "{}")", noun, name)};
    if (methods_of(family).contains(name) && !methods_of(family).at(name).is_guest) {
        throw InputError(place, "gradwire has one of that name. Give yours another.");
    }
    Method method{.name = name, .help = help, .reach = Method::Reach::whole_matrix, .is_guest = true};
    // These have a sense of their own wherever they stand.
    const std::set<std::string, std::less<>> reserved{"compressor", "contract", "digest", "match",
                                                      "name",       "replies",  "rule",   "shared_seed",
                                                      "tile",       "unbiased", "values"};
    const Value parsed = parse_json(presets, place);
    for (const Entry& preset : std::get<Value::Table>(parsed.data)) {
        if (reserved.contains(preset.key) ||
            std::ranges::count(common_options(), family.key(preset.key), &Option::key) != 0) {
            throw InputError(place, fmt::format("{} is a key of gradwire's own. Give the option another name.",
                                                family.key(preset.key)));
        }
        method.options.push_back(option_for(preset));
    }
    method.options.push_back(Option::choice("digest", {digest}, "Of its code, so that an edit makes a new run."));
    methods_of(family).erase(name);
    if (&family == &compressors) {
        const RegisteredCodec registered(method, make_python_codec);
    } else {
        method.parts = {"python-" + noun};
        add_method(family, method);
    }
}

}  // namespace

void bind_parts(nb::module_& module) { module.def("register", register_part); }

}  // namespace gradwire::python
