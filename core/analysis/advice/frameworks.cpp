#include "core/analysis/advice/question.h"

#include <fmt/core.h>

#include "core/base/support/text.h"

namespace gradwire {
namespace {

std::string ddp_hook(const Settings& codec) {
    const std::string name = codec.text("compressor");
    const bool has_feedback = codec.is("error_feedback", "vanilla");
    if (codec.is("error_feedback", "ef21") || codec.count_or("min_bytes", 0) != 0) {
        return "";
    }
    if ((name == "fp16" || name == "bf16") && !has_feedback) {
        return fmt::format(
            "from torch.distributed.algorithms.ddp_comm_hooks import default_hooks\n"
            "model.register_comm_hook(None, default_hooks.{}_compress_hook){}\n",
            name, name == "bf16" ? "  # It needs NCCL." : "");
    }
    if (name != "powersgd") {
        return "";
    }
    return fmt::format(
        "from torch.distributed.algorithms.ddp_comm_hooks import powerSGD_hook\n"
        "state = powerSGD_hook.PowerSGDState(\n"
        "    None, matrix_approximation_rank={}, min_compression_rate=1, use_error_feedback={},\n"
        "    start_powerSGD_iter=1000,  # Earlier steps travel uncompressed.\n"
        ")\n"
        "model.register_comm_hook(state, powerSGD_hook.powerSGD_hook)\n"
        "# With gloo in place of NCCL, this hook fails unless bucket_cap_mb holds the whole model.\n",
        codec.count("rank"), has_feedback ? "True" : "False");
}

/// BytePS's server always compresses its reply, and takes a k below 1 for a fraction.
std::vector<std::string> byteps_parameters(const Settings& codec) {
    const std::string name = codec.text("compressor");
    const bool replies_compressed = codec.flag("two_way") || codec.flag("shared_seed");
    if (!replies_compressed || codec.is("error_feedback", "ef21") || codec.is("granularity", "model") ||
        codec.flag("unbiased") || (codec.has("k") && codec.value("k").toml() == "1.0")) {
        return {};
    }
    std::vector<std::string> parameters{fmt::format(R"("compressor": "{}")", name)};
    if (name == "onebit") {
        parameters.push_back(fmt::format(R"("scaling": {})", codec.flag("scaling") ? "True" : "False"));
    } else if (name == "topk" || name == "randomk") {
        parameters.push_back(R"("k": )" + codec.text("k") + (name == "randomk" ? R"(, "seed": 1)" : ""));
    } else if (name == "dithering") {
        parameters.push_back(fmt::format(R"("k": {}, "partition": "{}", "normalize": "{}")", codec.count("levels"),
                                         codec.text("spacing"), codec.text("norm")));
    } else {
        return name == "fp16" && codec.is("error_feedback", "none") ? std::vector<std::string>{R"("fp16": True)"}
                                                                    : std::vector<std::string>();
    }
    if (codec.is("error_feedback", "vanilla")) {
        parameters.emplace_back(R"("ef": "vanilla")");
    }
    return parameters;
}

std::string byteps_trainer(const Settings& settings) {
    std::vector<std::string> parameters = byteps_parameters(settings.section("compression"));
    if (parameters.empty()) {
        return "";
    }
    if (settings.is("optimizer.momentum_at", "worker") && settings.flag("optimizer.nesterov")) {
        parameters.emplace_back(R"("momentum": "nesterov")");
    }
    return fmt::format(
        "{}# BytePS compresses only under MXNet. With BYTEPS_MIN_COMPRESS_BYTES={} in the environment:\n"
        "import byteps.mxnet as bps\n"
        "compression = {{{}}}\n"
        "trainer = bps.DistributedTrainer(params, optimizer, optimizer_params, compression_params=compression)\n",
        settings.is("compression.compressor", "randomk")
            ? "# Its random-k sends the indices too, which doubles the modelled bytes.\n"
            : "",
        settings.count_or("compression.min_bytes", 0), join(parameters, ", "));
}

}  // namespace

FrameworkCode code_for(const Settings* settings, const Question& question) {
    const bool is_chain_or_method =
        settings != nullptr &&
        (settings->has("method.name") || settings->has("compression.rules") || settings->has("compression.tile") ||
         settings->has("compression.values.compressor") || settings->is("compression.indices", "packed"));
    const bool is_plain = settings == nullptr || settings->is("compression.compressor", "none");
    if (is_chain_or_method) {
        return {question.is_ring() ? "PyTorch DDP" : "BytePS", ""};
    }
    if (!question.is_ring()) {
        return {"BytePS", is_plain ? "# Pass no compression_params.\n" : byteps_trainer(*settings)};
    }
    const std::string hook = is_plain ? "# Register no hook.\n" : ddp_hook(settings->section("compression"));
    // Naming even the default size would cost the small first bucket.
    const std::string buckets =
        question.has_usual_buckets() ? "" : fmt::format(", bucket_cap_mb={:g}", question.bucket_bytes / (1U << 20U));
    return {"PyTorch DDP", hook.empty() ? ""
                                        : fmt::format("model = torch.nn.parallel.DistributedDataParallel(model{})\n{}",
                                                      buckets, hook)};
}

}  // namespace gradwire
