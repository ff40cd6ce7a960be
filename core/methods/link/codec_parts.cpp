#include <array>

#include "core/methods/masks/schemes.h"
#include "core/methods/part.h"

namespace gradwire {
namespace {

// What make_sender_channels() builds from the settings, as parts.

const std::array codec_parts{
    add_part({.name = "float32",
              .help = "Sends the values as they are.",
              .picked = [](const Settings& s) { return s.is("compression.compressor", "none") && !is_masked(s); }}),
    add_part({.name = "rules",
              .help = "Give some tensors codecs of their own, in place of what follows.",
              .key = "compression.rules",
              .picked = [](const Settings& s) { return !s.list("compression.rules").empty(); },
              .needs = {{Asset::single_updates, "compressed packets are decoded one by one"}},
              .rank = -1}),
    add_part({.name = "compressor",
              .key = "compression.compressor",
              .picked = [](const Settings& s) { return !s.is("compression.compressor", "none"); },
              .needs = {{Asset::single_updates, "compressed packets are decoded one by one"}},
              .family = &compressors}),
    add_part({.name = "values",
              .help = "Codes the values that were chosen.",
              .picked = [](const Settings& s) { return s.has("compression.values.compressor"); },
              .family = &value_coders,
              .rank = 1}),
    add_part(
        {.name = "masks",
         .help = "Hides each update, so that the server can only add them.",
         .key = "aggregation.scheme",
         .picked = is_masked,
         .needs = {{Asset::server, "masks need a server to remove them"},
                   {Asset::known_senders, "masks are agreed among a round's senders"}},
         .lacks = {{Asset::single_updates,
                    R"(masked packets can only be added. Use scheme = "plain", or compressor = "none" and a mean.)"}}}),
    add_part({.name = "compressed-reply",
              .help = "The server's reply takes the same codec and error feedback.",
              .key = "compression.two_way",
              .picked = [](const Settings& s) { return s.flag("compression.two_way"); },
              .needs = {{Asset::server, "two_way compresses a server's reply"}},
              .lacks = {{Asset::exact_mean, "a compressed reply loses that. Use two_way = false."}},
              .rank = 2})};

}  // namespace
}  // namespace gradwire
