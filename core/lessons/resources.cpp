#include "core/lessons/resources.h"

#include <algorithm>

#include "core/formats/text_file.h"
#include "core/store/store.h"

namespace gradwire {
namespace {

Path shared_folder() { return installation_folder() / "share/gradwire"; }

std::vector<Path> files_in(const Path& folder, std::string_view ending) {
    std::vector<Path> files;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
        if (entry.path().extension() == ending) {
            files.push_back(entry.path());
        }
    }
    std::ranges::sort(files);
    return files;
}

GalleryEntry read_entry(const Path& file) {
    GalleryEntry entry{file};
    const std::string text = read_text_file(file);
    for (std::string_view rest = text; rest.starts_with('#');) {
        const std::string_view line = take_line(rest).substr(1);
        if (line.starts_with(" About ")) {
            entry.duration = line.substr(1);
        } else if (!entry.question.ends_with('?')) {
            entry.question +=
                line.substr(0, line.find('?') == std::string_view::npos ? line.size() : line.rfind('?') + 1);
        }
    }
    entry.question.erase(0, 1);
    return entry;
}

}  // namespace

std::vector<GalleryEntry> bundled_experiments() {
    std::vector<GalleryEntry> entries;
    std::ranges::transform(files_in(shared_folder() / "experiments", ".toml"), std::back_inserter(entries), read_entry);
    return entries;
}

Path own_lesson_folder() { return Store::default_path().replace_filename("lessons"); }

std::vector<Path> lesson_files() {
    std::vector<Path> files = files_in(shared_folder() / "lessons", ".md");
    std::ranges::copy(files_in(own_lesson_folder(), ".md"), std::back_inserter(files));
    return files;
}

}  // namespace gradwire
