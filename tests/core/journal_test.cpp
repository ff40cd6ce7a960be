#include <fmt/core.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <future>

#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

/// While it lives, statfs() and the table of mounts say that its folder is on a network.
class Mount {
public:
    explicit Mount(const std::string& type_and_options) {
        std::filesystem::create_directory(folder_ / "far away");
        place = canonical(folder_ / "far away");
        table = folder_.write("mounts", fmt::format("/dev/sda / ext4 rw 0 0\nserver:/x {}/far\\040away {} 0 0\n",
                                                    place.parent_path().string(), type_and_options));
    }
    Mount(const Mount&) = delete;
    Mount& operator=(const Mount&) = delete;
    ~Mount() { place.clear(); }

    static inline Path place;
    static inline Path table;

private:
    Folder folder_;
};

/// While it lives, this process may only read the store and its folder.
class AsColleague {
public:
    explicit AsColleague(Path file) : file_(std::move(file)) {
        chmod(file_.c_str(), 0444);
        chmod(file_.parent_path().c_str(), 0555);
        constexpr uid_t nobody = 65534;
        was_root_ = geteuid() == 0 && setresuid(nobody, nobody, 0) == 0;
    }
    AsColleague(const AsColleague&) = delete;
    AsColleague& operator=(const AsColleague&) = delete;
    ~AsColleague() {
        if (was_root_ && setresuid(0, 0, 0) != 0) {
            std::terminate();
        }
        chmod(file_.parent_path().c_str(), 0755);
        chmod(file_.c_str(), 0644);
    }

private:
    Path file_;
    bool was_root_ = false;
};

/// Another program's connection, with SQLite's defaults.
class Outsider {
public:
    explicit Outsider(const Path& file) { sqlite3_open_v2(file.c_str(), &connection_, SQLITE_OPEN_READWRITE, "unix"); }
    Outsider(const Outsider&) = delete;
    Outsider& operator=(const Outsider&) = delete;
    ~Outsider() { sqlite3_close(connection_); }

    bool run(const char* sql) { return sqlite3_exec(connection_, sql, nullptr, nullptr, nullptr) == SQLITE_OK; }

private:
    sqlite3* connection_ = nullptr;
};

/// Lets a test act at two moments of the next checkpoint of a connection that is opened while this lives.
class CheckpointSpy {
public:
    CheckpointSpy() {
        vfs_.zName = "spy";
        vfs_.xOpen = [](sqlite3_vfs* /*vfs*/, const char* name, sqlite3_file* file, int flags, int* flags_out) {
            sqlite3_vfs* plain = sqlite3_vfs_find("unix");
            const int status = plain->xOpen(plain, name, file, flags, flags_out);
            if (status == SQLITE_OK && (static_cast<unsigned>(flags) & unsigned{SQLITE_OPEN_MAIN_DB}) != 0) {
                spy_on(*file);
            }
            return status;
        };
        sqlite3_vfs_register(&vfs_, 1);
    }
    CheckpointSpy(const CheckpointSpy&) = delete;
    CheckpointSpy& operator=(const CheckpointSpy&) = delete;
    ~CheckpointSpy() { sqlite3_vfs_unregister(&vfs_); }

    static inline std::function<void()> before_it_locks;
    static inline std::function<void()> once_it_has_read_the_header;

private:
    static void spy_on(sqlite3_file& file) {
        static const sqlite3_io_methods plain = *file.pMethods;
        static sqlite3_io_methods spied = plain;
        spied.xShmLock = [](sqlite3_file* locked, int first, int count, int flags) {
            constexpr int checkpoint_lock = 1;
            if (first == checkpoint_lock && before_it_locks) {
                std::exchange(before_it_locks, {})();
            }
            return plain.xShmLock(locked, first, count, flags);
        };
        spied.xUnfetch = [](sqlite3_file* mapped, sqlite3_int64 offset, void* page) {
            if (!before_it_locks && once_it_has_read_the_header) {
                std::exchange(once_it_has_read_the_header, {})();
            }
            return plain.xUnfetch(mapped, offset, page);
        };
        file.pMethods = &spied;
    }

    sqlite3_vfs vfs_ = *sqlite3_vfs_find("unix");
};

