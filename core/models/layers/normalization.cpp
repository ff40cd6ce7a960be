#include "core/models/networks/layer.h"

namespace gradwire {
namespace {

/// What batch and group norm share: statistics kept for the backward pass, then a learned scale and shift.
class Normalize : public Layer {
public:
    std::size_t prepare(Backend& /*backend*/, std::size_t /*examples*/) const final {
        return Normalization{.channels = channels_}.workspace_bytes();
    }

    void backward(const Pass& pass) const final {
        pass.backend.layers().normalize_backward(shape(pass), moments(pass), backward_tensors(pass, weights_, bias_));
    }

protected:
    explicit Normalize(const LayerContext& context)
        : Layer(context.input),
          channels_(in_.extent.channels),
          epsilon_(context.options.single("epsilon")),
          weights_(context.add_weights("weight", {channels_}, {1, 0})),
          bias_(context.add_weights("bias", {channels_}, {0, 0})),
          moments_(context.add_output({1, 2, channels_})) {
        context.refuse_sequence();
        out_ = context.add_output_beside(in_, true);
    }

    [[nodiscard]] virtual Normalization shape(const Pass& pass) const = 0;

    [[nodiscard]] Batch moments(const Pass& pass) const {
        return pass.values(moments_).columns(0, shape(pass).sets * 2 * channels_);
    }
    void normalize_by(const Pass& pass, ConstBatch statistics) const {
        pass.backend.layers().normalize(shape(pass), pass.values(in_), statistics, weights_.of(pass.weights),
                                        bias_.of(pass.weights), pass.values(out_));
    }
    void normalize_by_own_moments(const Pass& pass) const {
        pass.backend.layers().moments(shape(pass), pass.values(in_), moments(pass));
        normalize_by(pass, moments(pass));
    }

    std::size_t channels_;
    float epsilon_;

private:
    Slice weights_;
    Slice bias_;
    Activation moments_;
};

Option epsilon_option() { return Option::real("epsilon", 1e-5, Range::between(1e-30, 1), "Added to the variance."); }

class NormalizeTokens final : public Layer {
public:
    explicit NormalizeTokens(const LayerContext& context)
        : Layer(context.input),
          epsilon_(context.options.single("epsilon")),
          weights_(context.add_weights("weight", {in_.extent.channels}, {1, 0})),
          bias_(context.options.flag("bias") ? context.add_weights("bias", {in_.extent.channels}, {0, 0}) : Slice{}),
          moments_(context.add_output({1, in_.extent.positions(), 2})) {
        out_ = context.add_output_beside(in_, true);
    }

    void forward(const Pass& pass) const override {
        pass.backend.sequences().layer_norm(shape(pass), pass.values(in_), weights_.of(pass.weights),
                                            bias_.of(pass.weights), pass.values(out_));
    }
    void backward(const Pass& pass) const override {
        pass.backend.sequences().layer_norm_backward(shape(pass), backward_tensors(pass, weights_, bias_));
    }

private:
    [[nodiscard]] LayerNorm shape(const Pass& pass) const {
        return {in_.extent.channels, epsilon_, pass.values(moments_)};
    }

    float epsilon_;
    Slice weights_;
    Slice bias_;
    Activation moments_;
};

const RegisteredLayer layer_norm{
    {.name = "layer-norm",
     .help = "Normalizes the values of each token, of each pixel, or of a vector.",
     .source = "as torch.nn.LayerNorm",
     .options = {epsilon_option(), Option::flag("bias", true, "Add a learned offset."), name_option()}},
    make_layer<NormalizeTokens>};

class BatchNorm final : public Normalize {
public:
    explicit BatchNorm(const LayerContext& context)
        : Normalize(context),
          momentum_(context.options.single("momentum")),
          running_(context.blueprint.statistics.add(context.name + ".running_mean", {channels_}, {0, 0})) {
        running_.length += context.blueprint.statistics.add(context.name + ".running_var", {channels_}, {1, 0}).length;
        if (in_.extent.positions() == 1) {
            context.blueprint.smallest_batch = 2;
        }
    }

    void forward(const Pass& pass) const override {
        pass.training ? normalize_by_own_moments(pass) : normalize_by(pass, running_.of(pass.statistics));
    }

private:
    [[nodiscard]] Normalization shape(const Pass& pass) const override {
        const std::size_t positions = in_.extent.positions();
        return {.rows = pass.examples * positions,
                .channels = channels_,
                .groups = channels_,
                .epsilon = epsilon_,
                .padding = {pass.padding.sizes, positions},
                .running = running_.of(pass.statistics),
                .momentum = momentum_};
    }

    float momentum_;
    Slice running_;  // The means, and then the variances.
};

const RegisteredLayer batch_norm{
    {.name = "batch-norm",
     .help = "Normalizes each channel over the worker's own batch. Evaluation uses the mean of the workers' running "
             "statistics.",
     .source = "as torch.nn.BatchNorm1d and BatchNorm2d",
     .options = {Option::real("momentum", 0.1, Range::between(0, 1),
                              "The weight of each batch in the running statistics."),
                 epsilon_option()}},
    make_layer<BatchNorm>};

class GroupNorm final : public Normalize {
public:
    explicit GroupNorm(const LayerContext& context) : Normalize(context), groups_(context.options.count("groups")) {
        if (channels_ % groups_ != 0) {
            context.options.refuse("groups", "which does not divide the layer's " + describe(in_) + '.');
        }
    }

    void forward(const Pass& pass) const override { normalize_by_own_moments(pass); }

private:
    [[nodiscard]] Normalization shape(const Pass& pass) const override {
        return {pass.examples, in_.extent.positions(), channels_, groups_, epsilon_};
    }

    std::size_t groups_;
};

const RegisteredLayer group_norm{
    {.name = "group-norm",
     .help = "Normalizes groups of channels within each example.",
     .source = "as torch.nn.GroupNorm",
     .options =
         {Option::integer("groups", {}, Range::between(1, 65536), "How many; must divide the channels.").required(),
          epsilon_option()}},
    make_layer<GroupNorm>};

}  // namespace
}  // namespace gradwire
