import shutil
from pathlib import Path

import simulated
from measure import made_up
from reporting import pages

import irtformula as irt
from irtformula.posterior.record import Record

SAVED = Path(__file__).parents[1] / "results" / "saved"


def test_report_writes_the_page_of_the_function_and_replaces_nothing_unasked(run):
    fit = made_up.fit(simulated.RASCH)
    fit.save("one.nc")
    assert run("report one.nc").exit_code == 0
    assert Path("report.html").read_bytes() == irt.report(fit, "direct.html").read_bytes()
    refused = run("report one.nc --persons")
    assert refused.exit_code == 2 and "--overwrite" in refused.stderr
    assert run("report one.nc --persons --title Spring --overwrite").exit_code == 0
    page = pages.read(Path("report.html"))
    assert page.all("h1")[0].text == "Spring" and page.section("Persons").rows()[0][0] == "p001"


def test_several_fits_are_named_by_file_or_folder_and_one_unconverged_sets_the_code(run):
    fit = made_up.fit(simulated.RASCH)
    fit.save("first/fit.nc")
    irt.Fit(fit.lowered, fit.values, record=Record(problems=("Too few.",))).save("second.nc")
    assert run("report first second.nc --out pages/both.html").exit_code == 3
    verdicts = pages.read(Path("pages/both.html")).section("Convergence").all("strong")
    assert [x.text.split(".")[0] for x in verdicts] == [
        "second: Not converged",
        "first: Not sampled",
    ]


def test_bad_input_to_report(run):
    shutil.copy(SAVED / "format-1-graded.nc", "one.nc")
    mistakes = {
        "report one.nc --out one.nc --overwrite": "would replace the input",
        "report one.nc --out .": "is a folder",
        "report one.nc --prob 95": "prob lies between",
        "report long.csv": "not a saved fit",
        "fit rasch.txt long.csv --report": "Add --out",
        "fit rasch.txt long.csv --out here --persons": "Add --report",
    }
    for line, message in mistakes.items():
        result = run(line)
        assert result.exit_code == 2 and message in result.stderr, line
    assert not Path("report.html").exists()


def test_fit_can_write_the_report_too(run):
    assert (
        run(
            "fit rasch.txt long.csv --seed 1 --chains 2 --draws 40 -q --out here --report"
        ).exit_code
        == 3
    )
    page = pages.read(Path("here/report.html"))
    assert "seed 1." in page.section("Methods").text and "p001" not in page.text
    assert "long.csv" in page.text
