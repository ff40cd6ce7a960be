#include "core/analysis/lessons/lesson.h"

#include <algorithm>

#include "core/base/support/lists.h"
#include "core/data/formats/text_file.h"
#include "core/runs/experiment/experiment.h"
#include "core/runs/store/store.h"

namespace gradwire {
namespace {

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

std::vector<GalleryEntry> bundled_experiments() { return transformed(bundled_experiment_files(), read_entry); }

Path own_lesson_folder() { return Store::default_path().replace_filename("lessons"); }

std::vector<Path> lesson_files() {
    std::vector<Path> files = files_ending_in(shared_folder() / "lessons", ".md");
    std::ranges::copy(files_ending_in(own_lesson_folder(), ".md"), std::back_inserter(files));
    return files;
}

}  // namespace gradwire
