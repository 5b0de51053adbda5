from typing import cast

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.decorators import method_decorator
from sesame.views import LoginView


@method_decorator(login_not_required, name="dispatch")
class LinkSignIn(LoginView):
    def head(self, request: HttpRequest) -> HttpResponse:
        """A link checker must not use the link up."""
        return HttpResponse()

    def login_failed(self) -> HttpResponse:
        if self.request.user.is_authenticated:
            return self.login_success()
        return render(self.request, "account/link_expired.html", status=403)


def password(request: HttpRequest) -> HttpResponse:
    user = cast(User, request.user)
    form_class = PasswordChangeForm if user.has_usable_password() else SetPasswordForm
    form = form_class(user, request.POST or None)
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        messages.success(request, "Your password is saved.")
        return redirect("home")
    return render(request, "account/password.html", {"form": form})
