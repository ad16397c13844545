"""Rules between learned features and attributes."""

from conceptviews.explanation.page import here
from conceptviews.explanation.results import RuleStudy
from conceptviews_shared.pages.html import counted
from conceptviews_shared.pages.page import Finding, Section
from conceptviews_shared.pages.presentation import Presentation, Subject

_REPORT_RULES = 400


def present(subject: Subject, study: RuleStudy) -> Presentation:
    significant = [rule for rule in study.rules if rule.significant]
    text = f"Nothing beyond chance ties the features to {study.source}."
    if significant:
        rules = counted(len(significant), "rule that beats", "rules that beat")
        text = f"The features and {study.source} are tied by {rules} chance."
    shown = significant[: _REPORT_RULES // subject.among]
    section = Section(
        subject.anchor("feature-rules"),
        "Features and knowledge",
        here.render(
            "feature_rules.html", subject=subject, study=study, rules=shown, total=len(significant)
        ),
        [Finding(text)],
        here.assets("explanation.css"),
        subject.topic_of_features,
    )
    return Presentation([section], {"feature_rules": study.rules})
