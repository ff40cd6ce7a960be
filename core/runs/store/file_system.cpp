#include "core/runs/store/file_system.h"

#include <linux/magic.h>
#include <mntent.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>

namespace gradwire {
namespace {

constexpr std::uint32_t zfs_magic = 0x2FC12FC1;
constexpr auto local_types =
    std::to_array<std::uint32_t>({BTRFS_SUPER_MAGIC, ECRYPTFS_SUPER_MAGIC, EXT4_SUPER_MAGIC, F2FS_SUPER_MAGIC,
                                  OVERLAYFS_SUPER_MAGIC, TMPFS_MAGIC, XFS_SUPER_MAGIC, zfs_magic});

// A lock on part of a file stays on the machine that takes it. For beegfs and ocfs2 no mount option tells otherwise.
constexpr auto lockless_types =
    std::to_array<std::string_view>({"afs", "beegfs", "fuse.blobfuse2", "fuse.daos", "fuse.gcsfuse", "fuse.goofys",
                                     "fuse.gvfsd-fuse", "fuse.rclone", "fuse.s3fs", "fuse.sshfs", "ocfs2", "pvfs2"});

// Of NFS, Lustre, SMB and GFS2.
constexpr std::array lockless_options{"nolock",  "local_lock=all", "local_lock=posix", "localflock",
                                      "noflock", "nobrl",          "localflocks"};

bool is_on_local_disk(const Path& file) {
    struct statfs status{};
    return (statfs(file.c_str(), &status) == 0 || statfs(file.parent_path().c_str(), &status) == 0) &&
           std::ranges::count(local_types, static_cast<std::uint32_t>(status.f_type)) != 0;
}

FileSystem file_system_at(const mntent& mount) {
    const std::string type = mount.mnt_type;
    for (const char* option : lockless_options) {
        if (hasmntopt(&mount, option) != nullptr) {
            return {FileSystem::Kind::lockless, type + ", mounted with " + option};
        }
    }
    if (type == "lustre" && hasmntopt(&mount, "flock") == nullptr) {
        return {FileSystem::Kind::lockless, "lustre, mounted without flock"};
    }
    return {std::ranges::count(lockless_types, type) != 0 ? FileSystem::Kind::lockless : FileSystem::Kind::shared,
            type};
}

}  // namespace

FileSystem file_system_of(const Path& file) {
    if (is_on_local_disk(file)) {
        return {FileSystem::Kind::local, "a local disk"};
    }
    FileSystem found{FileSystem::Kind::shared, "of unknown kind"};
    const std::unique_ptr<std::FILE, FileCloser> table(setmntent("/proc/self/mounts", "r"));
    std::vector<char> line(std::size_t{1} << 14U);
    std::size_t longest = 0;
    for (mntent mount{};
         table && getmntent_r(table.get(), &mount, line.data(), static_cast<int>(line.size())) != nullptr;) {
        const std::string folder = mount.mnt_dir;
        const bool holds_file = folder == "/" || (file.string() + '/').starts_with(folder + '/');
        if (holds_file && folder.size() >= longest) {  // Of two mounts in one place, the later hides the earlier.
            longest = folder.size();
            found = file_system_at(mount);
        }
    }
    return found;
}

}  // namespace gradwire
