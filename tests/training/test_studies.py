import csv
import json
import random
from dataclasses import replace

import pytest

from esgscore.documents import html_paragraphs
from esgscore_training.examples import Example, Source
from esgscore_training.recipe import SHIPPED_RECIPES, read_recipe
from esgscore_training.sources import SOURCES, headers
from esgscore_training.studies import esg_paper, folds, svm
from esgscore_training.studies.translation import translated

TEN = "one two three four five six seven eight nine"


def _scores(printed):
    rows = [line.rsplit(maxsplit=4) for line in printed.splitlines() if " to " in line and line[0] != " "]
    return {" ".join(name.split()): float(value) for name, value, *_ in rows}


@pytest.fixture
def small_recipe(tmp_path, backbone):
    def write(name, epochs):
        shipped = (
            next(SHIPPED_RECIPES.rglob(f"{name}.toml"))
            .read_text()
            .partition("[model]")[0]
            .replace("esg = 1", "esg = 5")
        )
        path = tmp_path / "recipe.toml"
        path.write_text(
            f"{shipped}[model]\nbackbone = '{backbone}'\nadapter = 'full'\n"
            f"[schedule]\nepochs = {epochs}\nbatch_size = 2\nlearning_rate = 0.0007\n"
        )
        return path

    return write


def test_the_deepest_header_and_the_rarest_topic_win():
    page = f"""
        <p>{TEN} bare.</p><h1>Mitigation</h1><p>{TEN} top. {TEN} top. Too short. {TEN} 2030 40%.</p>
        <h2>Background</h2><ul><li>{TEN} inherited.</li></ul>
        <h2>Emissions from Forests</h2><p>{TEN} rarer.</p>
        <table><tr><td>Landfills</td><td><p>{TEN} row.</p></td></tr>
        <tr><td>Year</td><td>{TEN} unnamed.</td></tr></table>
    """
    sentences = headers.kept_sentences([html_paragraphs(page)])
    keywords = headers.Keywords(headers.KEYWORDS, sentences)
    assert [(s.text.split()[-1], keywords.weak_label(s)) for s in sentences] == [
        ("bare.", "no_label"), ("top.", "mitigation"), ("inherited.", "mitigation"), ("rarer.", "land_use"),
        ("row.", "waste"), ("unnamed.", "land_use"),
    ]  # fmt: skip
    assert [keywords.contained(text) for text in ("Emissions of landfills", "An island")] == ["waste", "no_label"]
    assert keywords.labels == read_recipe("ndc-bert").labels


def test_the_ndc_paper_on_a_users_pages_and_keywords(tmp_path, small_recipe, run_command):
    sections = {"Our Bees": ("zzz", 60), "Sea walls": ("aaa", 90)}
    page = tmp_path / "plan.html"
    page.write_text(
        "".join(
            f"<h1>{title}</h1>" + "".join(f"<p>{f'{word} ' * 10}{n}.</p>" for n in range(count))
            for title, (word, count) in sections.items()
        )
    )
    (tmp_path / "keywords.csv").write_text("Topic;Keyword\nPollinators;bee\nCoast;sea wall\n")
    options = "--keywords", tmp_path / "keywords.csv", "--recipe", small_recipe("ndc-bert", 1), "-o", tmp_path / "out"
    scores = _scores(run_command("reproduce", "ndc", page, *options))
    assert scores["Contains weighted F1"] == 0 < scores["Majority weighted F1"] < scores["ndc-bert weighted F1"] == 1
    with (tmp_path / "out/weak_labels.csv").open(encoding="utf-8-sig") as file:
        assert [row["label"] for row in csv.DictReader(file)] == ["pollinators"] * 60 + ["coast"] * 90


