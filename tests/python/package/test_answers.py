"""Search, scores and figures for a paper."""

import gradwire
import numpy as np
import pytest


@pytest.fixture
def experiment(tmp_path):
    x = np.random.default_rng(1).normal(size=(400, 3))
    y = x[:, 0] + x[:, 1] * x[:, 2] > 0
    np.savez(tmp_path / "d.npz", x=x, y=y.astype(int))
    return {
        "data": {"path": str(tmp_path / "d.npz")},
        "model": {"name": "logistic"},
        "training": {"workers": 4, "rounds": 32, "evaluate_every": 8},
        "variant": [{"name": "plain"}, {"name": "half", "compression": {"compressor": "fp16"}}],
    }


def test_a_searchs_winner_is_an_experiment_that_the_store_has(experiment, tmp_path):
    found = gradwire.search(experiment, budget=600, db=tmp_path / "s.sqlite", quiet=True)
    assert "cannot be told apart" in found.verdict and found.verdict in repr(found)
    (tmp_path / "winner.toml").write_text(found.winner)
    assert set(gradwire.run(tmp_path / "winner.toml", db=found.db, quiet=True).ids) < set(found.ids)
    assert len(found.plot(kind="winners").axes[0].images) == 1


def test_auc_is_the_share_of_pairs_in_order(experiment, tmp_path):
    results = gradwire.run(experiment, db=tmp_path / "s.sqlite", quiet=True)
    frame = results.predictions(results.ids[0])
    positive, negative = (frame.p_1[frame.label == label].to_numpy() for label in "10")
    table = results.table(columns=["test_auc", "test_accuracy", "compression.compressor"])
    assert table.test_auc[0] == pytest.approx((positive[:, None] > negative).mean())
    assert np.trace(results.confusion(results.ids[0])) == pytest.approx(table.test_accuracy[0] * len(frame))
    assert list(table["compression.compressor"]) == ["none", "fp16"]


def test_a_figure_takes_its_style(experiment, tmp_path):
    results = gradwire.run(experiment, set={"training.mode": "federated"}, db=tmp_path / "s.sqlite", quiet=True)
    figure = results.plot(
        "test_loss", size=(3, 2), font_size=7, ylim=(0.1, 0.9), labels=["a", "b"], colours=["#123456"]
    )
    assert tuple(figure.get_size_inches()) == (3, 2) and not figure.texts
    assert figure.axes[0].get_ylim() == (0.1, 0.9) and figure.axes[0].lines[0].get_color() == "#123456"
    assert [(text.get_text(), text.get_size()) for text in figure.legends[0].texts] == [("a", 7), ("b", 7)]
    with pytest.raises(gradwire.InputError, match="Did you mean colours"):
        results.plot(colors=["#123456"])
    assert "local only" in results.clients()


def test_a_search_takes_a_codec_of_ones_own(experiment, tmp_path):
    found = gradwire.search(
        experiment, set={"compression.compressor": "own-topk"}, db=tmp_path / "s.sqlite", quiet=True
    )
    assert "own-topk" in found.winner
