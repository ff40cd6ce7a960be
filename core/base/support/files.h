#pragma once

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/support/error.h"
#include "core/base/support/function_ref.h"
#include "core/base/support/immovable.h"

namespace gradwire {

using Path = std::filesystem::path;

struct FileCloser {
    void operator()(std::FILE* file) const;
};

/// A user's bytes, read at any offset. Every failure is an InputError that says where they are.
class ByteSource {
public:
    virtual ~ByteSource() = default;

    [[nodiscard]] virtual std::size_t size() const = 0;
    virtual void read(std::size_t offset, std::span<std::byte> into) const = 0;
    [[nodiscard]] virtual Place place() const = 0;

    [[nodiscard]] std::string read_text(std::size_t offset, std::size_t length) const;
    [[noreturn]] void refuse(const std::string& cause) const { throw InputError(place(), cause); }

protected:
    void require(std::size_t offset, std::size_t length) const;
};

class InputFile final : public ByteSource {
public:
    explicit InputFile(Path path);

    [[nodiscard]] std::size_t size() const override { return size_; }
    void read(std::size_t offset, std::span<std::byte> into) const override;
    [[nodiscard]] Place place() const override { return {path_.string()}; }

private:
    Path path_;
    std::unique_ptr<std::FILE, FileCloser> file_;
    std::size_t size_ = 0;
};

/// A file that appears whole or not at all: it is written beside its place and renamed by commit(). "-" is standard
/// output.
class OutputFile : Immovable {
public:
    explicit OutputFile(Path path);
    ~OutputFile();

    void write(std::span<const std::byte> bytes);
    void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
    void commit();

private:
    [[noreturn]] void fail() const;

    Path path_;
    Path draft_;
    std::unique_ptr<std::FILE, FileCloser> file_;
};

/// Removes what every OutputFile has written so far. For a program that is about to end without unwinding.
void discard_drafts();

/// In lower case: ".csv".
std::string ending_of(const Path& file);

/// These two are false for what cannot be looked at.
bool is_there(const Path& path);
bool is_folder(const Path& path);

/// The folder that holds the running program's bin/, and beside it lib/ and share/.
/// The Python package puts its own folder here before any other call.
Path& installation_folder();
/// Its share/gradwire.
Path shared_folder();

void write_file(const Path& path, std::string_view content);

/// A folder's files that are not hidden, with step-9 before step-10; or else `path` itself.
std::vector<Path> files_at(const Path& path);

/// By name; none if there is no such folder.
std::vector<Path> files_ending_in(const Path& folder, std::string_view ending);

/// Makes the folder and its parents, or throws an InputError that says why not.
void make_folder(const Path& folder);

/// gradwire's folder under the one that an XDG variable names, or else under `in_home`. Empty without a home.
Path xdg_folder(const char* variable, const Path& in_home);

// cache.cpp
/// Whether the name has a file with room for so many bytes.
bool cache_may_hold(const std::string& name, std::size_t bytes);

/// Fills `values` from the user's cache folder if they were left there, undamaged, for the same `name` and `state`.
/// Otherwise they are zeros when `compute` is called. A name has one file, which a new state replaces.
void fill_through_cache(const std::string& name, const std::string& state, std::span<std::byte> values,
                        FunctionRef<void()> compute);

}  // namespace gradwire
