#include "core/runs/store/open_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>
#include <mutex>
#include <set>

namespace gradwire {
namespace {

struct SharedDescriptor {
    int descriptor = -1;
    std::size_t users = 0;
    std::set<std::uint64_t> marks;  // The system reports only those of other descriptors.
};

std::mutex open_files_mutex;
std::map<std::pair<std::uint64_t, std::uint64_t>, SharedDescriptor> open_files;

struct flock lock_on_mark(std::uint64_t number, short type) {
    constexpr std::uint64_t first_mark = std::uint64_t{1} << 61U;
    struct flock lock{};
    lock.l_type = type;
    lock.l_whence = SEEK_SET;
    lock.l_start = static_cast<off_t>(first_mark + (number % first_mark));
    lock.l_len = 1;
    return lock;
}

}  // namespace

OpenFile::OpenFile(const Path& file) {
    struct stat status{};
    const bool exists = stat(file.c_str(), &status) == 0;
    inode_ = {status.st_dev, status.st_ino};
    const std::scoped_lock lock(open_files_mutex);
    SharedDescriptor& shared = open_files[inode_];
    ++shared.users;
    if (exists && shared.descriptor < 0) {
        shared.descriptor = open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    }
}

OpenFile::OpenFile(const OpenFile& other) : inode_(other.inode_) {
    const std::scoped_lock lock(open_files_mutex);
    ++open_files[inode_].users;
}

OpenFile::~OpenFile() {
    const std::scoped_lock lock(open_files_mutex);
    const auto shared = open_files.find(inode_);
    if (--shared->second.users == 0) {
        if (shared->second.descriptor >= 0) {
            close(shared->second.descriptor);
        }
        open_files.erase(shared);
    }
}

int OpenFile::descriptor() const {
    const std::scoped_lock lock(open_files_mutex);
    return open_files[inode_].descriptor;
}

// These locks belong to the descriptor and not to the process, so SQLite's unlocking of the whole file leaves them.
void OpenFile::mark(std::uint64_t number) const {
    struct flock mark = lock_on_mark(number, F_RDLCK);
    fcntl(descriptor(), F_OFD_SETLK, &mark);
    const std::scoped_lock lock(open_files_mutex);
    open_files[inode_].marks.insert(number);
}

void OpenFile::unmark(std::uint64_t number) const {
    struct flock mark = lock_on_mark(number, F_UNLCK);
    fcntl(descriptor(), F_OFD_SETLK, &mark);
    const std::scoped_lock lock(open_files_mutex);
    open_files[inode_].marks.erase(number);
}

bool OpenFile::is_marked(std::uint64_t number, bool otherwise) const {
    if (const std::scoped_lock lock(open_files_mutex); open_files[inode_].marks.contains(number)) {
        return true;
    }
    struct flock mark = lock_on_mark(number, F_WRLCK);
    return fcntl(descriptor(), F_OFD_GETLK, &mark) == 0 ? mark.l_type != F_UNLCK : otherwise;
}

bool OpenFile::can_be_locked() const {
    struct flock probe = lock_on_mark(0, F_RDLCK);
    return descriptor() < 0 || fcntl(descriptor(), F_GETLK, &probe) == 0;
}

}  // namespace gradwire
