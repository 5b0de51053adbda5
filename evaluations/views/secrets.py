"""A project's Secrets tab. A value goes in and never comes out."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods, require_POST

from evaluations.core.errors import InputError
from evaluations.services.access import Action, find_project
from evaluations.services.secret_uses import secret_uses
from evaluations.services.secrets import remove_secret, store_secret
from evaluations.views.project_tabs import render_project
from evaluations.views.setup_forms import form_context, posted, submitted


class SecretForm(forms.Form):
    name = forms.CharField(
        label="Name",
        max_length=100,
        help_text="Letters, digits and underscores, as in SEARCH_TOKEN. A name that is in the list replaces its value.",
    )
    value = forms.CharField(label="Value", max_length=100_000)


@require_http_methods(["GET", "HEAD", "POST"])
def secrets(request: HttpRequest, slug: str) -> HttpResponse:
    project = find_project(request.user, slug, Action.CONFIGURE)
    form = SecretForm(posted(request), initial={"name": request.GET.get("name", "")})

    def save() -> str:
        store_secret(project.slug, form.cleaned_data["name"], form.cleaned_data["value"].replace("\r\n", "\n"))
        messages.success(request, f"Stored {form.cleaned_data['name']}.")
        return request.path

    if answer := submitted(request, form, save):
        return answer
    context = {"secrets": list(secret_uses(project).items())} | form_context(form)
    return render_project(request, project, "secrets/", "project/secrets.html", context)


@require_POST
def remove(request: HttpRequest, slug: str) -> HttpResponse:
    project = find_project(request.user, slug, Action.CONFIGURE)
    try:
        remove_secret(project.slug, request.POST.get("name", "").replace("\0", ""))
    except InputError as error:
        messages.error(request, str(error))
    return redirect("secrets", slug)
