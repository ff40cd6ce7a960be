#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gradwire {

/// Points out likely slips among distinct names: a few words among numbers, and spellings that differ only in letter
/// case or a final full stop. The names stay as they are, since ids such as "aB" and "Ab" must.
void note_name_slips(const std::vector<std::string>& names, std::string_view plural, std::vector<std::string>& notes);

}  // namespace gradwire
