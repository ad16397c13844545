"""`find_rules`: what ties a view's features to knowledge about its classes."""

from pathlib import Path
from typing import Any

from conceptviews.client.in_memory import as_list, temporary_files
from conceptviews.explanation import rules as search
from conceptviews.explanation.knowledge import Knowledge, check_table
from conceptviews.explanation.results import Rule, RuleOptions
from conceptviews.explanation.rule_study import describe_rules, object_view_notices, rule_table
from conceptviews.scaling.dichotomic import dichotomic
from conceptviews.scaling.results import ScalingOptions
from conceptviews_shared.errors import BadInput
from conceptviews_shared.fca.effort import Effort
from conceptviews_shared.files.tables import read_table
from conceptviews_shared.records import Tabular, validated, warned
from conceptviews_shared.settings import ThreadSettings
from conceptviews_shared.views.class_names import ClassNames
from conceptviews_shared.views.soundness import warn_about
from conceptviews_shared.views.view import View


class Rules(Tabular, list[Rule]):
    """What `find_rules` gives: a list of rules, the significant and short ones first."""

    def to_pandas(self) -> Any:
        """A row for each rule, in the columns of `rules.csv`."""
        import pandas as pd

        header, *rows = rule_table(self)
        return pd.DataFrame(rows, columns=header)


def find_rules(
    view: View,
    knowledge: Any,
    *,
    depth: int = 3,
    beam_width: int = 50,
    rules_per_target: int = 3,
    class_threshold: float | str = 0.0,
    object_threshold: float | str = 0.0,
    seed: int = 0,
) -> Rules:
    """Search for rules from neurons to known attributes and back, and test each against chance.

    A rule that covers s of N classes, of which a share t has its conclusion against t₀ of all, has
    the quality (s / N)ᵃ (t - t₀). Its p-value is how often the same search does as well on a
    shuffled conclusion, and `significant` holds the false discovery rate at 5%.

    Args:
        view: A view with a head. Rules are about its weights (classes × features).
        knowledge: classes × attributes, as a DataFrame or a file's path, or a list of them.
        depth: The most literals in a premise.
        beam_width: How many premises of each length the search keeps.
        rules_per_target: The most rules for one conclusion.
        class_threshold, object_threshold: As for `scale`.
        seed: Seeds the shuffles.

    >>> import pandas as pd
    >>> view = View([[1], [-1]], [[1]] * 10 + [[-1]] * 10)
    >>> rule = find_rules(view, pd.DataFrame({"flies": [1] * 10 + [0] * 10}))[0]
    >>> rule.premise, rule.then, rule.significant
    (['n0'], 'flies', True)
    """
    view.require_one_label("find_rules")
    warn_about(view)
    options = validated(
        RuleOptions, depth=depth, beam_width=beam_width, rules_per_target=rules_per_target
    )
    cuts = validated(
        ScalingOptions, class_threshold=class_threshold, object_threshold=object_threshold
    )
    if not as_list(knowledge):
        raise BadInput("knowledge: give a table with a row for each class")
    signs, known = dichotomic(view, cuts).apply(view), Knowledge(ClassNames.of(view))
    with temporary_files() as temporary:
        for path in map(Path, map(temporary.table, as_list(knowledge))):
            if not path.is_file():
                raise BadInput(f"{path}: there is no such file")
            check_table(table := read_table(path, path.name), path.name, [known.classes])
            known.add(table, path.name)
    effort = Effort(threads=ThreadSettings().threads)
    found = search.find_rules(signs.classes, known.attributes, options, seed, effort)
    rules = describe_rules(found, view, signs.objects, known.attributes)
    return warned(Rules(rules), known.notices + object_view_notices(rules))
