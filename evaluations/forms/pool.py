"""The form that sends a run's results to the raters."""

from django import forms

from evaluations.core.unjudged import DEEPEST
from evaluations.models import RatingPool


class PoolForm(forms.Form):
    depth = forms.IntegerField(label="Top results of each arm", min_value=1, max_value=DEEPEST)
    include = forms.ChoiceField(label="Which", choices=RatingPool.Include.choices)
