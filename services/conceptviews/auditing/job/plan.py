"""The analyses that have moved to `auditing.steps` and `auditing.features.steps`."""

from conceptviews.auditing.features.steps import features as features
from conceptviews.auditing.steps import audit as audit
from conceptviews.auditing.steps import explorer as explorer