Experiment with_seeds(const std::string& seeds) {
    return experiment_of({"model.name=quadratic", "training={rounds=6, evaluate_every=2}", "seeds=" + seeds});
}

void write_seeds(const Path& file, const std::string& seeds) {
    Store store(file, Store::Open::or_create);
    run_into(store, with_seeds(seeds));
}

Words results_in(const Store& store) {
    Words all;
    for (const RunRecord& run : store.runs()) {
        all.push_back(results_of(store, run.id));
    }
    return all;
}

bool has_log(const Path& file) { return exists(Path(file.string() + "-wal")) || exists(Path(file.string() + "-shm")); }

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved.
extern "C" int statfs(const char* path, struct statfs* status) noexcept {
    const auto result = static_cast<int>(syscall(SYS_statfs, path, status));
    if (!Mount::place.empty() && std::string_view(path).starts_with(Mount::place.native())) {
        status->f_type = NFS_SUPER_MAGIC;
    }
    return result;
}

extern "C" FILE* setmntent(const char* table, const char* mode) noexcept {
    return std::fopen(Mount::place.empty() ? table : Mount::table.c_str(), mode);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

class JournalTest : public QObject {
    Q_OBJECT

    Folder folder_;
    Words four_seeds_;

    [[nodiscard]] Words first(std::ptrdiff_t seeds) const { return {four_seeds_.begin(), four_seeds_.begin() + seeds}; }

private slots:
    void initTestCase() {
        write_seeds(folder_ / "four", "[1, 2, 3, 4]");
        four_seeds_ = results_in(Store(folder_ / "four"));
    }

    void on_a_network_several_writers_need_no_shared_memory() {
        for (const char* kind : {"nfs4 rw,hard,local_lock=none", "lustre rw,flock", "gpfs rw"}) {
            const Mount mount(kind);
            const Path file = Mount::place / "s";
            const auto write = [&] {
                Store store(file, Store::Open::or_create);
                run_into(store, with_seeds("[1, 2, 3, 4]"));
                return has_log(file);
            };
            std::array others{std::async(std::launch::async, write), std::async(std::launch::async, write)};
            QVERIFY2(!write() && !others[0].get() && !others[1].get(), kind);
            QCOMPARE(results_in(Store(file)), four_seeds_);
        }
    }

    void a_store_that_came_to_a_network_with_its_log_loses_nothing() {
        const Mount mount("nfs rw");
        const Folder local;
        Store killed(local / "s", Store::Open::or_create);
        run_into(killed, with_seeds("[1, 2]"));
        QVERIFY(file_size(local / "s-wal") > file_size(local / "s"));
        for (const char* name : {"s", "s-wal", "s-shm"}) {
            std::filesystem::copy(local / name, Mount::place / name);
        }
        const Store reader(Mount::place / "s");
        QCOMPARE(results_in(reader), first(2));
        QVERIFY(!has_log(reader.path()));
        write_seeds(reader.path(), "[3, 4]");
        QCOMPARE(results_in(reader), four_seeds_);
        QVERIFY(!has_log(reader.path()));
    }

    void a_log_that_another_machine_is_using_is_left_alone() {
        const Mount mount("nfs rw");
        const Path file = Mount::place / "s";
        std::filesystem::copy(folder_ / "four", file);
        {
            Outsider other(file);
            QVERIFY(other.run("UPDATE run SET variant = 'theirs'"));
            VERIFY_CONTAINS(refusal([&] { write_seeds(file, "[5]"); }), "Close that program");
        }
        QCOMPARE(Store(file).run(1).variant, "theirs");
    }

    void without_locks_between_machines_a_store_is_only_read() {
        for (const char* kind : {"nfs rw,nolock", "nfs rw,local_lock=all", "lustre rw", "lustre rw,localflock",
                                 "cifs rw,nobrl", "fuse.sshfs rw"}) {
            const Mount mount(kind);
            VERIFY_CONTAINS(refusal([&] { write_seeds(Mount::place / "new", "[1]"); }), "a file on a local disk");
            QVERIFY(is_empty(Mount::place));
            std::filesystem::copy(folder_ / "four", Mount::place / "s");
            Store store(Mount::place / "s");
            QCOMPARE(results_in(store), four_seeds_);
            VERIFY_CONTAINS(refusal([&] { store.remove({1}); }), "no locks that hold between machines");
            QVERIFY(!has_log(store.path()));
        }
    }

    void on_a_network_a_run_waits_for_a_reader() {
        const Mount mount("nfs rw");
        const Path file = Mount::place / "s";
        write_seeds(file, "[1]");
        Outsider reader(file);
        QVERIFY(reader.run("BEGIN; SELECT * FROM runs"));
        std::future<void> writer = std::async(std::launch::async, write_seeds, file, "[2]");
        QCOMPARE(writer.wait_for(std::chrono::milliseconds(200)), std::future_status::timeout);
        QVERIFY(reader.run("COMMIT"));
        writer.get();
        QCOMPARE(results_in(Store(file)), first(2));
    }

    void a_colleague_who_may_only_read_follows_the_owner() {
        const Folder folder;
        const Path file = folder / "s";
        write_seeds(file, "[1]");
        std::optional<Store> theirs;
        const auto seen = [&] {
            const AsColleague colleague(file);
            return results_in(theirs ? *theirs : theirs.emplace(file));
        };
        QCOMPARE(seen(), first(1));
        QVERIFY(!has_log(file));
        write_seeds(file, "[2, 3]");
        QCOMPARE(seen(), first(3));
        Store still_open(file, Store::Open::or_create);
        run_into(still_open, with_seeds("[4]"));
        QCOMPARE(seen(), four_seeds_);
    }

    void a_colleagues_read_never_mixes_two_states() {
        const Folder folder;
        write_seeds(folder / "s", "[1]");
        std::optional<AsColleague> colleague(std::in_place, folder / "s");
        const Store theirs(folder / "s");
        const auto let_the_owner_write = [&](std::size_t /*round*/, const std::string& /*name*/, double /*value*/) {
            if (colleague) {
                colleague.reset();
                write_seeds(folder / "s", "[2, 3, 4]");
            }
        };
        QVERIFY_THROWS_EXCEPTION(std::runtime_error, theirs.for_each_metric(1, let_the_owner_write));
        QCOMPARE(results_in(theirs), four_seeds_);
    }

    // The steps of SQLite's WAL-reset bug. With its own checkpoints, 3.40 loses the outsider's later commits.
    void a_commit_that_starts_the_log_over_during_a_checkpoint_is_not_lost() {
        const Folder folder;
        const CheckpointSpy spy;
        std::int64_t commits = 0;
        {
            const Database mine(folder / "s", true);
            mine.prepare_for_writing();
            mine.script("CREATE TABLE big (x); CREATE TABLE small (x)");
            Outsider other(folder / "s");
            const auto commit = [&] { commits += other.run("INSERT INTO small VALUES (zeroblob(5000))") ? 1 : 0; };
            CheckpointSpy::before_it_locks = [&] {
                commit();
                other.run("PRAGMA wal_checkpoint");
            };
            CheckpointSpy::once_it_has_read_the_header = commit;
            mine.script("INSERT INTO big VALUES (zeroblob(5000000))");
            CheckpointSpy::once_it_has_read_the_header = {};
            QVERIFY(!std::exchange(CheckpointSpy::before_it_locks, {}));
            commit();
            commit();
        }
        QVERIFY(commits >= 2);
        QCOMPARE(Database(folder / "s", false).integer("SELECT count(*) FROM small"), commits);
    }

    void a_finished_runs_results_are_in_the_file_itself_while_a_window_is_open() {
        const Folder folder;
        write_seeds(folder / "s", "[1]");
        const Store window(folder / "s");
        write_seeds(folder / "s", "[2]");
        std::filesystem::copy(folder / "s", folder / "copy");
        QCOMPARE(results_in(Store(folder / "copy")), first(2));
    }

    void deleting_needs_little_room() {
        const Folder folder;
        {
            Store store(folder / "s", Store::Open::or_create);
            run_into(store,
                     experiment_of({"model={name='quadratic', dimension=32}", "training={workers=36000, rounds=1}",
                                    "optimizer={momentum=0.9, momentum_at='worker'}"}));
        }
        Store store(folder / "s");
        store.remove({1});
        QVERIFY(file_size(folder / "s") > 4'000'000);
        QVERIFY(file_size(folder / "s-wal") < 200'000);
    }
};

QTEST_GUILESS_MAIN(JournalTest)
#include "journal_test.moc"
