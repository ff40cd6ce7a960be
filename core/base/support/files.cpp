#include "core/base/support/files.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <mutex>
#include <set>
#include <system_error>
#include <utility>

#include "core/base/support/text.h"

namespace gradwire {
namespace {

std::string last_system_error() { return std::generic_category().message(errno); }

std::mutex drafts_mutex;
std::set<Path> drafts;

}  // namespace

void FileCloser::operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }

InputFile::InputFile(Path path) : path_(std::move(path)) {
    std::error_code problem;
    size_ = std::filesystem::file_size(path_, problem);
    if (problem) {
        refuse("cannot be read: " + (problem == std::errc::not_supported ? "not a regular file" : problem.message()));
    }
    file_.reset(std::fopen(path_.c_str(), "rb"));
    if (!file_) {
        refuse("cannot be read: " + last_system_error());
    }
}

void ByteSource::require(std::size_t offset, std::size_t length) const {
    if (offset > size() || length > size() - offset) {
        refuse(fmt::format("ends after {} bytes, but {} are needed. Was it copied whole?", size(), offset + length));
    }
}

void InputFile::read(std::size_t offset, std::span<std::byte> into) const {
    require(offset, into.size());
    if (fseeko(file_.get(), static_cast<off_t>(offset), SEEK_SET) != 0 ||
        (!into.empty() && std::fread(into.data(), 1, into.size(), file_.get()) != into.size())) {
        refuse("cannot be read: " + last_system_error());
    }
}

std::string ByteSource::read_text(std::size_t offset, std::size_t length) const {
    std::string text(length, '\0');
    read(offset, std::as_writable_bytes(std::span(text)));
    return text;
}

OutputFile::OutputFile(Path path) : path_(std::move(path)) {
    std::error_code ignored;
    const auto status = std::filesystem::status(path_, ignored);
    if (path_ == "-" || path_ == "/dev/stdout") {
        const int copy = dup(STDOUT_FILENO);
        file_.reset(copy < 0 ? nullptr : fdopen(copy, "wb"));
    } else if (exists(status) && !is_regular_file(status)) {  // Renaming would replace a pipe or a device.
        file_.reset(std::fopen(path_.c_str(), "wb"));
    } else {
        path_ = exists(status) ? canonical(path_) : path_;
        draft_ = fmt::format("{}.{}.part", path_.string(), getpid());
        const std::scoped_lock lock(drafts_mutex);
        drafts.insert(draft_);
        file_.reset(std::fopen(draft_.c_str(), "wb"));
    }
    if (!file_) {
        throw InputError(Place{path_.string()}, "cannot be written: " + last_system_error());
    }
}

OutputFile::~OutputFile() {
    std::error_code ignored;
    const std::scoped_lock lock(drafts_mutex);
    std::filesystem::remove(draft_, ignored);
    drafts.erase(draft_);
}

void discard_drafts() {
    std::error_code ignored;
    const std::scoped_lock lock(drafts_mutex);
    std::ranges::for_each(drafts, [&](const Path& draft) { std::filesystem::remove(draft, ignored); });
}

void OutputFile::write(std::span<const std::byte> bytes) {
    if (!bytes.empty() && std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) {
        fail();
    }
}

void OutputFile::commit() {
    if (std::fclose(file_.release()) != 0 || (!draft_.empty() && std::rename(draft_.c_str(), path_.c_str()) != 0)) {
        fail();
    }
    const std::scoped_lock lock(drafts_mutex);
    drafts.erase(std::exchange(draft_, {}));
}

void OutputFile::fail() const {
    throw std::runtime_error(fmt::format("{}: cannot be written: {}", path_.string(), last_system_error()));
}

std::string ending_of(const Path& file) { return lower_case(file.extension().string()); }

bool is_there(const Path& path) {
    std::error_code ignored;
    return exists(path, ignored);
}

bool is_folder(const Path& path) {
    std::error_code ignored;
    return is_directory(path, ignored);
}

Path& installation_folder() {
    std::error_code ignored;
    static Path folder = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path().parent_path();
    return folder;
}

Path shared_folder() { return installation_folder() / "share/gradwire"; }

void write_file(const Path& path, std::string_view content) {
    OutputFile file(path);
    file.write(content);
    file.commit();
}

std::vector<Path> files_at(const Path& path) {
    std::error_code problem;
    if (!is_directory(path, problem)) {
        return {path};
    }
    std::vector<Path> files(std::filesystem::directory_iterator(path, problem), {});
    std::erase_if(files, [](const Path& file) { return file.filename().string().starts_with('.'); });
    std::ranges::sort(files, {}, [](const Path& file) { return std::pair(file.native().size(), file); });
    return files;
}

std::vector<Path> files_ending_in(const Path& folder, std::string_view ending) {
    std::error_code ignored;
    std::vector<Path> files(std::filesystem::directory_iterator(folder, ignored), {});
    std::erase_if(files, [&](const Path& file) { return file.extension() != ending; });
    std::ranges::sort(files);
    return files;
}

void make_folder(const Path& folder) {
    std::error_code problem;
    if (!folder.empty() && !create_directories(folder, problem) && problem) {
        throw InputError(Place{folder.string()}, "the folder cannot be made: " + problem.message());
    }
}

Path xdg_folder(const char* variable, const Path& in_home) {
    // The specification says to ignore a relative path.
    if (const char* chosen = std::getenv(variable); chosen != nullptr && *chosen == '/') {
        return Path(chosen) / "gradwire";
    }
    const char* home = std::getenv("HOME");
    return home != nullptr && *home != '\0' ? home / in_home / "gradwire" : Path();
}

}  // namespace gradwire
