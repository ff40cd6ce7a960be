#include <mpi.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <list>

#include "core/base/support/version.h"
#include "core/round/ranks/ranks.h"

// MPI's default error handler ends the job, so no call's result needs checking.
namespace gradwire {
namespace {

/// The tags. A long message is its length, and then its pieces.
enum Content : std::uint8_t { whole_message, length_of_message, piece_of_message };

/// Over TCP, Open MPI sends up to 64 KiB without asking the receiver, whose answer would queue behind its own data.
std::size_t piece_bytes(std::size_t message_bytes) { return std::max<std::size_t>(60'000, message_bytes / 1024); }

std::size_t size_of_group(MPI_Comm group) {
    int size = 0;
    MPI_Comm_size(group, &size);
    return static_cast<std::size_t>(size);
}

/// Drops those that are done.
bool are_done(std::deque<MPI_Request>& requests) {
    for (int done = 0; !requests.empty(); requests.pop_front()) {
        MPI_Test(&requests.front(), &done, MPI_STATUS_IGNORE);
        if (done == 0) {
            return false;
        }
    }
    return true;
}

class MpiRanks final : public Ranks {
public:
    MpiRanks() {
        int granted = 0;
        MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &granted);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
        arriving_.resize(size_of_group(MPI_COMM_WORLD));
        MPI_Comm host = MPI_COMM_NULL;
        MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
        on_this_host_ = size_of_group(host);
        MPI_Comm_free(&host);
    }
    MpiRanks(const MpiRanks&) = delete;
    MpiRanks& operator=(const MpiRanks&) = delete;
    ~MpiRanks() override { MPI_Finalize(); }

    [[nodiscard]] std::size_t rank() const override { return static_cast<std::size_t>(rank_); }
    [[nodiscard]] std::size_t size() const override { return arriving_.size(); }
    [[nodiscard]] std::size_t on_this_host() const override { return on_this_host_; }

    void post(std::size_t to, std::span<const std::byte> message) override {
        Leaving& leaving = leaving_.emplace_back(Leaving{message.size()});
        const auto send = [&](const void* bytes, std::size_t count, Content content) {
            MPI_Isend(bytes, static_cast<int>(count), MPI_BYTE, static_cast<int>(to), content, MPI_COMM_WORLD,
                      &leaving.requests.emplace_back());
        };
        const std::size_t piece = piece_bytes(leaving.length);
        if (leaving.length <= piece) {
            send(message.data(), leaving.length, whole_message);
            return;
        }
        send(&leaving.length, sizeof leaving.length, length_of_message);
        for (std::size_t first = 0; first < leaving.length; first += piece) {
            send(&message[first], std::min(piece, leaving.length - first), piece_of_message);
        }
    }

    void progress() override {
        while (true) {
            int found = 0;
            MPI_Message handle = MPI_MESSAGE_NULL;
            MPI_Status status{};
            MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &handle, &status);
            if (found == 0) {
                break;
            }
            begin_receiving(handle, status);
        }
        leaving_.remove_if([](Leaving& leaving) { return are_done(leaving.requests); });
    }

    [[nodiscard]] bool has_unsent() const override { return !leaving_.empty(); }

    std::optional<Bytes> take(std::size_t from) override {
        std::deque<Arriving>& queue = arriving_[from];
        if (queue.empty() || !are_done(queue.front().requests)) {
            return std::nullopt;
        }
        Bytes message = std::move(queue.front().bytes);
        queue.pop_front();
        return message;
    }

    [[noreturn]] void abort(int status) override {
        MPI_Abort(MPI_COMM_WORLD, status);
        std::_Exit(status);
    }

private:
    struct Leaving {
        std::uint64_t length;
        std::deque<MPI_Request> requests;
    };
    struct Arriving {
        Bytes bytes;
        std::deque<MPI_Request> requests;
    };

    /// Messages keep their order, so the receives for the pieces stand before a probe could find one.
    void begin_receiving(MPI_Message handle, const MPI_Status& status) {
        Arriving& arriving = arriving_[static_cast<std::size_t>(status.MPI_SOURCE)].emplace_back();
        if (status.MPI_TAG == whole_message) {
            int length = 0;
            MPI_Get_count(&status, MPI_BYTE, &length);
            arriving.bytes.resize(static_cast<std::size_t>(length));
            MPI_Imrecv(arriving.bytes.data(), length, MPI_BYTE, &handle, &arriving.requests.emplace_back());
            return;
        }
        std::uint64_t length = 0;
        MPI_Mrecv(&length, sizeof length, MPI_BYTE, &handle, MPI_STATUS_IGNORE);
        arriving.bytes.resize(length);
        const std::size_t piece = piece_bytes(length);
        for (std::size_t first = 0; first < length; first += piece) {
            MPI_Irecv(&arriving.bytes[first], static_cast<int>(std::min(piece, length - first)), MPI_BYTE,
                      status.MPI_SOURCE, piece_of_message, MPI_COMM_WORLD, &arriving.requests.emplace_back());
        }
    }

    int rank_ = 0;
    std::size_t on_this_host_ = 1;
    std::list<Leaving> leaving_;
    std::vector<std::deque<Arriving>> arriving_;  // Per sender.
};

const std::string built_with = program_version();

}  // namespace
}  // namespace gradwire

extern "C" [[gnu::visibility("default")]] const gradwire::RanksModule gradwire_ranks_module{
    gradwire::built_with.c_str(), []() -> gradwire::Ranks* { return new gradwire::MpiRanks; }};
