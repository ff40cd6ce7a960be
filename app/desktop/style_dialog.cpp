#include "app/desktop/style_dialog.h"

#include <QDialog>
#include <QDialogButtonBox>
#include <QFormLayout>
#include <QLineEdit>

#include "widgets/figure_file.h"
#include "widgets/plain.h"
#include "widgets/worker.h"

namespace gradwire {

std::optional<FigureStyle::Texts> ask_for_style(QWidget* parent, const std::function<FigureData(Band)>& make,
                                                FigureStyle::Texts style) {
    QDialog dialog(parent);
    dialog.setWindowTitle("Style of exported figures");
    QLabel* preview = plain_label("style preview");
    preview->setFixedSize(560, 380);
    preview->setAlignment(Qt::AlignCenter);
    Worker drawer([preview](const QString& text) { preview->setText(text); });
    const auto draw = [&] {
        drawer.replace([preview, make, style,
                        size = preview->size() * preview->devicePixelRatioF()](const Worker::Job& job) {
            if (!make) {
                throw InputError("This page has no figure to show the style on.");
            }
            job.tell([preview,
                      image = QImage::fromData(render_figure(make(FigureStyle(style).band), style, "png", job.stop()))
                                  .scaled(size, Qt::KeepAspectRatio, Qt::SmoothTransformation)] {
                QPixmap picture = QPixmap::fromImage(image);
                picture.setDevicePixelRatio(preview->devicePixelRatioF());
                preview->setPixmap(picture);
            });
        });
    };
    auto* form = new QFormLayout;
    for (const FigureStyle::Key& key : FigureStyle::keys()) {
        auto* field = named(new QLineEdit(qt(style[key.name])), key.name);
        field->setPlaceholderText(key.help);
        field->setToolTip(key.help);
        field->setMinimumWidth(26 * dialog.fontMetrics().height());
        QObject::connect(field, &QLineEdit::textChanged, &drawer, [&style, name = key.name](const QString& text) {
            style[name] = text.trimmed().toStdString();
        });
        QObject::connect(field, &QLineEdit::editingFinished, &drawer, draw);
        form->addRow(key.name, field);
    }
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
    QObject::connect(buttons, &QDialogButtonBox::rejected, &dialog, &QDialog::reject);
    QObject::connect(buttons, &QDialogButtonBox::accepted, &dialog, [&] {
        try {
            static_cast<void>(FigureStyle(style));
            dialog.accept();
        } catch (const InputError& error) {
            preview->setText(error.what());
        }
    });
    form->addRow(buttons);
    auto* layout = new QHBoxLayout(&dialog);
    layout->addLayout(form);
    layout->addWidget(preview);
    draw();
    return dialog.exec() == QDialog::Accepted ? std::optional(style) : std::nullopt;
}

}  // namespace gradwire
