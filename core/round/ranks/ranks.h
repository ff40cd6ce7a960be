#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace gradwire {

/// The processes of one job, and the messages between them. Those from one rank to another keep their order. Rank 0
/// leads. Only one thread may use this.
class Ranks {
public:
    using Bytes = std::vector<std::byte>;

    virtual ~Ranks() = default;

    [[nodiscard]] virtual std::size_t rank() const = 0;
    [[nodiscard]] virtual std::size_t size() const = 0;
    /// How many of them share this one's machine, itself included.
    [[nodiscard]] virtual std::size_t on_this_host() const = 0;

    /// Returns at once, and borrows the message until nothing is unsent. Messages move, in both directions, only during
    /// calls of progress().
    virtual void post(std::size_t to, std::span<const std::byte> message) = 0;
    virtual void progress() = 0;
    [[nodiscard]] virtual bool has_unsent() const = 0;
    /// The next message from that rank, if all of it has arrived.
    virtual std::optional<Bytes> take(std::size_t from) = 0;
    /// Ends every process, because the others would wait for this one for ever.
    [[noreturn]] virtual void abort(int status) = 0;
};

/// What lib/gradwire/libgradwire-mpi.so exports.
struct RanksModule {
    const char* version;  ///< As in BackendModule.
    Ranks* (*join)();
};

inline constexpr const char* ranks_module_symbol = "gradwire_ranks_module";

/// Joins the job that mpirun or srun has started. A process can do so once.
std::unique_ptr<Ranks> join_ranks();

}  // namespace gradwire
