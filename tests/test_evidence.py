import re
import shutil
import subprocess

import lxml.html
import pytest

from cases import FELL, TOPIC_CASES
from esgscore import Inputs, InvalidInputError, Theme, check_files, find_evidence, read_themes, score_files
from esgscore.analysis import report
from esgscore.analysis.leading_themes import leading_themes
from esgscore.analysis.themes import RIO_THEMES
from processes import EXAMPLE, esgscore, table

PROPOSAL = "We will build a plant that treats the city's sewage, so that factories and farms can use the water again."
BULLET = "Promote efficient use of water (recycling, waste water management)"
ATTACK = """Floods </blockquote><script>alert(1)</script> <img src=x onerror='alert(2)'> ruined the harvest."""


@pytest.fixture
def plan(tmp_path):
    path = tmp_path / "plan.md"
    path.write_text("\n\n".join(["# Plan", *TOPIC_CASES.values(), "## Adaptation actions", f"- {BULLET}", FELL]))
    return path


def test_a_proposal_is_matched_to_its_themes_and_grouped_by_rio_theme(server, plan, tmp_path):
    (tmp_path / "proposal.txt").write_text(PROPOSAL)
    options = "--proposal", tmp_path / "proposal.txt", "--theme=opera ticket prices", "--target", server.target
    done = esgscore("evidence", tmp_path, *options, "-o", tmp_path / "out.csv")
    rows = table(tmp_path / "out.csv")
    assert [row["status"] for row in rows if not row["rio_theme"]] == ["nothing found", "near miss", "near miss"]
    reuse = next(row for row in rows if row["theme"].startswith("wastewater reuse"))
    assert (reuse["rio_theme"], reuse["text"], reuse["tags"]) == ("adaptation", BULLET, "adaptation")
    assert {row["file"] for row in rows} == {"", str(plan)}
    assert "Nothing was found. The nearest passages, which do not match:" in done.stdout
    assert "RIO THEME: DESERTIFICATION\n  No theme sought belongs here." in done.stdout


def test_a_proposal_that_matches_no_theme_says_so(client, plan):
    evidence = find_evidence(
        client, Inputs([plan]), proposal="We will publish a quarterly magazine about chess openings."
    )
    assert "The proposal matches no theme" in str(evidence)


def test_theme_lists(client, plan, tmp_path):
    assert {name for theme in read_themes() for name in theme.rio_themes} == set(RIO_THEMES)
    (tmp_path / "own.csv").write_text(
        "Theme;Rio theme\nsea walls;Climate change adaptation\nreforestation;mitigation, biodiversity\nbuses;"
    )
    own = read_themes(tmp_path / "own.csv")
    assert own == [
        Theme("sea walls", ("adaptation",)),
        Theme("reforestation", ("mitigation", "biodiversity")),
        Theme("buses"),
    ]
    groups = find_evidence(client, Inputs([plan]), theme_list=own, top_k=1).by_rio_theme
    assert {name: [found.passage.text for each in group for found in each.found] for name, group in groups.items()} == {
        "": [TOPIC_CASES["transport"]],
        "mitigation": [TOPIC_CASES["land_use"]],
        "adaptation": [TOPIC_CASES["coastal"]],
        "biodiversity": [TOPIC_CASES["land_use"]],
        "desertification": [],
    }
    (tmp_path / "own.csv").write_text("theme,rio_theme\nbuses,transport")
    with pytest.raises(InvalidInputError, match="row 2 needs a theme, with none or any of mitigation"):
        read_themes(tmp_path / "own.csv")


def test_check_gives_verdicts_with_quotes(server, plan, tmp_path):
    (tmp_path / "claims.txt").write_text("The airline's emissions grew in 2024.\n\nThe zoo opened in 1990.\n")
    esgscore("check", plan, "--claims", tmp_path / "claims.txt", "-o", tmp_path / "out.csv", "--target", server.target)
    refuted, *others = table(tmp_path / "out.csv")
    assert (refuted["verdict"], refuted["stance"], refuted["text"]) == ("refutes", "refutes", FELL)
    assert {(row["verdict"], row["stance"]) for row in others} == {("not_enough_info", "not_enough_info")}


@pytest.mark.parametrize(
    "job",
    [
        score_files,
        lambda *given: find_evidence(*given, themes=[ATTACK]),
        lambda *given: check_files(*given, claims=[ATTACK]),
    ],
)
def test_a_report_stands_alone_and_text_stays_text(client, tmp_path, job):
    (source := tmp_path / "<b onclick='x'>.txt").write_text(f"\n{ATTACK}")
    job(client, Inputs([source]), [tmp_path / "report.html"])
    page = lxml.html.parse(tmp_path / "report.html").getroot()
    assert page.xpath("//figure/blockquote")[0].text_content() == ATTACK
    assert len(page.xpath("//script")) == 1
    assert not page.xpath("//*[@src or @href or @onerror or @onclick]")


def test_a_large_jobs_report_lists_a_draw(client, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "_MOST_PASSAGES", 5)
    score_files(client, Inputs([EXAMPLE]), [tmp_path / "report.html"])
    page = lxml.html.parse(tmp_path / "report.html").getroot()
    assert (len(page.find_class("entry")), "An even draw of 5" in page.text_content()) == (5, True)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_reports_script_runs_under_its_policy(client, tmp_path):
    score_files(client, Inputs([EXAMPLE]), [tmp_path / "report.html"])
    flags = (
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        f"--user-data-dir={tmp_path}/user",
        "--dump-dom",
    )
    shown = subprocess.run(["chromium", *flags, tmp_path / "report.html"], capture_output=True, text=True).stdout
    assert re.search(r"<output>(\d+) of \1 passages", shown)


def test_leading_themes_tell_subjects_apart():
    subjects = ["floods destroy coastal villages", "drought withers maize harvests", "prices hurt poor buyers"]
    found = leading_themes([f"The {subject} in {year}." for subject in subjects for year in range(15)])
    assert sorted(sorted(theme.terms[:4]) for theme in found) == sorted(sorted(s.split()) for s in subjects)
    assert leading_themes(subjects) == []
