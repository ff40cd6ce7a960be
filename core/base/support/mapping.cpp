#include "core/base/support/mapping.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "core/base/support/text.h"

namespace gradwire {
namespace {

constexpr std::size_t scanned_bytes = std::size_t{16} << 20U;
constexpr std::size_t most_spooled_in_memory = std::size_t{64} << 20U;

int open_unnamed(const Path& folder) {
    make_folder(folder);
    std::string name = (folder / "tokens-XXXXXX").string();
    const int descriptor = mkstemp(name.data());
    if (descriptor >= 0) {
        unlink(name.c_str());
    }
    return descriptor;
}

}  // namespace

Mapping::Mapping(const Path& path, std::size_t skipped) {
    const InputFile checked(path);
    const std::unique_ptr<std::FILE, FileCloser> file(std::fopen(path.c_str(), "rb"));
    if (!file) {
        checked.refuse("cannot be opened.");
    }
    map(file.get(), checked.size(), checked.place());
    bytes_ = bytes_.subspan(std::min(skipped, bytes_.size()));
}

void Mapping::map(std::FILE* file, std::size_t size, const Place& place) {
    if (size == 0) {
        return;
    }
    void* pages = mmap(nullptr, size, PROT_READ, MAP_SHARED, fileno(file), 0);
    if (pages == MAP_FAILED) {
        throw InputError(place, std::string("cannot be mapped into memory: ") + std::strerror(errno) + '.');
    }
    pages_.reset(static_cast<std::byte*>(pages), [size](std::byte* begin) { munmap(begin, size); });
    bytes_ = {pages_.get(), size};
}

void Mapping::scan(FunctionRef<void(std::span<const std::byte>)> visit) const {
    for (std::size_t done = 0; done < bytes_.size(); done += scanned_bytes) {
        const std::span<const std::byte> piece = bytes_.subspan(done, std::min(scanned_bytes, bytes_.size() - done));
        visit(piece);
        madvise(pages_.get() + done, piece.size(), MADV_DONTNEED);
    }
}

Spool::Spool(std::size_t size) : size_(size), place_{"memory"} {
    const bool is_small = size <= most_spooled_in_memory;
    if (!is_small) {
        const Path cache = xdg_folder("XDG_CACHE_HOME", ".cache");
        place_.source = (cache.empty() ? std::filesystem::temp_directory_path() : cache).string();
    }
    const int descriptor = is_small ? memfd_create("tokens", MFD_CLOEXEC) : open_unnamed(place_.source);
    file_.reset(descriptor < 0 ? nullptr : fdopen(descriptor, "r+b"));
    if (!file_) {
        throw InputError(place_, std::string("no file can be made here: ") + std::strerror(errno) + '.');
    }
}

void Spool::write(std::size_t offset, std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
        const ssize_t written = pwrite(fileno(file_.get()), bytes.data(), bytes.size(), static_cast<off_t>(offset));
        if (written <= 0) {
            throw InputError(place_, "the text's tokens need " + bytes_text(static_cast<double>(size_)) +
                                         " here while it is in use, but cannot be written: " + std::strerror(errno) +
                                         ". XDG_CACHE_HOME names another folder.");
        }
        offset += static_cast<std::size_t>(written);
        bytes = bytes.subspan(static_cast<std::size_t>(written));
    }
}

Mapping Spool::mapped() const {
    Mapping mapping;
    mapping.map(file_.get(), size_, place_);
    return mapping;
}

}  // namespace gradwire
