import pytest

from psd_perception.evaluation.glossary import GLOSSARY
from psd_perception.evaluation.verdict import HEADLINES, headline_names, verdict


@pytest.mark.parametrize(
    ("figures", "said", "unsaid"),
    [
        ({"abs_rel": 0.08, "scale": 1.02}, "is good: it is out by 8%", "height"),
        ({"abs_rel": 0.5, "scale": 1.45}, "1.45 times the true distance. Give the camera's height", "good"),
        ({"abs_rel": 0.5, "scale": 1.45, "anchored_share": 0.9}, "Check the camera's height", "Give"),
        ({"abs_rel": 0.5, "scale": 1.45, "posed_abs_rel": 0.15}, "usable when the camera pose is given", "poor"),
        ({"obstacles_found": 0.8, "obstacles_too_far": 0.1}, "Do not rely on it alone", "depth"),
        ({"rate_hz": 20}, "Accuracy was not measured", "good"),
    ],
)
def test_the_verdict_follows_the_figures(figures, said, unsaid):
    text = " ".join(verdict(figures))
    assert said in text
    assert unsaid not in text


def test_a_report_opens_with_a_few_of_the_figures_that_it_has():
    assert set(HEADLINES) <= GLOSSARY.keys()
    assert len(headline_names(dict.fromkeys(GLOSSARY, 0))) == 6
    assert headline_names({"rate_hz": 20, "rmse_log": 1}) == ["rate_hz"]
