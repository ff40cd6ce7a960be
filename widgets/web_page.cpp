#include "widgets/web_page.h"

#include <QRegularExpression>
#include <QTextDocument>

#include "widgets/figure_file.h"
#include "widgets/plain.h"

namespace gradwire {
namespace {

/// More would not show, and would slow the browser.
constexpr std::size_t most_points_on_a_page = 400;

std::string web_file(const char* name) {
    const InputFile file(shared_folder() / "web" / name);
    return qt(file.read_text(0, file.size()))
        .remove(QRegularExpression(R"((//|/\*)# sourceMappingURL=.*)"))
        .toStdString();
}

struct PartWriter {
    std::string operator()(const Report::Heading& heading) const {
        const std::string tag = 'h' + std::to_string(heading.level);
        return '<' + tag + '>' + html_text(heading.text) + "</" + tag + ">\n";
    }

    std::string operator()(const Report::Markdown& markdown) const {
        QTextDocument document;
        document.setMarkdown(qt(markdown.text), QTextDocument::MarkdownFeatures(QTextDocument::MarkdownDialectGitHub) |
                                                    QTextDocument::MarkdownNoHTML);
        QString html = document.toHtml();
        html = html.mid(html.indexOf('>', html.indexOf("<body")) + 1);
        // The page's own margins replace Qt's.
        return html.left(html.lastIndexOf("</body>"))
                   .remove(QRegularExpression(R"( style=" ?margin-top[^"]*")"))
                   .toStdString() +
               '\n';
    }

    std::string operator()(const Report::Lead& lead) const { return "<p>" + html_text(lead.text) + "</p>\n"; }
    std::string operator()(const TextTable& table) const { return table.render(TableFormat::html); }

    std::string operator()(const FigureData& content) const {
        if (!content.panels.empty() && std::ranges::all_of(content.panels, [](const FigureData::Panel& panel) {
                return !panel.field && panel.style != FigureData::Panel::Style::bars;
            })) {
            return "<figure><script type=\"application/json\">" +
                   qt(to_json(figure_value(content, most_points_on_a_page), false))
                       .replace('<', "\\u003c")
                       .toStdString() +
                   "</script><noscript>These plots need JavaScript.</noscript></figure>\n";
        }
        const auto shown = transformed(content.panels, [](const FigureData::Panel& panel) {
            return panel.title.empty() ? panel.y.name() + " against " + panel.x.name() : panel.title;
        });
        return content.panels.empty()
                   ? "<p class=\"note\">" + html_text(join(content.caption, " ")) + "</p>\n"
                   : "<img alt=\"" + html_text(join(shown, "; ")) + "\" src=\"data:image/svg+xml;base64," +
                         render_figure(content, {{"caption", "yes"}}, "svg").toBase64().toStdString() + "\">\n";
    }
};

}  // namespace

void write_web_page(const Report& report, const Path& file) {
    std::string page =
        "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" "
        "content=\"width=device-width\">\n<title>" +
        html_text(report.title) + "</title>\n<style>\n" + web_file("dygraph.min.css") + web_file("report.css") +
        "</style>\n" + PartWriter()(Report::Heading{1, report.title});
    for (const auto& part : report.parts) {
        page += std::visit(PartWriter(), part);
    }
    write_file(file, page + "<!-- The plots are drawn by dygraphs.\n" + web_file("dygraph-licence.txt") +
                         "-->\n<script>\n" + web_file("dygraph.min.js") + "</script>\n<script>\n" +
                         web_file("report.js") + "</script>\n</html>\n");
}

}  // namespace gradwire
