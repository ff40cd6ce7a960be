#include "core/data/speech.h"

#include <algorithm>

#include "core/data/speech_files.h"

namespace gradwire {

bool has_recordings(const Path& folder) { return std::ranges::any_of(speech_files(folder), is_named_as_audio); }

#ifdef GRADWIRE_WITHOUT_SPEECH  // Otherwise core/speech/ has these two.
constexpr auto without_speech =
    "but this program was built without speech. Build it with -DGRADWIRE_SPEECH=ON, which needs libsndfile, soxr and "
    "KissFFT.";

Dataset load_speech(const Settings& data) { data.refuse("path", without_speech); }
Dataset make_synthetic_words(const Settings& data) { data.refuse("name", without_speech); }
#endif

}  // namespace gradwire
