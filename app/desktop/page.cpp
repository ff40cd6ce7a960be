#include "app/desktop/page.h"

#include "widgets/figure.h"

namespace gradwire {

std::function<FigureData(Band)> Page::figure_maker() const {
    return [content = figure().content()](Band /*band*/) { return content; };
}

}  // namespace gradwire
