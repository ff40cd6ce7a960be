#include "app/desktop/backend_picker.h"

namespace gradwire {

BackendPicker::BackendPicker(const std::string& name, std::size_t threads) : threads_(threads) {
    addItem("automatic", "auto");
    addItem("GPU (CUDA)", "cuda");
    addItem("CPU", "cpu");
    if (findData(name.c_str()) < 0) {
        addItem(name.c_str(), name.c_str());
    }
    setCurrentIndex(findData(name.c_str()));
    connect(this, &BackendPicker::found, this, &BackendPicker::described, Qt::QueuedConnection);
    connect(this, &QComboBox::currentIndexChanged, this, &BackendPicker::describe);
    describe();
}

BackendPicker::~BackendPicker() { describing_.wait(); }

std::function<BackendChoice()> BackendPicker::opener() const {
    return [earlier = describing_, name = currentData().toString().toStdString(), threads = threads_] {
        if (earlier.valid()) {
            earlier.wait();
        }
        return choose_backend(name, threads);
    };
}

std::function<BackendChoice()> BackendPicker::follower() const {
    QStringList names;
    for (int item = 0; item < count(); ++item) {
        names.append(itemData(item).toString());
    }
    return
        [names, chosen = chosen_, threads = threads_] { return choose_backend(names[*chosen].toStdString(), threads); };
}

void BackendPicker::describe() {
    *chosen_ = currentIndex();
    describing_ = std::async(std::launch::async, [this, open = opener()] {
        std::string text;
        try {
            text = open().explained_text();
        } catch (const std::exception& error) {
            text = error.what();
        }
        emit found(QString::fromStdString(text), QPrivateSignal());
    });
}

}  // namespace gradwire