@pytest.fixture
def news(tmp_path):
    """Each issue has one telling word, which differs in Chinese."""
    chance = random.Random(0)
    (tmp_path / "ml_esg").mkdir()
    (tmp_path / "dynamic_esg").mkdir()
    for language in ("EN", "FR"):
        rows = [
            {"URL": f"{language}{n // 2}", "news_title": word * 3, "news_content": str(n), "ESG_label": label}
            for n in range(80)
            for word, label in [chance.choice([("zzz ", "Board"), ("aaa ", "Water Stress")])]
        ]
        (tmp_path / f"ml_esg/FinESG-2023_Train_{language}.json").write_text(json.dumps(rows))
    for name in ("Train", "Dev", "Test-ans"):
        rows = [
            {"URL": f"{name}{n}", "News_Headline": f"mmm mmm {n}", "ESG_Category": ["G02", "G05"]} for n in range(20)
        ]
        (tmp_path / f"dynamic_esg/{name}.json").write_text(json.dumps(rows))
    return tmp_path


def test_the_esg_paper(news, small_recipe, run_command, monkeypatch):
    monkeypatch.setattr(svm, "SEARCH_STEPS", 4)
    command = "reproduce", "esg", "--data", news, "--recipe", small_recipe("esg-paper", 1), "--apart=rows", "--folds=1"
    methods = "--method=svm", "--method=svm-words", "--method=fine-tuned"
    scores = _scores(run_command(*command, *methods, "-o", news / "all"))
    assert (len(scores), set(scores.values())) == (9, {1})
    scores = _scores(run_command(*command, "--method=svm-words", "--train-on=european", "-o", news / "european"))
    assert list(scores.values()) == [1, 1, 0]


def test_folds_of_articles_score_each_row_once_and_share_no_article(news):
    study = esg_paper.EsgPaper(esg_paper.paper_examples(news), read_recipe("esg-paper"), False, 5, news, news)
    splits = list(study._splits("articles"))
    assert sorted(row for _, _, test in splits for row in test) == list(range(len(study.examples)))
    for split in splits:
        articles = [{study.examples[row].group for row in rows} for rows in split]
        assert sum(map(len, articles)) == len(set.union(*articles))


def test_translating_first_changes_only_the_language_named_and_is_kept(tmp_path, backbone):
    import transformers

    folder = tmp_path / "translator"
    tokenizer = transformers.AutoTokenizer.from_pretrained(backbone)
    tokenizer.save_pretrained(folder)
    sizes = {"d_model": 16, "d_ff": 16, "d_kv": 4, "num_layers": 1, "num_heads": 2, "decoder_start_token_id": 9}
    transformers.set_seed(0)
    transformers.T5ForConditionalGeneration(transformers.T5Config(len(tokenizer), **sizes)).save_pretrained(folder)
    examples = [Example("bonjour", ("pay",), "train", "a", language=language) for language in ("fr", "zh")]
    french, chinese = translated(examples, {"fr": str(folder)}, "", tmp_path / "store")
    assert (replace(french, text="bonjour"), chinese) == tuple(examples)
    assert french.text not in ("", "bonjour")
    (folder / "model.safetensors").unlink()
    assert translated(examples, {"fr": str(folder)}, "", tmp_path / "store") == [french, chinese]


def test_no_fold_trains_on_its_own_countries_or_on_test_ones(tmp_path, monkeypatch):
    splits = ["test", "dev", *["train"] * 7]
    passages = [Example(f"text {n}", ("energy", "mitigation"), split, f"C{n}") for n, split in enumerate(splits)]
    monkeypatch.setitem(SOURCES, "ndc_sectors", Source("ndc_sectors", "topics", lambda _: passages, "", ""))
    recipe = read_recipe("topics").model_copy(update={"train": {"ndc_sectors": 1}, "dev": ["ndc_sectors"]})
    scored = []

    def train(recipe, replaced, cases, folder, run):
        seen = {example.group for example in replaced["ndc_sectors"].load(folder) if example.split != "test"}
        assert seen == {passage.group for passage in passages[1:] if passage not in cases}
        scored.extend(cases)
        return [[0.5] * 16] * len(cases), {}

    monkeypatch.setattr(folds, "train_and_predict", train)
    folds.country_folds(recipe, tmp_path, tmp_path)
    assert sorted(scored, key=str) == passages
