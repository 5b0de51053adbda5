"""Joining a project as a rater."""

from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from evaluations.services.invitations import accept, open_invitations


@login_not_required
@require_http_methods(["GET", "HEAD", "POST"])
def invitation(request: HttpRequest, token: str) -> HttpResponse:
    found = open_invitations().filter(token=token).first()
    if found is None:
        return render(request, "run/closed.html", status=404)
    posted, user = request.method == "POST", request.user if isinstance(request.user, User) else None
    form: UserCreationForm[User] = UserCreationForm(request.POST if posted and not user else None)
    if posted and (user or form.is_valid()):
        with transaction.atomic():
            accept(found, joining := user or form.save())
        if not user:
            login(request, joining, "django.contrib.auth.backends.ModelBackend")
        return redirect("rating")
    return render(request, "account/invitation.html", {"form": form, "invitation": found})
