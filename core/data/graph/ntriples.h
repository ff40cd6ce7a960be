#pragma once

#include <array>
#include <string_view>

#include "core/base/support/files.h"
#include "core/base/support/function_ref.h"

namespace gradwire {

/// Subject, predicate and object as written, with their angle brackets or quotes.
using RdfTerms = std::array<std::string_view, 3>;

/// Whether the file, gzipped or not, is named or begins like N-Triples.
bool is_ntriples(const Path& path);

void read_ntriples(const Path& path, FunctionRef<void(const RdfTerms&)> take);

}  // namespace gradwire
