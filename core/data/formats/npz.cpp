#include "core/data/formats/npy.h"

#include "core/base/support/text.h"

#ifdef GRADWIRE_WITHOUT_ZIP

namespace gradwire {

NpzFile::NpzFile(const Path& path) {
    throw InputError(Place{path.string()},
                     "this program was built without .npz files. Build it with -DGRADWIRE_NPZ=ON, which needs libzip.");
}

NpyReader NpzFile::open(const std::string& /*name*/) const { return NpyReader(path_); }

}  // namespace gradwire

#else

#include <zip.h>

namespace gradwire {
namespace {

constexpr std::string_view member_ending = ".npy";

class ZipMember final : public ByteSource {
public:
    ZipMember(std::shared_ptr<zip> archive, const std::string& name, const Path& path)
        : archive_(std::move(archive)), place_{path.string() + ", array " + one_line(name)} {
        if (zip_stat(archive_.get(), (name + std::string(member_ending)).c_str(), 0, &facts_) != 0) {
            refuse("the file has no such array.");
        }
        if (facts_.comp_size > file_size(path)) {
            refuse("it claims more bytes than the file can hold. Get the file again.");
        }
        constexpr std::size_t plausible_ratio = 8;
        if (facts_.size / plausible_ratio > facts_.comp_size) {  // Readers allocate by size(), so see that it is true.
            std::byte last{};
            read(facts_.size - 1, {&last, 1});
        }
    }

    [[nodiscard]] std::size_t size() const override { return facts_.size; }
    [[nodiscard]] Place place() const override { return place_; }

    void read(std::size_t offset, std::span<std::byte> into) const override {
        require(offset, into.size());
        if (!stream_ || offset < position_) {
            stream_.reset(zip_fopen_index(archive_.get(), facts_.index, 0));
            position_ = 0;
        }
        if (!stream_) {
            refuse(std::string("it cannot be unpacked: ") + zip_strerror(archive_.get()));
        }
        for (std::vector<std::byte> skipped; position_ < offset;) {
            skipped.resize(std::min<std::size_t>(offset - position_, 1U << 20U));
            read_on(skipped);
        }
        read_on(into);
    }

private:
    void read_on(std::span<std::byte> into) const {
        position_ += into.size();
        std::byte beyond{};  // Only a read past the end compares the checksum.
        if (zip_fread(stream_.get(), into.data(), into.size()) != std::ssize(into) ||
            (position_ == size() && zip_fread(stream_.get(), &beyond, 1) != 0)) {
            stream_.reset();
            refuse("its data is damaged or cut short. Get the file again.");
        }
    }

    std::shared_ptr<zip> archive_;
    Place place_;
    zip_stat_t facts_{};
    mutable std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> stream_{nullptr, zip_fclose};
    mutable std::size_t position_ = 0;
};

}  // namespace

NpzFile::NpzFile(const Path& path) : path_(path) {
    const InputFile file(path);
    zip* opened = zip_open(path.c_str(), ZIP_RDONLY, nullptr);
    if (opened == nullptr) {
        file.refuse("this is not a whole .npz file. Write it with numpy.savez, or get it again.");
    }
    archive_.reset(opened, zip_discard);
    const auto members = static_cast<zip_uint64_t>(zip_get_num_entries(opened, 0));
    for (zip_uint64_t index = 0; index < members; ++index) {
        const char* listed = zip_get_name(opened, index, 0);
        const std::string_view name = listed == nullptr ? "" : listed;
        if (name.ends_with("data.pkl")) {
            file.refuse(
                "this is a file of torch.save, which only Python can read. Write it with safetensors.torch.save_file.");
        }
        if (name.ends_with(member_ending)) {
            names_.emplace_back(name.substr(0, name.size() - member_ending.size()));
        }
    }
    if (names_.empty()) {
        file.refuse("this archive holds no arrays. Write it with numpy.savez.");
    }
}

NpyReader NpzFile::open(const std::string& name) const {
    NpyReader array(std::make_unique<ZipMember>(archive_, name, path_), NpyReader::Holding::anything);
    if (array.leaves_bytes()) {  // Reading would stop short of the checksum.
        array.refuse("its header is damaged. Get the file again.");
    }
    return array;
}

}  // namespace gradwire

#endif
