#include "core/data/speech.h"

namespace gradwire {

bool has_recordings(const Path& /*folder*/) { return false; }
Dataset load_speech(const Settings& data) { data.refuse("path", "but speech cannot be read."); }
Dataset make_synthetic_words(const Settings& data) { data.refuse("name", "but speech cannot be made."); }

}  // namespace gradwire
