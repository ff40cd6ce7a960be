#include "core/data/table.h"

namespace gradwire {

Dataset load_table(const Settings& data) { data.refuse("path", "but tables cannot be read."); }

}  // namespace gradwire
