#include <mpi.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <list>

#include "core/distributed/ranks.h"
#include "core/support/version.h"

// MPI's default error handler ends the job, so no call's result needs checking.
namespace gradwire {
namespace {

/// MPI counts in int, so a longer message goes in pieces. The tag says whether another follows.
constexpr std::size_t longest_piece = std::size_t{1} << 30U;
constexpr int last_piece = 0;
constexpr int more_follow = 1;

std::size_t size_of_group(MPI_Comm group) {
    int size = 0;
    MPI_Comm_size(group, &size);
    return static_cast<std::size_t>(size);
}

bool is_done(MPI_Request& request) {
    int done = 0;
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    return done != 0;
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

    void post(std::size_t to, std::shared_ptr<const Bytes> message) override {
        for (std::size_t first = 0; first <= message->size(); first += longest_piece) {
            const std::size_t length = std::min(longest_piece, message->size() - first);
            MPI_Isend(message->data() + first, static_cast<int>(length), MPI_BYTE, static_cast<int>(to),
                      length == longest_piece ? more_follow : last_piece, MPI_COMM_WORLD,
                      &leaving_.emplace_back(Leaving{message}).request);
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
            int length = 0;
            MPI_Get_count(&status, MPI_BYTE, &length);
            Piece& piece = arriving_[static_cast<std::size_t>(status.MPI_SOURCE)].emplace_back(
                Piece{Bytes(static_cast<std::size_t>(length)), status.MPI_TAG == last_piece});
            MPI_Imrecv(piece.bytes.data(), length, MPI_BYTE, &handle, &piece.request);
        }
        leaving_.remove_if([](Leaving& piece) { return is_done(piece.request); });
    }

    [[nodiscard]] bool has_unsent() const override { return !leaving_.empty(); }

    std::optional<Bytes> take(std::size_t from) override {
        std::deque<Piece>& pieces = arriving_[from];
        const auto last = std::ranges::find_if(pieces, &Piece::is_last);
        if (last == pieces.end() ||
            !std::all_of(pieces.begin(), last + 1, [](Piece& piece) { return is_done(piece.request); })) {
            return std::nullopt;
        }
        Bytes message = std::move(pieces.front().bytes);
        std::for_each(pieces.begin() + 1, last + 1, [&](const Piece& piece) {
            message.insert(message.end(), piece.bytes.begin(), piece.bytes.end());
        });
        pieces.erase(pieces.begin(), last + 1);
        return message;
    }

    [[noreturn]] void abort(int status) override {
        MPI_Abort(MPI_COMM_WORLD, status);
        std::_Exit(status);
    }

private:
    struct Leaving {
        std::shared_ptr<const Bytes> message;
        MPI_Request request = MPI_REQUEST_NULL;
    };
    struct Piece {
        Bytes bytes;
        bool is_last;
        MPI_Request request = MPI_REQUEST_NULL;
    };

    int rank_ = 0;
    std::size_t on_this_host_ = 1;
    std::list<Leaving> leaving_;
    std::vector<std::deque<Piece>> arriving_;  // Per sender.
};

const std::string built_with = program_version();

}  // namespace
}  // namespace gradwire

extern "C" [[gnu::visibility("default")]] const gradwire::RanksModule gradwire_ranks_module{
    gradwire::built_with.c_str(), []() -> gradwire::Ranks* { return new gradwire::MpiRanks; }};
