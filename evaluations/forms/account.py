from typing import Any

from django import forms
from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import User


def _email_field() -> forms.EmailField:
    widget = forms.EmailInput(attrs={"autocomplete": "email"})
    return forms.EmailField(label="E-mail address", max_length=254, required=False, widget=widget)


class JoinForm(UserCreationForm):
    email = _email_field()

    class Meta:
        model = User
        fields = ("username", "email")
        field_classes = UserCreationForm.Meta.field_classes  # type: ignore[attr-defined]


class OwnPasswordForm(forms.Form):
    """For a change with which someone at an unlocked screen could keep the account."""

    old_password = forms.CharField(
        label="Your password", strip=False, widget=forms.PasswordInput(attrs={"autocomplete": "current-password"})
    )

    def __init__(self, user: User, asks: bool, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.user = user
        if not asks:
            del self.fields["old_password"]

    def clean_old_password(self) -> None:
        if not self.user.check_password(self.cleaned_data["old_password"]):
            raise forms.ValidationError("That is not your password.")


class EmailForm(OwnPasswordForm):
    email = _email_field()
    field_order = ["email"]
