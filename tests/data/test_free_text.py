"""Free text, through tiny encoders with random weights."""

import json
from email.message import EmailMessage

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

from slowwave import ContinualClassifier
from slowwave.core.errors import DownloadError
from slowwave.data.encoders import text as encoders
from slowwave.data.encoders.text import TextBackbone, cached_features
from slowwave.data.readers.files import read
from slowwave.data.records import Options

TOPICS = {
    "money": ["invoice", "refund", "payment", "charge"],
    "access": ["password", "login", "locked", "account"],
    "parcel": ["courier", "delivery", "tracking", "delayed"],
}


def tiny_bert(folder, seed):
    torch.manual_seed(seed)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *(w for words in TOPICS.values() for w in words)]
    sizes = {"hidden_size": 32, "intermediate_size": 16, "max_position_embeddings": 32}
    config = transformers.BertConfig(
        vocab_size=len(words), num_hidden_layers=1, num_attention_heads=2, **sizes
    )
    transformers.BertModel(config).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(words))
    return str(folder)


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return tiny_bert(tmp_path_factory.mktemp("bert"), seed=0)


def messages(topics, seed=0):
    random = np.random.default_rng(seed)
    rows = [(" ".join(random.choice(TOPICS[t], random.integers(5, 9))), t) for t in topics * 30]
    return pd.DataFrame(rows, columns=["text", "label"])


def test_features_are_the_mean_of_the_tokens_in_any_batches(bert, monkeypatch):
    texts = [*messages(["money"])["text"], "", "refund " * 500]
    tokenizer = transformers.AutoTokenizer.from_pretrained(bert)
    model = transformers.AutoModel.from_pretrained(bert)
    inputs = (tokenizer(one, truncation=True, max_length=32, return_tensors="pt") for one in texts)
    means = torch.cat([model(**one).last_hidden_state.mean(1) for one in inputs]).detach()
    monkeypatch.setattr(encoders, "CHARACTERS_PER_BATCH", 200)
    expected = torch.nn.functional.normalize(means)
    np.testing.assert_allclose(TextBackbone(bert).features(texts), expected, atol=1e-5)


def test_features_are_cached_by_their_texts(bert, tmp_path, monkeypatch):
    monkeypatch.setenv("SLOWWAVE_CACHE", str(tmp_path))
    first = cached_features(["refund", "login"], bert)
    np.testing.assert_allclose(cached_features(["login", "refund"], bert), first[::-1], atol=1e-5)
    monkeypatch.setattr(encoders, "TextBackbone", None)
    np.testing.assert_array_equal(cached_features(["refund", "login"], bert), first)


def test_pickled_weights_are_refused(tmp_path):
    tiny_bert(tmp_path, seed=0)
    (tmp_path / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    with pytest.raises(DownloadError, match="safetensors weights"):
        TextBackbone(str(tmp_path))


@pytest.mark.parametrize(
    ("kind", "body"),
    [("plain", "Zwölf € zurück"), ("html", "<style>p{}</style><p>Zwölf &euro; zurück")],
)
def test_an_email_is_its_subject_and_body(bert, tmp_path, monkeypatch, kind, body):
    message = EmailMessage()
    message["Received"], message["Subject"] = "from a.example by b.example", "Gebühr"
    message.set_content(body, kind, cte="base64")
    message.add_attachment(b"\xff" * 99, "application", "pdf")
    (tmp_path / "money").mkdir()
    (tmp_path / "money" / "1.eml").write_bytes(bytes(message))
    seen = []
    monkeypatch.setattr(TextBackbone, "features", lambda _, t: seen.extend(t) or np.ones((2, 32)))
    read(tmp_path, Options(backbone=bert))
    assert seen[0] == "Gebühr\nZwölf € zurück"


def test_lessons_from_a_table_a_folder_and_json_lines(slowwave, bert, tmp_path):
    model = tmp_path / "model"
    messages(["money"]).to_csv(tmp_path / "first.csv", index=False)
    (tmp_path / "second" / "access").mkdir(parents=True)
    for number, text in enumerate(messages(["access"])["text"]):
        (tmp_path / "second" / "access" / f"{number}.txt").write_text(text)
    messages(["parcel"]).to_json(tmp_path / "third.jsonl", orient="records", lines=True)
    summary = slowwave("learn", model, tmp_path / "first.csv", "--backbone", bert)[1]
    assert f"Text: 'text'.\nBackbone: {bert}." in summary
    for lesson in ("second", "third.jsonl"):
        assert slowwave("learn", model, tmp_path / lesson)[0] == 0
    messages(list(TOPICS), seed=1).to_csv(tmp_path / "test.csv", index=False)
    assert (
        json.loads(slowwave("evaluate", model, tmp_path / "test.csv", "--json")[1])["accuracy"]
        > 0.95
    )
    output = slowwave("predict", model, tmp_path / "second")[1]
    assert output.startswith("file,prediction,probability\naccess/0.txt,access,")
    assert not any(word.encode() in model.read_bytes() for word in TOPICS["money"])
    other = tiny_bert(tmp_path / "other", seed=1)
    assert (
        "gives other features"
        in slowwave("predict", model, tmp_path / "test.csv", "--backbone", other)[2]
    )


def test_a_list_of_strings_and_text_beside_other_columns(bert):
    train, test = (messages(["money", "access"], seed) for seed in (0, 1))
    classifier = ContinualClassifier(backbone=bert, random_state=0)
    assert (
        classifier.fit(list(train["text"]), train["label"]).score(test["text"], test["label"])
        > 0.95
    )

    def with_urgency(frame):
        urgent = np.arange(len(frame)) % 4 > 1
        return frame[["text"]].assign(urgent=urgent), frame["label"] + np.where(urgent, "!", "")

    assert classifier.fit(*with_urgency(train)).score(*with_urgency(test)) > 0.95
    assert classifier.predict(pd.DataFrame({"text": [None], "urgent": [True]}))[0].endswith("!")
