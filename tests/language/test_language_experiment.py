"""The experiment on a tiny model that reads bytes, and the public text that it uses."""

import pytest
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from slowwave.experiments.language import tasks
from slowwave.experiments.language.protocol import Language, shares
from slowwave.experiments.results.tables import load_results


@pytest.mark.parametrize("name", tasks.TASKS)
def test_no_held_out_prompt_is_trained_on(shared, name):
    training, held_out = (
        {one["messages"][0]["content"] for one in part} for part in tasks.task(name, chat=True)
    )
    assert len(held_out) > 80
    assert not training & held_out


def test_shares_are_of_what_the_plain_fine_tune_did():
    def scores(wikitext, a, b):
        return {"wikitext": wikitext, "tasks": {"a": a, "b": b}}

    plain = [scores(3, 5, 4), scores(4, 1, 4.5), scores(5, 3, 2)]
    assert shares(scores(3.5, 2, 2), plain) == {"undone": 75, "kept": 87.5}


def test_every_method_runs_and_is_drawn(tiny, shared, slowwave, tmp_path, monkeypatch):
    monkeypatch.setenv("SLOWWAVE_CACHE", str(tmp_path / "cache"))
    letters = ["<end>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    core = Tokenizer(models.BPE({letter: i for i, letter in enumerate(letters)}, []))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(False), decoders.ByteLevel()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<end>")
    text = [paragraph[:44] for paragraph in tasks.wikitext("valid") if paragraph.isascii()]
    model = tiny.train(tiny.untrained(vocab_size=257), tokenizer, text, steps=40, rate=1e-2)
    model.save_pretrained(tmp_path / "model")
    tokenizer.save_pretrained(tmp_path / "model")
    (tmp_path / "tiny.toml").write_text(
        f"protocol = 'language'\nmethods = {list(Language.methods)}\nseeds = 1\n"
        f"model = '{tmp_path / 'model'}'\neffort = 0.1\nscored_tokens = 1000\narc_questions = 4\n"
        "training = { steps = 20, learning_rate = 0.005 }\nrivals = { naps = 4, shares = [1, 0] }"
    )
    assert slowwave("run", tmp_path / "tiny.toml", "--out", tmp_path / "out")[0] == 0
    assert slowwave("report", tmp_path / "out")[0] == 0
    assert "What is kept against" in (tmp_path / "out" / "report.html").read_text()

    runs = {cell.method: cell.runs[0] for cell in load_results(tmp_path / "out")[0].cells}
    ends = [(p["undone"], p["kept"]) for p in runs["interpolation"].details["curve"]]
    assert ends == [pytest.approx((100, 0), abs=1), pytest.approx((0, 100), abs=1)]
    # This model is too weak to tell the two texts apart, so only the direction is checked.
    for name in ("sleep", "sleep-with-data", "downscale", "dream-replay", "mixed"):
        assert runs[name].summary["undone"] > 0
        assert runs[name].summary["kept"] > 50
    assert runs["spike-replay"].details["nights"][0]["stages"][0]["naps"] == 4
